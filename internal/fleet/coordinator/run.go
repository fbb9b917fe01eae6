package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/triage"
	"cratequake/results"
)

// runState is what the database keeps of a run beside its tasks, so its JSON is a file format.
type runState struct {
	// ID is new each time that an experiment is submitted or resumed.
	ID        string        `json:"id"`
	State     string        `json:"state"`
	Problem   string        `json:"problem,omitempty"`
	Priority  int           `json:"priority"`
	Submitted time.Time     `json:"submitted"`
	Spec      wire.RunSpec  `json:"brief"`
	Folders   []wire.Bundle `json:"folders,omitempty"`
	// Budget is as in wire.SubmitRequest.
	Budget time.Duration `json:"budget,omitempty"`
}

// run is one pass over an experiment's unfinished subjects. The coordinator's mutex guards it.
type run struct {
	runState
	rules *schedule.Run
	claim *flock.Flock
	// writes counts the writes to the database that are under way. None happens under the coordinator's mutex,
	// because another process may keep the database locked for minutes. savingState keeps those of the state in order.
	writes      sync.WaitGroup
	savingState sync.Mutex

	// finished lists the subjects with a result, in an order that holds while epoch does. It is read when needed.
	finished []string
	epoch    string
	followed time.Time

	tasks map[string]*task
	// urgent tasks go out singly and before the ready ones, each list from its end. waiting ones depend on others' confirmations.
	urgent, ready, waiting []*task
	lastTurn               int64
}

// task is the part of a results.Task that is kept in memory, with its place in the queue.
type task struct {
	id                int64
	subject, revision string
	// queued means that it is among the urgent or ready, and saving that a result of it is being written.
	queued, saving bool
	job            *job
	claimedBy      *session
	claimedAt      time.Time
	losses         int
	// held is set once a first result, by firstWorker, is stored and awaits review.
	held        *triage.Case
	firstWorker string
}

func (r *run) name() string             { return r.Spec.Experiment.Name }
func (r *run) idOf(t *task) wire.TaskID { return wire.TaskID{Run: r.ID, Subject: t.subject} }

// saveRun stores a run's state and, unless they are nil, its tasks. The caller must not hold the mutex.
func (c *coordinator) saveRun(ctx context.Context, r *run, tasks iter.Seq2[results.Task, error]) error {
	r.savingState.Lock()
	defer r.savingState.Unlock()
	c.mutex.Lock()
	state, err := json.Marshal(r.runState)
	c.mutex.Unlock()
	if err != nil {
		return err
	}
	return c.store.SaveRun(ctx, r.name(), state, tasks)
}

// loadRuns takes up what the last coordinator left, and tells whether any of it is still to be done.
func (c *coordinator) loadRuns(ctx context.Context) (resumed bool, err error) {
	if err := c.importRuns(ctx); err != nil {
		return false, err
	}
	states, err := c.store.Runs(ctx)
	for _, state := range states {
		r := new(run)
		if err := json.Unmarshal(state, &r.runState); err != nil {
			return false, err
		}
		c.runs[r.name()] = r
		if r.State != wire.RunRunning {
			continue
		}
		resumed = true
		err := c.activate(ctx, r, nil)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if err != nil {
			c.fail(r, err.Error())
		}
	}
	return resumed, err
}

// activate claims a run's experiment, stores the tasks of a new run, and puts the run into service.
func (c *coordinator) activate(ctx context.Context, r *run, fresh iter.Seq2[results.Task, error]) (err error) {
	if r.claim, err = experiment.Claim(c.dirs, r.name()); err != nil {
		return err
	}
	if fresh != nil {
		err = c.saveRun(ctx, r, fresh)
	}
	if err == nil {
		err = c.loadTasks(ctx, r)
	}
	if err != nil {
		r.release()
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.runs[r.name()] = r
	if fresh != nil {
		c.log.Info(fmt.Sprintf("%s: %d subjects at priority %d", r.name(), len(r.tasks), r.Priority), "experiment", r.name())
	}
	c.advance(ctx, r)
	c.wakeDispatcher()
	return nil
}

// loadTasks reads the tasks of a run that nothing else can see yet, and lines them up.
func (c *coordinator) loadTasks(ctx context.Context, r *run) (err error) {
	if r.rules, err = schedule.Open(ctx, c.store, r.name()); err != nil {
		return err
	}
	r.tasks = map[string]*task{}
	keys := map[int64]uint64{}
	for stored, err := range c.store.Tasks(ctx, r.name(), "") {
		var item wire.Item
		if err := cmp.Or(err, json.Unmarshal(stored.Input, &item)); err != nil {
			return err
		}
		t := &task{id: stored.Entry, subject: stored.Subject, revision: item.Revision, losses: stored.Losses}
		if stored.Held != nil {
			t.held, t.firstWorker = triage.CaseOf(stored.Held.Result), stored.Held.Result.Worker
		}
		r.tasks[t.subject], keys[t.id] = t, item.DependencyKey
	}
	order := r.rules.Order(ctx, keys)
	if r.Budget > 0 {
		order = r.rules.RandomOrder(ctx, *r.Spec.Experiment.SampleSeed)
	}
	for entry, err := range order {
		switch t := r.tasks[entry.Subject]; {
		case err != nil:
			return err
		case t == nil:
		case t.held != nil:
			r.waiting = append(r.waiting, t)
		default:
			r.requeue(t)
		}
	}
	slices.Reverse(r.ready)
	return c.loadFinished(ctx, r)
}

// loadFinished reads which subjects have a result and no task left.
func (c *coordinator) loadFinished(ctx context.Context, r *run) error {
	open := map[int64]bool{}
	for stored, err := range c.store.Tasks(ctx, r.name(), "") {
		if err != nil {
			return err
		}
		open[stored.Entry] = true
	}
	r.finished = nil
	for entry, err := range c.store.Entries(ctx, r.name(), results.Verdicts()...) {
		if err != nil {
			return err
		}
		if !open[entry.ID] {
			r.finished = append(r.finished, entry.Subject)
		}
	}
	r.epoch = rand.Text()
	return nil
}

// requeue puts a task before all the ready ones.
func (r *run) requeue(t *task) {
	t.job, t.queued = nil, true
	if t.held != nil || t.losses > 0 {
		r.urgent = slices.Insert(r.urgent, 0, t)
	} else {
		r.ready = append(r.ready, t)
	}
}

// take removes up to n tasks from the end of a list, passing over those that were answered meanwhile.
func take(list *[]*task, n int) (taken []*task) {
	for last := len(*list) - 1; last >= 0 && len(taken) < n; last-- {
		if t := (*list)[last]; t.queued {
			t.queued, taken = false, append(taken, t)
		}
		*list = (*list)[:last]
	}
	return taken
}

// keepBudget drops the subjects that were not handed out in time. They stay unfinished in the experiment.
func (c *coordinator) keepBudget(r *run) {
	if r.Budget == 0 || r.lastTurn == 0 || len(r.ready) == 0 || time.Since(r.Submitted) < r.Budget {
		return
	}
	for _, t := range take(&r.ready, len(r.ready)) {
		delete(r.tasks, t.subject)
	}
	if len(r.tasks) == 0 {
		c.end(r, wire.RunFinished, "")
	}
}

func (r *run) hasBacklog() bool { return len(r.urgent)+len(r.ready) > 0 }

// end moves a running run to its final state. Its jobs leave the queue as workers ask for them.
func (c *coordinator) end(r *run, state, problem string) {
	if r.State != wire.RunRunning {
		return
	}
	r.State, r.Problem, r.Folders, r.followed = state, problem, nil, time.Now()
	r.tasks, r.urgent, r.ready, r.waiting = nil, nil, nil, nil
	maps.DeleteFunc(c.jobs, func(_ string, j *job) bool { return j.run == r })
	r.writes.Go(func() {
		if err := c.saveRun(context.Background(), r, nil); err != nil {
			c.log.Warn(fmt.Sprintf("the state of %s cannot be stored: %v", r.name(), err), "experiment", r.name())
		}
	})
	r.release()
	c.log.Info(fmt.Sprintf("%s: %s", r.name(), cmp.Or(problem, state)), "experiment", r.name())
	c.wakeDispatcher()
}

func (c *coordinator) fail(r *run, problem string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.end(r, wire.RunFailed, problem)
}

func (r *run) release() {
	if r.claim != nil {
		_ = r.claim.Close()
	}
}

// closeRuns waits for the requests and writes under way, and then lets other processes at the experiments.
func (c *coordinator) closeRuns() {
	c.answering.Lock()
	c.submitting.Lock()
	for _, r := range c.runs {
		r.writes.Wait()
		r.release()
	}
}

// running finds by its ID a run that is not over.
func (c *coordinator) running(id string) *run {
	for _, r := range c.runs {
		if r.ID == id && r.State == wire.RunRunning {
			return r
		}
	}
	return nil
}
