package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/triage"
	"cratequake/results"
)

// deliver takes a worker's result, and answers once that is on disk. Only the first for a task counts.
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
	record := d.Record
	record.Result.Subject = d.Subject
	if d.Confirmation {
		first, err := readJSON[results.Record](r.note(t.id, heldNote))
		if err != nil {
			h.fail(r, err)
			return nothing{}, nil
		}
		return nothing{}, h.finish(ctx, r, t, confirmed(first, record, worker), true)
	}
	record.Result.Worker, record.Result.ConfirmingWorker, record.Result.Confirmed = worker, "", false
	if found := triage.CaseOf(record.Result); found != nil {
		h.hold(ctx, r, t, record, found)
		return nothing{}, nil
	}
	return nothing{}, h.finish(ctx, r, t, record, false)
}

// admit reserves the task that a delivery answers. It gives none for a repeated or late one.
func (h *hub) admit(credentials string, d delivery) (r *run, t *task, worker string, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	s := h.heardFrom(credentials, d.sender)
	if r = h.running(d.Run); r == nil {
		return nil, nil, "", nil
	}
	_, open := r.pending[d.Subject]
	t = r.tasks[d.Subject]
	switch {
	case open && t == nil && r.window != nil:
		r.wantsWindow = true
		h.nudge()
		return nil, nil, "", errNotYet
	case t != nil && t.settling:
		return nil, nil, "", errNotYet
	}
	delete(s.running, d.place)
	if t == nil || d.Confirmation != (t.held != nil) {
		h.counts.duplicates++
		return nil, nil, "", nil
	}
	t.settling = true
	s.results++
	return r, t, s.name, nil
}

// confirmed joins a subject's first record to that of its confirmation, as if one trial had made both.
func confirmed(first, again results.Record, worker string) results.Record {
	// A worker that cannot fetch the subject has said nothing against the difference.
	if again.Result.Verdict == results.Broken {
		first.Result.Detail, first.Retry = "not confirmed, as "+worker+" could not fetch it: "+again.Result.Detail, again.Retry
		return first
	}
	if !again.Retry {
		again.Stages = slices.DeleteFunc(again.Stages, func(stage results.Stage) bool {
			return !strings.HasPrefix(stage.Name, "confirm") && !strings.HasPrefix(stage.Name, "remedy")
		})
	}
	again.Stages, again.Lockfile = slices.Concat(first.Stages, again.Stages), first.Lockfile
	again.Result.Revision, again.Result.Worker, again.Result.ConfirmingWorker = first.Result.Revision, first.Result.Worker, worker
	return again
}

// hold keeps a difference out of the store until it is reviewed, so that nobody sees a result that may yet change.
func (h *hub) hold(ctx context.Context, r *run, t *task, record results.Record, found *triage.Case) {
	data, err := pack(record)
	if err == nil {
		err = writeFile(r.note(t.id, heldNote), data)
	}
	if err != nil {
		h.fail(r, err)
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	// The subject has been built, so the workers that were lost before do not count against its confirmation.
	r.forgetNotes(t)
	t.held, t.firstWorker, t.deaths = found, record.Result.Worker, 0
	t.settling, t.queued, t.job, t.claimedBy = false, false, nil, nil
	if r.State == runRunning {
		h.review(ctx, r, t)
	}
}

func (h *hub) review(ctx context.Context, r *run, t *task) {
	switch r.reviewer.Decide(t.held) {
	case triage.Confirm:
		r.requeue(t)
		h.nudge()
	case triage.Wait:
		r.waiting = append(r.waiting, t)
	case triage.Stands:
		t.settling = true
		go func() {
			if first, err := readJSON[results.Record](r.note(t.id, heldNote)); err != nil {
				h.fail(r, err)
			} else {
				_ = h.finish(ctx, r, t, first, false)
			}
		}()
	}
}

// finish stores the final result of a task that is settling. tested says that a held result was put to the test.
func (h *hub) finish(ctx context.Context, r *run, t *task, record results.Record, tested bool) error {
	record.Entry = t.id
	err := h.saver.save(ctx, record)
	if err == nil && record.Retry {
		err = writeFile(r.note(t.id, retryNote), nil)
	}
	if err != nil {
		if ctx.Err() == nil {
			h.fail(r, err)
		}
		return err
	}
	r.forgetNotes(t)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.counts.results++
	if r.finished = append(r.finished, t.order.Subject); r.State != runRunning {
		return nil
	}
	t.job, t.queued = nil, false
	delete(r.pending, t.order.Subject)
	delete(r.tasks, t.order.Subject)
	if t.held != nil && tested {
		r.reviewer.Settle(t.held, record.Result)
		waiting := r.waiting
		r.waiting = nil
		for _, other := range waiting {
			if !other.settling {
				h.review(ctx, r, other)
			}
		}
	}
	if h.endIfDone(r); len(r.tasks) == 0 {
		h.nudge()
	}
	return nil
}

// fail stops a run for a fault of the coordinator's disk.
func (h *hub) fail(r *run, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if r.State == runRunning {
		h.end(r, runFailed, fmt.Sprintf("a result could not be kept (%v); make room in the coordinator's home and run the same command again", err))
	}
}
