package fleet

import (
	"strings"
	"testing"

	"cratequake/internal/check/checktest"
	"cratequake/internal/experiment"
	"cratequake/internal/subject"
	"cratequake/results"
)

func TestAFleetTriesAgainWhatALowerLimitRefused(t *testing.T) {
	t.Parallel()
	fleet, backend := fleetPath(t), &checktest.Backend{Script: passes}
	subjects := []subject.Subject{checktest.Crate(t, strings.Repeat("x", 5000))}
	for _, step := range []struct {
		limit int64
		want  results.Verdict
	}{{1000, results.Broken}, {10_000, results.Unchanged}} {
		got := fleet.run("x", "", subjects, backend, func(o *experiment.Options) { o.Tuning.SourceBytes = step.limit })
		if len(got) != 1 || got[0].Verdict != step.want {
			t.Fatalf("%+v: got %+v", step, got)
		}
	}
}
