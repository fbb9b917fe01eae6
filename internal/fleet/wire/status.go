package wire

import (
	"context"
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

// Cancel stops an experiment and its running builds, and returns its state.
func (l *Link) Cancel(ctx context.Context, name string) (string, error) {
	return CallOnce[string](ctx, l, OpCancel, name)
}

// Status asks what the fleet is doing.
func (l *Link) Status(ctx context.Context) (Status, error) {
	return CallOnce[Status](ctx, l, OpStatus, Empty{})
}
