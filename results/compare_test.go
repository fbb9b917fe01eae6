package results

import (
	"slices"
	"testing"
)

var (
	library = Target{Package: "demo", Version: "0.1.0", Kind: "lib", Name: "demo"}
	binary  = Target{Package: "demo", Version: "0.1.0", Kind: "bin", Name: "demo"}
	bench   = Target{Package: "demo", Version: "0.1.0", Kind: "bench", Name: "speed"}
	script  = Target{Package: "demo", Version: "0.1.0", Kind: BuildScript}
	clock   = Target{Package: "clock", Version: "0.3.34", Kind: "lib", Name: "clock", Dependency: true}
)

func said(target Target, level Level, code string, line int, text string) Diagnostic {
	return Diagnostic{Target: target, Message: Message{
		Level: level, Code: code, Message: text, Rendered: text, Package: target.Package, Version: target.Version,
		File: "src/" + target.Kind + ".rs", Line: line, External: target.Dependency,
	}}
}

func building(outcome Outcome, built []Target, diagnostics ...Diagnostic) Build {
	build := Build{Side: Side{Outcome: outcome}, Compiled: outcome == Pass, Diagnostics: diagnostics}
	for _, target := range built {
		build.Built = append(build.Built, Unit{Target: target})
	}
	return build
}

func with(build Build, change func(*Build)) Build {
	change(&build)
	return build
}

func TestVerdicts(t *testing.T) {
	lib, all := []Target{library}, []Target{clock, library, binary}
	passing := building(Pass, all)
	nightlyBench := said(bench, Error, "E0554", 1, "not on stable")
	typeError := said(library, Error, "E0282", 2, "type annotations needed")
	crash := said(library, ICE, "", 0, "compiler/rustc_middle/src/ty.rs:12:3: no type")
	limited := func(limit Reason) Build {
		return with(building(Fail, nil), func(b *Build) { b.Limit, b.Doubled = limit, true })
	}
	for name, c := range map[string]struct {
		start, end Build
		verdict    Verdict
		reason     Reason
	}{
		"the exit status outranks forged artifacts": {passing, building(Fail, all), Regressed, ReasonCargo},
		"a target that a passing cargo left out":    {passing, building(Pass, lib), Unchanged, ""},
		"a crash on end only, where start failed":   {building(Fail, nil, typeError), building(Fail, nil, crash), Regressed, ReasonICE},
		"a crash on start only":                     {building(Fail, nil, crash), building(Fail, nil, typeError), Fixed, ReasonICE},
		"a crash on both":                           {building(Fail, nil, crash), building(Fail, nil, crash), Failing, ReasonICE},
		"a build script is no target":               {building(Fail, []Target{script}, typeError), building(Fail, []Target{script}, typeError), Failing, ReasonCompiler},
		"a dependency that only start builds": {
			building(Fail, []Target{clock}, typeError), building(Fail, nil, said(clock, Error, "E1", 1, "x")), Regressed, ReasonDependency,
		},
		"a dependency that only end builds": {
			building(Fail, nil, said(clock, Error, "E1", 1, "x")), building(Fail, []Target{clock}, typeError), Failing, ReasonDependency,
		},
		"a dependency that end never reached": {
			building(Fail, []Target{clock}, typeError), building(Fail, nil, typeError), Failing, ReasonCompiler,
		},
		"a dependency that start never reached": {
			building(Fail, nil, typeError), building(Fail, nil, said(clock, Error, "E1", 1, "x")), Failing, ReasonCompiler,
		},
		"a dependency that start builds with some features and not with others": {
			building(Fail, []Target{clock}, said(clock, Error, "E1", 1, "x")), building(Fail, nil, said(clock, Error, "E2", 2, "y")), Failing, ReasonDependency,
		},
		"a dependency that only a target needs which never builds": {
			building(Fail, []Target{clock, library}, nightlyBench), building(Fail, lib, said(clock, Error, "E1", 1, "x")), Regressed, ReasonDependency,
		},
		"a failure on both sides is not blamed": {
			building(Fail, lib, nightlyBench), building(Fail, nil, nightlyBench, said(library, Error, "unused", 1, "x")), Regressed, ReasonLint,
		},
		"a dependency that blocks only what never built is not blamed first": {
			building(Fail, []Target{clock, library}, nightlyBench), building(Fail, nil, typeError, said(clock, Error, "E0119", 1, "x")), Regressed, ReasonCompiler,
		},
		"a cargo that stopped early may just have been unlucky": {
			building(Fail, all, nightlyBench), with(building(Fail, lib, nightlyBench), func(b *Build) { b.StoppedEarly = true }), Unchanged, ReasonCompiler,
		},
		"a limit on end": {passing, limited(ReasonTimeout), Regressed, ReasonTimeout},
		"a limit on end, where start needed more": {with(passing, func(b *Build) { b.Doubled = true }), limited(ReasonOOM), Inconclusive, ReasonOOM},
		"a limit on end, where start failed":      {building(Fail, lib, nightlyBench), limited(ReasonOOM), Inconclusive, ReasonOOM},
		"a limit on start":                        {limited(ReasonDisk), passing, Inconclusive, ReasonDisk},
		"two limits":                              {limited(ReasonTimeout), limited(ReasonOOM), Inconclusive, ReasonOOM},
		"a test that only the end side runs": {
			passing, with(passing, func(b *Build) { b.Outcome, b.Tests = Fail, []TestRun{{Suite: Unit{library, UnitTests}, Name: "ui"}} }), Unchanged, ReasonTest,
		},
		"a doc test under another name": {
			passing, with(passing, func(b *Build) { b.Outcome, b.Tests = Fail, []TestRun{{Suite: Unit{library, Documentation}, Name: "x"}} }), Regressed, ReasonTest,
		},
		"start not run": {building(NotRun, nil), passing, Passed, ""},
	} {
		if got := Compare(c.start, c.end); got.Verdict != c.verdict || got.Reason != c.reason {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got.Verdict, got.Reason, c.verdict, c.reason)
		}
	}
}

func TestMessageMatching(t *testing.T) {
	warning := func(code, text string) Diagnostic { return said(library, Warning, code, 3, text) }
	for name, c := range map[string]struct {
		start, end               []Diagnostic
		added, removed, reworded int
	}{
		"other words":    {[]Diagnostic{warning("unused", "a")}, []Diagnostic{warning("unused", "b")}, 0, 0, 1},
		"a renamed lint": {[]Diagnostic{warning("static_mut_ref", "a")}, []Diagnostic{warning("static_mut_refs", "b")}, 0, 0, 1},
		"one more on the line": {
			[]Diagnostic{warning("unused", "b")}, []Diagnostic{warning("unused", "a"), warning("unused", "b")}, 1, 0, 0,
		},
		"another line":          {[]Diagnostic{warning("unused", "a")}, []Diagnostic{said(library, Warning, "unused", 4, "a")}, 1, 1, 0},
		"repeated for a target": {nil, []Diagnostic{warning("unused", "a"), warning("unused", "a")}, 1, 0, 0},
	} {
		lib := []Target{library}
		got := Compare(building(Pass, lib, c.start...), building(Pass, lib, c.end...))
		if len(got.Added) != c.added || len(got.Removed) != c.removed || len(got.Reworded) != c.reworded {
			t.Errorf("%s: got %d added, %d removed, %d reworded", name, len(got.Added), len(got.Removed), len(got.Reworded))
		}
	}
}

func TestOnlyARelatedWarningMarksAnError(t *testing.T) {
	end := building(Fail, nil, said(library, Error, "soft_unstable", 3, "x"))
	for code, want := range map[string]bool{"soft_unstable": true, "unused_variables": false} {
		got := Compare(building(Pass, []Target{library}, said(library, Warning, code, 3, "y")), end)
		if got.Added[0].WasWarning != want || got.Cause.WasWarning != want || len(got.Removed) > 0 {
			t.Errorf("after a warning of %s: got %+v", code, got)
		}
	}
}

func TestWhatWasAnErrorIsNotCalledAWarning(t *testing.T) {
	const (
		future  = "this was previously accepted by the compiler but is being phased out; it will become a hard error in a future release!"
		edition = "this is accepted in the current edition (Rust 2015) but is a hard error in Rust 2021!"
	)
	announcing, bare := said(library, Warning, "order_dependent_trait_objects", 3, future),
		said(library, Warning, "bare_trait_objects", 3, edition)
	lib, end := []Target{library}, building(Fail, nil, said(library, Error, "E0119", 3, "conflicting implementations"))
	for name, c := range map[string]struct {
		start      Build
		wasWarning bool
		warnedBy   string
	}{
		"an announced error":         {building(Pass, lib, bare, announcing), true, announcing.Message.Code},
		"a warning about an edition": {building(Pass, lib, bare), false, ""},
		"a warning beside an error":  {building(Fail, lib, announcing, said(library, Error, "some_lint", 3, "denied")), false, ""},
		"a denied lint, but for a cap": {with(building(Pass, lib, announcing), func(b *Build) { b.LintsCapped = true }), false,
			announcing.Message.Code},
	} {
		got := Compare(c.start, end)
		if got.Added[0].WasWarning != c.wasWarning || got.Cause.WasWarning != c.wasWarning || got.Cause.WarnedBy != c.warnedBy {
			t.Errorf("%s: got %+v and %+v", name, got.Added[0], got.Cause)
		}
	}
}

func TestTargetsIncludeWhatBuildsOnNeitherSide(t *testing.T) {
	build := building(Fail, []Target{library}, said(library, Error, "dead_code", 9, "never used"))
	build.Declared = []Unit{{Target: library}, {library, UnitTests}, {Target: bench}}
	want := []TargetOutcome{{"demo", "bench speed", NotRun, NotRun}, {"demo", "lib demo", Pass, Pass},
		{"demo", "lib demo (unit tests)", Fail, Fail}}
	if got := Compare(build, build).Targets; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func causeOf(diagnostic Diagnostic) Cause {
	return *Compare(building(Pass, []Target{clock, library}), building(Fail, nil, diagnostic)).Cause
}

func TestCausesGroupByMaskedMessage(t *testing.T) {
	id := func(level Level, code, text string) string { return causeOf(said(library, level, code, 1, text)).ID }
	for _, same := range [][2]string{
		{id(Error, "E0282", "type annotations needed for `Box<_>`"), id(Error, "E0282", "type annotations needed for `Vec<T>`")},
		{id(Error, "E0061", "this function takes 2 arguments"), id(Error, "E0061", "this function takes 3 arguments")},
		{
			id(ICE, "", "compiler/rustc_a/src/b.rs:1:2: no DefId(0:3 ~ x[ab12]::f)"),
			id(ICE, "", "compiler/rustc_a/src/b.rs:1:2: no DefId(0:9 ~ y[cd34]::g::{impl#0})"),
		},
	} {
		if same[0] != same[1] {
			t.Errorf("%v are two causes", same)
		}
	}
	different := []string{
		id(Error, "E0277", "the trait bound `A: B` is not satisfied"), id(Error, "E0277", "`A` cannot be sent between threads safely"),
		id(Error, "", "expected `dyn`"), id(Error, "", "expected `impl`"),
		id(ICE, "", "compiler/rustc_a/src/b.rs:1:2: no type"), id(ICE, "", "compiler/rustc_a/src/c.rs:1:2: no type"),
	}
	if slices.Sort(different); len(slices.Compact(different)) != 6 {
		t.Errorf("unrelated errors share a cause: %v", different)
	}
}

// Users keep ids in their files of accepted causes, so this one must never change.
func TestCauseIDsAreStable(t *testing.T) {
	time := clock
	time.Package = "time"
	if got := causeOf(said(time, Error, "E0282", 83, "worded in any way")); got.ID != "fa64beb9baec" {
		t.Errorf("got %+v", got)
	}
}
