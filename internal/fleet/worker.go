package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	chance "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
	"cratequake/results"
)

// worker takes jobs. What it does with them is its builder's affair.
type worker struct {
	link    *Link
	sender  sender
	version string
	slots   int
	// build's error is a fault of this machine, never of the subject.
	build func(context.Context, *assignment) (results.Record, error)
	// health says why no job should be taken.
	health func(context.Context) error
	// finished hears of each result that the coordinator has taken.
	finished func(results.Result)

	// floor is shared by all builds but one that must run alone.
	floor sync.RWMutex
	// beating keeps beats in order.
	beating sync.Mutex

	mutex    sync.Mutex
	draining bool
	problem  error
	running  map[inHand]context.CancelFunc
	unfit    map[string]unfitness
}

type unfitness struct {
	why   string
	until time.Time
}

// run works until drain ends, and then finishes the subjects in hand.
func (w *worker) run(drain context.Context) error {
	w.sender.Session, w.running, w.unfit = rand.Text(), map[inHand]context.CancelFunc{}, map[string]unfitness{}
	ctx, abort := context.WithCancelCause(context.WithoutCancel(drain))
	defer abort(nil)
	taking, stopTaking := context.WithCancel(drain)
	defer stopTaking()
	defer context.AfterFunc(ctx, stopTaking)()

	w.examine(ctx)
	var consumer jetstream.Consumer
	err := w.link.persist(taking, func() (err error) {
		if err = w.beat(taking, ""); err == nil {
			consumer, err = w.link.js.Consumer(taking, jobStream, jobConsumer)
		}
		return err
	})
	if drain.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	w.link.notice(fmt.Sprintf("joined the fleet, to build %d at once", w.slots))

	var slots, watchers sync.WaitGroup
	watchers.Go(func() {
		for wait.For(ctx, w.link.leaseTime()/4) {
			if err := w.beat(ctx, ""); fault.IsInput(err) || w.link.conn.IsClosed() {
				abort(cmp.Or(w.link.lost(), err))
			}
		}
	})
	watchers.Go(func() {
		for wait.For(ctx, w.link.leaseTime()/4) {
			w.examine(ctx)
		}
	})
	defer context.AfterFunc(drain, func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.draining = true
		w.link.notice(fmt.Sprintf("draining: %d still building; a second signal stops at once", len(w.running)))
	})()
	for range w.slots {
		slots.Go(func() { w.takeJobs(ctx, taking, consumer) })
	}
	slots.Wait()
	err = context.Cause(ctx)
	abort(nil)
	if watchers.Wait(); err == nil {
		_ = w.beat(context.WithoutCancel(ctx), workerStopped)
	}
	return err
}

// examine checks the machine, and says so when it falls ill or recovers.
func (w *worker) examine(ctx context.Context) (healthy bool) {
	problem := w.health(ctx)
	if ctx.Err() != nil {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if problem != nil && w.problem == nil {
		w.link.notice("taking no jobs: " + problem.Error())
	} else if problem == nil && w.problem != nil {
		w.link.notice("taking jobs again")
	}
	w.problem = problem
	return problem == nil
}

func (w *worker) isSick() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.problem != nil
}

// beat tells the coordinator how the worker is, and stops the builds of runs that are over.
func (w *worker) beat(ctx context.Context, state string) error {
	w.beating.Lock()
	defer w.beating.Unlock()
	w.mutex.Lock()
	b := beat{
		sender: w.sender, Version: w.version, State: workerReady, Slots: w.slots,
		Running: slices.Collect(maps.Keys(w.running)), Unfit: map[string]string{},
	}
	switch {
	case state != "":
		b.State = state
	case w.problem != nil:
		b.State, b.Problem = workerSick, redact.Secrets(w.problem.Error())
	case w.draining:
		b.State = workerDraining
	}
	maps.DeleteFunc(w.unfit, func(_ string, u unfitness) bool { return time.Now().After(u.until) })
	for run, u := range w.unfit {
		b.Unfit[run] = u.why
	}
	w.mutex.Unlock()

	// One lost beat must not hold up the next.
	ctx, cancel := context.WithTimeout(ctx, max(w.link.leaseTime()/4, time.Second))
	defer cancel()
	reply, err := ask[beatReply](ctx, w.link, opBeat, b)
	if err != nil {
		return err
	}
	w.link.lease.Store(int64(reply.Lease))
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for at, stop := range w.running {
		if slices.Contains(reply.Ended, at.Run) {
			stop()
		}
	}
	return nil
}

func (w *worker) takeJobs(ctx, taking context.Context, consumer jetstream.Consumer) {
	for taking.Err() == nil {
		pause := min(w.link.leaseTime()/8, time.Second)
		if w.isSick() {
			wait.For(taking, pause)
			continue
		}
		// No job is taken while a subject runs alone, since it could not be started.
		w.floor.RLock()
		w.floor.RUnlock() //nolint:staticcheck // the wait is the point
		// A request dies with its server, so none waits long.
		waiting, cancel := context.WithTimeout(taking, max(w.link.leaseTime()/4, time.Second))
		message, err := consumer.Next(jetstream.FetchContext(waiting))
		idle := waiting.Err() != nil
		if cancel(); err == nil {
			w.doJob(ctx, taking, message)
		} else if !idle {
			wait.For(taking, pause/4)
		}
	}
}

// doJob keeps a job's lease while it works through its subjects.
func (w *worker) doJob(ctx, taking context.Context, message jetstream.Msg) {
	leased, release := context.WithCancel(ctx)
	defer release()
	go func() {
		for wait.For(leased, w.link.leaseTime()/4) {
			_ = message.InProgress()
		}
	}()
	// If one of these answers is lost, the lease runs out, which comes to the same.
	for alone := false; ; {
		step := w.doStep(ctx, taking, string(message.Data()), alone)
		switch alone = step == stepAlone; step {
		case stepDone:
			_ = message.Ack()
			return
		case stepPass:
			// Waiting slots are served in turn, so with fixed delays two jobs can each come to the wrong worker for ever.
			_ = message.NakWithDelay(time.Millisecond + chance.N(w.link.leaseTime()/8))
			wait.For(taking, chance.N(min(w.link.leaseTime()/16, 500*time.Millisecond)))
			return
		}
	}
}

// doStep asks for a job's next subject and builds it. It returns the step that it took.
func (w *worker) doStep(ctx, taking context.Context, job string, alone bool) string {
	if alone {
		w.floor.Lock()
		defer w.floor.Unlock()
	} else {
		if !w.floor.TryRLock() {
			return stepPass
		}
		defer w.floor.RUnlock()
	}
	if taking.Err() != nil || w.isSick() {
		return stepPass
	}
	reply, err := insist[claimReply](taking, w.link, opClaim, claim{sender: w.sender, Job: job, Alone: alone})
	if err != nil {
		return stepPass
	}
	if reply.Step == stepBuild && !w.doAssignment(ctx, taking, reply.Assignment) {
		// The coordinator is to know why before another worker asks for the subject.
		_ = w.beat(ctx, "")
		return stepPass
	}
	return reply.Step
}

// doAssignment tells whether the job may go on.
func (w *worker) doAssignment(ctx, taking context.Context, given *assignment) bool {
	at := place{given.Run, given.Order.Subject}
	building, stop := context.WithCancel(ctx)
	defer stop()
	w.mutex.Lock()
	w.running[inHand{at, given.Ticket}] = stop
	w.mutex.Unlock()
	defer func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		delete(w.running, inHand{at, given.Ticket})
	}()

	record, err := w.build(building, given)
	if building.Err() != nil {
		return ctx.Err() == nil
	}
	// What a sick machine made of a subject says nothing of the subject.
	if (err != nil || record.Retry) && !w.examine(ctx) {
		return false
	}
	if err != nil {
		w.link.notice(fmt.Sprintf("cannot build %s: %v", at.Subject, err))
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.unfit[at.Run] = unfitness{redact.Secrets(err.Error()), time.Now().Add(20 * w.link.leaseTime())}
		return false
	}
	// A draining worker does not wait for ever for a coordinator that is down.
	defer context.AfterFunc(taking, func() {
		if wait.For(building, 2*w.link.leaseTime()) {
			stop()
		}
	})()
	d := delivery{sender: w.sender, place: at, Ticket: given.Ticket, Confirmation: given.First != nil, Record: record}
	if _, err = insist[nothing](building, w.link, opResult, d); errors.Is(err, errTooLarge) {
		d.Record = results.Record{Retry: true, Result: results.Unbuilt(results.Inconclusive, results.ReasonSandbox, "its result: "+err.Error())}
		_, err = insist[nothing](building, w.link, opResult, d)
	}
	if err == nil {
		w.finished(record.Result)
	}
	return err == nil
}
