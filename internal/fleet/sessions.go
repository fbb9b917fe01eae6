package fleet

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// session is what the coordinator knows of a worker's process.
type session struct {
	beat
	name    string
	seen    time.Time
	running map[place]bool
	results int64
}

// mostDeaths is how many workers a subject may take with it. It runs alone the last time, so that it is not
// blamed for a neighbour.
const mostDeaths = 3

func (h *hub) heardFrom(credentials string, from sender) *session {
	key := credentials + "." + from.Session
	s := h.sessions[key]
	if s == nil {
		s = &session{name: credentials, running: map[place]bool{}, beat: beat{State: workerReady}}
		if validName(from.Instance) {
			s.name += "/" + from.Instance
		}
		h.sessions[key] = s
	}
	s.seen = time.Now()
	return s
}

// alive holds for three of a worker's beats, and so ends before the leases of its jobs do.
func (h *hub) alive(s *session) bool {
	return s.State != workerStopped && (time.Since(s.seen) < h.lease*3/4 || time.Since(h.listening) < h.lease*3/4)
}

func (h *hub) slots() (n int) {
	for _, s := range h.sessions {
		if s.State == workerReady && h.alive(s) {
			n += s.Slots
		}
	}
	return n
}

func (h *hub) beat(_ context.Context, credentials string, b beat) (beatReply, error) {
	const mostSlots = 4096
	if !slices.Contains([]string{workerReady, workerSick, workerDraining, workerStopped}, b.State) {
		return beatReply{}, fault.Input("%q is no state of a worker", b.State)
	}
	b.Slots, b.Problem, b.Version = min(max(b.Slots, 0), mostSlots), redact.Line(b.Problem), redact.Line(b.Version)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	s := h.heardFrom(credentials, b.sender)
	if b.State == workerSick && s.State != workerSick {
		h.notice(fmt.Sprintf("worker %s takes no jobs: %s", s.name, b.Problem))
	}
	if b.State != s.State || b.Slots != s.Slots {
		h.nudge()
	}
	s.beat, s.running = b, map[place]bool{}
	reply := beatReply{Lease: h.lease}
	for _, p := range b.Running {
		// Others keep off a subject that is being built, so a worker's word alone must not do.
		if h.honours(p.Ticket, credentials, p.place, false) || h.honours(p.Ticket, credentials, p.place, true) {
			s.running[p.place] = true
		}
		if h.running(p.Run) == nil && !slices.Contains(reply.Ended, p.Run) {
			reply.Ended = append(reply.Ended, p.Run)
		}
	}
	return reply, nil
}

// unbuildable says why a run must fail, if every worker has tried and cannot build it.
func (h *hub) unbuildable(r *run) (why string) {
	if r.State != runRunning || time.Since(h.listening) < h.lease {
		return ""
	}
	for _, s := range h.sessions {
		if !h.alive(s) {
			continue
		}
		if s.Unfit[r.ID] == "" {
			return ""
		}
		why = fmt.Sprintf("no worker can build it; %s says: %s", s.name, redact.Line(s.Unfit[r.ID]))
	}
	return why
}

// holds allows for a beat that crossed the claim, and so does not name the task yet.
func (h *hub) holds(s *session, r *run, t *task) bool {
	return s.running[place{r.ID, t.subject}] || s == t.claimedBy && s.seen.Sub(t.claimedAt) < h.lease/4
}

// building tells whether a worker is at a task, which after an outage need not be the one with the job's lease.
func (h *hub) building(r *run, t *task) bool {
	for _, s := range h.sessions {
		if h.holds(s, r, t) && h.alive(s) {
			return true
		}
	}
	return t.saving
}

func (h *hub) isBusy(j *job) bool {
	return slices.ContainsFunc(j.open(), func(t *task) bool { return h.building(j.run, t) })
}

func (h *hub) hasOther(r *run, name string) bool {
	for _, s := range h.sessions {
		if s.name != name && s.State == workerReady && s.Unfit[r.ID] == "" && h.alive(s) {
			return true
		}
	}
	return false
}

// claim tells the holder of a job what to do next.
func (h *hub) claim(ctx context.Context, credentials string, c claim) (claimReply, error) {
	h.mutex.Lock()
	s := h.heardFrom(credentials, c.sender)
	step, r, t := h.next(ctx, s, c)
	if step != stepBuild {
		h.mutex.Unlock()
		return claimReply{Step: step}, nil
	}
	at, held := place{r.ID, t.subject}, t.held
	t.claimedBy, t.claimedAt, s.running[at] = s, time.Now(), true
	given := &assignment{Run: r.ID, Ticket: h.ticket(credentials, at, held != nil), Cure: held != nil && held.Cure}
	h.mutex.Unlock()
	for stored, err := range h.store.Tasks(context.WithoutCancel(ctx), r.name(), t.subject) {
		if err := cmp.Or(err, json.Unmarshal(stored.Input, &given.Order)); err != nil {
			return claimReply{}, h.storeFailed(r, err)
		}
		if first := stored.Held; held != nil && first != nil {
			given.First, given.Order.Revision, given.Order.Lockfile = &first.Result, first.Result.Revision, first.Lockfile
		}
		return claimReply{Step: stepBuild, Assignment: given}, nil
	}
	// An earlier worker's result has just been stored.
	return claimReply{Step: stepPass}, nil
}

func (h *hub) next(ctx context.Context, s *session, c claim) (step string, r *run, t *task) {
	j := h.jobs[c.Job]
	if j == nil {
		return stepDone, nil, nil
	}
	if r = j.run; j.asked.IsZero() {
		h.nudge()
	}
	j.asked = time.Now()
	for _, t := range slices.Clone(j.open()) {
		if t.claimedBy != nil && !h.building(r, t) {
			h.inquire(ctx, r, t)
		}
	}
	if len(j.open()) == 0 || h.overtaken(r, s) && !h.isBusy(j) {
		h.dissolve(j)
		return stepDone, nil, nil
	}
	free := slices.IndexFunc(j.tasks, func(t *task) bool { return !h.building(r, t) })
	if free < 0 || s.Unfit[r.ID] != "" {
		return stepPass, nil, nil
	}
	switch t = j.tasks[free]; {
	case t.held != nil && t.firstWorker == s.name && h.hasOther(r, s.name):
		return stepPass, nil, nil
	case t.losses == mostDeaths-1 && !c.Alone:
		return stepAlone, nil, nil
	}
	return stepBuild, r, t
}

// inquire finds out why the last worker to claim a task gave no result, and counts that against the task if the worker fell.
func (h *hub) inquire(ctx context.Context, r *run, t *task) {
	last := t.claimedBy
	died := last.State != workerStopped && !h.alive(last) && h.holds(last, r, t)
	if t.claimedBy = nil; !died && last.State != workerSick {
		return
	}
	t.losses++
	h.counts.deaths++
	h.notice(fmt.Sprintf("%s: worker %s was lost while it built %s (%d of %d)", r.name(), last.name, t.subject, t.losses, mostDeaths))
	if t.losses < mostDeaths {
		// If this write fails, a restart only starts the count again.
		lost := results.Task{Entry: t.id, Losses: t.losses}
		r.writes.Go(func() { _ = h.store.UpdateTask(ctx, lost) })
		return
	}
	result := results.Unbuilt(results.Inconclusive, results.ReasonSandbox,
		fmt.Sprintf("%d workers were lost while they built it, the last of them %s", mostDeaths, last.name))
	result.Revision = t.revision
	t.job, t.saving = nil, true
	r.writes.Go(func() { _ = h.accept(ctx, r, t, results.Record{Result: result, Retry: true}, last.name) })
}

// ticket ties an answer to the credentials that were asked for it. It needs no memory, so it outlasts a restart.
func (h *hub) ticket(credentials string, at place, confirmation bool) string {
	mac := hmac.New(sha256.New, []byte(h.link.credentials.Seed))
	_, _ = fmt.Fprintf(mac, "%q %q %q %t", credentials, at.Run, at.Subject, confirmation)
	return fmt.Sprintf("%.16x", mac.Sum(nil))
}

func (h *hub) honours(ticket, credentials string, at place, confirmation bool) bool {
	return hmac.Equal([]byte(ticket), []byte(h.ticket(credentials, at, confirmation)))
}

func (h *hub) brief(_ context.Context, _ string, id string) (brief, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if r := h.running(id); r != nil {
		return r.Brief, nil
	}
	return brief{}, fault.Input("the experiment is no longer running")
}
