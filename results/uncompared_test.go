package results

import (
	"fmt"
	"testing"
)

func TestUncompared(t *testing.T) {
	tool := Target{Package: "tool", Version: "0.1.0", Kind: "bin", Name: "tool"}
	declared := []Unit{{library, ""}, {library, UnitTests}, {bench, ""}, {tool, ""}}
	failing := func(built []Unit, diagnostics ...Diagnostic) Build {
		return with(building(Fail, nil, diagnostics...), func(b *Build) { b.Built, b.Declared = built, declared })
	}
	passing := with(building(Pass, nil), func(b *Build) { b.Built = declared })
	feature := func(name string) Build {
		return with(passing, func(b *Build) { b.Uncompared = []Uncompared{{"feature", "both", "off"}, {"feature", name, "off"}} })
	}
	crashing := with(passing, func(b *Build) { b.Outcome, b.Tests = Fail, []TestRun{{Suite: Unit{library, UnitTests}}} })
	deadClock := failing(declared[:3], said(clock, Error, "E0310", 1, "too short"))
	nightlyBench := said(bench, Error, "E0554", 1, "not on stable")
	noBench := failing([]Unit{declared[0], declared[1], declared[3]}, nightlyBench)
	noUnitTests := failing([]Unit{declared[0], declared[2], declared[3]}, said(library, Error, "E0425", 1, "no such name"))
	deadScript := with(failing(declared[3:]), func(b *Build) {
		b.Failures = []Failure{{Reason: ReasonBuildScript, Target: script, Title: "no widget"}}
	})
	const benchFails = "{target bench speed of demo builds on neither side: E0554: not on stable}"
	for name, c := range map[string]struct {
		start, end Build
		want       string
	}{
		"all builds":                 {passing, passing, "[]"},
		"start was not run":          {building(NotRun, nil), passing, "[]"},
		"what regressed is compared": {passing, noBench, "[]"},
		"what was fixed is compared": {noBench, passing, "[]"},
		"a target":                   {noBench, noBench, "[" + benchFails + "]"},
		"unit tests":                 {noUnitTests, noUnitTests, "[{target lib demo (unit tests) of demo builds on neither side: E0425: no such name}]"},
		"a member behind its script": {deadScript, deadScript, "[{member demo builds on neither side: build script: no widget}]"},
		"a member behind a dependency": {
			deadClock, deadClock, "[{member tool neither side reached it, and this fails: clock 0.3.34: E0310: too short}]",
		},
		"a cargo that stopped early": {
			noBench, with(failing(declared[:2], nightlyBench), func(b *Build) { b.StoppedEarly = true }),
			"[" + benchFails + " {member tool one side's cargo stopped before it}]",
		},
		"what either side left out, once": {feature("a"), feature("b"), "[{feature both off} {feature a off} {feature b off}]"},
		"a suite that crashes on both sides": {
			crashing, crashing, "[{suite lib demo (unit tests) of demo ends early on both sides, so some tests may not have run}]",
		},
	} {
		got := Compare(c.start, c.end).Uncompared
		if fmt.Sprint(got) != c.want || got == nil {
			t.Errorf("%s: got %#v, want %s", name, got, c.want)
		}
	}
}

func TestADependencyHasOneCauseHoweverTheSubjectFares(t *testing.T) {
	clockError, ownError := said(clock, Error, "E0119", 1, "x"), said(library, Error, "E0282", 2, "y")
	alone := causeOf(clockError)
	besideADeadSubject := Compare(building(Fail, []Target{clock}, ownError), building(Fail, nil, clockError))
	besideARegression := Compare(
		building(Fail, []Target{clock, library}, said(bench, Error, "E0554", 1, "z")), building(Fail, nil, ownError, clockError))
	if besideADeadSubject.Cause.ID != alone.ID || len(besideARegression.OtherCauses) != 1 || besideARegression.OtherCauses[0].ID != alone.ID {
		t.Errorf("want %s in %+v and in %+v", alone.ID, besideADeadSubject.Causes(), besideARegression.Causes())
	}
}

func TestFailingNamesWhyStartFails(t *testing.T) {
	got := Compare(building(Fail, nil, said(library, Error, "E0658", 1, "too new")), building(Fail, nil, said(clock, Error, "E0119", 1, "x")))
	if got.Verdict != Failing || got.Cause.Code != "E0658" || got.Detail != "start fails: E0658: too new; end fails: clock 0.3.34: E0119: x" {
		t.Errorf("got %+v", got)
	}
}

func TestFailingKeepsTheNamesThatItsCauseMasks(t *testing.T) {
	missing := said(library, Error, "E0583", 1, "file not found for module `made`")
	missing.Message.Rendered = "error[E0583]: file not found for module `made`\n --> src/lib.rs:1:1\n"
	dead := building(Fail, nil, missing)
	if got := Compare(dead, dead).Detail; got != "start fails: E0583: file not found for module `made`" {
		t.Errorf("got %q", got)
	}
}

func TestAFeatureThatOneSideBuiltIsNotOff(t *testing.T) {
	off := func(names ...string) func(*Build) {
		return func(b *Build) {
			for _, name := range names {
				b.Uncompared = append(b.Uncompared, Uncompared{"feature", library.Package + "/" + name, "it is off"})
			}
		}
	}
	end := with(building(Fail, []Target{library}, said(library, Error, "E0282", 1, "x")), off("never", "slow"))
	if got := Compare(with(building(Pass, []Target{library}), off("never")), end).Uncompared; len(got) != 1 || got[0] != end.Uncompared[0] {
		t.Errorf("got %v", got)
	}
	// A side that built nothing of the member lists no features, which does not mean that they were on.
	if got := Compare(building(Fail, nil, said(library, Error, "E0658", 1, "y")), end).Uncompared; len(got) != 2 {
		t.Errorf("got %v", got)
	}
}
