// Package digest reads an experiment into what every report format says, with strangers' text made harmless.
package digest

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"cratequake/internal/fault"
	"cratequake/internal/subject/sample"
	"cratequake/results"
)

// Pending stands in for the verdict of a subject that has no result yet.
const Pending results.Verdict = "pending"

// Verdicts lists every verdict in the order of summaries, and then Pending.
func Verdicts() []results.Verdict { return append(results.Verdicts(), Pending) }

// Run is a stored experiment. No text that it gives out holds a credential or a control character.
type Run struct {
	results.Experiment
	Tally    results.Tally
	Coverage results.Coverage
	// Sample is set where a time budget left subjects out.
	Sample *sample.Estimate

	store *results.Store
	// key is the name as stored.
	key string
}

// Open finds an experiment and counts its results.
func Open(ctx context.Context, store *results.Store, name string) (*Run, error) {
	experiment, err := store.Experiment(ctx, name)
	if errors.Is(err, results.ErrNotFound) {
		return nil, fault.Input("%w; `cratequake list` shows the names", err)
	} else if err != nil {
		return nil, err
	}
	tally, err := store.Tally(ctx, name)
	if err != nil {
		return nil, err
	}
	coverage, err := store.Coverage(ctx, name)
	if err != nil {
		return nil, err
	}
	estimate, err := sample.Of(ctx, store, experiment, tally)
	experiment.Plan = nil
	clean(&experiment)
	return &Run{Experiment: experiment, Tally: tally, Coverage: coverage, Sample: estimate, store: store, key: name}, err
}

// Result is one subject's result.
type Result struct {
	results.Result
	// key is the subject's name as stored.
	key string
}

// Results yields the results with one of the verdicts, or with any, in the list's order.
func (r *Run) Results(ctx context.Context, verdicts ...results.Verdict) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		for stored, err := range r.store.Results(ctx, r.key, verdicts...) {
			result := Result{stored, stored.Subject}
			clean(&result.Result)
			if !yield(result, err) {
				return
			}
		}
	}
}

// Subjects yields every subject in the list's order, also those that are Pending.
// At its end Tally and Coverage count exactly what was yielded, even if the run has gone on since Open.
func (r *Run) Subjects(ctx context.Context) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		all := r.Results(ctx)
		if r.Tally.Pending > 0 {
			all = withPending(r.store.Entries(ctx, r.key), all)
		}
		tally := results.Tally{Verdicts: map[results.Verdict]int{}, Reasons: map[results.Verdict]map[results.Reason]int{}}
		var coverage results.Coverage
		for result, err := range all {
			if !yield(result, err) || err != nil {
				return
			}
			tally.Add(result.Verdict, result.Reason, 1)
			cover(&coverage, result.Result)
		}
		r.Tally, r.Coverage = tally, coverage
	}
}

func cover(coverage *results.Coverage, result results.Result) {
	switch {
	case !result.Verdict.Compared():
		return
	case len(result.Uncompared) > 0:
		coverage.Partial++
	case result.Uncompared != nil:
		coverage.Full++
	}
	if len(result.Adjustments) > 0 {
		coverage.Adjusted++
	}
}

// withPending fills the gaps in finished, which is in the order of entries.
func withPending(entries iter.Seq2[results.Entry, error], finished iter.Seq2[Result, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		next, stop := iter.Pull2(finished)
		defer stop()
		result, err, more := next()
		for entry, entryErr := range entries {
			if err = errors.Join(err, entryErr); err != nil {
				break
			}
			current := result
			if more && result.key == entry.Subject {
				result, err, more = next()
			} else {
				current = Result{results.Unbuilt(Pending, "", ""), entry.Subject}
				current.Subject = cleanLine(entry.Subject)
			}
			if !yield(current, nil) {
				return
			}
		}
		if err == nil && more {
			err = fmt.Errorf("the result for %q belongs to no subject of the list", result.Subject)
		}
		if err != nil {
			yield(Result{}, err)
		}
	}
}
