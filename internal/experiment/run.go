package experiment

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/experiment/schedule"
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
	rules, err := schedule.Open(ctx, r.store, r.Experiment.Name)
	if err != nil {
		return err
	}
	slots := r.Checker.Slots()
	slots.Remaining.Store(int64(remaining))

	var reporting sync.Mutex
	workers, working := errgroup.WithContext(ctx)
	workers.SetLimit(slots.UnderWay())
	for entry, err := range rules.Order(working, nil) {
		if err != nil || working.Err() != nil {
			workers.Go(func() error { return err })
			break
		}
		workers.Go(func() error {
			result, err := r.check(working, rules, entry)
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

func (r *Run) check(ctx context.Context, rules *schedule.Run, entry results.Entry) (results.Result, error) {
	input, err := schedule.InputOf(ctx, r.store, entry, r.retryOf)
	if err != nil {
		return results.Result{}, err
	}
	job, err := input.Job()
	if err != nil {
		return results.Result{}, err
	}
	job.Subject.URL = cmp.Or(r.withCredentials[entry.Subject], job.Subject.URL)
	// Only the owner can act on them, and a long list has thousands.
	job.CureNotices = r.Experiment.Temporary
	job.Pinned = func(revision string) error { return r.store.Pin(ctx, entry.ID, revision) }
	record, err := r.Checker.Check(ctx, job, rules.Reviewer.Review)
	if err != nil {
		return results.Result{}, err
	}
	result, err := rules.Save(ctx, entry.Subject, record)
	if err != nil {
		return result, fmt.Errorf("a result could not be stored (%w); make room in the home folder and run the same command again", err)
	}
	return result, nil
}

// DroppedCredentials counts the subjects whose URLs, as typed, held credentials. Those are never stored.
func (r *Run) DroppedCredentials() int { return len(r.withCredentials) }
