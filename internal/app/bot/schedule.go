package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"cratequake/internal/app"
	"cratequake/internal/fault"
)

// task is the work on one job in one state. It runs beside the bot's loop, and changes nothing in the queue.
type task struct {
	// job is as it was when the task began.
	job      job
	stop     context.CancelFunc
	stopped  bool
	progress progress

	// These are set before the task is sent to bot.ended.
	outcome app.Outcome
	summary string
	err     error
}

// schedule starts and stops tasks to match the queue. This machine builds one experiment at a time, and the one that gives way
// resumes later. A fleet gets all of them, and shares its workers by their priorities.
func (b *bot) schedule(ctx context.Context) error {
	jobs, err := b.queue.activeJobs(ctx)
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return time.Now().Before(j.NotBefore) })
	if b.Fleet == nil {
		first := b.firstInLine(jobs)
		jobs = slices.DeleteFunc(jobs, func(j job) bool { return j.State == queued && j.Name != first })
	}
	building := false
	for name, t := range b.tasks {
		// A fleet hears of a new priority when the experiment is submitted again.
		wanted := slices.ContainsFunc(jobs, func(j job) bool {
			return j.Name == name && j.State == t.job.State && (b.Fleet == nil || j.Asked.Priority == t.job.Asked.Priority)
		})
		if !wanted {
			t.stopped = true
			t.stop()
		}
		building = building || t.job.State == queued
	}
	for _, j := range jobs {
		if b.tasks[j.Name] == nil && (j.State != queued || b.Fleet != nil || !building) {
			b.start(ctx, j)
		}
	}
	return nil
}

// firstInLine names the job that this machine should build. One that is running gives way only to a higher priority.
func (b *bot) firstInLine(jobs []job) string {
	var first job
	for _, j := range jobs {
		if j.State == queued && (first.Name == "" || j.Asked.Priority == first.Asked.Priority && b.isBuilding(j)) {
			first = j
		}
	}
	return first.Name
}

func (b *bot) isBuilding(j job) bool {
	t := b.tasks[j.Name]
	return t != nil && !t.stopped && t.job.State == queued && j.State == queued
}

func (b *bot) start(ctx context.Context, j job) {
	t := &task{job: j}
	ctx, t.stop = context.WithCancel(ctx)
	b.tasks[j.Name] = t
	go func() {
		defer t.stop()
		switch j.State {
		case queued:
			t.outcome, t.err = b.compare(ctx, t)
		case publishing:
			t.summary, t.err = b.publish(ctx, j.Name)
		case aborting:
			t.err = b.cancelOnFleet(ctx, j.Name)
		}
		b.ended <- t
	}()
}

// conclude moves a job on after its task. If that cannot be stored, the task runs again and finds its work done.
func (b *bot) conclude(ctx context.Context, t *task) error {
	delete(b.tasks, t.job.Name)
	j, err := b.queue.job(ctx, t.job.Name)
	if err != nil {
		return err
	}
	if t.job.State == queued {
		b.look(ctx, t, &j)
	}
	switch {
	case t.stopped || j.State != t.job.State:
	case j.State == queued:
		b.afterComparing(&j, t)
	case j.State == publishing:
		if j.Summary = t.summary; t.err == nil {
			j.enter(finished)
		} else if !j.postpone(t.err, b.pace) {
			j.State = finished
		}
	case t.err != nil:
		// The fleet goes on building until it hears of the abort, so this is never given up.
		j.postpone(t.err, b.pace)
	default:
		j.enter(aborted)
	}
	if j.Problem != "" {
		b.app.Notice(j.Name + ": " + j.Problem)
	} else if !j.isActive() {
		b.app.Notice(j.Name + " is " + string(j.State))
	}
	return b.queue.commit(ctx, b.update(j)...)
}

var errFaulted = errors.New("some subjects hit a problem with the machine or the network")

func (b *bot) afterComparing(j *job, t *task) {
	stopped := t.outcome.Stopped
	switch {
	case t.err != nil:
		isFinal := fault.IsInput(t.err) && !fault.IsTransient(t.err)
		if !j.postpone(t.err, b.pace) || isFinal {
			j.State = failed
		}
	case stopped != nil && j.postpone(stopped, b.pace):
	case stopped == nil && t.outcome.Faulted > 0 && j.Tries == 0 && j.Asked.Budget == 0:
		j.postpone(errFaulted, b.pace)
	default:
		if j.Stopped = ""; stopped != nil {
			j.Stopped = stopped.Error()
		}
		j.enter(publishing)
	}
}
