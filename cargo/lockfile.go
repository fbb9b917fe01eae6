package cargo

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cratequake/internal/text/tomlguard"
)

// Package is one entry of a lockfile.
type Package struct {
	Name    string `toml:"name"`
	Version string `toml:"version"`
	// Source is empty for a package in a folder.
	Source string `toml:"source"`
	// Checksum is empty unless the package is from a registry.
	Checksum string `toml:"checksum"`
}

// FromDefaultRegistry tells whether the package is one that `cargo update --precise` can move to another release.
func (p Package) FromDefaultRegistry() bool {
	return strings.HasPrefix(p.Source, "registry+") && strings.HasSuffix(p.Source, "/rust-lang/crates.io-index")
}

// spec names the package in the form that every cargo reads.
func (p Package) spec() string { return p.Name + ":" + p.Version }

// Packages lists a lockfile's packages, or none if it cannot be read.
func Packages(lockfile []byte) []Package {
	var decoded struct {
		Package []Package `toml:"package"`
		// The first format of lockfile keeps its checksums apart.
		Metadata map[string]string `toml:"metadata"`
	}
	if tomlguard.Check(string(lockfile)) != nil || toml.Unmarshal(lockfile, &decoded) != nil {
		return nil
	}
	for i, p := range decoded.Package {
		decoded.Package[i].Checksum = cmp.Or(p.Checksum, decoded.Metadata[fmt.Sprintf("checksum %s %s (%s)", p.Name, p.Version, p.Source)])
	}
	return decoded.Package
}

// lockEntry is a locked package with its dependencies. Each of those is a name and, if that is ambiguous, a version and a source.
type lockEntry struct {
	Package
	Dependencies []string `toml:"dependencies"`
}

func lockEntries(lockfile []byte) []lockEntry {
	var decoded struct {
		Package []lockEntry `toml:"package"`
	}
	if tomlguard.Check(string(lockfile)) != nil || toml.Unmarshal(lockfile, &decoded) != nil {
		return nil
	}
	return decoded.Package
}

func (e lockEntry) uses(p Package) bool {
	spellings := []string{p.Name, p.Name + " " + p.Version, fmt.Sprintf("%s %s (%s)", p.Name, p.Version, p.Source)}
	return slices.ContainsFunc(e.Dependencies, func(entry string) bool { return slices.Contains(spellings, entry) })
}

func (e lockEntry) dependencyNames() (names []string) {
	for _, entry := range e.Dependencies {
		name, _, _ := strings.Cut(entry, " ")
		names = append(names, name)
	}
	return names
}

// dependencyNames maps each package's name to the names of those that any version of it depends on.
func dependencyNames(lockfile []byte) map[string][]string {
	names := map[string][]string{}
	for _, e := range lockEntries(lockfile) {
		names[e.Name] = append(names[e.Name], e.dependencyNames()...)
	}
	return names
}

var (
	formatLine = regexp.MustCompile(`(?m)^version = (\d+)\r?\n`)
	gitQuery   = regexp.MustCompile(`git\+[^"?\s]*\?[^"#)\s]*`)
)

// readableBy rewrites a lockfile in a format that the toolchain's cargo reads, with the same versions.
func readableBy(lockfile []byte, toolchain Toolchain) []byte {
	match := formatLine.FindSubmatch(lockfile)
	if match == nil {
		return lockfile
	}
	line := match[0]
	if string(match[1]) == "4" && !toolchain.cargoSince(readsLockfileV4) {
		// Format 4 differs from 3 only in percent-encoding git branches and tags.
		lockfile = gitQuery.ReplaceAllFunc(lockfile, func(address []byte) []byte {
			base, query, _ := strings.Cut(string(address), "?")
			if plain, err := url.QueryUnescape(query); err == nil && !strings.ContainsAny(plain, "\"\\\n") {
				return []byte(base + "?" + plain)
			}
			return address
		})
		lowered := bytes.Replace(line, []byte("4"), []byte("3"), 1)
		lockfile, line = bytes.Replace(lockfile, line, lowered, 1), lowered
	}
	if !toolchain.cargoSince(readsLockfileV3) {
		lockfile = bytes.Replace(lockfile, line, nil, 1)
	}
	return lockfile
}
