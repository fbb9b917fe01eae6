package app

import (
	"cmp"
	"context"
	"errors"

	"cratequake/internal/subject/sample"
	"cratequake/internal/triage"
	"cratequake/results"
)

// Policy says what fails an outcome. A regression always does, unless all its causes are accepted.
type Policy struct {
	Accepted triage.Accepted
	// FailOnChanged adds changed messages that are not all accepted. FailOnUncompared adds each subject that was not compared in full,
	// unless it was skipped or met a fault of the machine.
	FailOnChanged, FailOnUncompared bool
	// FailOnSlower adds slowdowns that are not accepted.
	FailOnSlower bool
}

// Outcome is how an experiment stands when work on it ends.
type Outcome struct {
	Experiment results.Experiment
	Tally      results.Tally
	Coverage   results.Coverage
	// Accepted counts the regressions that have only accepted causes, and AcceptedChanges such changed subjects.
	// The latter are counted only if changes fail the outcome.
	Accepted, AcceptedChanges int
	Policy                    Policy
	// Slower counts the subjects whose slowdowns fail the outcome.
	Slower int
	// Faulted counts the subjects that met a fault of the machine or the network, and that resuming checks again.
	Faulted int
	// Sample is set where a time budget left subjects out on purpose.
	Sample *sample.Estimate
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

// Finished reports whether every subject was tried, or all that a time budget allowed.
func (o Outcome) Finished() bool {
	return o.Stopped == nil && (o.Tally.Pending == 0 || o.Sample != nil)
}

// Changes counts the changed subjects that fail the outcome.
func (o Outcome) Changes() int {
	if !o.Policy.FailOnChanged {
		return 0
	}
	return o.Tally.Verdicts[results.Changed] - o.AcceptedChanges
}

// Gaps counts the subjects that fail the outcome because they were not compared in full.
func (o Outcome) Gaps() int {
	if !o.Policy.FailOnUncompared {
		return 0
	}
	undecided := o.Tally.Total - o.Tally.Pending - o.Tally.Compared - o.Tally.Verdicts[results.Skipped]
	return o.Coverage.Partial + max(undecided-o.Faulted, 0)
}

// Status judges the outcome.
func (o Outcome) Status() Status {
	switch {
	case o.Tally.Verdicts[results.Regressed] > o.Accepted, o.Changes() > 0, o.Gaps() > 0, o.Slower > 0:
		return Failed
	// A subject that met a fault may be the one that regresses.
	case !o.Finished(), o.Faulted > 0:
		return Unfinished
	// Only a shard of a short list has no subjects, and that is no failure.
	case o.Tally.Compared == 0 && o.Tally.Total > 0:
		return Unfinished
	}
	return Passed
}

func conclude(ctx context.Context, store *results.Store, about results.Experiment, policy Policy, stopped error) (Outcome, error) {
	tally, tallyErr := store.Tally(ctx, about.Name)
	coverage, coverageErr := store.Coverage(ctx, about.Name)
	unfinished, err := store.Unfinished(ctx, about.Name)
	if err = cmp.Or(tallyErr, coverageErr, err); err != nil {
		return Outcome{}, errors.Join(stopped, err)
	}
	outcome := Outcome{Experiment: about, Tally: tally, Coverage: coverage, Policy: policy, Faulted: unfinished - tally.Pending, Stopped: stopped}
	if outcome.Sample, err = sample.Of(ctx, store, about, tally); err != nil {
		return Outcome{}, errors.Join(stopped, err)
	}
	failing := []results.Verdict{results.Regressed}
	if policy.FailOnChanged {
		failing = append(failing, results.Changed)
	}
	accepted := policy.Accepted
	if len(accepted) > 0 {
		changes, err := store.Changes(ctx, about.Name)
		if err != nil {
			return Outcome{}, errors.Join(stopped, err)
		}
		accepted = accepted.WithChanges(changes)
	}
	for result, err := range store.Results(ctx, about.Name, failing...) {
		switch {
		case err != nil:
			return Outcome{}, errors.Join(stopped, err)
		case !accepted.Covers(result):
		case result.Verdict == results.Regressed:
			outcome.Accepted++
		default:
			outcome.AcceptedChanges++
		}
	}
	if policy.FailOnSlower {
		outcome.Slower, err = slowerSubjects(ctx, store, about.Name, policy.Accepted)
	}
	return outcome, err
}

func slowerSubjects(ctx context.Context, store *results.Store, experiment string, accepted triage.Accepted) (int, error) {
	groups, err := store.Causes(ctx, experiment)
	subjects := map[string]bool{}
	for _, group := range groups {
		if group.Verdict == results.Slower && accepted[group.ID] == "" {
			for _, name := range group.Subjects {
				subjects[name] = true
			}
		}
	}
	return len(subjects), err
}
