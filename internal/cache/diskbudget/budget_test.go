package diskbudget

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"cratequake/cargo"
	"cratequake/internal/cache/unitcache"
	"cratequake/internal/home"
	"cratequake/internal/testenv"
)

func TestOldestUnusedEntriesGoFirst(t *testing.T) {
	budget := &Budget{Dirs: home.At(filepath.Join(t.TempDir(), "[odd]"))}
	oldestFirst := []string{
		"mirrors/busy", "dependencies/current/git/db/held-abc", "dependencies/current/registry/cache/r/held-1.0.0.crate",
		"mirrors/idle", "dependencies/current/registry/cache/r/idle-1.0.0.crate", "builds/ab/newest",
	}
	ballast := strings.Repeat("x", 1<<20)
	testenv.WriteFiles(t, budget.Dirs.Cache, map[string]string{"scratch/process/subject/x": "", "dependencies/current/registry/src/r/idle-1.0.0/x": ""})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range oldestFirst {
		testenv.WriteFiles(t, budget.Dirs.Cache, map[string]string{name: ballast})
	}
	check(budget.Lease(filepath.Join(budget.Dirs.Scratch(), "process", "subject"), []cargo.Package{
		{Name: "held", Version: "1.0.0", Source: "registry+x"}, {Name: "x", Source: "git+https://host/Held.git?branch=a/b#1"},
	}))
	for age, name := range oldestFirst {
		at := time.Unix(int64(age), 0)
		check(os.Chtimes(filepath.Join(budget.Dirs.Cache, name), at, at))
	}
	busy := flock.New(filepath.Join(budget.Dirs.Mirrors(), "busy.lock"))
	check(busy.RLock())
	defer busy.Close()

	_, err := budget.Shrink(9 << 19)
	check(err)
	for _, name := range append(oldestFirst, "dependencies/current/registry/src/r/idle-1.0.0") {
		if _, err := os.Stat(filepath.Join(budget.Dirs.Cache, name)); (err != nil) != strings.Contains(name, "idle") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPlannedUnitsOutlastNewerOnesAndTheFarthestGoesFirst(t *testing.T) {
	budget := &Budget{Dirs: home.At(t.TempDir())}
	var forecast Forecast
	forecast.Begin(Uses{Position: 1, Next: map[string]int{"soon 1": 3, "late 1": 9, "done 1": 2, "elsewhere 1": 1}})()
	forecast.Begin(Uses{Position: 2})()
	oldestFirst := []string{unitcache.Tag("end", "soon 1"), unitcache.Tag("end", "late 1"), unitcache.Tag("other", "soon 1"), unitcache.Tag("end", "done 1")}
	file := func(tag string) string { return filepath.Join(budget.Dirs.Units(), "entries", "ab", "ab-"+tag) }
	for age, tag := range oldestFirst {
		testenv.WriteFiles(t, filepath.Dir(file(tag)), map[string]string{"ab-" + tag: "x"})
		if err := os.Chtimes(file(tag), time.Time{}, time.Unix(int64(age+1), 0)); err != nil {
			t.Fatal(err)
		}
	}
	for _, next := range []int{2, 3, 1, 0} {
		if _, err := os.Stat(file(oldestFirst[next])); err != nil {
			t.Fatalf("unit %d went too early", next)
		}
		_, err := budget.evict(budget.entries(), 1, forecast.Needed([]string{"end"}))
		if _, statErr := os.Stat(file(oldestFirst[next])); err != nil || statErr == nil {
			t.Fatalf("unit %d stayed (%v)", next, err)
		}
	}
}

func TestDownloadsGiveWayToPlannedUnitsButThoseInUseCostThemNothing(t *testing.T) {
	const archives = "dependencies/current/registry/cache/r/"
	unit := func(release string) string { return "units/entries/ab/ab-" + unitcache.Tag("end", release) }
	oldestFirst := []string{archives + "held-1.crate", unit("planned 1"), archives + "planned-1.crate", unit("done 1"), archives + "done-1.crate"}
	var forecast Forecast
	forecast.Begin(Uses{Position: 1, Next: map[string]int{"planned 1": 2}})()
	for room, want := range []int{1, 2, 3} {
		budget := &Budget{Dirs: home.At(t.TempDir())}
		testenv.WriteFiles(t, budget.Dirs.Scratch(), map[string]string{"process/subject/" + leaseName: crateLease("held-1") + "\n"})
		for age, name := range oldestFirst {
			testenv.WriteFiles(t, budget.Dirs.Cache, map[string]string{name: strings.Repeat("x", 1<<20)})
			if err := os.Chtimes(filepath.Join(budget.Dirs.Cache, name), time.Time{}, time.Unix(int64(age+1), 0)); err != nil {
				t.Fatal(err)
			}
		}
		if err := budget.Keep(int64(room<<20+1<<19), false, func() Needed { return forecast.Needed([]string{"end"}) }); err != nil {
			t.Fatal(err)
		}
		for i, name := range oldestFirst {
			if _, err := os.Stat(filepath.Join(budget.Dirs.Cache, name)); (err == nil) != (i < want) {
				t.Errorf("with room for %d files, %s: %v", room, name, err)
			}
		}
	}
}

func TestASubjectKeepsItsUnitsUntilItIsDone(t *testing.T) {
	budget := &Budget{Dirs: home.At(t.TempDir())}
	subject := filepath.Join(budget.Dirs.Scratch(), "process", "subject")
	testenv.WriteFiles(t, subject, map[string]string{"x": ""})
	own := []string{unitcache.Tag("start", "log 1"), unitcache.Tag("end", "log 1"), unitcache.Tag(unitcache.AnyToolchain, "log 1")}
	others := []string{unitcache.Tag("other", "log 1"), unitcache.Tag("end", "log 2")}
	for _, tag := range slices.Concat(own, others) {
		testenv.WriteFiles(t, budget.Dirs.Units(), map[string]string{"entries/ab/ab-" + tag: "unit"})
	}
	if err := budget.Lease(subject, []cargo.Package{{Name: "log", Version: "1", Source: "registry+x"}}, "start", "end"); err != nil {
		t.Fatal(err)
	}
	slices.Sort(own)
	for _, want := range [][]string{own, nil} {
		err := budget.Keep(1, true, func() Needed { return nil })
		var kept []string
		for _, e := range budget.entries() {
			kept = append(kept, e.lease)
		}
		if slices.Sort(kept); err != nil || !slices.Equal(kept, want) {
			t.Errorf("kept %v, not %v (%v)", kept, want, err)
		}
		if err := os.RemoveAll(subject); err != nil {
			t.Fatal(err)
		}
	}
}
