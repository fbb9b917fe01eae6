package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"cratequake/internal/experiment"
	"cratequake/internal/triage"
	"cratequake/results"
)

// runState is what outlasts the coordinator's process.
type runState struct {
	// ID is new each time that an experiment is submitted or resumed.
	ID        string    `json:"id"`
	State     string    `json:"state"`
	Problem   string    `json:"problem,omitempty"`
	Priority  int       `json:"priority"`
	Submitted time.Time `json:"submitted"`
	Brief     brief     `json:"brief"`
	Folders   []parcel  `json:"folders,omitempty"`
}

// run is one pass over an experiment's unfinished subjects. The hub's mutex guards it.
type run struct {
	runState
	dir   string
	claim io.Closer

	// finished lists the subjects with a result, in an order that holds while epoch does. It is read at need.
	finished []string
	epoch    string
	followed time.Time

	// pending has the ids of all subjects without a result. tasks has those that were read from the list.
	pending map[string]int64
	tasks   map[string]*task
	// pressing tasks go out singly and before the ready ones. waiting ones depend on others' confirmations.
	pressing, ready, waiting []*task
	reviewer                 *triage.Reviewer
	lastTurn                 int64

	// window is nil once the list is read. Only the dispatcher calls it and closeList.
	window    func() ([]order, error, bool)
	closeList func()
	// wantsWindow is set when a result has come for a subject that is yet to be read.
	wantsWindow bool
	// notes names the files that an earlier process left about tasks.
	notes map[string]bool
}

// task is a subject on its way to a result.
type task struct {
	id    int64
	order order
	// queued means that it is among the pressing or ready, and job that it is in the queue.
	queued bool
	job    *job
	// settling is set while a result of it is written.
	settling  bool
	claimedBy *session
	claimedAt time.Time
	deaths    int
	// held is set once a first result, by firstWorker, is on disk and awaits review.
	held        *triage.Case
	firstWorker string
}

// The kinds of note.
const (
	heldNote   = "held"
	deathsNote = "deaths"
	// retryNote marks a result that the store does not count as final, but this run does.
	retryNote = "retry"
)

func noteName(id int64, kind string) string { return strconv.FormatInt(id, 10) + "." + kind }

func (r *run) note(id int64, kind string) string {
	return filepath.Join(r.notesDir(), noteName(id, kind))
}
func (r *run) notesDir() string { return filepath.Join(r.dir, r.ID+".notes") }
func (r *run) listFile() string { return filepath.Join(r.dir, r.ID+".list") }
func (r *run) name() string     { return r.Brief.Experiment.Name }

const stateFile = "state.json"

func (r *run) saveState() error { return writeJSON(filepath.Join(r.dir, stateFile), r.runState) }

func (h *hub) runsDir() string { return filepath.Join(fleetDir(h.dirs), "runs") }

func (h *hub) newRun(state runState) *run {
	return &run{runState: state, dir: filepath.Join(h.runsDir(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(state.Brief.Experiment.Name))))}
}

// loadRuns takes up what the last coordinator left, and tells whether any of it is still to be done.
func (h *hub) loadRuns(ctx context.Context) (resumed bool, err error) {
	folders, _ := os.ReadDir(h.runsDir())
	for _, folder := range folders {
		dir := filepath.Join(h.runsDir(), folder.Name())
		state, stateErr := readJSON[runState](filepath.Join(dir, stateFile))
		stored, err := h.store.Experiment(ctx, state.Brief.Experiment.Name)
		if err != nil && !errors.Is(err, results.ErrNotFound) {
			return false, err
		}
		if stateErr != nil || err != nil || !sameExperiment(stored, state.Brief.Experiment) {
			_ = os.RemoveAll(dir)
			continue
		}
		r := h.newRun(state)
		h.runs[r.name()] = r
		if r.State != runRunning {
			continue
		}
		if err := h.activate(ctx, r); ctx.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			h.end(r, runFailed, err.Error())
		}
		resumed = resumed || r.State == runRunning
	}
	return resumed, nil
}

// activate readies a run that nothing else can see yet.
func (h *hub) activate(ctx context.Context, r *run) (err error) {
	if r.claim, err = experiment.Claim(h.dirs, r.name()); err != nil {
		return err
	}
	known, err := h.store.Causes(ctx, r.name())
	if err != nil {
		return err
	}
	suspects, err := h.store.Suspects(ctx, r.name())
	if err != nil {
		return err
	}
	if r.pending, r.finished, err = h.survey(ctx, r); err != nil {
		return err
	}
	r.epoch, r.notes, r.tasks, r.reviewer = rand.Text(), r.readNotes(), map[string]*task{}, triage.NewReviewer(known)
	r.window, r.closeList = iter.Pull2(windows(r.listFile(), suspects))
	return nil
}

func (r *run) readNotes() map[string]bool {
	notes := map[string]bool{}
	files, _ := os.ReadDir(r.notesDir())
	for _, file := range files {
		notes[file.Name()] = true
	}
	return notes
}

// survey reads from the store which subjects are still to be done in a run, and which are not.
func (h *hub) survey(ctx context.Context, r *run) (pending map[string]int64, finished []string, err error) {
	pending, notes := map[string]int64{}, r.readNotes()
	for entry, err := range h.store.Pending(ctx, r.name()) {
		if err != nil {
			return nil, nil, err
		}
		pending[entry.Subject] = entry.ID
	}
	for entry, err := range h.store.Entries(ctx, r.name(), results.Verdicts()...) {
		if err != nil {
			return nil, nil, err
		}
		if _, open := pending[entry.Subject]; !open || notes[noteName(entry.ID, retryNote)] {
			delete(pending, entry.Subject)
			finished = append(finished, entry.Subject)
		}
	}
	return pending, finished, nil
}

// windowSize is how many subjects are sorted by likeness at a time. Over longer stretches the list's order holds.
const windowSize = 4096

// windows yields a list in the order of work: first the subjects that regressed before, as in a local run.
func windows(path string, suspects []results.Entry) iter.Seq2[[]order, error] {
	first := map[string]bool{}
	for _, entry := range suspects {
		first[entry.Subject] = true
	}
	return func(yield func([]order, error) bool) {
		var window []order
		flush := func() bool {
			full := window
			window = nil
			slices.SortStableFunc(full, func(a, b order) int { return cmp.Compare(a.Likeness, b.Likeness) })
			return len(full) == 0 || yield(full, nil)
		}
		for _, early := range []bool{true, false} {
			if early && len(first) == 0 {
				continue
			}
			for o, err := range readOrders(path) {
				if err != nil {
					yield(nil, err)
					return
				}
				if o.Record == nil && first[o.Subject] == early {
					window = append(window, o)
				}
				if len(window) == windowSize && !flush() {
					return
				}
			}
			if !flush() {
				return
			}
		}
	}
}

// readWindow turns the next part of a run's list into tasks.
func (h *hub) readWindow(ctx context.Context, r *run) {
	orders, err, more := r.window()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if r.State != runRunning {
		return
	}
	if err != nil {
		h.end(r, runFailed, "its list cannot be read: "+err.Error())
		return
	}
	if r.wantsWindow = false; !more {
		r.window = nil
	}
	for _, o := range orders {
		id, open := r.pending[o.Subject]
		if !open || r.tasks[o.Subject] != nil {
			continue
		}
		t := &task{id: id, order: o}
		r.tasks[o.Subject] = t
		if r.notes[noteName(id, deathsNote)] {
			t.deaths, _ = readJSON[int](r.note(id, deathsNote))
		}
		if r.notes[noteName(id, heldNote)] {
			if first, err := readJSON[results.Record](r.note(id, heldNote)); err == nil {
				t.held, t.firstWorker = triage.CaseOf(first.Result), first.Result.Worker
			}
		}
		if t.held != nil {
			h.review(ctx, r, t)
		} else {
			t.queued, r.ready = true, append(r.ready, t)
		}
	}
	h.endIfDone(r)
}

// requeue puts a task before all that has not been given out yet.
func (r *run) requeue(t *task) {
	t.job, t.queued = nil, true
	if t.held != nil || t.deaths > 0 {
		r.pressing = append(r.pressing, t)
	} else {
		r.ready = slices.Insert(r.ready, 0, t)
	}
}

// take removes up to n tasks from the front of a list, passing over those that were answered meanwhile.
func take(list *[]*task, n int) []*task {
	var taken []*task
	for len(*list) > 0 && len(taken) < n {
		if t := (*list)[0]; t.queued {
			t.queued, taken = false, append(taken, t)
		}
		*list = (*list)[1:]
	}
	return taken
}

func (r *run) hasBacklog() bool {
	return r.State == runRunning && (r.window != nil || len(r.pressing)+len(r.ready) > 0)
}

func (h *hub) endIfDone(r *run) {
	if r.State == runRunning && len(r.tasks) == 0 && (r.window == nil || len(r.pending) == 0) {
		h.end(r, runFinished, "")
	}
}

// end stops a run. Its jobs leave the queue as workers ask for them.
func (h *hub) end(r *run, state, problem string) {
	r.State, r.Problem, r.Folders, r.followed = state, problem, nil, time.Now()
	r.pending, r.tasks, r.pressing, r.ready, r.waiting = nil, nil, nil, nil, nil
	for id, j := range h.jobs {
		if j.run == r {
			delete(h.jobs, id)
		}
	}
	if err := r.saveState(); err != nil {
		h.notice(fmt.Sprintf("the state of %s cannot be stored: %v", r.name(), err))
	}
	r.release()
	_ = os.Remove(r.listFile())
	h.notice(fmt.Sprintf("%s: %s", r.name(), cmp.Or(problem, state)))
	h.nudge()
}

func (r *run) release() {
	if r.claim != nil {
		_ = r.claim.Close()
		r.claim = nil
	}
}

func (h *hub) releaseRuns() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, r := range h.runs {
		r.release()
	}
}

// running finds by its ID a run that is not over.
func (h *hub) running(id string) *run {
	for _, r := range h.runs {
		if r.ID == id && r.State == runRunning {
			return r
		}
	}
	return nil
}
