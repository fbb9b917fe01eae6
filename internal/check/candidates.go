package check

import (
	"context"
	"slices"

	"cratequake/cargo"
	"cratequake/internal/check/pin"
	"cratequake/results"
)

// Candidate is one part of a rollup. Experiments store it as JSON.
type Candidate struct {
	// Name is a toolchain as typed, or a pull request.
	Name string   `json:"name"`
	Side pin.Side `json:"side"`
}

// tryCandidates notes in a regression which candidates reproduce it. The regression stands, whatever becomes of them.
func (t *Trial) tryCandidates(ctx context.Context, regression *results.Result) {
	if regression.Verdict != results.Regressed || len(t.checker.candidates) == 0 || t.job.FixedAdjustments {
		return
	}
	regression.Candidates = []string{}
	for i, candidate := range t.checker.setup.Settings.Candidates {
		end, err := t.buildCandidate(ctx, t.checker.candidates[i], candidate.Name)
		if err != nil {
			_, retry := unanswered(err)
			t.unfinished = t.unfinished || retry
		}
		switch alone := Judge(t.reports[results.StartSide], end); {
		case err == nil && reproduces(*regression, alone):
			regression.Candidates = append(regression.Candidates, candidate.Name)
		case err != nil || alone.Verdict == results.Regressed || alone.Verdict == results.Inconclusive:
			regression.UnclearCandidates = append(regression.UnclearCandidates, candidate.Name)
		}
	}
	regression.Combination = len(regression.Candidates)+len(regression.UnclearCandidates) == 0
}

// buildCandidate builds the trial's source, lockfile and recipe with another end side.
func (t *Trial) buildCandidate(ctx context.Context, checker *Checker, name string) (end cargo.Report, err error) {
	alone := *t
	alone.checker, alone.equipped, alone.locked = checker, nil, nil
	alone.stages, alone.reports = nil, map[string]cargo.Report{}
	if t.locked != nil {
		alone.workspace = t.locked.Workspace()
	}
	if err := alone.equipForTargets(ctx, func(string) {}); err != nil {
		return end, err
	}
	err = alone.fetchingLittle(ctx, func() error {
		end, err = alone.buildOrReuse(ctx, results.EndSide)
		return err
	})
	t.record(abridged(alone.stages), Rebuild{Purpose: "candidate " + name})
	return end, err
}

// reproduces tells whether another result has a cause of the regression. Another compiler may word it differently,
// so an error with the same code at the same place counts too.
func reproduces(regression, other results.Result) bool {
	sharesCause := func(cause results.Cause) bool {
		return slices.ContainsFunc(other.Causes(), func(c results.Cause) bool { return c.ID == cause.ID })
	}
	sharesError := func(m results.Message) bool {
		return m.Level != results.Warning && m.File != "" && slices.ContainsFunc(other.Added, func(o results.Message) bool { return SamePlace(m, o) })
	}
	return other.Verdict == results.Regressed &&
		(slices.ContainsFunc(regression.Causes(), sharesCause) || slices.ContainsFunc(regression.Added, sharesError))
}

// SamePlace tells whether two messages have the same level and code, and point to the same line.
func SamePlace(a, b results.Message) bool {
	return a.Level == b.Level && a.Code == b.Code && a.Package == b.Package && a.File == b.File && a.Line == b.Line
}
