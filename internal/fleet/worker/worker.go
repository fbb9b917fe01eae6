// Package worker takes a fleet's jobs and builds their subjects.
package worker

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
	"cratequake/internal/fleet/wire"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Builder does a worker's building.
type Builder interface {
	// Build returns an error for a fault of this machine, never of the subject.
	Build(context.Context, *wire.Assignment) (results.Record, error)
	// Health says why no job should be taken.
	Health(context.Context) error
}

// Options describe a worker.
type Options struct {
	Builder
	// Name tells apart workers with the same credentials. It may be empty.
	Name, Version string
	// Slots is how many subjects are built at once.
	Slots int
	// Finished hears of each result that the coordinator has taken.
	Finished func(results.Result)
}

type worker struct {
	Options
	link   *wire.Link
	sender wire.Sender

	// exclusive is held for reading by ordinary builds, and for writing by one that must run alone.
	exclusive sync.RWMutex
	// sendingHeartbeat keeps beats in order.
	sendingHeartbeat sync.Mutex

	mutex    sync.Mutex
	draining bool
	problem  error
	running  map[wire.ActiveTask]context.CancelFunc
	unfit    map[string]unfitness
}

type unfitness struct {
	why   string
	until time.Time
}

// Run works for the fleet until drain ends, and then finishes the subjects that it has begun.
func Run(drain context.Context, link *wire.Link, options Options) error {
	if options.Name != "" && !wire.ValidName(options.Name) {
		return fault.Input("--name cannot be %q; use up to 64 letters, digits, - and _", options.Name)
	}
	w := &worker{Options: options, link: link, sender: wire.Sender{Session: rand.Text(), Instance: options.Name}}
	w.running, w.unfit = map[wire.ActiveTask]context.CancelFunc{}, map[string]unfitness{}
	ctx, abort := context.WithCancelCause(context.WithoutCancel(drain))
	defer abort(nil)
	taking, stopTaking := context.WithCancel(drain)
	defer stopTaking()
	defer context.AfterFunc(ctx, stopTaking)()

	w.checkHealth(ctx)
	var consumer jetstream.Consumer
	err := w.link.Retry(taking, func() (err error) {
		if err = w.heartbeat(taking, ""); err == nil {
			consumer, err = w.link.JetStream.Consumer(taking, wire.JobStream, wire.JobConsumer)
		}
		return err
	})
	if drain.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	w.link.Log.Info(fmt.Sprintf("joined the fleet, to build %d at once", w.Slots))

	var slots, watchers sync.WaitGroup
	watchers.Go(func() {
		for wait.For(ctx, w.link.Lease()/4) {
			if err := w.heartbeat(ctx, ""); fault.IsInput(err) || w.link.Conn.IsClosed() {
				abort(cmp.Or(w.link.Lost(), err))
			}
		}
	})
	watchers.Go(func() {
		for wait.For(ctx, w.link.Lease()/4) {
			w.checkHealth(ctx)
		}
	})
	defer context.AfterFunc(drain, func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.draining = true
		w.link.Log.Info(fmt.Sprintf("draining: %d still building; a second signal stops at once", len(w.running)))
	})()
	for range w.Slots {
		slots.Go(func() { w.takeJobs(ctx, taking, consumer) })
	}
	slots.Wait()
	err = context.Cause(ctx)
	abort(nil)
	watchers.Wait()
	if err == nil {
		_ = w.heartbeat(context.WithoutCancel(ctx), wire.WorkerStopped)
	}
	return err
}

// checkHealth checks the machine, and logs each change of its health.
func (w *worker) checkHealth(ctx context.Context) (healthy bool) {
	problem := w.Health(ctx)
	if ctx.Err() != nil {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if problem != nil && w.problem == nil {
		w.link.Log.Warn("taking no jobs: " + problem.Error())
	} else if problem == nil && w.problem != nil {
		w.link.Log.Info("taking jobs again")
	}
	w.problem = problem
	return problem == nil
}

func (w *worker) isSick() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.problem != nil
}

// heartbeat tells the coordinator how the worker is, and stops the builds of runs that are over.
func (w *worker) heartbeat(ctx context.Context, state string) error {
	w.sendingHeartbeat.Lock()
	defer w.sendingHeartbeat.Unlock()
	w.mutex.Lock()
	b := wire.Heartbeat{
		Sender: w.sender, Version: w.Version, State: wire.WorkerReady, Slots: w.Slots,
		Running: slices.Collect(maps.Keys(w.running)), Unfit: map[string]string{},
	}
	switch {
	case state != "":
		b.State = state
	case w.problem != nil:
		b.State, b.Problem = wire.WorkerSick, redact.Secrets(w.problem.Error())
	case w.draining:
		b.State = wire.WorkerDraining
	}
	maps.DeleteFunc(w.unfit, func(_ string, u unfitness) bool { return time.Now().After(u.until) })
	for run, u := range w.unfit {
		b.Unfit[run] = u.why
	}
	w.mutex.Unlock()

	// One lost beat must not hold up the next.
	ctx, cancel := context.WithTimeout(ctx, max(w.link.Lease()/4, time.Second))
	defer cancel()
	reply, err := wire.CallOnce[wire.HeartbeatReply](ctx, w.link, wire.OpHeartbeat, b)
	if err != nil {
		return err
	}
	w.link.SetLease(reply.Lease)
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
		pause := min(w.link.Lease()/8, time.Second)
		if w.isSick() {
			wait.For(taking, pause)
			continue
		}
		// No job is taken while a subject runs alone, since it could not be started.
		w.exclusive.RLock()
		w.exclusive.RUnlock() //nolint:staticcheck // the wait is the point
		// A fetch gets no answer if its server fails, so each is short.
		waiting, cancel := context.WithTimeout(taking, max(w.link.Lease()/4, time.Second))
		message, err := consumer.Next(jetstream.FetchContext(waiting))
		idle := waiting.Err() != nil
		cancel()
		if err == nil {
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
		for wait.For(leased, w.link.Lease()/4) {
			_ = message.InProgress()
		}
	}()
	// If an Ack or Nak is lost, the lease runs out and the job is delivered again, which is harmless.
	for alone := false; ; {
		step := w.doStep(ctx, taking, string(message.Data()), alone)
		alone = step == wire.StepAlone
		switch step {
		case wire.StepDone:
			_ = message.Ack()
			return
		case wire.StepPass:
			// Waiting slots are served in turn, so with fixed delays two jobs can each come to the wrong worker for ever.
			_ = message.NakWithDelay(time.Millisecond + chance.N(w.link.Lease()/8))
			wait.For(taking, chance.N(min(w.link.Lease()/16, 500*time.Millisecond)))
			return
		}
	}
}

// doStep asks for a job's next subject and builds it. It returns the step that it took.
func (w *worker) doStep(ctx, taking context.Context, job string, alone bool) string {
	if alone {
		w.exclusive.Lock()
		defer w.exclusive.Unlock()
	} else {
		if !w.exclusive.TryRLock() {
			return wire.StepPass
		}
		defer w.exclusive.RUnlock()
	}
	if taking.Err() != nil || w.isSick() {
		return wire.StepPass
	}
	reply, err := wire.Call[wire.ClaimReply](taking, w.link, wire.OpClaim, wire.Claim{Sender: w.sender, Job: job, Alone: alone})
	if err != nil {
		return wire.StepPass
	}
	if reply.Step == wire.StepBuild && !w.doAssignment(ctx, taking, reply.Assignment) {
		// The coordinator is to know why before another worker asks for the subject.
		_ = w.heartbeat(ctx, "")
		return wire.StepPass
	}
	return reply.Step
}

// doAssignment tells whether the job may go on.
func (w *worker) doAssignment(ctx, taking context.Context, given *wire.Assignment) bool {
	at := wire.TaskID{Run: given.Run, Subject: given.Item.Subject}
	active := wire.ActiveTask{TaskID: at, Ticket: given.Ticket}
	building, stop := context.WithCancel(ctx)
	defer stop()
	w.mutex.Lock()
	w.running[active] = stop
	w.mutex.Unlock()
	defer func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		delete(w.running, active)
	}()

	record, err := w.Build(building, given)
	if building.Err() != nil {
		return ctx.Err() == nil
	}
	// A fault on a sick machine is no result: the subject goes to another worker.
	if (err != nil || record.Retry) && !w.checkHealth(ctx) {
		return false
	}
	if err != nil {
		w.link.Log.Warn(fmt.Sprintf("cannot build %s: %v", at.Subject, err), "subject", at.Subject)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.unfit[at.Run] = unfitness{redact.Secrets(err.Error()), time.Now().Add(20 * w.link.Lease())}
		return false
	}
	// A draining worker does not wait for ever for a coordinator that is down.
	defer context.AfterFunc(taking, func() {
		if wait.For(building, 2*w.link.Lease()) {
			stop()
		}
	})()
	d := wire.Delivery{Sender: w.sender, TaskID: at, Ticket: given.Ticket, Confirmation: given.First != nil, Record: record}
	if _, err = wire.Call[wire.Empty](building, w.link, wire.OpResult, d); errors.Is(err, wire.ErrTooLarge) {
		result := results.Unbuilt(results.Inconclusive, results.ReasonSandbox, "its result: "+err.Error())
		d.Record = results.Record{Result: result, Retry: true}
		_, err = wire.Call[wire.Empty](building, w.link, wire.OpResult, d)
	}
	if err == nil {
		w.Finished(record.Result)
	}
	return err == nil
}
