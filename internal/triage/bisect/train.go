package bisect

import (
	"regexp"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/fault"
	"cratequake/internal/toolchain"
)

const (
	day   = 24 * time.Hour
	train = 42 * day
	// Rust's CI deletes its builds after this long.
	ciLifetime = 168 * day
)

// releaseDay counts from 1.1, because 1.0 came out a day late.
func releaseDay(minor uint64) time.Time {
	return time.Date(2015, time.June, 25, 0, 0, 0, 0, time.UTC).AddDate(0, 0, 42*(int(minor)-1))
}

// branchDay is when a release left the main branch: the Friday before the previous one came out.
func branchDay(minor uint64) time.Time { return releaseDay(minor).Add(-train - 6*day) }

// point is a toolchain's place in Rust's history.
type point struct {
	name    string
	version *semver.Version
	// before and after are the days of the nearest nightlies that are surely older and surely newer.
	// They are zero for a toolchain that is not on the main branch.
	before, after time.Time
	// A toolchain on the main branch has a commit, or the day of the nightly that it is.
	commit  string
	nightly time.Time
}

func (p point) onMain() bool { return !p.before.IsZero() }

func nightlyPoint(name string, date time.Time) point {
	return point{name: name, nightly: date, before: date.Add(-day), after: date.Add(day)}
}

var versionLine = regexp.MustCompile(`\(([0-9a-f]{7,40}) (\d{4}-\d\d-\d\d)\)`)

func locate(t toolchain.Resolved) (point, error) {
	version, err := semver.NewVersion(t.Release)
	if err != nil || version.Major() != 1 || version.Minor() > 999 || version.Patch() > 99 {
		return point{}, fault.Input("%s (%q) cannot be ordered among Rust's releases; list the toolchains with --among", t.Name, t.Release)
	}
	p := point{name: t.Name}
	if date, ok := nightlyDate(t.Pinned); ok {
		p = nightlyPoint(t.Name, date)
	} else if match := versionLine.FindStringSubmatch(t.Version); match != nil && version.Prerelease() == "nightly" {
		if date, err := time.Parse(time.DateOnly, match[2]); err == nil {
			// A merge is dated when its tests start, so it can miss the next night's build.
			p.commit, p.before, p.after = match[1], date, date.Add(2*day)
		}
		if spec, err := toolchain.Parse(t.Pinned); err == nil && spec.Commit != "" {
			p.commit = spec.Commit
		}
	}
	p.version = version
	return p, nil
}

func nightlyDate(name string) (time.Time, bool) {
	text, isNightly := strings.CutPrefix(name, "nightly-")
	date, err := time.Parse(time.DateOnly, text)
	return date, isNightly && err == nil
}

// newerThan compares betas of one release as equal, because most do not say their number.
func (p point) newerThan(other point) bool {
	if p.onMain() && other.onMain() {
		return p.before.After(other.before)
	}
	if p.version.Minor() != other.version.Minor() {
		return p.version.Minor() > other.version.Minor()
	}
	return p.version.Prerelease() == "" && p.version.GreaterThan(other.version)
}
