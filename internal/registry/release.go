package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/subject"
)

// Release is one published version of a crate.
type Release struct {
	// Name and Version are spelled as the registry spells them.
	Name    string `json:"name"`
	Version string `json:"vers"`
	// Checksum is the SHA-256 of the archive, in hex. It is empty for a crate in a directory source.
	Checksum string `json:"cksum"`
	Yanked   bool   `json:"yanked"`
	// RustVersion is the oldest Rust that the release claims to support, if it says.
	RustVersion string `json:"rust_version,omitempty"`
}

// Resolve finds a release. An empty version is the newest one that is neither yanked nor a pre-release,
// else the newest pre-release, else the newest yanked one. A given version is found even if it was yanked,
// and without the network once it has been downloaded.
func (c *Client) Resolve(ctx context.Context, name, version string) (Release, error) {
	if release, found := c.downloaded(name, version); found {
		return release, nil
	}
	releases, err := c.Releases(ctx, name)
	if err != nil {
		return Release{}, err
	}
	newest := slices.MaxFunc(releases, func(a, b Release) int { return a.standing().compare(b.standing()) })
	if version == "" {
		return newest, nil
	}
	// A few old crates have releases that differ only in build metadata, so the exact spelling comes first.
	i := slices.IndexFunc(releases, func(r Release) bool { return r.Version == version })
	if i < 0 {
		i = slices.IndexFunc(releases, func(r Release) bool { return withoutMetadata(r.Version) == version })
	}
	if i < 0 {
		return Release{}, fmt.Errorf("version %s of %s is %w; the newest is %s", version, newest.Name, ErrNotFound, newest.Version)
	}
	return releases[i], nil
}

// Releases lists a crate's releases, lowest version first. Letter case and - for _ do not matter in name.
func (c *Client) Releases(ctx context.Context, name string) ([]Release, error) {
	if !subject.IsCrateName(name) {
		return nil, fmt.Errorf("%q is %w: no crate can have that name", name, ErrNotFound)
	}
	source, err := c.openSource(ctx)
	if err != nil {
		return nil, err
	}
	for _, spelling := range spellings(strings.ToLower(name)) {
		releases, err := source.releases(ctx, spelling)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("looking up crate %s: %w", name, err)
		}
		releases = slices.DeleteFunc(releases, func(r Release) bool { return !r.valid() || !strings.EqualFold(r.Name, spelling) })
		if len(releases) > 0 {
			slices.SortStableFunc(releases, func(a, b Release) int { return a.standing().version.Compare(b.standing().version) })
			return releases, nil
		}
	}
	return nil, fmt.Errorf("crate %s is %w; check its spelling", name, ErrNotFound)
}

// Checksums lists those of all releases of a crate.
func (c *Client) Checksums(ctx context.Context, name string) ([]string, error) {
	releases, err := c.Releases(ctx, name)
	checksums := make([]string, len(releases))
	for i, release := range releases {
		checksums[i] = release.Checksum
	}
	return checksums, err
}

// spellings lists the ways to write a name with - and _, the likeliest first. Each costs a request, so there are few.
func spellings(name string) []string {
	const mostMixed = 3
	list := []string{name}
	add := func(spelling string) {
		if !slices.Contains(list, spelling) {
			list = append(list, spelling)
		}
	}
	hyphens := strings.ReplaceAll(name, "_", "-")
	add(hyphens)
	add(strings.ReplaceAll(name, "-", "_"))
	parts := strings.Split(hyphens, "-")
	for choice := 0; len(parts)-1 <= mostMixed && choice < 1<<(len(parts)-1); choice++ {
		spelling := parts[0]
		for i, part := range parts[1:] {
			spelling += string("-_"[choice>>i&1]) + part
		}
		add(spelling)
	}
	return list
}

// valid tells whether the name and the version are safe in paths and URLs.
func (r Release) valid() bool {
	_, err := semver.StrictNewVersion(r.Version)
	return err == nil && subject.IsCrateName(r.Name)
}

// standing decides which release counts as a crate's newest.
type standing struct {
	version *semver.Version
	yanked  bool
}

// standing must be called only on a valid release.
func (r Release) standing() standing {
	version, _ := semver.StrictNewVersion(r.Version)
	return standing{version, r.Yanked}
}

func (s standing) compare(other standing) int {
	return cmp.Or(s.tier()-other.tier(), s.version.Compare(other.version))
}

func (s standing) tier() int {
	tier := 0
	if !s.yanked {
		tier += 2
	}
	if s.version.Prerelease() == "" {
		tier++
	}
	return tier
}

func withoutMetadata(version string) string {
	version, _, _ = strings.Cut(version, "+")
	return version
}

// Compatible tells whether cargo takes two versions for the same series, so that `cargo update` can move from
// the lower to the higher: their first number that is not zero is the same. The order does not matter.
func Compatible(a, b string) bool {
	low, errLow := semver.StrictNewVersion(a)
	high, errHigh := semver.StrictNewVersion(b)
	if errLow != nil || errHigh != nil {
		return false
	}
	if low.GreaterThan(high) {
		low, high = high, low
	}
	if high.Prerelease() != "" {
		// Only a requirement on a pre-release of the same version lets a pre-release in.
		return low.Major() == high.Major() && low.Minor() == high.Minor() && low.Patch() == high.Patch()
	}
	return series.FindString(a) == series.FindString(b)
}

var series = regexp.MustCompile(`^(0\.){0,2}\d+`)
