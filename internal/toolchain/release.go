package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

const officialDist = "https://static.rust-lang.org"

func distServer() string { return serverFrom("RUSTUP_DIST_SERVER", officialDist) }

// release is a name that the release server may know.
type release struct{ channel, date string }

var (
	releaseName  = regexp.MustCompile(`^(stable|beta|nightly|\d+\.\d+(?:\.\d+)?(?:-beta(?:\.\d+)?)?)(?:-(\d{4}-\d\d-\d\d))?$`)
	exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-beta\.\d+)?$`)
)

func parseRelease(name string) (release, bool) {
	match := releaseName.FindStringSubmatch(strings.TrimSuffix(name, "-"+HostTriple()))
	if match == nil {
		return release{}, false
	}
	return release{match[1], match[2]}, true
}

func (r release) String() string { return strings.TrimSuffix(r.channel+"-"+r.date, "-") }

func (r release) moves() bool { return r.date == "" && !exactVersion.MatchString(r.channel) }

func (r release) url(ending string) string {
	return strings.TrimSuffix(distServer()+"/dist/"+r.date, "/") + "/channel-rust-" + r.channel + ending
}

// manifest is a channel's list of archives.
type manifest struct {
	Date     string `toml:"date"`
	Packages map[string]struct {
		Version string `toml:"version"`
		Targets map[string]struct {
			Available bool   `toml:"available"`
			URL       string `toml:"url"`
			Hash      string `toml:"hash"`
			XZURL     string `toml:"xz_url"`
			XZHash    string `toml:"xz_hash"`
		} `toml:"target"`
	} `toml:"pkg"`
	Renames map[string]struct {
		To string `toml:"to"`
	} `toml:"renames"`

	pinned string
}

func fetchManifest(ctx context.Context, wanted release) (manifest, error) {
	var text []byte
	address := wanted.url(".toml")
	// The two files disagree for a moment while a release is published, so both are fetched again.
	once := web
	once.Retries = 0
	err := fetchText(ctx, web, address+".sha256", func(sum []byte) error {
		return fetchText(ctx, once, address, func(body []byte) error {
			text = body
			if !bytes.HasPrefix(sum, fmt.Appendf(nil, "%x", sha256.Sum256(text))) {
				return wrongChecksum(address)
			}
			return nil
		})
	})
	if errors.Is(err, errNotFound) {
		return manifest{}, fault.Input("toolchain %s is %w on %s; check the name, or for a nightly try the day before or after",
			wanted, ErrUnavailable, redact.Secrets(distServer()))
	} else if err != nil {
		return manifest{}, err
	}
	var listing manifest
	if err := toml.Unmarshal(text, &listing); err == nil {
		number, _, _ := strings.Cut(listing.Packages["rustc"].Version, " ")
		listing.pinned = number
		if channel := (version{Release: number}).channel(); channel != "stable" {
			listing.pinned = channel + "-" + listing.Date
		} else if wanted.channel == "beta" || wanted.channel == "nightly" {
			listing.pinned = wanted.channel + "-" + listing.Date
		}
	}
	if pinned, ok := parseRelease(listing.pinned); !ok || pinned.moves() {
		return manifest{}, fmt.Errorf("%s is not a manifest of a Rust release; check RUSTUP_DIST_SERVER", redact.Secrets(address))
	}
	return listing, nil
}

func (l manifest) locate(_ context.Context, parts []component) ([]archive, error) {
	var archives []archive
	for _, part := range parts {
		name := part.name
		if renamed, ok := l.Renames[name]; ok {
			name = renamed.To
		}
		entry := l.Packages[name].Targets[part.target]
		found := archive{entry.XZURL, entry.XZHash}
		if found.url == "" {
			found = archive{entry.URL, entry.Hash}
		}
		if !entry.Available || found.url == "" || found.sha256 == "" {
			return nil, fault.Input("%s for %s is %w in %s; check the target's name, or use another release", part.name, part.target, ErrUnavailable, l.pinned)
		}
		// Mirrors copy the manifest as it is, with the official server's addresses.
		if path, ok := strings.CutPrefix(found.url, officialDist+"/"); ok {
			found.url = distServer() + "/" + path
		}
		archives = append(archives, found)
	}
	return archives, nil
}

// sameRelease locates parts for a compiler that came from elsewhere, if it is the server's.
func sameRelease(wanted release, rustc version) locator {
	return func(ctx context.Context, parts []component) ([]archive, error) {
		listing, err := fetchManifest(ctx, wanted)
		if err != nil {
			return nil, err
		}
		if theirs := "rustc " + listing.Packages["rustc"].Version; theirs != rustc.Line {
			return nil, fault.Input("%s has no %s, and the server's %s is another build (%q); add it with the tool that installed the compiler",
				rustc.Line, parts[0], wanted, theirs)
		}
		return listing.locate(ctx, parts)
	}
}

// Current asks the server what a name such as stable, nightly or 1.79 means today:
// 1.80.1, nightly-2026-05-20 or 1.79.0. It installs nothing.
func (m *Manager) Current(ctx context.Context, name string) (string, error) {
	wanted, ok := parseRelease(name)
	if !ok {
		return "", fault.Input("%q is not a release; use a name such as stable, nightly or 1.80", name)
	}
	listing, err := fetchManifest(ctx, wanted)
	return listing.pinned, err
}

// NightlyCommit returns the commit of rust-lang/rust from which that day's nightly was built.
func (m *Manager) NightlyCommit(ctx context.Context, day time.Time) (string, error) {
	nightly := release{"nightly", day.Format(time.DateOnly)}
	commit, err := fetchWord(ctx, nightly.url("-git-commit-hash.txt"))
	switch {
	case errors.Is(err, errNotFound):
		return "", fault.Input("%s is %w; try the day before or after", nightly, ErrUnavailable)
	case err == nil && !commitHash.MatchString(commit):
		return "", fmt.Errorf("the server names no commit for %s; check RUSTUP_DIST_SERVER", nightly)
	}
	return commit, err
}
