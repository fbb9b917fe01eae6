package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/toolchain"
)

var releaseNumber = regexp.MustCompile(`^1\.\d+\.\d+$`)

func (h *history) searchReleases(ctx context.Context) error {
	// A subject that was only ever built on nightlies may need one.
	if h.good.onMain() && h.bad.onMain() {
		return nil
	}
	return h.refine(ctx, h.releases())
}

// releases lists the stable releases in the range: those installed, and 1.N.0 for each N that has none.
func (h *history) releases() []point {
	var all []point
	add := func(name string, version *semver.Version) {
		if version.GreaterThan(h.good.version) && version.LessThan(h.bad.version) &&
			!slices.ContainsFunc(all, func(p point) bool { return p.version.Equal(version) }) {
			all = append(all, point{name: name + h.suffixes, version: version})
		}
	}
	// A number makes a better answer than a name such as stable, which moves.
	for _, numbered := range []bool{true, false} {
		for i, entry := range h.installed {
			shadowed := slices.ContainsFunc(h.installed[:i], func(e toolchain.Entry) bool { return e.Name == entry.Name })
			number, _, _ := strings.Cut(strings.TrimPrefix(entry.Version, "rustc "), " ")
			version, err := semver.StrictNewVersion(number)
			if err == nil && version.Prerelease() == "" && entry.Problem == "" && !shadowed && (entry.Name == number) == numbered {
				add(entry.Name, version)
			}
		}
	}
	first, last := h.good.version.Minor(), h.bad.version.Minor()
	for minor := first; minor < last && !releaseDay(minor).After(h.Today); minor++ {
		if !slices.ContainsFunc(all, func(p point) bool { return p.version.Minor() == minor }) {
			add(fmt.Sprintf("1.%d.0", minor), semver.New(1, minor, 0, "", ""))
		}
	}
	for patch := uint64(0); first == last && patch < h.bad.version.Patch(); patch++ {
		add(fmt.Sprintf("1.%d.%d", last, patch), semver.New(1, last, patch, "", ""))
	}
	slices.SortFunc(all, func(a, b point) int { return a.version.Compare(b.version) })
	return all
}

func (h *history) nightly(date time.Time) point {
	return nightlyPoint("nightly-"+date.Format(time.DateOnly)+h.suffixes, date)
}

func (h *history) searchNightlies(ctx context.Context) error {
	if h.good.commit != "" && h.bad.commit != "" && !h.expired(h.good) {
		return nil
	}
	good, bad, err := h.mainBranchRange(ctx)
	if err != nil {
		return fmt.Errorf("the nightlies were not searched: %w", err)
	}
	h.good, h.bad = good, bad
	var nightlies []point
	for date := good.after; !date.After(bad.before); date = date.Add(day) {
		nightlies = append(nightlies, h.nightly(date))
	}
	return h.refine(ctx, nightlies)
}

// mainBranchRange finds a good and a later bad toolchain on the main branch. It starts where the releases
// branched off, and moves by whole trains when a change was backported to one or reverted on one.
func (h *history) mainBranchRange(ctx context.Context) (good, bad point, err error) {
	// A point release can take changes from up to two trains later.
	const furthest = 2
	good, bad = h.good, h.bad
	knowGood, knowBad := good.onMain(), bad.onMain()
	for trains := time.Duration(0); !knowGood && trains <= furthest; trains++ {
		found, outcome, err := h.nightlyNear(ctx, branchDay(h.good.version.Minor()).Add(-trains*train), -day)
		if err != nil {
			return good, bad, err
		}
		if outcome == Good {
			good, knowGood = found, true
		} else {
			bad, knowBad = found, true
		}
	}
	if !knowGood {
		return good, bad, unreachable("%s is bad too, so nightlies behave differently from releases here", bad.name)
	}
	if bad.onMain() && bad.name != h.bad.name {
		h.notes = append(h.notes, fmt.Sprintf("nightlies were bad before %s branched off, so the change was held back or reverted there", h.good.name))
	}
	for trains := time.Duration(0); !knowBad && trains <= furthest; trains++ {
		date, step := branchDay(h.bad.version.Minor()).Add(2*day+trains*train), day
		if newest := h.Today.Truncate(day).Add(-day); !date.Before(newest) {
			date, step = newest, -day
		}
		if date.Before(good.after) {
			continue
		}
		found, outcome, err := h.nightlyNear(ctx, date, step)
		if err != nil {
			return good, bad, err
		}
		if outcome == Good {
			good = found
		} else if bad, knowBad = found, true; trains > 0 {
			h.notes = append(h.notes, fmt.Sprintf("nightlies turned bad after %s branched off, so the change was backported", h.bad.name))
		}
	}
	if !knowBad {
		return good, bad, unreachable("they are good up to %s, so the change is only in %s", good.name, h.bad.name)
	}
	if !good.before.Before(bad.before) {
		return good, bad, unreachable("%s is good and no older than %s", good.name, bad.name)
	}
	return good, bad, nil
}

// nightlyNear finds a nightly that gives an answer: not every day has one.
func (h *history) nightlyNear(ctx context.Context, date time.Time, step time.Duration) (point, Outcome, error) {
	for try := range time.Duration(patience) {
		nightly := h.nightly(date.Add(try * step))
		if outcome, err := h.test(ctx, nightly.name); err != nil || outcome != Skip {
			return nightly, outcome, err
		}
	}
	return point{}, Skip, unreachable("those around %s are missing or fail differently", date.Format(time.DateOnly))
}

func (h *history) expired(p point) bool { return h.Today.Sub(p.before) > ciLifetime }

func (h *history) commitOf(ctx context.Context, p point) (string, error) {
	const wholeHash = 40
	if p.commit == "" {
		return h.NightlyCommit(ctx, p.nightly)
	} else if len(p.commit) == wholeHash {
		return p.commit, nil
	}
	// A linked nightly tells only the start of its commit, and the day before it came out or so.
	for _, date := range []time.Time{p.before.Add(day), p.after, p.before} {
		commit, err := h.NightlyCommit(ctx, date)
		if strings.HasPrefix(commit, p.commit) || err != nil && !errors.Is(err, toolchain.ErrUnavailable) {
			return commit, err
		}
	}
	return "", fmt.Errorf("%s is not a published nightly or CI build", p.name)
}

func (h *history) searchMerges(ctx context.Context) error {
	from, err := h.commitOf(ctx, h.good)
	var to string
	if err == nil {
		to, err = h.commitOf(ctx, h.bad)
	}
	if err != nil {
		return unreachable("the commits were not searched: %w", err)
	}
	h.commits = from + "..." + to
	if h.expired(h.bad) {
		return unreachable("the commits were not searched: CI builds are kept for %d days", ciLifetime/day)
	}
	merges, err := h.MergesBetween(ctx, from, to)
	if err != nil {
		return unreachable("the commits were not searched: %w", err)
	}
	if len(merges) == 0 {
		return unreachable("there is no merge between %s and %s", h.good.name, h.bad.name)
	}
	// The last merge is the bad toolchain itself, so it needs no probe.
	var builds []point
	for _, merge := range slices.DeleteFunc(merges, func(merge string) bool { return merge == to }) {
		builds = append(builds, h.ciBuild(merge))
	}
	good, bad, between := h.good, h.bad, h.between
	err = h.refine(ctx, builds)
	if h.good.name == good.name && h.bad.name == bad.name && len(h.between) > 0 && good.commit+bad.commit == "" {
		h.between = between
		return cmp.Or(err, unreachable("the CI builds in that range are missing or fail differently"))
	}
	if h.good.name != good.name {
		from = h.good.commit
	}
	if h.bad.name != bad.name {
		to = h.bad.commit
	}
	h.commits = from + "..." + to
	if len(h.between) == 0 {
		if h.culprit = to; h.bad.commit == "" {
			h.bad = h.ciBuild(to)
		}
	}
	return err
}

func (h *history) ciBuild(commit string) point {
	return point{name: "master#" + commit + h.suffixes, commit: commit}
}
