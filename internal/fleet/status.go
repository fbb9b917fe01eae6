package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cratequake/results"
)

// Status is what a fleet is doing.
type Status struct {
	Queue       QueueStatus        `json:"queue"`
	Experiments []ExperimentStatus `json:"experiments"`
	Workers     []WorkerStatus     `json:"workers"`
}

// QueueStatus counts jobs.
type QueueStatus struct {
	Waiting int `json:"waiting"`
	Taken   int `json:"taken"`
	// Problem says why the queue cannot be used.
	Problem string `json:"problem,omitempty"`
}

// ExperimentStatus is one experiment's progress.
type ExperimentStatus struct {
	Name string `json:"name"`
	// State is running, finished, cancelled or failed.
	State     string                  `json:"state"`
	Problem   string                  `json:"problem,omitempty"`
	Priority  int                     `json:"priority"`
	Submitted time.Time               `json:"submitted"`
	Total     int                     `json:"total"`
	Done      int                     `json:"done"`
	Verdicts  map[results.Verdict]int `json:"verdicts"`
}

// WorkerStatus is one worker's condition.
type WorkerStatus struct {
	Name string `json:"name"`
	// State is ready, sick, draining, stopped or lost.
	State    string    `json:"state"`
	Problem  string    `json:"problem,omitempty"`
	Version  string    `json:"version"`
	Slots    int       `json:"slots"`
	Building []string  `json:"building"`
	Results  int64     `json:"results"`
	Seen     time.Time `json:"seen"`
}

const workerLost = "lost"

func (h *hub) status(ctx context.Context) (Status, error) {
	status := h.glance()
	for i := range status.Experiments {
		e := &status.Experiments[i]
		tally, err := h.store.Tally(ctx, e.Name)
		if err != nil {
			return status, err
		}
		// So far Done holds how many are to go, which the store cannot tell while faults are tried again.
		e.Total, e.Done, e.Verdicts = tally.Total, tally.Total-max(e.Done, tally.Pending), tally.Verdicts
	}
	status.Experiments = slices.DeleteFunc(status.Experiments, func(e ExperimentStatus) bool { return e.Total == 0 })
	return status, nil
}

// glance is the part of the status that is in memory.
func (h *hub) glance() Status {
	const mostEnded = 20
	h.mutex.Lock()
	defer h.mutex.Unlock()
	status := Status{Experiments: []ExperimentStatus{}, Workers: []WorkerStatus{}}
	if h.queueErr != nil {
		status.Queue.Problem = h.queueErr.Error()
	}
	for _, j := range h.jobs {
		if j.asked.IsZero() {
			status.Queue.Waiting++
		} else {
			status.Queue.Taken++
		}
	}
	var ended []ExperimentStatus
	for _, r := range h.runs {
		e := ExperimentStatus{Name: r.name(), State: r.State, Problem: r.Problem, Priority: r.Priority, Submitted: r.Submitted, Done: len(r.tasks)}
		if r.State == runRunning {
			status.Experiments = append(status.Experiments, e)
		} else {
			ended = append(ended, e)
		}
	}
	slices.SortFunc(status.Experiments, func(a, b ExperimentStatus) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Submitted.Compare(b.Submitted))
	})
	slices.SortFunc(ended, func(a, b ExperimentStatus) int { return b.Submitted.Compare(a.Submitted) })
	status.Experiments = append(status.Experiments, ended[:min(len(ended), mostEnded)]...)
	for _, s := range h.sessions {
		w := WorkerStatus{Name: s.name, State: s.State, Problem: s.Problem, Version: s.Version, Slots: s.Slots, Results: s.results, Seen: s.seen.UTC(), Building: []string{}}
		if s.State != workerStopped && !h.alive(s) {
			w.State = workerLost
		} else {
			for at := range s.running {
				w.Building = append(w.Building, at.Subject)
			}
		}
		for id, why := range s.Unfit {
			if r := h.running(id); r != nil && w.Problem == "" {
				w.Problem = "cannot build " + r.name() + ": " + why
			}
		}
		slices.Sort(w.Building)
		status.Workers = append(status.Workers, w)
	}
	slices.SortFunc(status.Workers, func(a, b WorkerStatus) int { return cmp.Or(strings.Compare(a.Name, b.Name), b.Seen.Compare(a.Seen)) })
	return status
}
