package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestListIsPinnedAndLongEnough(t *testing.T) {
	text, err := os.ReadFile("crates.txt")
	if err != nil {
		t.Fatal(err)
	}
	crates := parseList(string(text))
	if distinct := len(sortedSet(slices.Clone(crates))); distinct < 60 || distinct != len(crates) {
		t.Errorf("%d crates, %d of them different; want at least 60 and no repeats", len(crates), distinct)
	}
	pinned := regexp.MustCompile(`^[\w-]+@\d+\.\d+\.\d+$`)
	for _, crate := range crates {
		if !pinned.MatchString(crate) {
			t.Errorf("%s is not pinned", crate)
		}
	}
}

func TestBusySecondsLeavesOutWaiting(t *testing.T) {
	got, err := busySeconds("cpu  100 20 30 9000 700 4 6 55 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\n")
	if err != nil || got != 1.6 {
		t.Errorf("got %v, %v; want 1.6", got, err)
	}
}

func TestStagesAreCounted(t *testing.T) {
	built := func(subject, message string, seconds float64, stderr string) stage {
		return stage{Subject: subject, Side: "end", Name: "build", Message: message, Seconds: seconds, Stderr: stderr}
	}
	p := &pass{}
	p.addStages([]stage{
		{Subject: "a", Name: "fetch", Seconds: 0.5},
		built("a", "", 63, "    Checking log v0.4.1\n    Checking a v1.0.0 (/source)\n"+
			"    Finished `dev` profile [unoptimized] target(s) in 1m 02s\n"+
			"cratequake: units: compiled=2 scripts=1 reused=1 replayed=0 own=3 keys=k1,k2\n"),
		built("failed", "", 9, "cratequake: units: own=1 compiled=1 later=x keys=k2\n"),
		built("reused", "reused from 2026-01-01 10:00:00", 0, "cratequake: units: compiled=7 own=7 keys=k1\n"),
		built("silent", "", 9, ""),
		{Subject: "a", Name: "confirm build", Seconds: 4},
	})
	type counts struct{ Runs, Units, Repeated, Uncounted int }
	if diff := cmp.Diff(counts{6, 2, 1, 1}, counts{p.RustcRuns, p.DependencyUnits, p.RepeatedUnits, p.Uncounted}); diff != "" {
		t.Error(diff)
	}
	if got := p.Builds["a end"].Dependencies; p.ConfirmSeconds != 4 || !slices.Equal(got, []string{"log@0.4.1"}) {
		t.Errorf("confirming took %v s, and the dependencies are %v", p.ConfirmSeconds, got)
	}
}

func TestUncountedBuildsAreNoSuccess(t *testing.T) {
	passes := map[string]*pass{firstRun: {Name: firstRun, Uncounted: 2}}
	if flaws(passes) == nil {
		t.Error("no error")
	}
	if text := markdown(passes); strings.Contains(text, "| yes |") {
		t.Errorf("a target is shown as met:\n%s", text)
	}
}

func TestWarningLostOnBothSidesIsADifference(t *testing.T) {
	with := func(stdout string) *pass {
		return &pass{
			Answers: map[string]answer{"a": {Verdict: "unchanged"}},
			Builds:  map[string]build{"a start": stage{Stdout: stdout}.build(), "a end": stage{Stdout: stdout}.build()},
		}
	}
	const warning = "warning: unused import\n --> src/lib.rs:1:5\n"
	if got := differences(with(""), with(warning)); !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %v, want a", got)
	}
	if got := differences(with(warning+"warning: `a` (lib test) generated 1 warning (1 duplicate)\n"), with(warning)); got != nil {
		t.Errorf("a closing summary made %v differ", got)
	}
}

func TestBothProgramsMustBuildTheSameVersions(t *testing.T) {
	built := func(passed bool, releases ...string) *pass {
		return &pass{Builds: map[string]build{"a end": {Passed: passed, Dependencies: releases}}}
	}
	for peer, wantFlaw := range map[*pass]bool{built(true, "cc@1", "log@2"): false, built(true, "log@1"): true, built(false): false} {
		if err := flaws(map[string]*pass{firstRun: built(true, "log@2"), peerFirst: peer}); (err != nil) != wantFlaw {
			t.Errorf("against %+v: %v", peer.Builds, err)
		}
	}
}
