package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cratequake/results"
)

func TestPullRequestWithABaselineCandidatesAndABudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.80.1")
	partly := w.crate("partly", fine)
	w.write(map[string]string{"partly/tests/stale.rs": "#[test]\nfn stale() { let _: u8 = \"\"; }\n"})
	list := w.list(partly, w.crate("words", boxedWords))
	w.want(0, comparing("run", "base", "--list", list, "--end", oldRust, "--regressions-only")...)

	innocent := oldRust + "+rustflags=--cfg=other"
	pull := comparing("run", "pr", "--list", list, "--baseline", "base", "--candidates", innocent+", 1.80.1,")
	sampled := w.run(append(slices.Clone(pull), "--budget", "1ns")...)
	if got := w.results("pr"); len(got) != 1 || (sampled.status == exitRegressed) != (got["words"].Verdict == results.Regressed) || sampled.status > 1 {
		t.Fatalf("%d results: %s", len(got), sampled)
	}
	wantText(t, sampled.stdout, "a random sample of 1 of the 2 subjects", "With 95% confidence", "To check the rest: cratequake run pr")

	wantText(t, w.want(exitRegressed, pull...).stdout, "1.80.1: It reproduces the regression of 1 subject.", "fixed after the baseline")
	got := w.wantVerdicts("pr", map[string]results.Verdict{"partly": results.Passed, "words": results.Regressed})
	if r := got["partly"]; r.Baseline != "base" || r.Start.Outcome != results.NotRun || len(r.Uncompared) != 1 {
		t.Errorf("got %+v", r)
	}
	if r := got["words"]; !slices.Equal(r.Candidates, []string{"1.80.1"}) || r.Combination || r.UnclearCandidates != nil {
		t.Errorf("got %+v", r)
	}
	w.want(0, "report", "pr", "--format", "markdown", "--out", "out")
	files, _ := filepath.Glob(filepath.Join(w.dir, "out", "*.md"))
	if len(files) != 1 {
		t.Fatalf("the report is %v", files)
	}
	text, _ := os.ReadFile(files[0])
	wantText(t, string(text), "### Candidate `1.80.1`\n\nIt reproduces the regression", "### Candidate `"+innocent+"`\n\nIt reproduces no regression.")
}

func TestShortcutsRefuseBadInput(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	list := w.list(w.crate("app", fine))
	for flag, want := range map[string]string{
		"--budget=0": "above zero", "--budget=-1m": "above zero", "--budget=30": "unit", "--baseline=": "is empty",
		"--baseline=nightly": `no experiment "nightly"`, "--candidates=,": "is empty", "--candidates=1,stable+nonsense=1": "--candidates takes",
	} {
		wantText(t, w.want(2, "run", "x", "--list", list, flag).stderr, want)
	}
}
