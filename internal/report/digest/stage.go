package digest

import (
	"context"
	"strings"
	"time"

	"cratequake/results"
)

// Stage is one step of a subject's way.
type Stage struct {
	Side, Name, Message string
	// Timed means that Started and Ended were measured. Crater does not record them.
	Timed            bool
	Started, Ended   time.Time
	Complete, Failed bool

	lines []results.Line
}

// Stages reads the steps that led to a result.
func (r *Run) Stages(ctx context.Context, result Result) ([]Stage, error) {
	record, err := r.store.Record(ctx, r.key, result.key)
	stages := make([]Stage, len(record.Stages))
	for i, s := range record.Stages {
		stages[i] = Stage{
			Side: cleanLine(s.Side), Name: cleanLine(s.Name), Message: cleanLine(s.Message),
			Timed: !r.Imported && !s.Started.IsZero(), Started: s.Started, Ended: s.Ended,
			Complete: s.Complete, Failed: s.Failed, lines: s.Output,
		}
	}
	return stages, err
}

// Output is all that the stage printed, in order.
func (s Stage) Output() string { return s.text(true, true) }

// Streams is that output taken apart.
func (s Stage) Streams() (stdout, stderr string) { return s.text(true, false), s.text(false, true) }

// text cleans after joining, which is several times quicker than line by line.
func (s Stage) text(stdout, stderr bool) string {
	size := 0
	for _, line := range s.lines {
		size += len(line.Text) + 1
	}
	var text strings.Builder
	text.Grow(size)
	for _, line := range s.lines {
		if line.Stderr && stderr || !line.Stderr && stdout {
			text.WriteString(line.Text)
			text.WriteByte('\n')
		}
	}
	return cleanText(text.String())
}
