package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"cratequake/internal/fault"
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

const largestBatch = 8

// openQueue starts with an empty queue, since no job in it is known to this process.
func (h *hub) openQueue(ctx context.Context) error {
	// A cluster may still be choosing its leaders.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		stream, err := h.declareQueue(ctx)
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
func (h *hub) declareQueue(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	replicas := 1
	if h.link.conn.ConnectedClusterName() != "" {
		replicas = 3
	}
	stream, err := h.link.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: jobStream, Subjects: []string{jobSubjects + "*"}, Retention: jetstream.WorkQueuePolicy, Replicas: replicas,
	})
	if err != nil {
		return nil, err
	}
	// There is no limit on deliveries, because an outage causes them too: the coordinator counts deaths instead.
	_, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: jobConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: h.lease, MaxAckPending: -1, MaxWaiting: 100_000,
	})
	if err != nil {
		return nil, err
	}
	_, err = h.link.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: objectBucket, Replicas: replicas, TTL: keptFor})
	return stream, err
}

// dispatch keeps the queue filled, and true to the tasks, until the context ends.
func (h *hub) dispatch(ctx context.Context) error {
	sweeps, hours := time.NewTicker(h.lease/4), time.NewTicker(time.Hour)
	defer sweeps.Stop()
	defer hours.Stop()
	for h.pruneParcels(ctx); ; {
		h.fill(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-h.wake:
		case <-hours.C:
			h.pruneParcels(ctx)
		case <-sweeps.C:
			if err := h.link.lost(); err != nil {
				return err
			}
			h.sweep(ctx)
			h.tidy()
		}
	}
}

func (h *hub) fill(ctx context.Context) {
	h.mutex.Lock()
	jobs := h.plan()
	h.mutex.Unlock()
	var publishing errgroup.Group
	publishing.SetLimit(64)
	ctx, cancel := context.WithTimeout(ctx, h.link.patience())
	defer cancel()
	for _, j := range jobs {
		// The next sweep finds a job that did not arrive.
		publishing.Go(func() error {
			_, err := h.link.js.Publish(ctx, jobSubjects+j.id, []byte(j.id))
			return err
		})
	}
	_ = publishing.Wait()
}

// plan makes the jobs that the queue has room for.
// JetStream has no priorities, so the queue is kept shallow and is filled from the most urgent run.
func (h *hub) plan() (jobs []*job) {
	slots, unasked := max(h.slots(), 1), 0
	for _, j := range h.jobs {
		if j.asked.IsZero() {
			unasked++
		}
	}
	for ; unasked < slots/4+2 && len(h.jobs) < 4*slots+16; unasked++ {
		r := h.mostUrgent()
		if r == nil {
			break
		}
		j := &job{id: rand.Text(), run: r, tasks: take(&r.urgent, 1)}
		if len(j.tasks) == 0 {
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
		h.turn++
		h.jobs[j.id], jobs, r.lastTurn = j, append(jobs, j), h.turn
	}
	return jobs
}

// mostUrgent lets runs of one priority take turns.
func (h *hub) mostUrgent() (best *run) {
	for _, r := range h.runs {
		if r.hasBacklog() && (best == nil || r.Priority > best.Priority || r.Priority == best.Priority && r.lastTurn < best.lastTurn) {
			best = r
		}
	}
	return best
}

// overtaken tells whether a more urgent run has work that a worker could take instead.
func (h *hub) overtaken(r *run, by *session) bool {
	for _, other := range h.runs {
		if other.State != runRunning || other.Priority <= r.Priority || by.Unfit[other.ID] != "" {
			continue
		}
		if other.hasBacklog() {
			return true
		}
		for _, j := range h.jobs {
			if j.run == other && j.asked.IsZero() {
				return true
			}
		}
	}
	return false
}

// dissolve takes a job's tasks back.
func (h *hub) dissolve(j *job) {
	for _, t := range slices.Backward(j.open()) {
		j.run.requeue(t)
	}
	delete(h.jobs, j.id)
	h.nudge()
}

// sweep takes back the jobs that the queue has lost. Only the dispatcher publishes, so none is on its way.
func (h *hub) sweep(ctx context.Context) {
	queued, err := h.queuedJobs(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		h.notice("the queue was lost, and is made again")
		if _, err = h.declareQueue(ctx); err == nil {
			queued, err = h.queuedJobs(ctx)
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err != nil && h.queueErr == nil && ctx.Err() == nil {
		h.notice(fmt.Sprintf("the queue does not answer (%v); still trying", err))
	}
	if h.queueErr = err; err != nil {
		return
	}
	for _, j := range h.jobs {
		// A worker can also keep a lease and do nothing.
		stuck := !j.asked.IsZero() && time.Since(j.asked) > 60*h.lease && !h.isBusy(j)
		if queued[jobSubjects+j.id] == 0 || stuck {
			h.counts.requeued += int64(len(j.open()))
			h.dissolve(j)
		}
	}
}

func (h *hub) queuedJobs(ctx context.Context) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := h.link.js.Stream(ctx, objectStream); err != nil {
		return nil, err
	}
	stream, err := h.link.js.Stream(ctx, jobStream)
	if err != nil {
		return nil, err
	}
	if _, err := stream.Consumer(ctx, jobConsumer); err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(jobSubjects+"*"))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// tidy forgets what is over, and fails the runs that no worker can build.
func (h *hub) tidy() {
	const remembered = time.Hour
	h.mutex.Lock()
	defer h.mutex.Unlock()
	maps.DeleteFunc(h.sessions, func(_ string, s *session) bool { return time.Since(s.seen) > remembered })
	for _, r := range h.runs {
		if r.State != runRunning && time.Since(r.followed) > remembered {
			r.finished, r.epoch = nil, ""
		}
		if why := h.unbuildable(r); why != "" {
			h.end(r, runFailed, why)
		}
	}
}
