package triage

import (
	"context"
	"slices"
	"strings"
	"sync"

	"cratequake/internal/check"
	"cratequake/results"
)

// samples is how many subjects of one cause are confirmed, and how many are tried for its cure.
const samples = 3

// Reviewer decides, across a run, which subjects to confirm and to seek a cure on. It is safe for concurrent use.
//
// A review has four steps: CaseOf, Decide, Confirmation and Settle. Review takes them in one go. A fleet takes them
// one by one, because another machine does the confirming.
type Reviewer struct {
	mutex  sync.Mutex
	causes map[string]*evidence
	// settled is closed, and replaced, whenever a confirmation ends.
	settled chan struct{}
}

// evidence is what the run knows of one cause.
type evidence struct {
	confirmed, confirming int
	// doubted means that one of its subjects was flaky, so that each must be confirmed itself.
	doubted   bool
	cureTries int
	cured     bool
}

// NewReviewer starts from the causes that a resumed run has found so far.
func NewReviewer(known []results.Group) *Reviewer {
	r := &Reviewer{causes: map[string]*evidence{}, settled: make(chan struct{})}
	for _, group := range known {
		found := &evidence{confirmed: group.Confirmations, doubted: group.Flaky > 0, cured: group.Remedy != ""}
		// A cure is sought only after a confirmation, so a cause whose every search was cut short needs one more.
		if group.Verdict == results.Regressed && group.Reason == results.ReasonDependency && group.Advice == "" && !found.cured {
			found.confirmed = min(found.confirmed, samples-1)
		}
		r.causes[group.ID] = found
	}
	return r
}

// Case is a difference under review. It is small, because many thousands may wait for one cause.
type Case struct {
	regressed bool
	// causes have only their ids and reasons.
	causes []results.Cause
	// alone means that no other subject can vouch for the difference.
	alone bool
	// chancy means that it needs chanceRounds unless one does.
	chancy bool
	// confirming is set once Decide has asked for a confirmation.
	confirming bool
	// Plan is set by Decide along with that.
	Plan Plan
}

// CaseOf returns nil for a result that needs no review.
func CaseOf(result results.Result) *Case {
	if result.Verdict != results.Regressed && result.Verdict != results.Fixed {
		return nil
	}
	c := &Case{regressed: result.Verdict == results.Regressed, alone: standsAlone(result), chancy: mayBeChance(result)}
	for _, cause := range result.Causes() {
		c.causes = append(c.causes, results.Cause{ID: cause.ID, Reason: cause.Reason})
	}
	return c
}

// standsAlone tells whether a difference shares too little with any other for that one to vouch for it: it lacks a
// compiler message, or the subject's own code ran and the error names nothing, as "mismatched types" does.
func standsAlone(result results.Result) bool {
	errors, tests := differences(result)
	isVague := func(m results.Message) bool { return !m.External && !m.IsLint() && !strings.Contains(m.Message, "`") }
	return len(errors) == 0 || len(tests) > 0 || failingSide(result).RanOwnCode && slices.ContainsFunc(errors, isVague)
}

// Decision is what is to become of a case.
type Decision int

// The decisions.
const (
	// Stands means that the result is final.
	Stands Decision = iota
	// Confirm means that the subject is to be built again, and the case then settled.
	Confirm
	// Wait means that the case is to be decided again after the next Settle.
	Wait
)

// Decide counts a confirmation that it asks for as begun.
func (r *Reviewer) Decide(c *Case) Decision {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	causes := r.evidenceFor(c.causes)
	needsSample := func(e *evidence) bool { return e.doubted || e.confirmed+e.confirming < samples }
	if !c.alone && !slices.ContainsFunc(causes, needsSample) {
		if slices.ContainsFunc(causes, func(e *evidence) bool { return e.confirmed < samples }) {
			return Wait
		}
		return Stands
	}
	// Waiting for a cause's first confirmation saves all rounds but one.
	underWay := func(e *evidence) bool { return !e.doubted && e.confirmed == 0 && e.confirming > 0 }
	if c.chancy && !c.alone && slices.ContainsFunc(causes, underWay) {
		return Wait
	}
	c.confirming = true
	c.Plan.Vouched = !c.alone && !slices.ContainsFunc(causes, func(e *evidence) bool { return e.doubted || e.confirmed == 0 })
	for i, e := range causes {
		e.confirming++
		if c.regressed && c.causes[i].Reason == results.ReasonDependency && !e.cured && e.cureTries < samples {
			e.cureTries++
			c.Plan.Cure = true
		}
	}
	return Confirm
}

// Settle notes a case's final result. A restarted coordinator also settles cases that it has not decided.
func (r *Reviewer) Settle(c *Case, final results.Result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	repeated := r.evidenceFor(final.Causes())
	for i, e := range r.evidenceFor(c.causes) {
		if c.confirming {
			e.confirming--
		}
		// No cure was sought for what did not repeat, so another subject gets that try.
		if c.Plan.Cure && !final.Confirmed && c.causes[i].Reason == results.ReasonDependency {
			e.cureTries = max(e.cureTries-1, 0)
		}
		if final.Verdict == results.Flaky || !slices.Contains(repeated, e) {
			e.doubted = true
		} else if final.Confirmed {
			e.confirmed++
		}
	}
	for i, cause := range final.Causes() {
		repeated[i].cured = repeated[i].cured || cause.Remedy != ""
	}
	close(r.settled)
	r.settled = make(chan struct{})
}

// Review is a check.Review. Its result is final: a subject whose cause is still being confirmed waits for that.
func (r *Reviewer) Review(ctx context.Context, trial check.Rebuilder, result results.Result) (results.Result, error) {
	c := CaseOf(result)
	for c != nil {
		r.mutex.Lock()
		settled := r.settled
		r.mutex.Unlock()
		switch r.Decide(c) {
		case Stands:
			return result, nil
		case Confirm:
			final, err := Confirmation(c.Plan)(ctx, trial, result)
			r.Settle(c, final)
			return final, err
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
	return result, nil
}

func (r *Reviewer) evidenceFor(causes []results.Cause) []*evidence {
	found := make([]*evidence, len(causes))
	for i, cause := range causes {
		if r.causes[cause.ID] == nil {
			r.causes[cause.ID] = &evidence{}
		}
		found[i] = r.causes[cause.ID]
	}
	return found
}
