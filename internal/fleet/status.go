package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"cratequake/internal/fault"
	"cratequake/results"
)

const workerLost = "lost"

func (h *hub) status(ctx context.Context) (Status, error) {
	status := h.glance()
	for i := range status.Experiments {
		e := &status.Experiments[i]
		tally, err := h.store.Tally(ctx, e.Name)
		if err != nil {
			return status, err
		}
		// So far Done holds how many are to go, which the store cannot tell while faults are tried again.
		e.Total, e.Done, e.Verdicts = tally.Total, tally.Total-max(e.Done, tally.Pending), tally.Verdicts
	}
	status.Experiments = slices.DeleteFunc(status.Experiments, func(e ExperimentStatus) bool { return e.Total == 0 })
	return status, nil
}

// glance is the part of the status that is in memory.
func (h *hub) glance() Status {
	const mostEnded = 20
	h.mutex.Lock()
	defer h.mutex.Unlock()
	status := Status{Experiments: []ExperimentStatus{}, Workers: []WorkerStatus{}}
	if h.queueErr != nil {
		status.Queue.Problem = h.queueErr.Error()
	}
	for _, j := range h.jobs {
		if j.asked.IsZero() {
			status.Queue.Waiting++
		} else {
			status.Queue.Taken++
		}
	}
	var ended []ExperimentStatus
	for _, r := range h.runs {
		e := ExperimentStatus{Name: r.name(), State: r.State, Problem: r.Problem, Priority: r.Priority, Submitted: r.Submitted}
		e.Done = len(r.tasks)
		if r.State == runRunning {
			status.Experiments = append(status.Experiments, e)
		} else {
			ended = append(ended, e)
		}
	}
	slices.SortFunc(status.Experiments, func(a, b ExperimentStatus) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Submitted.Compare(b.Submitted))
	})
	slices.SortFunc(ended, func(a, b ExperimentStatus) int { return b.Submitted.Compare(a.Submitted) })
	status.Experiments = append(status.Experiments, ended[:min(len(ended), mostEnded)]...)
	for _, s := range h.sessions {
		w := WorkerStatus{Name: s.name, State: s.State, Problem: s.Problem, Version: s.Version, Slots: s.Slots, Results: s.results}
		w.Seen, w.Building = s.seen.UTC(), []string{}
		if s.State != workerStopped && !h.alive(s) {
			w.State = workerLost
		} else {
			for at := range s.running {
				w.Building = append(w.Building, at.Subject)
			}
		}
		for id, why := range s.Unfit {
			if r := h.running(id); r != nil && w.Problem == "" {
				w.Problem = "cannot build " + r.name() + ": " + why
			}
		}
		slices.Sort(w.Building)
		status.Workers = append(status.Workers, w)
	}
	slices.SortFunc(status.Workers, func(a, b WorkerStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.Seen.Compare(a.Seen)) })
	return status
}

func (h *hub) named(name string) (*run, error) {
	if r := h.runs[name]; r != nil {
		return r, nil
	}
	return nil, fault.Input("the fleet has no experiment %q; `cratequake fleet status` shows those that it has", name)
}

// cancel answers once the run's new state is stored.
func (h *hub) cancel(_ context.Context, credentials, name string) (state string, err error) {
	h.mutex.Lock()
	r, err := h.named(name)
	if err != nil {
		h.mutex.Unlock()
		return "", err
	}
	h.end(r, runCancelled, "cancelled by "+credentials+"; finished results are kept, and the same command resumes it")
	h.mutex.Unlock()
	r.writes.Wait()
	return r.State, nil
}

func (h *hub) follow(ctx context.Context, _ string, at cursor) (followReply, error) {
	const mostSubjects = 2000
	h.mutex.Lock()
	defer h.mutex.Unlock()
	r, err := h.named(at.Name)
	if err != nil {
		return followReply{}, err
	}
	r.followed = time.Now()
	if r.epoch == "" {
		if err := h.loadFinished(ctx, r); err != nil {
			return followReply{}, err
		}
	}
	if at.Epoch != r.epoch || at.Next < 0 || at.Next > len(r.finished) {
		at.Epoch, at.Next = r.epoch, 0
	}
	news := r.finished[at.Next:min(at.Next+mostSubjects, len(r.finished))]
	at.Next += len(news)
	reply := followReply{Cursor: at, Subjects: news, State: runRunning}
	if at.Next == len(r.finished) {
		reply.State, reply.Problem = r.State, r.Problem
	}
	for _, s := range h.sessions {
		if s.State == workerReady && h.alive(s) {
			reply.Workers++
		}
	}
	return reply, nil
}

func (h *hub) record(ctx context.Context, _ string, wanted recordRequest) (results.Record, error) {
	record, err := h.store.Record(ctx, wanted.Name, wanted.Subject)
	if errors.Is(err, results.ErrNotFound) {
		err = fault.Input("%w", err)
	}
	return record, err
}
