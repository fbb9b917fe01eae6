package check_test

import (
	"slices"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/results"
)

func TestASlowdownMustRepeatInAlternatingCleanBuilds(t *testing.T) {
	cpu := func(seconds ...float64) (usages []results.Usage) {
		for _, s := range seconds {
			usages = append(usages, results.Usage{CPUSeconds: s, PeakBytes: 100 << 20})
		}
		return usages
	}
	memory := func(mebibytes int64) []results.Usage {
		return []results.Usage{{CPUSeconds: 1, PeakBytes: mebibytes << 20}}
	}
	// A side's builds take its usages in turn, and the last from then on.
	for name, test := range map[string]struct {
		start, end []results.Usage
		builds     int
		slower     bool
	}{
		"twice the time":               {cpu(2), cpu(4), 8, true},
		"just under twice":             {cpu(20), cpu(39), 2, false},
		"below the floor of time":      {cpu(0.1), cpu(0.9), 2, false},
		"faster":                       {cpu(9), cpu(1), 2, false},
		"a busy moment":                {cpu(2), cpu(9, 2), 4, false},
		"a busy machine in two rounds": {cpu(2), cpu(9, 9, 9, 2), 8, false},
		"a busy start hides nothing":   {cpu(2, 2, 9, 2), cpu(5), 8, true},
		"twice the memory":             {memory(200), memory(400), 8, true},
		"below the floor of memory":    {memory(60), memory(150), 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
				usages, report := test.start, checktest.Passes()
				if build.Side == results.EndSide {
					usages = test.end
				}
				report.Build.Costs = []results.Cost{{Package: "demo", Unit: "check of lib demo", Usage: usages[min(build.Nth, len(usages))-1]}}
				return report, nil
			}})
			job := check.Job{Subject: checktest.Crate(t, "")}
			for _, run := range []string{"first", "second"} {
				result := s.check(job, nil).Result
				if result.Verdict != results.Unchanged || (len(result.Slower) == 1) != test.slower || len(s.Builds()) != test.builds {
					t.Errorf("the %s run built %q, and gave %s with %+v", run, s.sides(), result.Verdict, result.Slower)
				}
			}
			for i, build := range s.Builds()[2:] {
				if !build.Clean || slices.Index([]string{results.StartSide, results.EndSide}, build.Side) != i%2 {
					t.Errorf("timed %q, of which build %d is clean: %v", s.sides(), i+3, build.Clean)
				}
			}
		})
	}
}
