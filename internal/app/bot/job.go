package bot

import (
	"time"

	"cratequake/internal/fault"
)

type state string

// A queued job may be running: only the process knows that, so a kill leaves nothing to undo.
const (
	queued     state = "queued"
	publishing state = "publishing"
	aborting   state = "aborting"
	finished   state = "finished"
	aborted    state = "aborted"
	failed     state = "failed"
)

// job is an experiment that a comment asked for. The queue stores it as JSON.
type job struct {
	Name  string   `json:"name"`
	Issue int      `json:"issue"`
	Asked settings `json:"asked"`
	// Start and End are the toolchains, and Remarks concern the try build that gave them.
	Start   string   `json:"start"`
	End     string   `json:"end"`
	Remarks []string `json:"remarks,omitempty"`
	// Baseline is the one that is used, if any.
	Baseline string `json:"baseline,omitempty"`

	State state `json:"state"`
	// Tries counts the failures in this state, Problem is the last of them, and NotBefore the time of the next try.
	Tries     int       `json:"tries,omitempty"`
	Problem   string    `json:"problem,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Spent is the time that counts against the budget.
	Spent time.Duration `json:"spent,omitempty"`

	// Done and Total count subjects, and Found lists the confirmed changes in Markdown, as of the last look.
	Done  int    `json:"done,omitempty"`
	Total int    `json:"total,omitempty"`
	Found string `json:"found,omitempty"`
	// Stopped is the fault that ended the work early, and Summary the report in Markdown.
	Stopped string `json:"stopped,omitempty"`
	Summary string `json:"summary,omitempty"`
}

func (j *job) isActive() bool {
	return j.State == queued || j.State == publishing || j.State == aborting
}

func (j *job) enter(s state) { j.State, j.Tries, j.Problem, j.NotBefore = s, 0, "", time.Time{} }

func (j *job) abort() error {
	// A fleet may still be building one that failed here.
	if j.State != queued && j.State != failed {
		return fault.Input("%s is not running or waiting, so there is nothing to abort", j.Name)
	}
	j.enter(aborting)
	return nil
}

// mostTries makes a job try for about 40 minutes at the usual pace.
const mostTries = 5

// postpone notes a failure and sets the time of the next try. It tells whether the job should have one.
func (j *job) postpone(err error, pace time.Duration) bool {
	j.Problem, j.NotBefore = err.Error(), time.Now().Add(backOff(pace, j.Tries))
	j.Tries++
	return j.Tries < mostTries
}

// backOff grows fourfold with each failure, up to half an hour at the usual pace.
func backOff(pace time.Duration, failures int) time.Duration { return pace << (2 * min(failures, 3)) }
