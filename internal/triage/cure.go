package triage

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
			causes[i].Advice += ", but the subject then fails with another error"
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
	lockfile []byte
	result   results.Result
	// pin says which requirement kept cargo from choosing the release, if one did.
	pin string
}

// unmetRequirement finds, in cargo's refusal of a move, the requirement and the package that has it.
var unmetRequirement = regexp.MustCompile("(?s)failed to select a version for the requirement `((\\S+) = [^`]+)`.*?required by package `(\\S+) v([^\\s`]+)")

func pinIn(refusal, crate string) string {
	match := unmetRequirement.FindStringSubmatch(refusal)
	if match == nil || match[2] != crate {
		return ""
	}
	return redact.Short(fmt.Sprintf("%s %s requires `%s`", match[3], match[4], match[1]), 300)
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
	attempts := make([]attempt, len(newer))
	index, outcome, err := check.LowestRelease(len(newer), func(i int) (outcome check.ReleaseOutcome, err error) {
		attempts[i], outcome, err = s.try(ctx, cause, cargo.Move{Package: locked, To: newer[i]})
		return outcome, err
	})
	blocked := slices.IndexFunc(attempts, func(a attempt) bool { return a.pin != "" })
	switch {
	case err != nil:
		return "", "", err
	case outcome != check.Builds && blocked >= 0:
		return "", fmt.Sprintf("a version requirement prevents the update: %s, so %s %s and later cannot be tried; "+
			"loosen the requirement, or update the package that has it",
			attempts[blocked].pin, locked.Name, newer[blocked]), nil
	case index == len(newer):
		return "", fmt.Sprintf("no compatible release helps: the newest, %s %s, fails too", locked.Name, newer[len(newer)-1]), nil
	case outcome != check.Builds:
		return "", fmt.Sprintf("no compatible release helps up to %s %s: the last ones cannot be used, or fail in another way",
			locked.Name, newer[index]), nil
	}
	s.lockfile, s.latest = attempts[index].lockfile, attempts[index].result
	name := locked.Name
	if len(namesakes) > 1 {
		name += "@" + locked.Version
	}
	return fmt.Sprintf("cargo update -p %s --precise %s", name, newer[index]), fmt.Sprintf("%s %s builds", locked.Name, newer[index]), nil
}

func (s *cureSearch) try(ctx context.Context, cause results.Cause, move cargo.Move) (attempt, check.ReleaseOutcome, error) {
	locked, err := s.trial.Move(ctx, check.CurePurpose(move), s.lockfile, move)
	if errors.As(err, new(*cargo.Rejection)) && !fault.IsTransient(err) {
		return attempt{pin: pinIn(err.Error(), cause.Package)}, check.FailsOtherwise, nil
	} else if err != nil {
		return attempt{}, check.FailsOtherwise, err
	}
	end, err := s.trial.Build(ctx, results.EndSide, check.Rebuild{Purpose: check.CurePurpose(move), Locked: locked})
	result, outcome := check.Judge(s.start, end), check.OutcomeOf(end.Build, move, cause.Code)
	// A subject that start cannot build either is Failing once its dependency no longer regresses.
	if outcome == check.Builds && !result.Verdict.Compared() && result.Verdict != results.Failing {
		outcome = check.FailsOtherwise
	}
	return attempt{lockfile: locked.Lockfile, result: result}, outcome, err
}
