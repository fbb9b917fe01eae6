package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/results"
)

const workerLost = "lost"

func (c *coordinator) status(ctx context.Context) (wire.Status, error) {
	status := c.snapshot()
	if err := c.problem(); err != nil {
		status.Queue.Problem = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	for i := range status.Experiments {
		e := &status.Experiments[i]
		tally, err := c.store.Tally(ctx, e.Name)
		if err != nil {
			return status, err
		}
		// So far Done holds how many are to go, which the store cannot tell while faults are tried again.
		e.Total, e.Done, e.Verdicts = tally.Total, tally.Total-max(e.Done, tally.Pending), tally.Verdicts
	}
	status.Experiments = slices.DeleteFunc(status.Experiments, func(e wire.ExperimentStatus) bool { return e.Total == 0 })
	return status, nil
}

// snapshot is the part of the status that is in memory.
func (c *coordinator) snapshot() wire.Status {
	const maxEnded = 20
	c.mutex.Lock()
	defer c.mutex.Unlock()
	status := wire.Status{Experiments: []wire.ExperimentStatus{}, Workers: []wire.WorkerStatus{}}
	for _, j := range c.jobs {
		if j.asked.IsZero() {
			status.Queue.Waiting++
		} else {
			status.Queue.Taken++
		}
	}
	var ended []wire.ExperimentStatus
	for _, r := range c.runs {
		e := wire.ExperimentStatus{Name: r.name(), State: r.State, Problem: r.Problem, Priority: r.Priority, Submitted: r.Submitted}
		e.Done = len(r.tasks)
		if r.State == wire.RunRunning {
			status.Experiments = append(status.Experiments, e)
		} else {
			ended = append(ended, e)
		}
	}
	slices.SortFunc(status.Experiments, func(a, b wire.ExperimentStatus) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Submitted.Compare(b.Submitted))
	})
	slices.SortFunc(ended, func(a, b wire.ExperimentStatus) int { return b.Submitted.Compare(a.Submitted) })
	status.Experiments = append(status.Experiments, ended[:min(len(ended), maxEnded)]...)
	for _, s := range c.sessions {
		w := wire.WorkerStatus{Name: s.name, State: s.State, Problem: s.Problem, Version: s.Version, Slots: s.Slots, Results: s.results}
		w.Seen, w.Building = s.seen.UTC(), []string{}
		if s.State != wire.WorkerStopped && !c.alive(s) {
			w.State = workerLost
		} else {
			for at := range s.running {
				w.Building = append(w.Building, at.Subject)
			}
		}
		for id, why := range s.Unfit {
			if r := c.running(id); r != nil && w.Problem == "" {
				w.Problem = "cannot build " + r.name() + ": " + why
			}
		}
		slices.Sort(w.Building)
		status.Workers = append(status.Workers, w)
	}
	slices.SortFunc(status.Workers, func(a, b wire.WorkerStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.Seen.Compare(a.Seen)) })
	return status
}

func (c *coordinator) named(name string) (*run, error) {
	if r := c.runs[name]; r != nil {
		return r, nil
	}
	return nil, fault.Input("the fleet has no experiment %q; `cratequake fleet status` lists its experiments", name)
}

// cancel answers once the run's new state is stored.
func (c *coordinator) cancel(_ context.Context, credentials, name string) (state string, err error) {
	c.mutex.Lock()
	r, err := c.named(name)
	if err != nil {
		c.mutex.Unlock()
		return "", err
	}
	c.end(r, wire.RunCancelled, "cancelled by "+credentials+"; finished results are kept, and the same command resumes it")
	c.mutex.Unlock()
	r.writes.Wait()
	return r.State, nil
}

func (c *coordinator) follow(ctx context.Context, _ string, at wire.Cursor) (wire.FollowReply, error) {
	const maxSubjects = 2000
	c.mutex.Lock()
	defer c.mutex.Unlock()
	r, err := c.named(at.Name)
	if err != nil {
		return wire.FollowReply{}, err
	}
	r.followed = time.Now()
	if r.epoch == "" {
		if err := c.loadFinished(ctx, r); err != nil {
			return wire.FollowReply{}, err
		}
	}
	if at.Epoch != r.epoch || at.Next < 0 || at.Next > len(r.finished) {
		at.Epoch, at.Next = r.epoch, 0
	}
	news := r.finished[at.Next:min(at.Next+maxSubjects, len(r.finished))]
	at.Next += len(news)
	reply := wire.FollowReply{Cursor: at, Subjects: news, State: wire.RunRunning}
	if at.Next == len(r.finished) {
		reply.State, reply.Problem = r.State, r.Problem
	}
	for _, s := range c.sessions {
		if s.State == wire.WorkerReady && c.alive(s) {
			reply.Workers++
		}
	}
	return reply, nil
}

func (c *coordinator) record(ctx context.Context, _ string, wanted wire.RecordRequest) (results.Record, error) {
	record, err := c.store.Record(ctx, wanted.Name, wanted.Subject)
	if errors.Is(err, results.ErrNotFound) {
		err = fault.Input("%w", err)
	}
	return record, err
}
