package bot

import (
	"context"
	"sync"
	"time"

	"cratequake/internal/app"
	"cratequake/internal/report/markdown"
	"cratequake/results"
)

// progress is written by a task and read by the bot's loop.
type progress struct {
	mutex sync.Mutex
	counts
	confirmed map[string]bool
	// urgent means that something should be shown at once, and differs that the list of changes may be out of date.
	urgent, differs bool

	// The loop alone uses these.
	looked time.Time
	left   time.Duration
}

type counts struct {
	began time.Time
	// before counts the subjects that were finished when the task began, and since those that it has finished.
	before, since, total int
}

func (p *progress) start(start app.Start) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.counts = counts{began: time.Now(), before: start.Tally.Total - start.Unfinished, total: start.Tally.Total}
	p.confirmed, p.urgent, p.differs = map[string]bool{}, true, true
}

// add tells whether the result is the first to confirm a cause.
func (p *progress) add(result results.Result) (isNews bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.since++
	for _, cause := range result.Causes() {
		p.differs = true
		if result.Confirmed && !p.confirmed[cause.ID] {
			p.confirmed[cause.ID], p.urgent, isNews = true, true, true
		}
	}
	return isNews
}

func (p *progress) isUrgent() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.urgent
}

func (p *progress) read() (_ counts, differs bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	differs, p.urgent, p.differs = p.differs, false, false
	return p.counts, differs
}

// timeLeft goes by the rate so far, and is 0 while there is none.
func (c counts) timeLeft(elapsed time.Duration) time.Duration {
	if c.since == 0 {
		return 0
	}
	return elapsed / time.Duration(c.since) * time.Duration(c.total-c.before-c.since)
}

// look copies a task's progress into its job.
func (b *bot) look(ctx context.Context, t *task, j *job) {
	now, differs := t.progress.read()
	t.progress.looked = time.Now()
	if now.began.IsZero() {
		return
	}
	elapsed := time.Since(now.began)
	j.Done, j.Total, t.progress.left = now.before+now.since, now.total, now.timeLeft(elapsed)
	if j.Asked.Budget > 0 {
		j.Spent = t.job.Spent + elapsed
		t.progress.left = min(t.progress.left, j.Asked.Budget-j.Spent)
	}
	if !differs {
		return
	}
	if changes, err := b.store.Changes(ctx, j.Name); err != nil {
		b.complain(err)
	} else {
		j.Found = markdown.Confirmed(changes)
	}
}

// refresh rewrites the comments of the jobs in the queue. GitHub allows about 500 writes an hour, so the more experiments are
// running, the less often each shows its progress.
func (b *bot) refresh(ctx context.Context) error {
	jobs, err := b.queue.activeJobs(ctx)
	if err != nil {
		return err
	}
	var changes []statement
	for _, j := range jobs {
		t := b.tasks[j.Name]
		if b.isBuilding(j) && (t.progress.isUrgent() || time.Since(t.progress.looked) >= b.pace*time.Duration(len(b.tasks))) {
			b.look(ctx, t, &j)
			changes = append(changes, saveJob(j))
		}
		changes = append(changes, b.post(j, b.standingOf(j, jobs)))
	}
	return b.queue.commit(ctx, changes...)
}

// standing is a job's position among the others.
type standing struct {
	place, of int
	building  bool
	left      time.Duration
}

func (b *bot) standingOf(j job, jobs []job) standing {
	s := standing{place: 1, building: b.isBuilding(j)}
	if s.building {
		s.left = b.tasks[j.Name].progress.left
	}
	earlier := true
	for _, other := range jobs {
		if other.State != queued {
			continue
		}
		s.of++
		earlier = earlier && other.Name != j.Name
		// On this machine the one that is building is the first, whatever its turn was.
		ahead := earlier
		if b.Fleet == nil {
			ahead = !s.building && (earlier || b.isBuilding(other))
		}
		if ahead {
			s.place++
		}
	}
	return s
}

// update stores a job. The comment of one that is still active is left to refresh, which knows its place.
func (b *bot) update(j job) []statement {
	if j.isActive() {
		return []statement{saveJob(j)}
	}
	return []statement{saveJob(j), b.post(j, standing{})}
}

func (b *bot) post(j job, s standing) statement {
	return savePost("experiment "+j.Name, j.Issue, b.jobText(j, s))
}
