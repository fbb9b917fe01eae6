package coordinator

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
	"cratequake/internal/fleet/wire"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// session is what the coordinator knows of a worker's process.
type session struct {
	wire.Heartbeat
	name    string
	seen    time.Time
	running map[wire.TaskID]bool
	results int64
}

// maxLosses is how many workers may be lost on one subject. The last try runs alone, so that no neighbour can cause that loss.
const maxLosses = 3

func (c *coordinator) sessionOf(credentials string, from wire.Sender) *session {
	key := credentials + "." + from.Session
	s := c.sessions[key]
	if s == nil {
		s = &session{name: credentials, running: map[wire.TaskID]bool{}, Heartbeat: wire.Heartbeat{State: wire.WorkerReady}}
		if wire.ValidName(from.Instance) {
			s.name += "/" + from.Instance
		}
		c.sessions[key] = s
	}
	s.seen = time.Now()
	return s
}

// alive is true until a worker has missed three heartbeats, which is before the leases of its jobs end.
func (c *coordinator) alive(s *session) bool {
	return s.State != wire.WorkerStopped && (time.Since(s.seen) < c.lease*3/4 || time.Since(c.listening) < c.lease*3/4)
}

func (c *coordinator) slots() (n int) {
	for _, s := range c.sessions {
		if s.State == wire.WorkerReady && c.alive(s) {
			n += s.Slots
		}
	}
	return n
}

func (c *coordinator) heartbeat(_ context.Context, credentials string, b wire.Heartbeat) (wire.HeartbeatReply, error) {
	const maxSlots = 4096
	if !slices.Contains([]string{wire.WorkerReady, wire.WorkerSick, wire.WorkerDraining, wire.WorkerStopped}, b.State) {
		return wire.HeartbeatReply{}, fault.Input("%q is not a worker state", b.State)
	}
	b.Slots, b.Problem, b.Version = min(max(b.Slots, 0), maxSlots), redact.Line(b.Problem), redact.Line(b.Version)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.sessionOf(credentials, b.Sender)
	if b.State == wire.WorkerSick && s.State != wire.WorkerSick {
		c.log.Warn(fmt.Sprintf("worker %s takes no jobs: %s", s.name, b.Problem), "worker", s.name)
	}
	if b.State != s.State || b.Slots != s.Slots {
		c.wakeDispatcher()
	}
	s.Heartbeat, s.running = b, map[wire.TaskID]bool{}
	reply := wire.HeartbeatReply{Lease: c.lease}
	for _, p := range b.Running {
		// No other worker gets a subject that is being built, so the claim to be building one needs its ticket.
		if c.validTicket(p.Ticket, credentials, p.TaskID, false) || c.validTicket(p.Ticket, credentials, p.TaskID, true) {
			s.running[p.TaskID] = true
		}
		if c.running(p.Run) == nil && !slices.Contains(reply.Ended, p.Run) {
			reply.Ended = append(reply.Ended, p.Run)
		}
	}
	return reply, nil
}

// unbuildable says why a run must fail, if every worker has tried and cannot build it.
func (c *coordinator) unbuildable(r *run) (why string) {
	if r.State != wire.RunRunning || time.Since(c.listening) < c.lease {
		return ""
	}
	for _, s := range c.sessions {
		if !c.alive(s) {
			continue
		}
		if s.Unfit[r.ID] == "" {
			return ""
		}
		why = fmt.Sprintf("no worker can build it; %s says: %s", s.name, redact.Line(s.Unfit[r.ID]))
	}
	return why
}

// holds tells whether a worker has a task, also if its last heartbeat was sent just before the claim.
func (c *coordinator) holds(s *session, r *run, t *task) bool {
	return s.running[r.idOf(t)] || s == t.claimedBy && s.seen.Sub(t.claimedAt) < c.lease/4
}

// building tells whether a worker is at a task, which after an outage need not be the one with the job's lease.
func (c *coordinator) building(r *run, t *task) bool {
	for _, s := range c.sessions {
		if c.holds(s, r, t) && c.alive(s) {
			return true
		}
	}
	return t.saving
}

func (c *coordinator) isBusy(j *job) bool {
	return slices.ContainsFunc(j.open(), func(t *task) bool { return c.building(j.run, t) })
}

func (c *coordinator) hasOther(r *run, name string) bool {
	for _, s := range c.sessions {
		if s.name != name && s.State == wire.WorkerReady && s.Unfit[r.ID] == "" && c.alive(s) {
			return true
		}
	}
	return false
}

// claim tells the holder of a job what to do next.
func (c *coordinator) claim(ctx context.Context, credentials string, request wire.Claim) (wire.ClaimReply, error) {
	c.mutex.Lock()
	s := c.sessionOf(credentials, request.Sender)
	step, r, t := c.next(ctx, s, request)
	if step != wire.StepBuild {
		c.mutex.Unlock()
		return wire.ClaimReply{Step: step}, nil
	}
	at, held := r.idOf(t), t.held
	t.claimedBy, t.claimedAt, s.running[at] = s, time.Now(), true
	given := &wire.Assignment{Run: r.ID, Ticket: c.ticket(credentials, at, held != nil)}
	if held != nil {
		given.Cure, given.Vouched = held.Plan.Cure, held.Plan.Vouched
	}
	c.mutex.Unlock()
	for stored, err := range c.store.Tasks(context.WithoutCancel(ctx), r.name(), t.subject) {
		if err := cmp.Or(err, json.Unmarshal(stored.Input, &given.Item)); err != nil {
			return wire.ClaimReply{}, c.storeFailed(r, err)
		}
		if first := stored.Held; held != nil && first != nil {
			given.First, given.Item.Revision, given.Item.Lockfile = &first.Result, first.Result.Revision, first.Lockfile
		}
		return wire.ClaimReply{Step: wire.StepBuild, Assignment: given}, nil
	}
	// An earlier worker's result has just been stored.
	return wire.ClaimReply{Step: wire.StepPass}, nil
}

func (c *coordinator) next(ctx context.Context, s *session, request wire.Claim) (step string, r *run, t *task) {
	j := c.jobs[request.Job]
	if j == nil {
		return wire.StepDone, nil, nil
	}
	r = j.run
	if j.asked.IsZero() {
		c.wakeDispatcher()
	}
	j.asked = time.Now()
	for _, t := range slices.Clone(j.open()) {
		if t.claimedBy != nil && !c.building(r, t) {
			c.countLoss(ctx, r, t)
		}
	}
	if len(j.open()) == 0 || c.outranked(r, s) && !c.isBusy(j) {
		c.takeBack(j)
		return wire.StepDone, nil, nil
	}
	free := slices.IndexFunc(j.tasks, func(t *task) bool { return !c.building(r, t) })
	if free < 0 || s.Unfit[r.ID] != "" {
		return wire.StepPass, nil, nil
	}
	switch t = j.tasks[free]; {
	case t.held != nil && t.firstWorker == s.name && c.hasOther(r, s.name):
		return wire.StepPass, nil, nil
	case t.losses == maxLosses-1 && !request.Alone:
		return wire.StepAlone, nil, nil
	}
	return wire.StepBuild, r, t
}

// countLoss handles a claim that gave no result. It counts against the task if the worker died or became sick.
func (c *coordinator) countLoss(ctx context.Context, r *run, t *task) {
	last := t.claimedBy
	died := last.State != wire.WorkerStopped && !c.alive(last) && c.holds(last, r, t)
	t.claimedBy = nil
	if !died && last.State != wire.WorkerSick {
		return
	}
	t.losses++
	c.counts.losses++
	c.log.Warn(fmt.Sprintf("%s: worker %s was lost while it built %s (%d of %d)", r.name(), last.name, t.subject, t.losses, maxLosses),
		"experiment", r.name(), "worker", last.name, "subject", t.subject)
	if t.losses < maxLosses {
		// If this write fails, a restart only starts the count again.
		lost := results.Task{Entry: t.id, Losses: t.losses}
		r.writes.Go(func() { _ = c.store.UpdateTask(ctx, lost) })
		return
	}
	result := results.Unbuilt(results.Inconclusive, results.ReasonSandbox,
		fmt.Sprintf("%d workers were lost while they built it, the last of them %s", maxLosses, last.name))
	result.Revision = t.revision
	t.job, t.saving = nil, true
	r.writes.Go(func() { _ = c.accept(ctx, r, t, results.Record{Result: result, Retry: true}, last.name) })
}

// ticket ties an answer to the credentials that were asked for it. It needs no memory, so it outlasts a restart.
func (c *coordinator) ticket(credentials string, at wire.TaskID, confirmation bool) string {
	mac := hmac.New(sha256.New, []byte(c.link.Credentials.Seed))
	_, _ = fmt.Fprintf(mac, "%q %q %q %t", credentials, at.Run, at.Subject, confirmation)
	return fmt.Sprintf("%.16x", mac.Sum(nil))
}

func (c *coordinator) validTicket(ticket, credentials string, at wire.TaskID, confirmation bool) bool {
	return hmac.Equal([]byte(ticket), []byte(c.ticket(credentials, at, confirmation)))
}

func (c *coordinator) spec(_ context.Context, _ string, id string) (wire.RunSpec, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if r := c.running(id); r != nil {
		return r.Spec, nil
	}
	return wire.RunSpec{}, fault.Input("the experiment is no longer running")
}
