package results

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listOf(names ...string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, name := range names {
			var err error
			if name == "" {
				err = errors.New("a bad line")
			}
			if !yield(Entry{Subject: name, Spec: []byte("{}")}, err) {
				return
			}
		}
	}
}

func storeWith(t *testing.T, path string, subjects ...string) (*Store, []Entry) {
	store := must(Open(t.Context(), path))
	t.Cleanup(func() { _ = store.Close() })
	if err := store.Create(t.Context(), Experiment{Name: "x"}, listOf(subjects...)); err != nil {
		t.Fatal(err)
	}
	return store, must(collect(store.Pending(t.Context(), "x")))
}

func regression(entry Entry) Record {
	result := Compare(building(Pass, []Target{clock, library}), building(Fail, nil, said(clock, Error, "E0282", 1, "x")))
	result.Subject = entry.Subject
	return Record{Entry: entry.ID, Result: result}
}

func TestRecordComesBackWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name", "db")
	store, entries := storeWith(t, path, "a", "b", "a")
	want := regression(entries[0])
	at := time.UnixMicro(1_700_000_000_000_001).UTC()
	want.Lockfile = []byte("version = 3\n")
	want.Stages = []Stage{{Side: EndSide, Name: "build", Started: at, Ended: at.Add(time.Second), Complete: true, Failed: true,
		Output: []Line{{Text: "out"}, {Stderr: true, Text: "err"}, {Text: ""}}}}
	for range 2 {
		if err := store.Save(t.Context(), want); err != nil {
			t.Fatal(err)
		}
	}
	other := must(Open(t.Context(), path))
	defer other.Close()
	if diff := cmp.Diff(want, must(other.Record(t.Context(), "x", "a"))); diff != "" {
		t.Error(diff)
	}
	if tally := must(other.Tally(t.Context(), "x")); tally.Total != 2 || tally.Pending != 1 || tally.Reasons[Regressed][ReasonDependency] != 1 {
		t.Errorf("got %+v", tally)
	}
}

func TestOnlyUnfinishedAndRetryableSubjectsArePending(t *testing.T) {
	store, entries := storeWith(t, filepath.Join(t.TempDir(), "db"), "done", "retry", "new")
	retry := Record{Entry: entries[1].ID, Result: Unbuilt(Broken, ReasonSource, "offline"), Retry: true}
	if err := store.Save(t.Context(), regression(entries[0]), retry); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(entries[1:], must(collect(store.Pending(t.Context(), "x")))); diff != "" {
		t.Error(diff)
	}
	if err := store.Create(t.Context(), Experiment{Name: "later"}, listOf("new", "done")); err != nil {
		t.Fatal(err)
	}
	if suspects := must(store.Suspects(t.Context(), "later")); len(suspects) != 1 || suspects[0].Subject != "done" {
		t.Errorf("got %+v", suspects)
	}
}

func TestGroupsCountFlakySubjectsApart(t *testing.T) {
	store, entries := storeWith(t, filepath.Join(t.TempDir(), "db"), "flaky", "cured", "plain")
	flaky, cured := regression(entries[0]), regression(entries[1])
	flaky.Result.Verdict = Flaky
	cured.Result.Confirmed, cured.Result.Cause.Remedy = true, "cargo update"
	if err := store.Save(t.Context(), flaky, cured, regression(entries[2])); err != nil {
		t.Fatal(err)
	}
	want := []Group{{
		Cause: *cured.Result.Cause, Verdict: Regressed, Count: 2, Subjects: []string{"cured", "plain"}, Confirmed: true, Confirmations: 1, Flaky: 1,
	}}
	if diff := cmp.Diff(want, must(store.Causes(t.Context(), "x"))); diff != "" {
		t.Error(diff)
	}
}

func TestCreateIsAllOrNothing(t *testing.T) {
	store, _ := storeWith(t, filepath.Join(t.TempDir(), "db"), "a")
	if err := store.Create(t.Context(), Experiment{Name: "x"}, listOf("b")); !errors.Is(err, ErrExists) {
		t.Errorf("got %v", err)
	}
	if err := store.Create(t.Context(), Experiment{Name: "y"}, listOf("b", "")); err == nil {
		t.Error("a failing list was stored")
	}
	if all := must(store.Experiments(t.Context())); len(all) != 1 || must(store.Tally(t.Context(), "x")).Total != 1 {
		t.Errorf("got %+v", all)
	}
}

func TestNewerDatabaseIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	store, _ := storeWith(t, path, "a")
	must(store.db.Exec("PRAGMA user_version = 999"))
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	before := must(os.ReadFile(path))
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "upgrade cratequake") {
		t.Errorf("got %v", err)
	}
	if string(must(os.ReadFile(path))) != string(before) {
		t.Error("the file was changed")
	}
}
