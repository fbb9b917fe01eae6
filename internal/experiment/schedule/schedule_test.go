package schedule

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"cratequake/results"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *results.Store {
	store, err := results.Open(t.Context(), filepath.Join(t.TempDir(), "results.db"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// create stores an experiment whose n subjects are named "0", "1" and so on.
func create(t *testing.T, store *results.Store, name string, n int) *Run {
	must(t, store.Create(t.Context(), results.Experiment{Name: name}, func(yield func(results.Entry, error) bool) {
		for i := range n {
			if !yield(results.Entry{Subject: fmt.Sprint(i), Spec: []byte("{}")}, nil) {
				return
			}
		}
	}))
	run, err := Open(t.Context(), store, name)
	must(t, err)
	return run
}

func record(verdict results.Verdict, retry bool) results.Record {
	return results.Record{Result: results.Unbuilt(verdict, "", ""), Retry: retry}
}

func save(t *testing.T, run *Run, subject string, record results.Record) results.Result {
	result, err := run.Save(t.Context(), subject, record)
	must(t, err)
	return result
}

func order(t *testing.T, run *Run, keys map[int64]uint64) (names []string) {
	for entry, err := range run.Order(t.Context(), keys) {
		must(t, err)
		names = append(names, entry.Subject)
	}
	return names
}

// descending gives keys that would reverse the list.
func descending(t *testing.T, run *Run) map[int64]uint64 {
	keys := map[int64]uint64{}
	for entry, err := range run.store.Entries(t.Context(), run.name) {
		must(t, err)
		keys[entry.ID] = uint64(1<<32 - entry.ID)
	}
	return keys
}

func TestEarlierRegressionsGoFirstWhateverTheKeys(t *testing.T) {
	store := newStore(t)
	earlier, run := create(t, store, "earlier", 7), create(t, store, "x", 7)
	for _, subject := range []string{"2", "4", "5"} {
		save(t, earlier, subject, record(results.Regressed, false))
	}
	save(t, earlier, "6", record(results.Fixed, false))
	save(t, run, "5", record(results.Unchanged, false))
	save(t, run, "1", record(results.Inconclusive, true))
	if got := order(t, run, nil); !slices.Equal(got, []string{"2", "4", "0", "1", "3", "6"}) {
		t.Errorf("without keys: %v", got)
	}
	if got := order(t, run, descending(t, run)); !slices.Equal(got, []string{"4", "2", "6", "3", "1", "0"}) {
		t.Errorf("with keys: %v", got)
	}
	for entry := range run.Order(t.Context(), nil) {
		if entry.Subject == "4" {
			break
		}
		save(t, run, entry.Subject, record(results.Unchanged, false))
	}
	if got := order(t, run, nil); !slices.Equal(got, []string{"4", "0", "1", "3", "6"}) {
		t.Errorf("after a run that stopped: %v", got)
	}
}

func TestKeysMoveASubjectOnlyWithinItsWindow(t *testing.T) {
	run := create(t, newStore(t), "x", WindowSize+2)
	got := order(t, run, descending(t, run))
	if want := []string{"0", fmt.Sprint(WindowSize + 1), fmt.Sprint(WindowSize)}; !slices.Equal(got[WindowSize-1:], want) {
		t.Errorf("the order ends in %v", got[WindowSize-1:])
	}
}

func TestWhatSavingKeeps(t *testing.T) {
	unfinished, fault := record(results.Regressed, true), record(results.Inconclusive, true)
	for name, c := range map[string]struct{ earlier, later, want results.Record }{
		"a difference over a fault":           {unfinished, fault, unfinished},
		"a difference over a failed download": {unfinished, record(results.Broken, true), unfinished},
		"a later comparison":                  {unfinished, record(results.Unchanged, false), record(results.Unchanged, false)},
		"a later unfinished comparison":       {unfinished, record(results.Fixed, true), record(results.Fixed, true)},
		"a final verdict of any kind":         {unfinished, record(results.Flaky, false), record(results.Flaky, false)},
		"the later of two faults":             {record(results.Broken, true), fault, fault},
	} {
		run := create(t, newStore(t), "x", 1)
		save(t, run, "0", c.earlier)
		stands := save(t, run, "0", c.later)
		stored, err := run.store.Record(t.Context(), "x", "0")
		if want := c.want.Result.Verdict; err != nil || stands.Verdict != want || stored.Result.Verdict != want || stored.Retry != c.want.Retry {
			t.Errorf("%s: gave %s and stored %+v, %v", name, stands.Verdict, stored, err)
		}
	}
}

func TestEveryRecordIsStoredWhenSaveReturns(t *testing.T) {
	run := create(t, newStore(t), "x", 50)
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	var saving sync.WaitGroup
	for i := range 50 {
		saving.Go(func() {
			_, err := run.Save(interrupted, fmt.Sprint(i), record(results.Unchanged, false))
			if _, readErr := run.store.Record(t.Context(), "x", fmt.Sprint(i)); err != nil || readErr != nil {
				t.Errorf("%d: %v, %v", i, err, readErr)
			}
		})
	}
	saving.Wait()
}

func TestJoinKeepsTheFirstRecordsOrigin(t *testing.T) {
	first := results.Record{Lockfile: []byte("lock"), Stages: []results.Stage{{Name: "one"}}}
	first.Result = results.Result{Verdict: results.Regressed, Revision: "1.0.0", Worker: "a"}
	for review, want := range map[*results.Record]results.Verdict{
		new(record(results.Flaky, false)): results.Flaky, new(record(results.Inconclusive, true)): results.Regressed,
	} {
		review.Stages = []results.Stage{{Name: "two"}}
		got := Join(first, *review, "b")
		kept := got.Result.Worker == "a" && got.Result.Revision == "1.0.0" && string(got.Lockfile) == "lock" && len(got.Stages) == 2
		if !kept || got.Result.Verdict != want || got.Retry != review.Retry {
			t.Errorf("got %+v", got)
		}
	}
}
