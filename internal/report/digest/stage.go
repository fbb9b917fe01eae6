package digest

import (
	"context"
	"slices"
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

// purposes explain the stages that did not decide the verdict, by the first word of their names.
var purposes = map[string]string{
	"adjust":    "A build in the search for adjustments. The verdict does not come from it.",
	"confirm":   "Built again, to see whether the difference repeats.",
	"cure":      curePurpose,
	"remedy":    curePurpose, // Its name in earlier releases.
	"candidate": "Built with one of the rollup's candidates in place of the end toolchain.",
	"timing":    "Built again, to measure a slowdown.",
}

const curePurpose = "A possible cure is tried here, with a dependency updated. The verdict does not come from it."

// Purpose says why a stage was run. It is empty for those that gave the verdict.
func (s Stage) Purpose() string { return purposes[s.kind()] }

// BuildsOtherwise tells whether a stage had other dependencies, adjustments or another toolchain than those that gave the verdict.
func (s Stage) BuildsOtherwise() bool {
	return s.Purpose() == curePurpose || slices.Contains([]string{"adjust", "candidate"}, s.kind())
}

func (s Stage) kind() string {
	first, _, _ := strings.Cut(s.Name, " ")
	return first
}

// Concerns names the side whose log has the stage, or none for both. Only the end side tries cures and candidates.
func (s Stage) Concerns() string {
	if s.Purpose() == curePurpose || s.kind() == "candidate" {
		return results.EndSide
	}
	return s.Side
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
