package subject

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/text/decode"
	"cratequake/internal/text/tomlguard"
)

// Overrides are the exceptions in crater's config.toml. The zero value changes nothing.
type Overrides struct {
	// MemoryLimit is the file's limit for every build, in bytes, or 0. Apply does not use it.
	MemoryLimit int64

	// skips is keyed by the Key of a subject without version, ref or options.
	skips map[string]skips
}

type skips struct{ build, tests bool }

// ReadOverrides reads crater's config.toml. Crater ignores unknown keys and its own file has some,
// so warn, which may be nil, hears of each once.
func ReadOverrides(path string, warn func(string)) (Overrides, error) {
	document, err := readTOMLFile(path)
	if err != nil {
		return Overrides{}, err
	}
	o := Overrides{skips: map[string]skips{}}
	// ignored maps what is wrong to the places where it is.
	ignored := map[string][]string{}
	known := false
	for _, section := range slices.Sorted(maps.Keys(document)) {
		entries, isTable := document[section].(map[string]any)
		switch {
		case isTable && (section == "crates" || section == "github-repos"):
			err = o.readSection(section, entries, ignored)
		case isTable && section == "sandbox":
			if limit, has := entries["memory-limit"]; has {
				if o.MemoryLimit, err = sizeWithUnit(limit); err != nil {
					err = fmt.Errorf("memory-limit: %w", err)
				}
			}
		case section == "server" || section == "demo-crates" || section == "local-crates":
			// These are about crater's own server and test crates.
		default:
			ignored["the unknown section "+quote(section)] = nil
			continue
		}
		if known = true; err != nil {
			return Overrides{}, fault.Input("%s, [%s]: %w", path, section, err)
		}
	}
	if !known {
		return Overrides{}, fault.Input("%s has no [crates], [github-repos] or [sandbox]; --overrides takes crater's config.toml", path)
	}
	for _, what := range slices.Sorted(maps.Keys(ignored)) {
		if warn != nil {
			warn(join(path+": ignored "+what, " of ", someOf(ignored[what])))
		}
	}
	return o, nil
}

func readTOMLFile(path string) (document map[string]any, err error) {
	unreadable := func(err error) error {
		return fault.Input("cannot read the overrides (%w); check the path given to --overrides", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	limited := &io.LimitedReader{R: file, N: largestTOML + 1}
	source, err := decode.Text(limited)
	if errors.Is(err, decode.ErrNotText) {
		return nil, fault.Input("%s is %w", path, err)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	if limited.N == 0 {
		return nil, fault.Input("%s is larger than the limit of 16 MiB on TOML; --overrides takes crater's config.toml", path)
	}
	err = decodeTOML(path, source, largestTOML, &document)
	if errors.Is(err, tomlguard.ErrTooMany) {
		return nil, fault.Input("%w; --overrides takes crater's config.toml", err)
	}
	return document, err
}

func (o Overrides) readSection(section string, entries map[string]any, ignored map[string][]string) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		s, err := crate(name, "", false)
		if section == "github-repos" {
			owner, repo, _ := strings.Cut(name, "/")
			s, err = gitHubRepository(owner, repo, "")
		}
		if err != nil {
			ignored["the name "+quote(name)+", which does not belong in ["+section+"]"] = nil
			continue
		}
		fields, isTable := entries[name].(map[string]any)
		if !isTable {
			return fmt.Errorf("%s needs a table, such as { skip = true }", name)
		}
		rule := o.skips[s.Key()]
		for key, value := range fields {
			switch key {
			case "skip":
				err = assign(&rule.build, value)
			case "skip-tests":
				err = assign(&rule.tests, value)
			case "quiet", "broken":
				// No build is ended for its silence, and one that fails on both sides is never a regression.
			default:
				what := "the unknown key " + quote(key)
				ignored[what] = append(ignored[what], name)
			}
			if err != nil {
				return fmt.Errorf("%s of %s: %w", key, name, err)
			}
		}
		o.skips[s.Key()] = rule
	}
	return nil
}

func someOf(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Apply adds the skips that the file has for a crate or a repository, at any version or ref.
func (o Overrides) Apply(s Subject) Subject {
	if len(o.skips) > 0 && s.Kind != Folder {
		rule := o.skips[Subject{Kind: s.Kind, Name: s.Name, URL: s.URL}.Key()]
		s.Options.Skip = s.Options.Skip || rule.build
		s.Options.SkipTests = s.Options.SkipTests || rule.tests
	}
	return s
}
