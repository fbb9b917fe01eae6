package fleet

import (
	"context"
	"fmt"
	"slices"

	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/triage"
	"cratequake/results"
)

// deliver takes a worker's result, and answers once that is stored. Only the first for a task counts.
func (h *hub) deliver(ctx context.Context, credentials string, d delivery) (nothing, error) {
	if !h.honours(d.Ticket, credentials, d.place, d.Confirmation) {
		return nothing{}, fault.Input("%s was not given %s, so its result is refused", credentials, d.Subject)
	}
	if !slices.Contains(results.Verdicts(), d.Record.Result.Verdict) {
		return nothing{}, fault.Input("%q is no verdict", d.Record.Result.Verdict)
	}
	r, t, worker, err := h.admit(credentials, d)
	if t == nil {
		return nothing{}, err
	}
	defer r.writes.Done()
	return nothing{}, h.accept(ctx, r, t, d.Record, worker)
}

// admit reserves the task that a delivery answers, and counts a write. It gives no task for a repeated or late delivery.
func (h *hub) admit(credentials string, d delivery) (r *run, t *task, worker string, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	s := h.heardFrom(credentials, d.sender)
	if r = h.running(d.Run); r == nil {
		return nil, nil, "", nil
	}
	if t = r.tasks[d.Subject]; t != nil && t.saving {
		return nil, nil, "", errNotYet
	}
	delete(s.running, d.place)
	if t == nil || d.Confirmation != (t.held != nil) {
		h.counts.duplicates++
		return nil, nil, "", nil
	}
	t.saving = true
	r.writes.Add(1)
	s.results++
	return r, t, s.name, nil
}

// accept stores what a worker made of a reserved task: the review of a held result, a difference to hold, or a final result.
func (h *hub) accept(ctx context.Context, r *run, t *task, record results.Record, worker string) error {
	ctx = context.WithoutCancel(ctx)
	record.Result.Subject = t.subject
	if t.held != nil {
		stored, err := h.storedTask(ctx, r, t)
		if err != nil {
			return err
		}
		return h.finish(ctx, r, t, schedule.Join(*stored.Held, record, worker), true)
	}
	record.Result.Worker, record.Result.ConfirmingWorker, record.Result.Confirmed = worker, "", false
	found := triage.CaseOf(record.Result)
	if found == nil {
		return h.finish(ctx, r, t, record, false)
	}
	// A difference is held until its review, so that nobody sees a result that may yet change.
	// The workers that were lost before it was built do not count against its confirmation.
	if err := h.store.UpdateTask(ctx, results.Task{Entry: t.id, Held: &record}); err != nil {
		return h.storeFailed(r, err)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	t.held, t.firstWorker, t.losses = found, worker, 0
	t.saving, t.queued, t.job, t.claimedBy = false, false, nil, nil
	if r.State == runRunning {
		h.review(ctx, r, t)
	}
	return nil
}

// review acts on the reviewer's decision about a held result.
func (h *hub) review(ctx context.Context, r *run, t *task) {
	switch r.rules.Reviewer.Decide(t.held) {
	case triage.Confirm:
		r.requeue(t)
		h.nudge()
	case triage.Wait:
		r.waiting = append(r.waiting, t)
	case triage.Stands:
		t.saving = true
		r.writes.Go(func() {
			if stored, err := h.storedTask(ctx, r, t); err == nil {
				_ = h.finish(ctx, r, t, *stored.Held, false)
			}
		})
	}
}

// finish stores the final result of a reserved task. reviewed says that it is the outcome of a confirmation.
func (h *hub) finish(ctx context.Context, r *run, t *task, record results.Record, reviewed bool) error {
	if _, err := r.rules.Save(ctx, t.subject, record); err != nil {
		return h.storeFailed(r, err)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.counts.results++
	r.finished = append(r.finished, t.subject)
	t.job, t.queued = nil, false
	delete(r.tasks, t.subject)
	if reviewed {
		r.rules.Reviewer.Settle(t.held, record.Result)
	}
	if reviewed || len(r.tasks) == 0 {
		h.advance(ctx, r)
	}
	return nil
}

// advance asks again about the held results that wait, and ends a run that has no task left.
func (h *hub) advance(ctx context.Context, r *run) {
	waiting := r.waiting
	r.waiting = nil
	for _, t := range waiting {
		if !t.saving {
			h.review(ctx, r, t)
		}
	}
	if len(r.tasks) == 0 {
		h.end(r, runFinished, "")
	}
}

// storedTask reads the task of a reserved subject. If it cannot, the run fails.
func (h *hub) storedTask(ctx context.Context, r *run, t *task) (results.Task, error) {
	for stored, err := range h.store.Tasks(context.WithoutCancel(ctx), r.name(), t.subject) {
		return stored, h.storeFailed(r, err)
	}
	return results.Task{}, h.storeFailed(r, results.ErrNotFound)
}

// storeFailed ends a run if the database gave an error, and returns that error.
func (h *hub) storeFailed(r *run, err error) error {
	if err != nil {
		h.fail(r, fmt.Sprintf("a result could not be kept (%v); make room in the coordinator's home and run the same command again", err))
	}
	return err
}
