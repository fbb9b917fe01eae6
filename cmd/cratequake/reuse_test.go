package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/files/tree"
	"cratequake/results"
)

func TestResultsAreReusedOnlyForTheSameInputs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.80.1")
	w.registry.PublishLibrary("base", "1.0.0", fine)
	app := w.crate("app", "pub use base::one;\n", `base = "1"`)
	reused := func(start, end bool, args ...string) {
		t.Helper()
		if result := w.check(results.Unchanged, args...); result.Start.Reused != start || result.End.Reused != end {
			t.Errorf("%v: want reused to be %v and %v, got %+v", args, start, end, result)
		}
	}
	reused(false, false, app, "--no-cache")
	for _, kept := range []string{"units", "builds", "locks"} {
		if _, err := os.Stat(filepath.Join(w.home, "cache", kept)); err == nil {
			t.Errorf("--no-cache kept %s", kept)
		}
	}
	reused(false, false, app)
	reused(true, true, app)
	reused(true, false, app, "--end", "1.80.1")
	reused(true, false, app, "--end", newRust+"+rustflags=-Copt-level=1")
	reused(false, false, app, "--memory", "1g")

	w.write(map[string]string{"twin/Cargo.toml": manifest("app", `base = "1"`), "twin/src/lib.rs": boxedWords})
	w.want(exitRegressed, comparing("run", "twin", "--list", w.list("./twin"))...)
	log := w.want(0, "log", "twin", "twin", "--side", "start").stdout
	first, confirmation, _ := strings.Cut(log, "== start confirm build")
	wantText(t, first, "compiled=0 scripts=0 reused=1")
	wantText(t, confirmation, "reused=0", "Checking base")
}

func TestTightDiskBudgetStillGivesEveryVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("common", "1.0.0", fine)
	want := map[string]results.Verdict{}
	var subjects []string
	for i := range 4 {
		name := fmt.Sprintf("app%d", i)
		w.registry.PublishLibrary(name+"-core", "1.0.0", "pub use common::one;\n", `common = "1"`)
		w.crate(name, "", name+`-core = "1"`)
		url, _ := w.commit(name)
		subjects, want[name], want[name+"-core"] = append(subjects, url, name+"-core"), results.Unchanged, results.Unchanged
	}
	w.want(0, comparing("run", "x", "--list", w.list(subjects...), "--cache-size", "1k", "--jobs", "2")...)
	w.wantVerdicts("x", want)
	cached := func(args ...string) (total int64) {
		for _, usage := range decodeLines[diskbudget.Usage](t, w.want(0, append([]string{"gc", "--json"}, args...)...).stdout) {
			if usage.Kind != "experiments" && usage.Kind != "toolchains and patches" {
				total += usage.Bytes
			}
		}
		return total
	}
	if size := cached("--dry-run"); size > 1024 {
		t.Errorf("the caches take %d bytes after the run", size)
	}
	w.check(results.Unchanged, subjects[0])
	if before, after := cached("--dry-run"), cached("--all"); before == 0 || after != 0 {
		t.Errorf("gc --all went from %d to %d bytes", before, after)
	}
}

func TestNewEndFetchesOnlyWhatHasGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("base", "1.0.0", "#[cfg(broken)]\ncompile_error!(\"broken\");\n"+fine)
	list := w.list(w.crate("app", "pub use base::one;\n", `base = "1"`))
	run := func(name, endFlag string, status int, verdict results.Verdict) (log string) {
		t.Helper()
		w.want(status, comparing("run", name, "--list", list, "--start", newRust, "--end", newRust+"+rustflags="+endFlag)...)
		w.wantVerdicts(name, map[string]results.Verdict{"app": verdict})
		return w.want(0, "log", name, "app").stdout
	}
	const plan = "--unit-graph"
	if log := run("first", "--cfg=a", 0, results.Unchanged); strings.Count(log, plan) != 1 {
		t.Errorf("want one side's fetch to serve both:\n%s", log)
	}
	if log := run("second", "--cfg=b", 0, results.Unchanged); strings.Contains(log, plan) {
		t.Errorf("want no fetch for a known subject:\n%s", log)
	}
	for name, want := range map[string]struct {
		flag    string
		status  int
		verdict results.Verdict
	}{"gone": {"--cfg=c", 0, results.Unchanged}, "gone-and-broken": {"--cfg=broken", exitRegressed, results.Regressed}} {
		if err := tree.Remove(filepath.Join(w.home, "cache", "dependencies")); err != nil {
			t.Fatal(err)
		}
		wantText(t, run(name, want.flag, want.status, want.verdict), "Downloaded base")
	}
}

func TestEndSideGetsADependencyThatOnlyItNeeds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("extra", "1.0.0", fine)
	app := w.crate("app", "#[cfg(special)]\npub use extra::one;\n", "[target.'cfg(special)'.dependencies]", `extra = "1"`,
		"[lints.rust]", `unexpected_cfgs = "allow"`)
	w.check(results.Unchanged, app, "--start", newRust, "--end", newRust+"+rustflags=--cfg=special")
}
