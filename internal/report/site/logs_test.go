package site

import (
	"path/filepath"
	"slices"
	"testing"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

func TestRegressionsGetTheRoomForLogsFirst(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := results.Open(t.Context(), filepath.Join(t.TempDir(), "results.db"))
	check(err)
	defer func() { check(store.Close()) }()
	listed := []results.Verdict{results.Unchanged, results.Failing, results.Changed, results.Regressed}
	check(store.Create(t.Context(), results.Experiment{Name: "trial"}, func(yield func(results.Entry, error) bool) {
		for i := range len(listed) {
			if !yield(results.Entry{Subject: string(listed[i])}, nil) {
				return
			}
		}
	}))
	for i, verdict := range listed {
		check(store.Save(t.Context(), results.Record{
			Entry: int64(i + 1), Result: results.Result{Subject: string(verdict), Verdict: verdict},
			Stages: []results.Stage{{Output: []results.Line{{Text: "ten bytes"}}}},
		}))
	}
	run, err := digest.Open(t.Context(), store, "trial")
	check(err)
	small, large := logLimitsFor(run.Tally), logLimitsFor(results.Tally{Total: 2001})
	byPriority := []string{"regressed", "changed", "failing", "unchanged"}
	for want, limits := range map[int]logLimits{
		4: small, 3: large, 2: {large.verdicts, 2, large.bytes}, 1: {large.verdicts, large.subjects, 10},
	} {
		var got []string
		for log, err := range chosenLogs(t.Context(), run, limits) {
			check(err)
			got = append(got, log.Subject)
		}
		if !slices.Equal(got, byPriority[:want]) {
			t.Errorf("%+v chose %q", limits, got)
		}
	}
}
