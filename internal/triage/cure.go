package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/registry"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// cure moves each failing dependency to the lowest compatible release that builds. It gives the commands only
// if the subject then no longer regresses.
func cure(ctx context.Context, trial check.Rebuilder, start cargo.Report, result results.Result) (results.Result, error) {
	causes := result.Causes()
	search := &cureSearch{trial: trial, start: start, lockfile: trial.Lockfile(), latest: result}
	commands := map[int]string{}
	for i, cause := range causes {
		if cause.Reason != results.ReasonDependency {
			continue
		}
		command, advice, err := search.update(ctx, cause)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		// A regression that was confirmed stands, whatever becomes of the search.
		causes[i].Advice = advice
		if err != nil {
			causes[i].Advice = "the search for a release that helps could not finish: " + redact.Secrets(err.Error())
			if !fault.IsInput(err) && !errors.Is(err, registry.ErrNotFound) {
				result.Detail = causes[i].Advice
				return result, check.ErrReviewUnfinished
			}
		}
		if command != "" {
			commands[i] = command
		}
	}
	for i, command := range commands {
		if search.latest.Verdict == results.Regressed {
			causes[i].Advice += ", but the subject then fails for another cause"
		} else {
			causes[i].Remedy = command
		}
	}
	result.Cause, result.OtherCauses = &causes[0], causes[1:]
	return result, nil
}

// cureSearch carries one cure over to the search for the next.
type cureSearch struct {
	trial    check.Rebuilder
	start    cargo.Report
	lockfile []byte
	latest   results.Result
}

// attempt is what came of one release.
type attempt struct {
	// sameError means that a later release may help. Any other failure means that only an earlier one can.
	sameError, cured bool
	lockfile         []byte
	result           results.Result
}

func (s *cureSearch) update(ctx context.Context, cause results.Cause) (command, advice string, err error) {
	namesakes := slices.DeleteFunc(cargo.Packages(s.lockfile), func(p cargo.Package) bool { return p.Name != cause.Package })
	at := slices.IndexFunc(namesakes, func(p cargo.Package) bool { return p.Version == cause.Version && p.FromDefaultRegistry() })
	var locked cargo.Package
	if at >= 0 {
		locked = namesakes[at]
	}
	newer, movable, err := s.trial.NewerReleases(ctx, locked)
	if err != nil {
		return "", "", err
	}
	if !movable {
		return "", cause.Package + " does not come from the default registry, so no other release was tried", nil
	}
	if len(newer) == 0 {
		return "", fmt.Sprintf("no compatible release helps: %s %s is the last of its series", locked.Name, locked.Version), nil
	}
	try := func(i int) (attempt, error) { return s.try(ctx, cause, cargo.Move{Package: locked, To: newer[i]}) }
	index, found, err := lowestDifferent(len(newer), try)
	// One release may be broken in a way of its own, so a few after it get their chance.
	const furtherTries = 3
	firstOdd := index
	for err == nil && !found.cured && index+1 < len(newer) && index < firstOdd+furtherTries {
		index++
		found, err = try(index)
	}
	switch {
	case err != nil:
		return "", "", err
	case index == len(newer):
		return "", fmt.Sprintf("no compatible release helps: the newest, %s %s, fails too", locked.Name, newer[len(newer)-1]), nil
	case !found.cured:
		return "", fmt.Sprintf("no compatible release helps up to %s %s: the last ones cannot be used, or fail in another way",
			locked.Name, newer[index]), nil
	}
	s.lockfile, s.latest = found.lockfile, found.result
	name := locked.Name
	if len(namesakes) > 1 {
		name += "@" + locked.Version
	}
	return fmt.Sprintf("cargo update -p %s --precise %s", name, newer[index]), fmt.Sprintf("%s %s builds", locked.Name, newer[index]), nil
}

// lowestDifferent finds the first of n releases without the error, or n. It gallops, because the very next
// release is the usual cure and the newest ones are often too new for the compiler.
func lowestDifferent(n int, try func(int) (attempt, error)) (int, attempt, error) {
	low, high := 0, n
	var atHigh attempt
	for stride := 1; low < high; stride *= 2 {
		next := min(low+stride-1, high-1)
		if high < n {
			next = (low + high) / 2
		}
		outcome, err := try(next)
		switch {
		case err != nil:
			return 0, attempt{}, err
		case outcome.sameError:
			low = next + 1
		default:
			high, atHigh = next, outcome
		}
	}
	return high, atHigh, nil
}

func (s *cureSearch) try(ctx context.Context, cause results.Cause, move cargo.Move) (attempt, error) {
	locked, err := s.trial.Move(ctx, "remedy", s.lockfile, move)
	if errors.As(err, new(*cargo.Rejection)) && !fault.IsTransient(err) {
		return attempt{}, nil
	} else if err != nil {
		return attempt{}, err
	}
	end, err := s.trial.Build(ctx, results.EndSide, check.Rebuild{Purpose: "remedy", Locked: locked})
	if err != nil {
		return attempt{}, err
	}
	outcome := attempt{lockfile: locked.Lockfile, result: check.Judge(s.start, end)}
	moved := func(t results.Target) bool { return t.Package == cause.Package && t.Version == move.To }
	outcome.sameError = slices.ContainsFunc(end.Build.Failures, func(f results.Failure) bool {
		return moved(f.Target) && f.Reason == results.ReasonBuildScript
	}) || slices.ContainsFunc(end.Build.Diagnostics, func(d results.Diagnostic) bool {
		return moved(d.Target) && d.Message.Level != results.Warning && d.Message.Code == cause.Code
	})
	builtIt := slices.ContainsFunc(end.Build.Built, func(u results.Unit) bool { return moved(u.Target) && u.Kind != results.BuildScript })
	// A subject that start cannot build either is Failing once its dependency no longer regresses.
	verdict := outcome.result.Verdict
	outcome.cured = builtIt && !outcome.sameError && (verdict.Compared() || verdict == results.Failing)
	return outcome, nil
}
