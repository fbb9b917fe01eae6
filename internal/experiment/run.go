package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/check"
	"cratequake/internal/triage"
	"cratequake/results"
)

// Unfinished counts the subjects that Work will check.
func (r *Run) Unfinished(ctx context.Context) (int, error) {
	return r.store.Unfinished(ctx, r.Experiment.Name)
}

// Work checks every subject that has no final result. finished gets each result once it is stored, one at a time.
func (r *Run) Work(ctx context.Context, finished func(results.Result)) error {
	remaining, err := r.Unfinished(ctx)
	if err != nil {
		return err
	}
	known, err := r.store.Causes(ctx, r.Experiment.Name)
	if err != nil {
		return err
	}
	reviewer, slots := triage.NewReviewer(known), r.Checker.Slots()
	slots.Remaining.Store(int64(remaining))

	var reporting sync.Mutex
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(slots.UnderWay())
	for entry, err := range r.queue(working) {
		if err != nil || working.Err() != nil {
			workers.Go(func() error { return err })
			break
		}
		workers.Go(func() error {
			result, err := r.check(working, entry, reviewer.Review)
			if err != nil {
				return err
			}
			slots.Remaining.Add(-1)
			reporting.Lock()
			defer reporting.Unlock()
			finished(result)
			return nil
		})
	}
	if err = workers.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	r.Checker.KeepBudget(true)
	return err
}

// queue puts first the subjects that regressed in an earlier experiment, since they are likeliest to again.
// The rest keep the list's order, which for a selection is by downloads.
func (r *Run) queue(ctx context.Context) iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		suspects, err := r.store.Suspects(ctx, r.Experiment.Name)
		if err != nil {
			yield(results.Entry{}, err)
			return
		}
		taken := map[int64]bool{}
		for _, entry := range suspects {
			if taken[entry.ID] = true; !yield(entry, nil) {
				return
			}
		}
		for entry, err := range r.store.Pending(ctx, r.Experiment.Name) {
			if !taken[entry.ID] && !yield(entry, err) {
				return
			}
		}
	}
}

func (r *Run) check(ctx context.Context, entry results.Entry, review check.Review) (results.Result, error) {
	job, err := JobOf(ctx, r.store, entry, r.retryOf)
	if err != nil {
		return results.Result{}, err
	}
	if typed, found := r.withCredentials[entry.Subject]; found {
		job.Subject.URL = typed
	}
	job.Pinned = func(revision string) error { return r.store.Pin(ctx, entry.ID, revision) }
	record, err := r.Checker.Check(ctx, job, review)
	if err != nil {
		return results.Result{}, err
	}
	record.Entry = entry.ID
	// A difference whose review was cut short is worth more than a further fault.
	if record.Retry && !record.Result.Verdict.Compared() {
		if earlier, err := r.store.Record(ctx, r.Experiment.Name, entry.Subject); err == nil && earlier.Result.Verdict.Compared() {
			return earlier.Result, nil
		}
	}
	// A result that is in hand is stored even after Ctrl-C.
	if err := r.store.Save(context.WithoutCancel(ctx), record); err != nil {
		return results.Result{}, fmt.Errorf("a result could not be stored (%w); make room in the home folder and run the same command again", err)
	}
	return record.Result, nil
}

// JobOf makes an entry a job, with the lockfile that it had in the experiment lockfileFrom, if any.
func JobOf(ctx context.Context, store *results.Store, entry results.Entry, lockfileFrom string) (check.Job, error) {
	job := check.Job{Revision: entry.Revision}
	if err := json.Unmarshal(entry.Spec, &job.Subject); err != nil || lockfileFrom == "" {
		return job, err
	}
	earlier, err := store.Record(ctx, lockfileFrom, entry.Subject)
	if errors.Is(err, results.ErrNotFound) {
		return job, nil
	}
	job.Lockfile = earlier.Lockfile
	return job, err
}
