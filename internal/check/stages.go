package check

import (
	"cmp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

// buildLogSize leaves a tenth of a side's log for fetching and for builds that are repeated.
func (c *Checker) buildLogSize() int {
	return cmp.Or(c.setup.Tuning.LogSize, logcap.DefaultSize) / 10 * 9
}

func (t *Trial) record(stages []results.Stage, how Rebuild) {
	if how.Unrecorded {
		return
	}
	for _, stage := range stages {
		stage.Name = strings.TrimSpace(how.Purpose + " " + stage.Name)
		t.stages = append(t.stages, stage)
	}
}

// abridged keeps little of the output of a build that did not decide the verdict.
func abridged(stages []results.Stage) []results.Stage {
	stages = slices.Clone(stages)
	for i, stage := range stages {
		log := logcap.New(16 << 10)
		for _, line := range stage.Output {
			log.Add(line.Text, line.Stderr, strings.HasPrefix(line.Text, "error"))
		}
		stages[i].Output = log.Lines()
	}
	return stages
}
