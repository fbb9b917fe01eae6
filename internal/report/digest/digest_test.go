package digest

import (
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	"cratequake/results"
)

func TestAnswerNeverHidesMissingAnswers(t *testing.T) {
	type counts = map[results.Verdict]int
	for _, c := range []struct {
		counts counts
		want   string
		tone   Tone
	}{
		{counts{results.Regressed: 6, results.Unchanged: 994, results.Inconclusive: 155_000}, "6 subjects regressed: 1,000 of 156,000 subjects compared; 155,000 without an answer.", Bad},
		{counts{results.Unchanged: 2, results.Fixed: 1}, "No regressions: All 3 subjects were compared.", Good},
		{counts{results.Passed: 1, results.Skipped: 5}, "No regressions: 1 of 6 subjects compared; 5 without an answer.", Good},
		{counts{results.Unchanged: 1, results.Broken: 9}, "No regressions in the 1 subject compared: 1 of 10 subjects compared; 9 without an answer.", Unsure},
		{counts{results.Unchanged: 9, Pending: 1}, "No regressions so far: 9 of 10 subjects compared; 1 without an answer.", Unsure},
		{counts{results.Failing: 1, results.Flaky: 1}, "No answer: None of the 2 subjects was compared.", Unsure},
		{counts{Pending: 1}, "No answer so far: The only subject was not compared.", Unsure},
	} {
		run := Run{Tally: results.Tally{Verdicts: counts{}}}
		for verdict, n := range c.counts {
			run.Tally.Add(verdict, "", n)
		}
		if a := run.Answer(); a.Headline+": "+a.Coverage != c.want || a.Tone != c.tone {
			t.Errorf("%v gave %+v", c.counts, a)
		}
	}
}

func TestAnswerCountsWhatWasComparedInPartOnce(t *testing.T) {
	run := Run{Tally: results.Tally{Total: 6, Compared: 6}, Coverage: results.Coverage{Full: 4, Partial: 2}}
	if got := run.Answer().Coverage; got != "All 6 subjects were compared, 2 of them only in part." {
		t.Error(got)
	}
}

func TestCaveatsSayWhatARunCouldNotSee(t *testing.T) {
	for want, experiment := range map[string]results.Experiment{
		"regressions only": {RegressionsOnly: true}, "imported from crater": {Imported: true}, "capped at warn": {CapLints: "warn"},
	} {
		if got := (&Run{Experiment: experiment}).Answer().Caveats; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%+v gave %q", experiment, got)
		}
	}
}

func TestEveryVerdictHasAMeaning(t *testing.T) {
	for _, verdict := range Verdicts() {
		if Meaning(verdict) == "" {
			t.Error(verdict)
		}
	}
}

func TestSourceIsPinned(t *testing.T) {
	sha := strings.Repeat("ab", 20)
	for _, c := range []struct{ subject, revision, pinned, line string }{
		{"o/r#a/b[features=x]", "SHA", "o/r#SHA[features=x]", "https://github.com/o/r/blob/SHA/src/a%20%23b.rs#L7"},
		{"o/r#main", "", "o/r#main", ""},
		{"git@github.com:o/r.git", "SHA", "git@github.com:o/r.git#SHA", "https://github.com/o/r/blob/SHA/src/a%20%23b.rs#L7"},
		{"ssh://git@gitlab.example.com:22/g/r", "SHA", "ssh://git@gitlab.example.com:22/g/r#SHA", "https://gitlab.example.com/g/r/-/blob/SHA/src/a%20%23b.rs#L7"},
		{"https://codeberg.org/o/r", "SHA", "https://codeberg.org/o/r#SHA", "https://codeberg.org/o/r/src/commit/SHA/src/a%20%23b.rs#L7"},
		{"https://example.com/r", "SHA", "https://example.com/r#SHA", ""},
		{"file:///srv/r", "SHA", "file:///srv/r#SHA", ""},
		{"time", "0.3.34", "time@0.3.34", "https://docs.rs/crate/time/0.3.34/source/src/a%20%23b.rs#7"},
		{"/srv/demo", "SHA", "/srv/demo", ""},
		{"javascript:alert(1)", "SHA", "javascript:alert(1)", ""},
	} {
		filled := strings.NewReplacer("SHA", sha).Replace
		source := SourceOf(Result{Result: results.Result{Subject: c.subject, Revision: filled(c.revision)}})
		line := source.Place(results.Message{File: "src/a #b.rs", Line: 7}).URL
		if source.Pinned != filled(c.pinned) || line != filled(c.line) {
			t.Errorf("%s: got %s and %s", c.subject, source.Pinned, line)
		}
		for _, outside := range []string{"../x.rs", "/rustc/library/x.rs"} {
			if place := source.Place(results.Message{File: outside}); place.URL != "" {
				t.Errorf("%s has a link: %s", outside, place.URL)
			}
		}
	}
}

func TestShellReadsTheCommandBack(t *testing.T) {
	const folder, end = "/srv/it's $(echo no) `x` *", "try#1+rustflags=-C a=b;c"
	run := Run{Experiment: results.Experiment{
		Start: results.Toolchain{Name: "stable", Pinned: "1.79.0"}, End: results.Toolchain{Name: end}, Mode: "test", CapLints: "warn",
	}}
	got, err := exec.CommandContext(t.Context(), "sh", "-c", `cratequake() { printf '%s|' "$@"; }; `+run.Reproduce(Source{Pinned: folder})).Output()
	if want := "check|" + folder + "|--start|1.79.0|--end|" + end + "|--mode|test|--cap-lints|warn|"; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTheNoteOfAdjustmentsIsHarmlessInAShellWithoutComments(t *testing.T) {
	run := Run{Experiment: results.Experiment{Start: results.Toolchain{Name: "a"}, End: results.Toolchain{Name: "b"}}}
	adjustments := []results.Adjustment{{Detail: "dropped `echo 1` (it's gone); echo $HOME >x"}, {Detail: "capped lints"}}
	got := run.Reproduce(Source{Pinned: "o/r", Adjustments: adjustments})
	if want := "cratequake check o/r --start a --end b\n# adjusted: dropped echo 1 its gone echo HOME x, capped lints"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestAToolchainIsTypedAgainAsItWasGiven(t *testing.T) {
	for want, toolchain := range map[string]results.Toolchain{
		"1.80.1+target=x":        {Name: "stable+target=x", Pinned: "1.80.1+target=x"},
		"/opt/c++/rust+target=x": {Name: "./rust+target=x", Pinned: "1.80.1+target=x", Folder: "/opt/c++/rust"},
		"/src/stage1+target=x":   {Name: "./stage1+target=x", Pinned: "/src/stage1+target=x", Folder: "/src/stage1"},
		"/opt/earlier":           {Name: "/opt/earlier", Pinned: "1.80.1"},
		"imported":               {Name: "imported"},
	} {
		if got := typedAgain(toolchain); got != want {
			t.Errorf("%+v gave %s", toolchain, got)
		}
	}
}

func TestSharedFailureNamesWhatNeitherSideBuilds(t *testing.T) {
	failed := results.Side{Outcome: results.Fail}
	lib := results.TargetOutcome{Target: "lib a", Start: results.Pass, End: results.Pass}
	bench := results.TargetOutcome{Target: "bench b", Start: results.Fail, End: results.Fail}
	unreached := results.TargetOutcome{Target: "test c", Start: results.NotRun, End: results.NotRun}
	type targets = []results.TargetOutcome
	for want, result := range map[string]results.Result{
		"Only the target `bench b` does":          {Verdict: results.Unchanged, Targets: targets{lib, bench}},
		"Only the targets `bench b`, `test c` do": {Verdict: results.Changed, Targets: targets{lib, bench, unreached}},
		"The target `bench b` does":               {Verdict: results.Regressed, Targets: targets{bench}},
		"Tests fail on both sides":                {Verdict: results.Unchanged, Targets: targets{lib}, Tests: &results.TestChanges{}},
		"":                                        {Verdict: results.Failing, Targets: targets{bench}},
	} {
		result.Start, result.End = failed, failed
		if got := SharedFailure(result); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestClipKeepsWholeCharacters(t *testing.T) {
	for limit := range 8 {
		if got := Clip("éééé", limit); !utf8.ValidString(got) || !strings.HasSuffix(got, "…") {
			t.Errorf("limit %d gave %q", limit, got)
		}
	}
}
