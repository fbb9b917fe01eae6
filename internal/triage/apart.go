package triage

import (
	"context"

	"cratequake/internal/check"
	"cratequake/results"
)

// Decision is what is to become of a subject's first result.
type Decision int

// The decisions.
const (
	// Stands means that the result is final.
	Stands Decision = iota
	// Confirm means that the subject is to be built again.
	Confirm
	// Wait means that this depends on confirmations that are under way.
	Wait
)

// Case takes a first result through Review's steps one at a time, for a fleet, where another machine confirms it.
// It is small, because many thousands may wait for one cause.
type Case struct {
	// outline has only the verdict and the causes' ids and reasons.
	outline results.Result
	alone   bool
	claimed []*evidence
	// Cure is set by Decide if a confirmed regression is also to be searched for its cure.
	Cure bool
}

// CaseOf returns nil for a result that needs no review.
func CaseOf(result results.Result) *Case {
	if result.Verdict != results.Regressed && result.Verdict != results.Fixed {
		return nil
	}
	c := &Case{outline: results.Result{Verdict: result.Verdict}, alone: standsAlone(result)}
	causes := result.Causes()
	for i, cause := range causes {
		causes[i] = results.Cause{ID: cause.ID, Reason: cause.Reason}
	}
	if len(causes) > 0 {
		c.outline.Cause, c.outline.OtherCauses = &causes[0], causes[1:]
	}
	return c
}

// Decide may be asked again about a case that waits, after any Settle. One that it has confirmed must be settled.
func (r *Reviewer) Decide(c *Case) Decision {
	r.mutex.Lock()
	causes := r.evidenceFor(c.outline.Causes())
	decision := decide(causes, c.alone)
	r.mutex.Unlock()
	if decision == Confirm {
		c.claimed, c.Cure = causes, c.outline.Verdict == results.Regressed && r.wantsCure(c.outline)
	}
	return decision
}

// Settle notes a case's final result. A restarted coordinator also settles cases that it has not decided.
func (r *Reviewer) Settle(c *Case, final results.Result) {
	r.mutex.Lock()
	if c.claimed == nil {
		c.claimed = r.evidenceFor(c.outline.Causes())
		decide(c.claimed, true)
	}
	for i, cause := range c.outline.Causes() {
		// No cure is sought for what did not repeat, so that try is still to be had.
		if e := c.claimed[i]; c.Cure && !final.Confirmed && cause.Reason == results.ReasonDependency && e.cureTries > 0 {
			e.cureTries--
		}
	}
	r.mutex.Unlock()
	r.settle(c.claimed, final)
	r.noteCures(final)
}

// Confirmation is the review that builds again, from a clean state, a subject whose first result came from another trial.
func Confirmation(first results.Result, seekCure bool) check.Review {
	return func(ctx context.Context, trial *check.Trial, _ results.Result) (results.Result, error) {
		result, err := confirm(ctx, trial, first)
		if err != nil || !seekCure || result.Verdict != results.Regressed {
			return result, err
		}
		return cure(ctx, trial, result)
	}
}
