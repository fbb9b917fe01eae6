package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/wait"
)

// job is a batch of tasks for one worker. Its message holds only its id, which no other worker can guess.
type job struct {
	id    string
	run   *run
	tasks []*task
	// asked is when a worker last asked for one of its tasks. It is zero while the job waits in the queue.
	asked time.Time
}

// open lists the tasks that are still the job's.
func (j *job) open() []*task {
	j.tasks = slices.DeleteFunc(j.tasks, func(t *task) bool { return t.job != j })
	return j.tasks
}

// largestBatch is how many neighbours of the plan go to one machine together.
const largestBatch = 32

// openQueue starts with an empty queue, since no job in it is known to this process.
func (c *coordinator) openQueue(ctx context.Context) error {
	// A cluster may still be choosing its leaders.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		stream, err := c.declareQueue(ctx)
		if err == nil {
			trying, cancel := context.WithTimeout(ctx, 5*time.Second)
			err = stream.Purge(trying)
			cancel()
		}
		if err == nil {
			return nil
		}
		if !wait.For(ctx, 250*time.Millisecond) {
			return fault.Input("the queue cannot be set up (%w); NATS needs JetStream with disk space and, in a cluster, three running servers", err)
		}
	}
}

// declareQueue makes whatever is missing of the queue and the object store.
func (c *coordinator) declareQueue(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	replicas := 1
	if c.link.Conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	jobs := wire.Stream(wire.JobStream, wire.JobSubjects, c.streamKey)
	jobs.Retention, jobs.Replicas = jetstream.WorkQueuePolicy, replicas
	stream, err := c.link.JetStream.CreateOrUpdateStream(ctx, jobs)
	if err != nil {
		return nil, err
	}
	// There is no limit on deliveries, because an outage causes them too: the coordinator counts deaths instead.
	_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: wire.JobConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: c.lease, MaxAckPending: -1, MaxWaiting: 100_000,
	})
	if err != nil {
		return nil, err
	}
	objects := wire.Stream(wire.ObjectStream, wire.ObjectSubjects, c.streamKey)
	objects.MaxAge, objects.Replicas, objects.AllowRollup, objects.AllowDirect = wire.KeptFor, replicas, true, true
	_, err = c.link.JetStream.CreateOrUpdateStream(ctx, objects)
	return stream, err
}

// dispatch fills the queue, and replaces the jobs that it loses, until the context ends.
func (c *coordinator) dispatch(ctx context.Context) error {
	sweeps, hours := time.NewTicker(c.lease/4), time.NewTicker(time.Hour)
	defer sweeps.Stop()
	defer hours.Stop()
	for c.pruneBundles(ctx); ; {
		c.fill(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-c.wake:
		case <-hours.C:
			c.pruneBundles(ctx)
		case <-sweeps.C:
			if err := c.link.Lost(); err != nil {
				return err
			}
			c.checkQueue(ctx)
			c.expire()
		}
	}
}

func (c *coordinator) fill(ctx context.Context) {
	c.mutex.Lock()
	jobs := c.plan()
	c.mutex.Unlock()
	var publishing errgroup.Group
	publishing.SetLimit(64)
	ctx, cancel := context.WithTimeout(ctx, c.link.ReplyTimeout())
	defer cancel()
	for _, j := range jobs {
		// The next sweep finds a job that did not arrive.
		publishing.Go(func() error {
			_, err := c.link.JetStream.Publish(ctx, wire.JobSubjects+c.streamKey+"."+j.id, []byte(j.id))
			return err
		})
	}
	if err := publishing.Wait(); err != nil {
		c.publishErr = err
	}
}

// plan makes the jobs that the queue has room for.
// JetStream has no priorities, so the queue is kept shallow and is filled from the most urgent run.
func (c *coordinator) plan() (jobs []*job) {
	slots, unasked := max(c.slots(), 1), 0
	for _, r := range c.runs {
		c.keepBudget(r)
	}
	for _, j := range c.jobs {
		if j.asked.IsZero() {
			unasked++
		}
	}
	for ; unasked < slots/4+2 && len(c.jobs) < 4*slots+16; unasked++ {
		r := c.mostUrgent()
		if r == nil {
			break
		}
		j := &job{id: rand.Text(), run: r, tasks: take(&r.urgent, 1)}
		if len(j.tasks) == 0 && r.Budget > 0 {
			j.tasks = take(&r.ready, 1)
		} else if len(j.tasks) == 0 {
			// Towards the end batches shrink, so that no slot idles while another has several subjects to go.
			j.tasks = take(&r.ready, min(max(len(r.tasks)/(4*slots), 1), largestBatch))
		}
		if len(j.tasks) == 0 {
			unasked--
			continue
		}
		for _, t := range j.tasks {
			t.job = j
		}
		c.turn++
		c.jobs[j.id], jobs, r.lastTurn = j, append(jobs, j), c.turn
	}
	return jobs
}

// mostUrgent lets runs of one priority take turns.
func (c *coordinator) mostUrgent() (best *run) {
	for _, r := range c.runs {
		if r.hasBacklog() && (best == nil || r.Priority > best.Priority || r.Priority == best.Priority && r.lastTurn < best.lastTurn) {
			best = r
		}
	}
	return best
}

// outranked tells whether a more urgent run has work that a worker could take instead.
func (c *coordinator) outranked(r *run, by *session) bool {
	for _, other := range c.runs {
		if other.State != wire.RunRunning || other.Priority <= r.Priority || by.Unfit[other.ID] != "" {
			continue
		}
		if other.hasBacklog() {
			return true
		}
		for _, j := range c.jobs {
			if j.run == other && j.asked.IsZero() {
				return true
			}
		}
	}
	return false
}

// takeBack takes a job's tasks back.
func (c *coordinator) takeBack(j *job) {
	for _, t := range slices.Backward(j.open()) {
		j.run.requeue(t)
	}
	delete(c.jobs, j.id)
	c.wakeDispatcher()
}

// requeueLost takes back the jobs that the queue has lost. Only the dispatcher publishes, so none is on its way.
func (c *coordinator) requeueLost(ctx context.Context) error {
	queued, err := c.queuedJobs(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		c.log.Warn("the queue was lost, and is being created again")
		if _, err = c.declareQueue(ctx); err == nil {
			queued, err = c.queuedJobs(ctx)
		}
	}
	if err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, j := range c.jobs {
		// A worker can also keep a lease and do nothing.
		stuck := !j.asked.IsZero() && time.Since(j.asked) > 60*c.lease && !c.isBusy(j)
		if queued[wire.JobSubjects+j.id] == 0 || stuck {
			c.counts.requeued += int64(len(j.open()))
			c.takeBack(j)
		}
	}
	return nil
}

func (c *coordinator) queuedJobs(ctx context.Context) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := c.link.JetStream.Stream(ctx, wire.ObjectStream); err != nil {
		return nil, err
	}
	stream, err := c.link.JetStream.Stream(ctx, wire.JobStream)
	if err != nil {
		return nil, err
	}
	if _, err := stream.Consumer(ctx, wire.JobConsumer); err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(wire.JobSubjects+"*"))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// expire forgets what is over, and fails the runs that no worker can build.
func (c *coordinator) expire() {
	const remembered = time.Hour
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.sessions, func(_ string, s *session) bool { return time.Since(s.seen) > remembered })
	for _, r := range c.runs {
		if r.State != wire.RunRunning && time.Since(r.followed) > remembered {
			r.finished, r.epoch = nil, ""
		}
		if why := c.unbuildable(r); why != "" {
			c.end(r, wire.RunFailed, why)
		}
	}
}
