package triage

import (
	"context"
	"slices"
	"sync"

	"cratequake/internal/check"
	"cratequake/results"
)

// samples is how many subjects of one cause are confirmed, and how many are tried for its cure.
const samples = 3

// Reviewer decides, across a run, which subjects to confirm and to seek a cure on.
type Reviewer struct {
	mutex  sync.Mutex
	causes map[string]*evidence
	// settled is closed, and replaced, whenever a confirmation ends.
	settled chan struct{}
}

// evidence is what the run knows of one cause.
type evidence struct {
	confirmed, confirming int
	// doubted means that one of its subjects was flaky, so that each must stand on its own.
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

// Review is a check.Review. Its result is final: a subject whose cause is still being confirmed waits for that.
func (r *Reviewer) Review(ctx context.Context, trial *check.Trial, result results.Result) (results.Result, error) {
	if result.Verdict != results.Regressed && result.Verdict != results.Fixed {
		return result, nil
	}
	claimed, err := r.claim(ctx, result)
	if err != nil || claimed == nil {
		return result, err
	}
	result, err = confirm(ctx, trial, result)
	r.settle(claimed, result)
	if err != nil || result.Verdict != results.Regressed || !r.wantsCure(result) {
		return result, err
	}
	result, err = cure(ctx, trial, result)
	r.noteCures(result)
	return result, err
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

// claim returns the causes that this subject is to confirm, or nothing if others have.
func (r *Reviewer) claim(ctx context.Context, result results.Result) ([]*evidence, error) {
	for {
		r.mutex.Lock()
		causes, settled := r.evidenceFor(result.Causes()), r.settled
		decision := decide(causes, standsAlone(result))
		r.mutex.Unlock()
		switch decision {
		case Confirm:
			return causes, nil
		case Stands:
			return nil, nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// standsAlone tells whether a difference lacks a compiler message, so that no other subject can vouch for it.
func standsAlone(result results.Result) bool {
	errors, tests := differences(result)
	return len(errors) == 0 || len(tests) > 0
}

// decide counts a confirmation that it asks for as begun.
func decide(causes []*evidence, alone bool) Decision {
	if alone || slices.ContainsFunc(causes, func(e *evidence) bool { return e.doubted || e.confirmed+e.confirming < samples }) {
		for _, e := range causes {
			e.confirming++
		}
		return Confirm
	}
	if slices.ContainsFunc(causes, func(e *evidence) bool { return e.confirmed < samples }) {
		return Wait
	}
	return Stands
}

func (r *Reviewer) settle(claimed []*evidence, result results.Result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	repeated := r.evidenceFor(result.Causes())
	for _, e := range claimed {
		e.confirming--
		if result.Verdict == results.Flaky || !slices.Contains(repeated, e) {
			e.doubted = true
		} else if result.Confirmed {
			e.confirmed++
		}
	}
	close(r.settled)
	r.settled = make(chan struct{})
}

func (r *Reviewer) wantsCure(result results.Result) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	wanted := false
	causes := result.Causes()
	for i, e := range r.evidenceFor(causes) {
		if causes[i].Reason == results.ReasonDependency && !e.cured && e.cureTries < samples {
			e.cureTries++
			wanted = true
		}
	}
	return wanted
}

func (r *Reviewer) noteCures(result results.Result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	causes := result.Causes()
	for i, e := range r.evidenceFor(causes) {
		e.cured = e.cured || causes[i].Remedy != ""
	}
}
