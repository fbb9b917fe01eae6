package experiment

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"cratequake/internal/experiment/planner"
	"cratequake/internal/experiment/schedule"
	"cratequake/results"
)

// Unfinished counts the subjects that Work will check.
func (r *Run) Unfinished(ctx context.Context) (int, error) {
	return r.host.Store.Unfinished(ctx, r.Experiment.Name)
}

// Work checks every subject that has no final result or, with a budget, as many as it can begin in that time.
// finished gets each result once it is stored, one at a time.
func (r *Run) Work(ctx context.Context, finished func(results.Result)) error {
	remaining, err := r.Unfinished(ctx)
	if err != nil {
		return err
	}
	rules, err := schedule.Open(ctx, r.host.Store, r.Experiment.Name)
	if err != nil {
		return err
	}
	slots := r.Checker.Slots()
	slots.Remaining.Store(int64(remaining))

	var reporting sync.Mutex
	workers, working := errgroup.WithContext(ctx)
	room, began, begun := semaphore.NewWeighted(int64(slots.UnderWay())), time.Now(), 0
	for step, err := range r.steps(working, rules, remaining) {
		if err := cmp.Or(err, room.Acquire(working, 1)); err != nil {
			workers.Go(func() error { return err })
			break
		}
		// What is under way is finished. Dropping it would keep slow subjects, and so regressions, out of the sample.
		if budget := r.options.Budget; budget > 0 && begun > 0 && time.Since(began) >= budget {
			break
		}
		begun++
		workers.Go(func() error {
			result, err := r.check(working, rules, step)
			if err != nil {
				return err
			}
			defer room.Release(1)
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

// steps yields the unfinished subjects: planned window by window or, with a budget, at random.
func (r *Run) steps(ctx context.Context, rules *schedule.Run, remaining int) iter.Seq2[planner.Step, error] {
	return func(yield func(planner.Step, error) bool) {
		if r.options.Budget > 0 {
			for entry, err := range rules.RandomOrder(ctx, *r.Experiment.SampleSeed) {
				if !yield(planner.Step{Entry: entry}, err) {
					return
				}
			}
			return
		}
		survey, surveyErr := r.Survey(ctx, remaining)
		position := 1
		for window, err := range rules.Windows(ctx) {
			if err := cmp.Or(surveyErr, err); err != nil {
				yield(planner.Step{}, err)
				return
			}
			for _, step := range survey.Plan(ctx, window, position) {
				if !yield(step, nil) {
					return
				}
			}
			position += len(window)
		}
	}
}

// Survey says where the planner may look for the lockfiles of so many subjects.
func (r *Run) Survey(ctx context.Context, subjects int) (survey planner.Survey, err error) {
	survey.Store = r.host.Store
	if tuning := r.options.Tuning; subjects > 1 && !tuning.NoCache && planner.WorthFetching(subjects, tuning.CacheSize) {
		survey.Crates = sync.OnceValues(r.host.Registry)
		// A fleet's workers would have to clone again.
		if !r.options.Elsewhere {
			survey.Mirrors = new(r.host.Pinner.Mirrors(tuning.SourceBytes))
		}
	}
	survey.Earlier, err = planner.LatestOthers(ctx, r.host.Store, r.Experiment.Name, r.Earlier.RetryOf, r.Experiment.Baseline)
	return survey, err
}

func (r *Run) check(ctx context.Context, rules *schedule.Run, step planner.Step) (results.Result, error) {
	entry := step.Entry
	input, err := schedule.InputOf(ctx, r.host.Store, entry, r.Earlier)
	if err != nil {
		return results.Result{}, err
	}
	input.Uses = step.Uses
	job, err := input.Job()
	if err != nil {
		return results.Result{}, err
	}
	job.Subject.URL = cmp.Or(r.withCredentials[entry.Subject], job.Subject.URL)
	// Only the owner can act on them, and a long list has thousands.
	job.CureNotices = r.Experiment.Temporary
	job.Pinned = func(revision string) error { return r.host.Store.Pin(ctx, entry.ID, revision) }
	record, err := r.Checker.Check(ctx, job, rules.Reviewer.Review)
	if err != nil {
		return results.Result{}, err
	}
	result, err := rules.Save(ctx, entry.Subject, record)
	if err != nil {
		return result, fmt.Errorf("a result could not be stored (%w); free some space in the home and run the same command again", err)
	}
	return result, nil
}

// DroppedCredentials counts the subjects whose URLs, as typed, held credentials. Those are never stored.
func (r *Run) DroppedCredentials() int { return len(r.withCredentials) }
