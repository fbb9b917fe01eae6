package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/files/disk"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/triage"
	"cratequake/internal/wait"
	"cratequake/results"
)

// deliver takes a worker's result, and answers once that is stored. Only the first for a task counts.
func (c *coordinator) deliver(ctx context.Context, credentials string, d wire.Delivery) (wire.Empty, error) {
	if !c.validTicket(d.Ticket, credentials, d.TaskID, d.Confirmation) {
		return wire.Empty{}, fault.Input("%s was not given %s, so its result is refused", credentials, d.Subject)
	}
	if !slices.Contains(results.Verdicts(), d.Record.Result.Verdict) {
		return wire.Empty{}, fault.Input("%q is no verdict", d.Record.Result.Verdict)
	}
	r, t, worker, err := c.admit(credentials, d)
	if t == nil {
		return wire.Empty{}, err
	}
	defer r.writes.Done()
	return wire.Empty{}, c.accept(ctx, r, t, d.Record, worker)
}

// admit reserves the task that a delivery answers, and counts a write. It gives no task for a repeated or late delivery.
func (c *coordinator) admit(credentials string, d wire.Delivery) (r *run, t *task, worker string, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.sessionOf(credentials, d.Sender)
	if r = c.running(d.Run); r == nil {
		return nil, nil, "", nil
	}
	if t = r.tasks[d.Subject]; t != nil && t.saving {
		return nil, nil, "", wire.ErrBusy
	}
	delete(s.running, d.TaskID)
	if t == nil || d.Confirmation != (t.held != nil) {
		c.counts.duplicates++
		return nil, nil, "", nil
	}
	t.saving = true
	r.writes.Add(1)
	s.results++
	return r, t, s.name, nil
}

// accept stores what a worker made of a reserved task: the review of a held result, a difference to hold, or a final result.
func (c *coordinator) accept(ctx context.Context, r *run, t *task, record results.Record, worker string) error {
	ctx = context.WithoutCancel(ctx)
	record.Result.Subject = t.subject
	if t.held != nil {
		stored, err := c.storedTask(ctx, r, t)
		if err != nil {
			return err
		}
		return c.finish(ctx, r, t, schedule.Join(*stored.Held, record, worker), true)
	}
	record.Result.Worker, record.Result.ConfirmingWorker, record.Result.Confirmed = worker, "", false
	found := triage.CaseOf(record.Result)
	if found == nil {
		return c.finish(ctx, r, t, record, false)
	}
	// A difference is held until its review, so that nobody sees a result that may yet change.
	// The workers that were lost before it was built do not count against its confirmation.
	hold := func() error { return c.store.UpdateTask(ctx, results.Task{Entry: t.id, Held: &record}) }
	if err := c.write(r, hold); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	t.held, t.firstWorker, t.losses = found, worker, 0
	t.saving, t.queued, t.job, t.claimedBy = false, false, nil, nil
	if r.State == wire.RunRunning {
		c.review(ctx, r, t)
	}
	return nil
}

// review acts on the reviewer's decision about a held result.
func (c *coordinator) review(ctx context.Context, r *run, t *task) {
	switch r.rules.Reviewer.Decide(t.held) {
	case triage.Confirm:
		r.requeue(t)
		c.wakeDispatcher()
	case triage.Wait:
		r.waiting = append(r.waiting, t)
	case triage.Stands:
		t.saving = true
		r.writes.Go(func() {
			if stored, err := c.storedTask(ctx, r, t); err == nil {
				_ = c.finish(ctx, r, t, *stored.Held, false)
			}
		})
	}
}

// finish stores the final result of a reserved task. reviewed says that it is the outcome of a confirmation.
func (c *coordinator) finish(ctx context.Context, r *run, t *task, record results.Record, reviewed bool) error {
	save := func() error {
		_, err := r.rules.Save(ctx, t.subject, record)
		return err
	}
	if err := c.write(r, save); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.counts.results++
	r.finished = append(r.finished, t.subject)
	t.job, t.queued = nil, false
	delete(r.tasks, t.subject)
	if reviewed {
		r.rules.Reviewer.Settle(t.held, record.Result)
	}
	if reviewed || len(r.tasks) == 0 {
		c.advance(ctx, r)
	}
	return nil
}

// advance asks again about the held results that wait, and ends a run that has no task left.
func (c *coordinator) advance(ctx context.Context, r *run) {
	waiting := r.waiting
	r.waiting = nil
	for _, t := range waiting {
		if !t.saving {
			c.review(ctx, r, t)
		}
	}
	if len(r.tasks) == 0 {
		c.end(r, wire.RunFinished, "")
	}
}

// storedTask reads the task of a reserved subject. If it cannot, the run fails.
func (c *coordinator) storedTask(ctx context.Context, r *run, t *task) (results.Task, error) {
	for stored, err := range c.store.Tasks(context.WithoutCancel(ctx), r.name(), t.subject) {
		return stored, c.storeFailed(r, err)
	}
	return results.Task{}, c.storeFailed(r, results.ErrNotFound)
}

// write makes a change to the database for a run. While the disk is full it tries again, and the worker whose result
// this is keeps asking, so a shutdown meanwhile loses nothing. Any other failure ends the run.
func (c *coordinator) write(r *run, change func() error) error {
	err := change()
	if !c.lackedRoom(err) {
		return c.storeFailed(r, err)
	}
	c.countWaiting(+1)
	defer c.countWaiting(-1)
	for c.lackedRoom(err) {
		if !wait.For(c.stopping, min(c.lease/4, time.Second)) || c.hasEnded(r) {
			return err
		}
		err = change()
	}
	return c.storeFailed(r, err)
}

// lackedRoom also looks at the disk, because SQLite reports a spent quota as any other I/O error.
func (c *coordinator) lackedRoom(err error) bool {
	return fault.IsNoSpace(err) || err != nil && disk.IsFull(c.dirs.Data)
}

func (c *coordinator) hasEnded(r *run) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return r.State != wire.RunRunning
}

// storeFailed ends a run if the database gave an error, and returns that error.
func (c *coordinator) storeFailed(r *run, err error) error {
	if err != nil {
		c.fail(r, fmt.Sprintf("a result could not be kept (%v); free some space on the coordinator and run the same command again", err))
	}
	return err
}
