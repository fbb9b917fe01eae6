// Package triage turns differences into confirmed causes with cures, and follows one cause to its toolchain
// or to a small example.
package triage

import (
	"context"
	"fmt"
	"slices"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/results"
)

// chanceRounds is how often a difference must repeat if running code may have caused it. Code that fails with the same
// chance on both sides survives at most one round in four, whatever that chance is, and so five rounds in 1,024.
const chanceRounds = 5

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

// failingSide is the side that failed in a regression or a fix.
func failingSide(result results.Result) results.Side {
	if result.Verdict == results.Fixed {
		return result.Start
	}
	return result.End
}

// mayBeChance is false for a plain compile error: one that no build script, macro or test can have had a hand in.
func mayBeChance(result results.Result) bool {
	errors, tests := differences(result)
	failed := failingSide(result)
	switch {
	case failed.RanDependencyCode || len(tests) > 0:
		return true
	case len(errors) == 0:
		return failed.RanOwnCode || !isLimit(result.Reason)
	}
	// The subject's own code has no say in how a dependency compiles.
	return failed.RanOwnCode && slices.ContainsFunc(errors, func(m results.Message) bool { return !m.External })
}

func isLimit(reason results.Reason) bool {
	return slices.Contains([]results.Reason{results.ReasonOOM, results.ReasonTimeout, results.ReasonDisk, results.ReasonSandbox}, reason)
}

// Plan is how a difference is to be confirmed. A fleet sends it to the worker that confirms.
type Plan struct {
	// Vouched means that other subjects have confirmed all its causes, so that one round is enough.
	Vouched bool
	// Cure asks for the cure of a regression that repeats.
	Cure bool
}

// Confirmation is the review that builds a difference again.
func Confirmation(plan Plan) check.Review {
	return func(ctx context.Context, trial check.Rebuilder, first results.Result) (results.Result, error) {
		c := &confirmation{trial: trial, start: trial.Report(results.StartSide), end: trial.Report(results.EndSide)}
		result, err := c.confirm(ctx, first, plan.Vouched)
		if err != nil || !plan.Cure || result.Verdict != results.Regressed {
			return result, err
		}
		return cure(ctx, trial, c.start, result)
	}
}

// confirmation holds a full build of each side: the comparison's or, where another machine compared, the first round's.
type confirmation struct {
	trial      check.Rebuilder
	start, end cargo.Report
}

// confirm builds both sides again from a clean state. What does not repeat is flaky. Further rounds are only for code
// that acts by chance, so they run that code again and reuse the plain compilations.
func (c *confirmation) confirm(ctx context.Context, result results.Result, vouched bool) (results.Result, error) {
	_, tests := differences(result)
	rounds, overLimit := 1, isLimit(result.Reason)
	if !vouched && mayBeChance(result) {
		rounds = chanceRounds
	}
	for done := 0; done < rounds; done++ {
		again, limited, err := c.round(ctx, tests, done == 0)
		switch {
		case err != nil:
			return result, err
		case limited && !overLimit:
			// Without the dependency store a build needs more time and memory. That says nothing against the first.
			result.Detail = "not confirmed: in a clean build, " + again.Detail
			return result, nil
		case again.Verdict == results.Inconclusive:
			return again, nil
		case again.Verdict != result.Verdict:
			result.Detail = fmt.Sprintf("%s at first, but %s in a clean build", result.Verdict, again.Verdict)
			result.Verdict = results.Flaky
			return result, nil
		}
		// The result takes on this round's causes, and nobody has vouched for a new one.
		isNew := func(cause results.Cause) bool { return !hasCause(result, cause.ID) }
		if mayBeChance(again) && (!vouched || slices.ContainsFunc(again.Causes(), isNew)) {
			rounds = chanceRounds
		}
		tests = keepRepeated(&result, again, tests)
	}
	result.Confirmed = true
	return result, nil
}

// round builds each side once, and runs only the named tests if their suites are known. limited means that a side hit a limit.
func (c *confirmation) round(ctx context.Context, tests []string, clean bool) (again results.Result, limited bool, err error) {
	how := check.Rebuild{Purpose: "confirm", Clean: clean, Rerun: !clean}
	for _, run := range c.end.Build.Tests {
		if _, differed := slices.BinarySearch(tests, run.Label()); differed {
			how.OnlyTests = append(how.OnlyTests, run)
		}
	}
	start, err := c.trial.Build(ctx, results.StartSide, how)
	if err != nil {
		return again, false, err
	}
	end, err := c.trial.Build(ctx, results.EndSide, how)
	if err != nil {
		return again, false, err
	}
	if c.end.Build.Outcome == "" {
		c.start, c.end = start, end
	}
	return check.Judge(start, end), start.Build.Limit != "" || end.Build.Limit != "", nil
}

// keepRepeated drops the tests and causes that came by chance beside a real difference. It returns the tests that stay.
func keepRepeated(result *results.Result, again results.Result, tests []string) []string {
	_, repeated := differences(again)
	kept := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return !slices.Contains(repeated, name) })
	if len(kept) < len(tests) {
		result.Detail = fmt.Sprintf("%d of the tests that differed at first did not when run again", len(tests)-len(kept))
		result.Tests = new(*result.Tests)
		if result.Verdict == results.Regressed {
			result.Tests.NewlyFailing = kept
		} else {
			result.Tests.NewlyPassing = kept
		}
	}
	result.Reason, result.Cause, result.OtherCauses = again.Reason, again.Cause, again.OtherCauses
	return kept
}
