package bisect

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
	"cratequake/internal/toolchain/disttest"
)

func date(text string) time.Time {
	parsed, err := time.Parse(time.DateOnly, text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// In the tests' history a merge lands every four hours, and its hash is its time.
const mergeGap = 4 * time.Hour

func hash(at time.Time) string { return fmt.Sprintf("%040d", at.Unix()) }

func timeOf(hash string) time.Time {
	var seconds int64
	_, _ = fmt.Sscan(strings.TrimLeft(hash, "0"), &seconds)
	return time.Unix(seconds, 0).UTC()
}

func release(number string) toolchain.Resolved {
	return toolchain.Resolved{Name: number, Pinned: number, Release: number}
}

func nightly(day string) toolchain.Resolved {
	minor := uint64(1)
	for branchDay(minor).Before(date(day)) {
		minor++
	}
	return toolchain.Resolved{Name: "nightly-" + day, Pinned: "nightly-" + day, Release: fmt.Sprintf("1.%d.0-nightly", minor)}
}

func ciBuild(at time.Time) toolchain.Resolved {
	name := "master#" + hash(at)
	return toolchain.Resolved{Name: name, Pinned: name, Release: "1.80.0-nightly", Version: "rustc 1.80.0-nightly (0000000 " + at.Format(time.DateOnly) + ")"}
}

// world is a history in which one merge, and every release from one on, is bad.
type world struct {
	t        *testing.T
	culprit  time.Time
	firstBad string
	skip     func(name string) bool
	probed   []string
	Sources
}

func newWorld(t *testing.T) *world {
	return &world{t: t, culprit: date("2024-05-20").Add(2 * mergeGap), firstBad: "1.80.0", Sources: Sources{
		Today:         date("2024-08-20"),
		Installed:     func(context.Context) ([]toolchain.Entry, error) { return nil, nil },
		Current:       func(_ context.Context, name string) (string, error) { return name, nil },
		NightlyCommit: func(_ context.Context, day time.Time) (string, error) { return hash(day), nil },
		Rollup:        func(context.Context, string) ([]github.RolledUp, error) { return nil, nil },
		MergesBetween: func(_ context.Context, from, to string) (merges []string, _ error) {
			for at := timeOf(from).Add(mergeGap); !at.After(timeOf(to)); at = at.Add(mergeGap) {
				merges = append(merges, hash(at))
			}
			return merges, nil
		},
	}}
}

func (w *world) probe(_ context.Context, name string) (Outcome, error) {
	if slices.Contains(w.probed, name) {
		w.t.Errorf("probed %s twice", name)
	}
	w.probed = append(w.probed, name)
	name, _, _ = strings.Cut(name, "+")
	var bad bool
	if day, isNightly := nightlyDate(name); isNightly {
		bad = !day.Before(w.culprit)
	} else if commit, isCI := strings.CutPrefix(name, "master#"); isCI {
		bad = !timeOf(commit).Before(w.culprit)
	} else {
		bad = !semver.MustParse(name).LessThan(semver.MustParse(w.firstBad))
	}
	switch {
	case w.skip != nil && w.skip(name):
		return Skip, nil
	case bad:
		return Bad, nil
	}
	return Good, nil
}

func (w *world) bisect(good, bad toolchain.Resolved) Answer {
	w.t.Helper()
	answer, err := History(w.t.Context(), good, bad, w.Sources, w.probe)
	if err != nil || slices.Contains(w.probed, good.Name) || slices.Contains(w.probed, bad.Name) {
		w.t.Fatalf("probed %q: %v", w.probed, err)
	}
	return answer
}

func (w *world) expect(got Answer, lastGood, firstBad, note string, mostProbes int) {
	w.t.Helper()
	if got.LastGood != lastGood || got.FirstBad != firstBad || !strings.Contains(fmt.Sprint(got.Notes), note) || len(w.probed) > mostProbes {
		w.t.Errorf("%+v after probing %q; want %s to %s, a note with %q and at most %d probes", got, w.probed, lastGood, firstBad, note, mostProbes)
	}
}

func TestTheTrainKeepsRustsDates(t *testing.T) {
	for minor, want := range map[uint64]string{1: "2015-06-25", 31: "2018-12-06", 56: "2021-10-21", 80: "2024-07-25", 85: "2025-02-20"} {
		if got := releaseDay(minor); !got.Equal(date(want)) {
			t.Errorf("1.%d came out on %s, not %s", minor, want, got)
		}
	}
}

func TestFindsTheMergeFromEveryKindOfStart(t *testing.T) {
	beta := toolchain.Resolved{Name: "beta", Pinned: "beta-2024-08-01", Release: "1.81.0-beta.2"}
	early, late := ciBuild(date("2024-05-18").Add(mergeGap)), ciBuild(date("2024-05-25").Add(mergeGap))
	for _, ends := range [][2]toolchain.Resolved{
		{release("1.70.0"), release("1.80.1")},
		{release("1.79.0"), beta},
		{release("1.75.0"), nightly("2024-07-01")},
		{nightly("2024-05-01"), release("1.80.1")},
		{nightly("2024-05-01"), nightly("2024-07-01")},
		{early, late},
		{early, nightly("2024-07-01")},
		{release("1.78.0"), late},
	} {
		w := newWorld(t)
		got := w.bisect(ends[0], ends[1])
		w.expect(got, "master#"+hash(w.culprit.Add(-mergeGap)), "master#"+hash(w.culprit), "", 15)
		if got.Commit != hash(w.culprit) || len(got.Notes)+len(got.Skipped) > 0 {
			t.Errorf("from %s to %s: %+v", ends[0].Name, ends[1].Name, got)
		}
	}
}

func TestFindsEveryMergeOfATrain(t *testing.T) {
	for at := branchDay(79); at.Before(branchDay(80)); at = at.Add(mergeGap) {
		w := newWorld(t)
		w.culprit = at
		if got := w.bisect(release("1.79.0"), release("1.80.0")); got.Commit != hash(at) || got.FirstBad != "master#"+hash(at) {
			t.Fatalf("the merge of %s gives %+v", at, got)
		}
	}
}

func TestChangesThatReleasesAndNightliesGotAtDifferentTimes(t *testing.T) {
	for _, c := range []struct{ culprit, good, bad, note string }{
		{"2024-06-25", "1.79.0", "1.80.0", "backported"},
		{"2024-08-01", "1.80.0", "1.80.1", "backported"},
		{"2024-04-01", "1.79.0", "1.80.0", "held back or reverted"},
	} {
		w := newWorld(t)
		w.culprit = date(c.culprit).Add(2 * mergeGap)
		w.expect(w.bisect(release(c.good), release(c.bad)), "master#"+hash(w.culprit.Add(-mergeGap)), "master#"+hash(w.culprit), c.note, 14)
	}
	for culprit, note := range map[string]string{"2020-01-01": "is bad too", "2030-01-01": "only in 1.80.0"} {
		w := newWorld(t)
		w.culprit = date(culprit)
		w.expect(w.bisect(release("1.79.0"), release("1.80.0")), "1.79.0", "1.80.0", note, 4)
	}
}

func TestALevelOutOfReachLeavesTheCoarserAnswer(t *testing.T) {
	skipping := func(prefix string) func(*world) {
		return func(w *world) { w.skip = func(name string) bool { return strings.HasPrefix(name, prefix) } }
	}
	for note, c := range map[string]struct {
		prepare    func(*world)
		good, bad  string
		mostProbes int
	}{
		"kept for 168 days": {func(w *world) { w.Today = date("2026-01-01") }, "nightly-2024-05-20", "nightly-2024-05-21", 8},
		"rate limit": {func(w *world) {
			w.MergesBetween = func(context.Context, string, string) ([]string, error) { return nil, errors.New("rate limit") }
		}, "nightly-2024-05-20", "nightly-2024-05-21", 8},
		"CI builds in that range": {skipping("master#"), "nightly-2024-05-20", "nightly-2024-05-21", 12},
		"those around":            {skipping("nightly-"), "1.79.0", "1.80.0", 4},
	} {
		w := newWorld(t)
		c.prepare(w)
		got := w.bisect(release("1.79.0"), release("1.80.0"))
		if w.expect(got, c.good, c.bad, note, c.mostProbes); got.Commit != "" || len(got.Undecided) > 0 {
			t.Errorf("%s: %+v", note, got)
		}
	}
}

func TestASkipBesideTheTurnLeavesItOpen(t *testing.T) {
	w := newWorld(t)
	culprit := "master#" + hash(w.culprit)
	w.skip = func(name string) bool { return name == culprit || name == "nightly-2024-05-21" || name == "1.80.0" }
	got := w.bisect(release("1.78.0"), release("1.81.0"))
	w.expect(got, "master#"+hash(w.culprit.Add(-mergeGap)), "master#"+hash(w.culprit.Add(mergeGap)), "gave no answer", 20)
	if got.Commit != "" || !slices.Equal(got.Undecided, []string{culprit}) || len(got.Skipped) != 3 {
		t.Errorf("%+v", got)
	}
}

func TestSuffixes(t *testing.T) {
	const flags = "+rustflags=-Dwarnings"
	bad := release("1.80.1")
	bad.Name += flags
	w := newWorld(t)
	got := w.bisect(release("1.78.0"), bad)
	if got.FirstBad != "master#"+hash(w.culprit)+flags || slices.ContainsFunc(w.probed, func(name string) bool { return !strings.HasSuffix(name, flags) }) {
		t.Errorf("%+v after probing %q", got, w.probed)
	}
	w = newWorld(t)
	w.firstBad = "1.0.0"
	w.expect(w.bisect(release("1.78.0"), bad), "1.78.0", "1.78.0"+flags, "suffixes make the difference", 1)
}

func TestErrorsThatAreNoCoarserAnswer(t *testing.T) {
	w := newWorld(t)
	if _, err := History(t.Context(), release("1.80.1"), release("1.79.0"), w.Sources, w.probe); !fault.IsInput(err) {
		t.Errorf("swapped ends give %v", err)
	}
	broken := errors.New("no engine")
	failing := func(context.Context, string) (Outcome, error) { return Skip, broken }
	if _, err := History(t.Context(), release("1.79.0"), release("1.80.1"), w.Sources, failing); !errors.Is(err, broken) {
		t.Errorf("a failing probe gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := History(ctx, release("1.79.0"), release("1.80.1"), w.Sources, w.probe); !errors.Is(err, context.Canceled) {
		t.Errorf("an interruption gives %v", err)
	}
}

func TestOfflineItUsesTheLinkedReleases(t *testing.T) {
	manager := &toolchain.Manager{Dir: t.TempDir()}
	for _, name := range []string{"1.76.0", "1.79.0", "1.80.1"} {
		if err := manager.Link(t.Context(), name, testenv.Rust(t, name)); err != nil {
			t.Fatal(err)
		}
	}
	gone := httptest.NewServer(nil)
	gone.Close()
	t.Setenv("RUSTUP_DIST_SERVER", gone.URL)
	t.Setenv("GITHUB_API_URL", gone.URL)
	t.Setenv("RUSTUP_HOME", t.TempDir())
	w := newWorld(t)
	w.Sources = NewSources(manager, github.NewClient())
	w.expect(w.bisect(release("1.75.0"), release("1.95.0")), "1.79.0", "1.80.1", "cannot be reached", 2)

	w.probed, w.firstBad = nil, "1.78.0"
	got := w.bisect(release("1.75.0"), release("1.95.0"))
	if w.expect(got, "1.76.0", "1.79.0", "cannot be reached", 2); !slices.Equal(got.Skipped, []string{"1.77.0", "1.78.0"}) {
		t.Errorf("%+v", got)
	}
}

func TestWithTheServers(t *testing.T) {
	dist, gitHub, w := disttest.New(t), githubtest.New(t), newWorld(t)
	t.Setenv("RUSTUP_DIST_SERVER", dist.DistURL)
	t.Setenv("GITHUB_API_URL", gitHub.URL)
	t.Setenv("GITHUB_TOKEN", "")
	t.Setenv("RUSTUP_HOME", t.TempDir())
	for at := date("2024-03-01"); at.Before(date("2024-07-01")); at = at.Add(mergeGap) {
		gitHub.AddCommit(hash(at), hash(at.Add(-mergeGap)), githubtest.SHA(at.String()))
		// Some days have no nightly.
		if at.Hour() == 0 && at.Day()%5 != 1 {
			dist.SetFile("/dist/"+at.Format(time.DateOnly)+"/channel-rust-nightly-git-commit-hash.txt", hash(at))
		}
	}
	w.Sources = NewSources(&toolchain.Manager{Dir: t.TempDir()}, github.NewClient())
	w.Today = date("2024-08-20")
	got := w.bisect(release("1.78.0"), release("1.80.0"))
	w.expect(got, "master#"+hash(w.culprit.Add(-mergeGap)), "master#"+hash(w.culprit), "", 14)
	for _, missing := range []string{"1.79.0", "nightly-2024-05-21"} {
		if !slices.Contains(got.Skipped, missing) || slices.Contains(w.probed, missing) {
			t.Errorf("%s: skipped %q, probed %q", missing, got.Skipped, w.probed)
		}
	}
}
