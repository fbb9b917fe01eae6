package app

import (
	"cmp"
	"context"
	"errors"

	"cratequake/internal/triage"
	"cratequake/results"
)

// Outcome is how an experiment stands when work on it ends.
type Outcome struct {
	Experiment results.Experiment
	Tally      results.Tally
	// Accepted counts the regressions that have only accepted causes.
	Accepted int
	// Faulted counts the subjects that met a fault of the machine or the network, and that resuming checks again.
	Faulted int
	// Stopped is the fault that ended the work early, if any.
	Stopped error
}

// Status is an outcome in one word. The command line makes it the exit code.
type Status int

// Failed outranks Unfinished, since a regression holds whatever became of the other subjects.
const (
	Passed Status = iota
	Failed
	Unfinished
)

// Finished reports whether every subject was tried.
func (o Outcome) Finished() bool { return o.Stopped == nil && o.Tally.Pending == 0 }

// Status judges the outcome.
func (o Outcome) Status() Status {
	switch {
	case o.Tally.Verdicts[results.Regressed] > o.Accepted:
		return Failed
	// Only a shard of a short list has no subjects, and that is no failure.
	case !o.Finished() || o.Tally.Compared == 0 && o.Tally.Total > 0:
		return Unfinished
	}
	return Passed
}

func conclude(ctx context.Context, store *results.Store, about results.Experiment, accepted triage.Accepted, stopped error) (Outcome, error) {
	tally, tallyErr := store.Tally(ctx, about.Name)
	unfinished, err := store.Unfinished(ctx, about.Name)
	if err = cmp.Or(tallyErr, err); err != nil {
		return Outcome{}, errors.Join(stopped, err)
	}
	outcome := Outcome{Experiment: about, Tally: tally, Faulted: unfinished - tally.Pending, Stopped: stopped}
	for result, err := range store.Results(ctx, about.Name, results.Regressed) {
		if err != nil {
			return Outcome{}, errors.Join(stopped, err)
		}
		if accepted.Covers(result) {
			outcome.Accepted++
		}
	}
	return outcome, nil
}
