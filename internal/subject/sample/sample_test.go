package sample

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"cratequake/results"
)

func TestBounds(t *testing.T) {
	for _, want := range []Estimate{
		// With a huge list these are the binomial bounds: 3.62% for none in 100, and 1.64% to 11.28% for five.
		{Total: 1_000_000, Sampled: 100, Regressed: 0, Least: 0, Most: 36214, Detectable: 29512},
		{Total: 10_000, Sampled: 100, Regressed: 5, Least: 166, Most: 1125, Detectable: 294},
		{Total: 10, Sampled: 10, Regressed: 3, Least: 3, Most: 3, Detectable: 1},
		{Total: 10, Sampled: 9, Regressed: 0, Least: 0, Most: 1, Detectable: 2},
		{Total: 10, Sampled: 0, Regressed: 0, Least: 0, Most: 10, Detectable: 10},
	} {
		if got := From(want.Total, want.Sampled, want.Regressed); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// The simulated run is a real one's worst case: a regression takes ten times as long, so the outcomes decide when it stops.
func TestIntervalCoversTheTruthWhenTimeEndsTheRun(t *testing.T) {
	const total, runs, workers = 1000, 2000, 4
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ broken, budget int }{{5, 25}, {30, 10}, {30, 100}, {300, 25}, {300, 500}} {
		covered, due, found, known := 0, 0, 0, map[[2]int]Estimate{}
		for range runs {
			var free [workers]float64
			sampled, regressed := 0, 0
			for _, subject := range random.Perm(total) {
				next := slices.Index(free[:], slices.Min(free[:]))
				if free[next] >= float64(c.budget) {
					break
				}
				took := random.ExpFloat64()
				if sampled++; subject < c.broken {
					regressed, took = regressed+1, 10*took
				}
				free[next] += took
			}
			estimate, seen := known[[2]int{sampled, regressed}]
			if !seen {
				estimate = From(total, sampled, regressed)
				known[[2]int{sampled, regressed}] = estimate
			}
			if estimate.Least <= c.broken && c.broken <= estimate.Most {
				covered++
			}
			if estimate.Detectable <= c.broken {
				due, found = due+1, found+min(regressed, 1)
			}
		}
		t.Logf("%+v: covered in %.1f%% of %d runs; found in %d of the %d that should", c, 100*float64(covered)/runs, runs, found, due)
		// Chance alone moves a share of 95% by up to 1.5 points in so many runs.
		if covered < runs*935/1000 || found < due*93/100 {
			t.Errorf("%+v: the estimate promises too much", c)
		}
	}
}

func TestSampleEndsAtTheFirstGapAndLeavesOutFaults(t *testing.T) {
	store, err := results.Open(t.Context(), filepath.Join(t.TempDir(), "results.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	about, names := results.Experiment{Name: "x", SampleSeed: new(uint64(3))}, []string{"a", "b", "c", "d", "e", "f"}
	err = store.Create(t.Context(), about, func(yield func(results.Entry, error) bool) {
		_ = slices.ContainsFunc(names, func(name string) bool { return !yield(results.Entry{Subject: name, Spec: []byte("{}")}, nil) })
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(Rank(3, a), Rank(3, b)) })
	for i, verdict := range []results.Verdict{results.Passed, results.Inconclusive, results.Regressed, "", results.Regressed} {
		entry, _ := store.Entry(t.Context(), "x", names[i])
		if verdict != "" {
			record := results.Record{Entry: entry.ID, Result: results.Unbuilt(verdict, "", ""), Retry: verdict == results.Inconclusive}
			err = cmp.Or(err, store.Save(t.Context(), record))
		}
	}
	tally, _ := store.Tally(t.Context(), "x")
	got, sampleErr := Of(t.Context(), store, about, tally)
	if want := From(6, 2, 1); cmp.Or(err, sampleErr) != nil || fmt.Sprint(got) != fmt.Sprint(&want) {
		t.Errorf("got %+v, %v, %v", got, err, sampleErr)
	}
}
