// Package submitter sends an experiment to a fleet and follows it.
package submitter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment/planner"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Submission is an experiment of the submitter's own store, for a fleet to work on.
type Submission struct {
	Store      *results.Store
	Experiment results.Experiment
	Pinner     *pin.Pinner
	Tuning     check.Tuning
	// Priority is nil to keep an earlier one, or else zero. Higher goes first.
	Priority *int
	// Earlier and Survey are those of the experiment's Run, and Budget is as in its options.
	Earlier schedule.Earlier
	Survey  planner.Survey
	Budget  time.Duration
}

type submitter struct {
	Submission
	link  *wire.Link
	rules *schedule.Run
	// awaited names the subjects that have no final result here.
	awaited map[string]bool
}

// Work is as an experiment's own Work, with the fleet doing the building: finished gets the result of each subject
// that had none, once, after it is in the submitter's store. When the context ends, the fleet goes on.
func Work(ctx context.Context, link *wire.Link, submitted Submission, finished func(results.Result)) (err error) {
	s := &submitter{Submission: submitted, link: link, awaited: map[string]bool{}}
	for entry, err := range s.Store.Pending(ctx, s.Experiment.Name) {
		if err != nil {
			return err
		}
		s.awaited[entry.Subject] = true
	}
	if s.rules, err = schedule.Open(ctx, s.Store, s.Experiment.Name); err != nil || len(s.awaited) == 0 {
		return err
	}
	for {
		offered, err := wire.Call[wire.OfferReply](ctx, link, wire.OpOffer, wire.Offer{Experiment: s.Experiment})
		if err != nil {
			return err
		}
		request := wire.SubmitRequest{Spec: wire.RunSpec{Experiment: s.Experiment, Tuning: s.Tuning}, Priority: s.Priority, Budget: s.Budget}
		if !offered.Running {
			if err := s.upload(ctx, offered.Known, &request); err != nil {
				return err
			}
		}
		taken, err := wire.Call[bool](ctx, link, wire.OpSubmit, request)
		if err != nil {
			return err
		}
		if taken {
			return s.follow(ctx, offered.Database == wire.DatabaseID(link.Dirs), finished)
		}
	}
}

func (s *submitter) follow(ctx context.Context, sharesStore bool, finished func(results.Result)) error {
	at, total := wire.Cursor{Name: s.Experiment.Name}, len(s.awaited)
	workerSeen, warned := time.Now(), false
	for {
		news, err := wire.Call[wire.FollowReply](ctx, s.link, wire.OpFollow, at)
		if err != nil {
			return err
		}
		at = news.Cursor
		var reporting sync.Mutex
		fetching, fetchCtx := errgroup.WithContext(ctx)
		fetching.SetLimit(8)
		for _, name := range news.Subjects {
			if !s.awaited[name] {
				continue
			}
			delete(s.awaited, name)
			fetching.Go(func() error {
				result, err := s.fetchResult(fetchCtx, sharesStore, name)
				if err == nil {
					reporting.Lock()
					defer reporting.Unlock()
					finished(result)
				}
				return err
			})
		}
		if err := fetching.Wait(); err != nil {
			return err
		}
		switch {
		case news.State == wire.RunFinished && len(s.awaited) > 0 && s.Budget == 0:
			return fmt.Errorf("the fleet's run left out %d subjects; run the same command again", len(s.awaited))
		case news.State == wire.RunFinished:
			return nil
		case news.State == wire.RunFailed && len(s.awaited) == total:
			return fault.Input("%s", news.Problem)
		case news.State != wire.RunRunning:
			return errors.New(news.Problem)
		case news.Workers > 0:
			workerSeen, warned = time.Now(), false
		case !warned && time.Since(workerSeen) > 10*time.Second:
			warned = true
			s.link.Log.Warn("no worker is taking jobs; start one with `cratequake worker`, or see `cratequake fleet status`")
		}
		if len(news.Subjects) < 100 && !wait.For(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// fetchResult copies a record into the submitter's store, so that `log` and `report` work there as after a local run.
func (s *submitter) fetchResult(ctx context.Context, sharesStore bool, name string) (results.Result, error) {
	if sharesStore {
		record, err := s.Store.Record(ctx, s.Experiment.Name, name)
		return record.Result, err
	}
	record, err := wire.Call[results.Record](ctx, s.link, wire.OpRecord, wire.RecordRequest{Name: s.Experiment.Name, Subject: name})
	if err != nil {
		return results.Result{}, err
	}
	return s.rules.Save(ctx, name, record)
}
