// Package triage turns differences into confirmed causes with cures, and follows one cause to its toolchain
// or to a small example.
package triage

import (
	"context"
	"fmt"
	"slices"

	"cratequake/internal/check"
	"cratequake/results"
)

// chanceRounds is how often a failure of running code must repeat. A build script that fails half the time
// survives one round in four, and three rounds in 64.
const chanceRounds = 3

// differences returns the messages and tests that made a result a regression or a fix.
func differences(result results.Result) (errors []results.Message, tests []string) {
	messages, changes := result.Added, result.Tests
	if changes == nil {
		changes = &results.TestChanges{}
	}
	tests = changes.NewlyFailing
	if result.Verdict == results.Fixed {
		messages, tests = result.Removed, changes.NewlyPassing
	}
	return slices.DeleteFunc(slices.Clone(messages), func(m results.Message) bool { return m.Level == results.Warning }), tests
}

// confirm builds both sides again from a clean state. What does not repeat is flaky.
func confirm(ctx context.Context, trial *check.Trial, result results.Result) (results.Result, error) {
	errors, tests := differences(result)
	rounds, overLimit := 1, trial.Report(results.EndSide).Build.Limit != ""
	// A limit is no more certain, but a round of time-outs takes most of an hour.
	if len(errors) == 0 && !overLimit {
		rounds = chanceRounds
	}
	for range rounds {
		how := check.Rebuild{Purpose: "confirm", Clean: true, OnlyTests: testRuns(trial, tests)}
		start, err := trial.Build(ctx, results.StartSide, how)
		if err != nil {
			return result, err
		}
		end, err := trial.Build(ctx, results.EndSide, how)
		if err != nil {
			return result, err
		}
		again := check.Judge(start, end)
		if limited := start.Build.Limit != "" || end.Build.Limit != ""; limited && !overLimit {
			// Without the dependency store a build needs more time and memory. That says nothing against the first.
			result.Detail = "not confirmed: built again from a clean state, " + again.Detail
			return result, nil
		}
		if again.Verdict == results.Inconclusive {
			return again, nil
		}
		if again.Verdict != result.Verdict {
			result.Detail = fmt.Sprintf("%s at first, but %s when built again from a clean state", result.Verdict, again.Verdict)
			result.Verdict = results.Flaky
			return result, nil
		}
		tests = keepRepeated(&result, again, tests)
	}
	result.Confirmed = true
	return result, nil
}

// testRuns finds the suites of the named tests. It is nil, which runs all, if there are none.
func testRuns(trial *check.Trial, labels []string) []results.TestRun {
	var runs []results.TestRun
	for _, run := range trial.Report(results.EndSide).Build.Tests {
		if _, differed := slices.BinarySearch(labels, run.Label()); differed {
			runs = append(runs, run)
		}
	}
	return runs
}

// keepRepeated drops the tests and causes that came by chance beside a real difference. It returns the tests that stay.
func keepRepeated(result *results.Result, again results.Result, tests []string) []string {
	_, repeated := differences(again)
	kept := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return !slices.Contains(repeated, name) })
	if len(kept) < len(tests) {
		result.Detail = fmt.Sprintf("%d of the tests that differed at first did not when run again", len(tests)-len(kept))
		if result.Verdict == results.Regressed {
			result.Tests.NewlyFailing = kept
		} else {
			result.Tests.NewlyPassing = kept
		}
	}
	result.Reason, result.Cause, result.OtherCauses = again.Reason, again.Cause, again.OtherCauses
	return kept
}
