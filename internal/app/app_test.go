package app

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/triage"
	"cratequake/results"
)

func newApp(t *testing.T) *App {
	a := &App{Dirs: home.At(t.TempDir()), Notice: func(text string) { t.Log(text) }}
	t.Cleanup(func() { must(t, a.Close(t.Context())) })
	return a
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored makes an experiment with a subject for each record. A record without a verdict stays pending.
func stored(t *testing.T, a *App, name string, records ...results.Record) *results.Store {
	store, err := a.Store(t.Context())
	must(t, err)
	must(t, store.Create(t.Context(), results.Experiment{Name: name, Mode: "check"}, func(yield func(results.Entry, error) bool) {
		for i := range records {
			yield(results.Entry{Subject: fmt.Sprint("crate", i), Spec: []byte("{}")}, nil)
		}
	}))
	for i, record := range records {
		entry, err := store.Entry(t.Context(), name, fmt.Sprint("crate", i))
		must(t, err)
		record.Entry, record.Result.Subject = entry.ID, entry.Subject
		if record.Result.Verdict != "" {
			must(t, store.Save(t.Context(), record))
		}
	}
	return store
}

func with(verdict results.Verdict, cause string) results.Record {
	record := results.Record{Result: results.Result{Verdict: verdict}}
	if cause != "" {
		record.Result.Cause = &results.Cause{ID: cause, Title: "title of " + cause}
	}
	return record
}

func TestStatusOfAnOutcome(t *testing.T) {
	t.Parallel()
	type records = []results.Record
	unchanged, pending := with(results.Unchanged, ""), with("", "")
	partial, faulted := with(results.Unchanged, ""), with(results.Inconclusive, "")
	partial.Result.Uncompared, faulted.Retry = []results.Uncompared{{Kind: "feature", Name: "cuda"}}, true
	onChanged, onUncompared := Policy{FailOnChanged: true}, Policy{FailOnUncompared: true}
	for name, c := range map[string]struct {
		records records
		stopped error
		policy  Policy
		want    Status
	}{
		"nothing differs":              {records: records{unchanged, with(results.Broken, "")}, want: Passed},
		"an empty shard":               {want: Passed},
		"a regression":                 {records: records{unchanged, with(results.Regressed, "new")}, want: Failed},
		"an accepted regression":       {records: records{with(results.Regressed, "known")}, want: Passed},
		"accepted beside another":      {records: records{with(results.Regressed, "known"), with(results.Regressed, "new")}, want: Failed},
		"a fault of the machine":       {records: records{unchanged, faulted}, want: Unfinished},
		"a regression beside a fault":  {records: records{with(results.Regressed, "new"), faulted}, want: Failed},
		"gaps and changes pass":        {records: records{partial, with(results.Changed, "new")}, want: Passed},
		"on changed":                   {records: records{with(results.Changed, "new")}, policy: onChanged, want: Failed},
		"on changed, accepted":         {records: records{partial, with(results.Changed, "known")}, policy: onChanged, want: Passed},
		"on uncompared, a part":        {records: records{partial}, policy: onUncompared, want: Failed},
		"on uncompared, a subject":     {records: records{unchanged, with(results.Failing, "")}, policy: onUncompared, want: Failed},
		"on uncompared, skipped":       {records: records{unchanged, with(results.Skipped, "")}, policy: onUncompared, want: Passed},
		"on uncompared, a fault":       {records: records{unchanged, faulted}, policy: onUncompared, want: Unfinished},
		"nothing compared":             {records: records{with(results.Broken, "")}, want: Unfinished},
		"a subject not yet run":        {records: records{unchanged, pending}, want: Unfinished},
		"stopped by a fault":           {records: records{unchanged}, stopped: errors.New("no engine"), want: Unfinished},
		"a regression before the stop": {records: records{with(results.Regressed, "new"), pending}, stopped: errors.New("no engine"), want: Failed},
	} {
		store := stored(t, newApp(t), "x", c.records...)
		c.policy.Accepted = triage.Accepted{"known": "why"}
		outcome, err := conclude(t.Context(), store, results.Experiment{Name: "x"}, c.policy, c.stopped)
		if err != nil || outcome.Status() != c.want {
			t.Errorf("%s: status %v, want %v; %+v, %v", name, outcome.Status(), c.want, outcome, err)
		}
	}
}

func TestCausesSinceAnotherExperiment(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	stored(t, a, "before", with(results.Regressed, "old"), with(results.Flaky, "now-holds"), with(results.Flaky, "still-flaky"))
	stored(t, a, "after", with(results.Regressed, "old"), with(results.Regressed, "now-holds"), with(results.Flaky, "still-flaky"))
	groups, err := a.Causes(t.Context(), "after", "before")
	if err != nil || len(groups) != 1 || groups[0].ID != "now-holds" {
		t.Errorf("got %+v, %v", groups, err)
	}
	if _, err := a.Causes(t.Context(), "after", "mistyped"); !fault.IsInput(err) {
		t.Errorf("an unknown experiment gives %v", err)
	}
}

func TestPublishToAFolderAndAStepSummary(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	t.Setenv("GITHUB_STEP_SUMMARY", filepath.Join(dir, "summary"))
	stored(t, a, "x", with(results.Regressed, "new"))
	done, err := a.Publish(t.Context(), "x", PublishOptions{To: filepath.Join(dir, "site"), Format: "html", URL: "https://reports.test/x"})
	must(t, err)
	if _, err := os.Stat(filepath.Join(dir, "site/index.html")); err != nil || done.Sent == 0 {
		t.Errorf("%+v, %v", done, err)
	}
	summary, err := os.ReadFile(filepath.Join(dir, "summary"))
	if !strings.Contains(string(summary), "title of new") || !strings.Contains(string(summary), "https://reports.test/x") {
		t.Errorf("the summary is %q, %v", summary, err)
	}
}

func TestMergeNamesAMissingShard(t *testing.T) {
	t.Parallel()
	shard := t.TempDir()
	_, err := newApp(t).Merge(t.Context(), "x", "x", []string{shard}, Policy{})
	if !fault.IsInput(err) || !strings.Contains(err.Error(), home.At(shard).Database()) {
		t.Errorf("got %v", err)
	}
}

func TestCoverageLeavesOutResultsThatDoNotSay(t *testing.T) {
	t.Parallel()
	gap := []results.Uncompared{{Kind: "member", Name: "app"}}
	full, partial, failing := with(results.Unchanged, ""), with(results.Regressed, "new"), with(results.Failing, "")
	full.Result.Uncompared, partial.Result.Uncompared, failing.Result.Uncompared = []results.Uncompared{}, gap, gap
	partial.Result.Adjustments = []results.Adjustment{{Kind: results.CapLints}}
	store := stored(t, newApp(t), "x", full, full, partial, failing, with(results.Unchanged, ""), with("", ""))
	got, err := store.Coverage(t.Context(), "x")
	if want := (results.Coverage{Full: 2, Partial: 1, Adjusted: 1}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
