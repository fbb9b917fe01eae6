package diskbudget

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"cratequake/cargo"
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
