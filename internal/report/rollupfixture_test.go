package report_test

import (
	"fmt"
	"slices"
	"testing"

	"cratequake/internal/subject/sample"
	"cratequake/results"
)

const (
	manifestError = "error: invalid table header\nexpected `.`, `]`\n --> Cargo.toml:1:9\n  |\n1 | [package\n  |         ^"
	longLint      = "mismatched_lifetime_syntaxes"
	noCure        = "words does not come from the default registry, so no other release was tried"
)

// with adds messages of one target to a build.
func with(build results.Build, target results.Target, messages ...results.Message) results.Build {
	build.Diagnostics = slices.Clone(build.Diagnostics)
	for _, m := range messages {
		build.Diagnostics = append(build.Diagnostics, results.Diagnostic{Message: m, Target: target})
	}
	return build
}

// failingIn builds the library, and fails in one other unit.
func failingIn(unit results.Unit, errors ...results.Message) results.Build {
	build := with(passing(), unit.Target, errors...)
	build.Outcome, build.Compiled, build.Declared = results.Fail, false, []results.Unit{{Target: library}, unit}
	return build
}

func unexpectedCfg(level results.Level, line int) results.Message {
	return diagnostic(level, "unexpected_cfgs", "unexpected `cfg` condition name: `widgets`", line)
}

func lintRecords() []results.Record {
	unitTests := results.Unit{Target: library, Variant: results.UnitTests}
	denied := []results.Message{diagnostic(results.Error, "dead_code", "trait `Trait` is never used", 90)}
	start := failingIn(unitTests, denied...)
	for line := range 5 {
		denied = append(denied, unexpectedCfg(results.Error, line+1))
	}
	var flood []results.Message
	for line := range 350 {
		flood = append(flood, diagnostic(results.Warning, "noise", "odd", line+1))
	}
	return []results.Record{
		compared("cfg-if@1.0.0", "1.0.0", start, failingIn(unitTests, denied...)),
		compared("strict", "1.0.0", passing(), failing(library, unexpectedCfg(results.Error, 2))),
		compared("flooded", "1.0.0",
			passing(diagnostic(results.Warning, "unused_mut", "old words", 500)),
			passing(append(flood,
				diagnostic(results.Warning, longLint, "hiding a lifetime is confusing", 400),
				diagnostic(results.Warning, "unused_mut", "new words", 500))...)),
	}
}

func curedRecord() results.Record {
	cured := compared("octo/app", commit, passing(), failingInTime())
	cured.Result.Confirmed, cured.Result.Cause.Remedy, cured.Result.Candidates = true, remedy, []string{"129249"}
	cured.Result.Adjustments = []results.Adjustment{{Kind: results.CapLints, Detail: "capped lints at warn"}}
	// Earlier releases named a cure's stages so, and gave its fetch no side.
	cured.Stages = append(cured.Stages,
		results.Stage{Name: "remedy fetch", Complete: true, Output: []results.Line{{Text: "Updating time"}}},
		results.Stage{Side: results.EndSide, Name: "cure (time 0.3.35) build", Complete: true,
			Output: []results.Line{{Text: "Finished at last"}}})
	return cured
}

func regressionRecords() []results.Record {
	clock := compared("clock", "2.0.0", passing(), failingInTime())
	clock.Result.Candidates = []string{"129249"}
	own := compared("boxes", "1.0.0", passing(), failing(library,
		diagnostic(results.Error, "E0282", "type annotations needed for `Box<_>`", 2)))
	own.Result.Candidates = []string{"129249"}

	twice := compared("twice", "1.0.0", passing(),
		with(failing(library, diagnostic(results.Error, "E0034", "multiple applicable items in scope", 1)),
			library, diagnostic(results.Error, "E0119", "conflicting implementations of trait `Trait` for type `Thing`", 5)))
	twice.Result.Combination = true

	words := results.Target{Package: "words", Version: "0.1.0", Kind: "lib", Name: "words", Dependency: true}
	fragment := diagnostic(results.Error, "", "missing fragment specifier", 1)
	fragment.Package = words.Package
	uncured := compared("uncured", "1.0.0", passing(), failing(words, fragment))
	uncured.Result.Cause.Advice, uncured.Result.UnclearCandidates = noCure, []string{"129301"}

	long := compared("long-log", "1.0.0", passing(), failingInTime())
	long.Result.Candidates, long.Stages[2].Output = []string{"129249"}, nil
	for line := range 1500 {
		text := "    Checking dependency"
		if line == 500 || line == 1200 {
			text = fmt.Sprint("error: the one after line ", line)
		}
		long.Stages[2].Output = append(long.Stages[2].Output, results.Line{Text: text})
	}
	return []results.Record{curedRecord(), clock, own, twice, uncured, long}
}

func otherRecords() []results.Record {
	bench := results.Unit{Target: results.Target{Package: "demo", Version: "0.1.0", Kind: "bench", Name: "speed"}}
	nightly := failingIn(bench, diagnostic(results.Error, "E0554", "`#![feature]` may not be used on the stable release channel", 1))

	costing := func(seconds float64) []results.Build {
		usage := results.Usage{CPUSeconds: seconds, PeakBytes: 200 << 20}
		return []results.Build{{Costs: []results.Cost{{Package: "deep", Version: "1.2.0", Unit: "check of lib deep", Usage: usage}}}}
	}
	slow := compared("time", "1.0.0", passing(), passing())
	slow.Result.Slower = results.Slowdowns(costing(1.5), costing(9))
	slow.Result.FutureIncompatible = []results.Notice{{Package: "blank", Version: "1.0.0",
		Remedy: "cargo update -p blank --precise 1.0.2"}}

	known := compared("known", "1.0.0", results.Build{Side: results.Side{Outcome: results.NotRun}}, failingInTime())
	known.Result.Baseline = "base"
	hopeless := compared("hopeless", "0.0.1", failingInTime(), failingInTime())
	hopeless.Result.Cause.Rendered += "stack backtrace:\n   0: std::rt::lang_start\n[…]\nstd::rt::lang_start\n      at rt.rs:1\nnote: the end\n"
	return []results.Record{
		compared("itoa@1.0.10", "1.0.10", nightly, nightly), slow, known, hopeless,
		unbuilt("bad-manifest", results.Broken, results.ReasonManifest, manifestError),
		unbuilt("huge", results.Inconclusive, results.ReasonOOM, "both sides hit the memory limit; raise it with --memory"),
		unbuilt("moody", results.Flaky, "", "regressed at first, but unchanged in a clean build"),
		unbuilt("left-out", results.Skipped, "", ""),
	}
}

// rollupRun has a baseline, candidates and a time budget that left 83 of its 100 subjects out.
func rollupRun(tb testing.TB) run {
	const seed, subjects = 1, 100
	e := experiment()
	e.End.Name, e.PullRequest = "try#"+commit, "rust-lang/rust#129400"
	e.Baseline, e.RegressionsOnly, e.SampleSeed = "base", true, new(uint64(seed))
	e.Candidates = []results.Toolchain{{Name: "129301"}, {Name: "129249"}, {Name: "nightly-2026-05-01"}}
	records := slices.Concat(regressionRecords(), lintRecords(), otherRecords())
	var last uint64
	for _, record := range records {
		last = max(last, sample.Rank(seed, record.Result.Subject))
	}
	// Only subjects that the random order takes later leave the others a sample.
	for i := 0; len(records) < subjects; i++ {
		if name := fmt.Sprint("waiting", i); sample.Rank(seed, name) > last {
			records = append(records, unbuilt(name, "", "", ""))
		}
	}
	return newRun(tb, e, records...)
}
