package check

import (
	"context"
	"slices"

	"cratequake/cargo"
	"cratequake/internal/cache/buildcache"
	"cratequake/results"
)

// slowerRounds is how many clean builds of each side must show a slowdown.
const slowerRounds = 3

// slowerKey has the first figures. Subjects that share a unit through the dependency store share those too,
// so that one of them confirms it for all.
type slowerKey struct {
	Start, End cargo.Toolchain
	Image      string
	Suspect    results.Slowdown
}

// confirmSlowdowns returns those of the comparison that alternating clean builds repeat. It runs where the subject
// was compared, also on a fleet, since the times of two machines cannot be compared.
func (t *Trial) confirmSlowdowns(ctx context.Context) (confirmed []results.Slowdown, err error) {
	answers := buildcache.Cache[slowerKey, []results.Slowdown]{Dir: t.checker.Dirs.Builds()}
	keyOf := func(suspect results.Slowdown) slowerKey {
		return slowerKey{t.toolchain(results.StartSide), t.toolchain(results.EndSide), t.image.Contents, suspect}
	}
	var suspects []results.Slowdown
	start, end := t.reports[results.StartSide].Build, t.reports[results.EndSide].Build
	for _, suspect := range results.Slowdowns([]results.Build{start}, []results.Build{end}) {
		if known, found := answers.Get(keyOf(suspect)); found && t.checker.reuses() {
			confirmed = append(confirmed, known...)
		} else {
			suspects = append(suspects, suspect)
		}
	}
	repeated, limited, err := t.timeAgain(ctx, suspects)
	if err != nil {
		return confirmed, err
	}
	for _, suspect := range suspects {
		if t.checker.reuses() && !limited {
			_ = answers.Put(keyOf(suspect), ofUnits(repeated, suspect))
		}
	}
	return append(confirmed, repeated...), nil
}

// timeAgain stops as soon as no suspect is left. limited means that a build hit a limit, and may not have reached them all.
func (t *Trial) timeAgain(ctx context.Context, suspects []results.Slowdown) (repeated []results.Slowdown, limited bool, err error) {
	builds := map[string][]results.Build{}
	repeated = suspects
	for round := 0; round < slowerRounds && len(repeated) > 0; round++ {
		for _, side := range []string{results.StartSide, results.EndSide} {
			report, err := t.Build(ctx, side, Rebuild{Purpose: "timing", Clean: true, skipTests: true})
			if err != nil {
				return nil, false, err
			}
			builds[side], limited = append(builds[side], report.Build), limited || report.Build.Limit != ""
		}
		repeated = ofUnits(results.Slowdowns(builds[results.StartSide], builds[results.EndSide]), repeated...)
	}
	return repeated, limited, nil
}

// ofUnits keeps the slowdowns that are of the same units as the others.
func ofUnits(slowdowns []results.Slowdown, others ...results.Slowdown) []results.Slowdown {
	return slices.DeleteFunc(slices.Clone(slowdowns), func(s results.Slowdown) bool {
		return !slices.ContainsFunc(others, func(o results.Slowdown) bool { return o.Cause.ID == s.Cause.ID && o.Unit == s.Unit })
	})
}
