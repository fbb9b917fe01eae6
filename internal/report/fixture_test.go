package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cratequake/internal/report"
	"cratequake/results"
)

const (
	commit = "3d5fe22aa1b2c3d4e5f60718293a4b5c6d7e8f90"
	// hostile tries each format's way out of text.
	hostile = "</script><img src=x onerror=\"window.hacked=1\"><script>window.hacked=1</script> ``` @octocat | [x](javascript:alert(1)) " +
		"]]> {0} \x1b]0;title\x07\u202e https://me:hunter2@example.com/"
	hostileSubject = "/srv/a b#c?d%zz/é'<img src=x onerror=window.hacked=1>"
	timeError      = "error[E0282]: type annotations needed for `Box<_>`\n  --> src/parse/mod.rs:83:9\n   |\n83 |     let items = format_items\n   |         ^^^^^\n"
	remedy         = "cargo update -p time --precise 0.3.35"
)

var began = time.Date(2026, 5, 20, 12, 0, 0, 0, time.UTC)

func experiment() results.Experiment {
	return results.Experiment{
		Name: "trial", Created: began, Mode: "check", CapLints: "forbid", Image: "slim",
		Start: results.Toolchain{Name: "stable", Pinned: "1.79.0", Version: "rustc 1.79.0 (129f3b996 2024-06-10)"},
		End:   results.Toolchain{Name: "try#abc+patch=x=https://example.com/x.git=a/b", Version: "rustc 1.80.1 (3f5fd8dd4 2024-08-06)"},
	}
}

// run is an experiment named "trial" in a real database.
type run struct {
	testing.TB
	store *results.Store
}

// newRun lists the records' subjects and stores those that have a verdict.
func newRun(tb testing.TB, e results.Experiment, records ...results.Record) run {
	tb.Helper()
	r := listedRun(tb, e, len(records), func(i int) string { return records[i].Result.Subject })
	var finished []results.Record
	for i, record := range records {
		if record.Entry = int64(i + 1); record.Result.Verdict != "" {
			finished = append(finished, record)
		}
	}
	r.check(r.store.Save(tb.Context(), finished...))
	return r
}

func listedRun(tb testing.TB, e results.Experiment, subjects int, name func(int) string) run {
	tb.Helper()
	store, err := results.Open(tb.Context(), filepath.Join(tb.TempDir(), "results.db"))
	r := run{tb, store}
	r.check(err)
	tb.Cleanup(func() { r.check(store.Close()) })
	r.check(store.Create(tb.Context(), e, func(yield func(results.Entry, error) bool) {
		for i := range subjects {
			if !yield(results.Entry{Subject: name(i)}, nil) {
				return
			}
		}
	}))
	return r
}

func (r run) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// write returns the path of the report's entry file.
func (r run) write(format report.Format, dir string) string {
	r.Helper()
	entry, err := report.Write(r.Context(), r.store, "trial", format, dir)
	r.check(err)
	return filepath.Join(dir, entry)
}

func (r run) text(format report.Format) string {
	r.Helper()
	text, err := os.ReadFile(r.write(format, r.TempDir()))
	r.check(err)
	return string(text)
}

func mustContain(tb testing.TB, text string, wanted ...string) {
	tb.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			tb.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

var library = results.Target{Package: "demo", Version: "0.1.0", Kind: "lib", Name: "demo"}

func passing(messages ...results.Message) results.Build {
	build := results.Build{Side: results.Side{Outcome: results.Pass, Seconds: 4}, Compiled: true, Built: []results.Unit{{Target: library}}}
	for _, m := range messages {
		build.Diagnostics = append(build.Diagnostics, results.Diagnostic{Message: m, Target: library})
	}
	return build
}

func failing(target results.Target, m results.Message) results.Build {
	return results.Build{Side: results.Side{Outcome: results.Fail, Seconds: 2}, Diagnostics: []results.Diagnostic{{Message: m, Target: target}}}
}

func failingInTime() results.Build {
	return failing(results.Target{Package: "time", Version: "0.3.34", Kind: "lib", Name: "time", Dependency: true}, results.Message{
		Level: results.Error, Code: "E0282", Message: "type annotations needed for `Box<_>`", Rendered: timeError,
		Package: "time", Version: "0.3.34", File: "src/parse/mod.rs", Line: 83, External: true,
	})
}

func diagnostic(level results.Level, code, text string, line int) results.Message {
	return results.Message{
		Level: level, Code: code, Message: text, Package: "demo", Version: "0.1.0", File: "src/lib.rs", Line: line, Column: 4,
		Rendered: fmt.Sprintf("%s: %s\n --> src/lib.rs:%d:4\n  |\n%d | fn helper() {}\n  |    ^^^^^^\n", level, text, line, line),
	}
}

func compared(subject, revision string, start, end results.Build) results.Record {
	result := results.Compare(start, end)
	result.Subject, result.Revision = subject, revision
	stages := []results.Stage{{
		Name: "fetch", Started: began, Ended: began.Add(time.Second), Complete: true, Output: []results.Line{{Text: "fetched " + subject}},
	}}
	for i, build := range []results.Build{start, end} {
		side, started := []string{results.StartSide, results.EndSide}[i], stages[i].Ended
		stage := results.Stage{
			Side: side, Name: "check", Started: started, Ended: started.Add(time.Duration(build.Seconds) * time.Second),
			Complete: true, Failed: build.Outcome == results.Fail, Output: []results.Line{{Stderr: true, Text: "    Checking demo on " + side}},
		}
		for _, d := range build.Diagnostics {
			stage.Output = append(stage.Output, results.Line{Text: d.Message.Rendered})
		}
		stages = append(stages, stage)
	}
	return results.Record{Result: result, Stages: stages}
}

func unbuilt(subject string, verdict results.Verdict, reason results.Reason, detail string) results.Record {
	record := results.Record{Result: results.Unbuilt(verdict, reason, detail)}
	record.Result.Subject = subject
	return record
}

// mixedRecords hold most verdicts, a subject without a result, and hostile text wherever a stranger can put it.
func mixedRecords() []results.Record {
	cured := compared("octo/app#main", commit, passing(), failingInTime())
	cured.Result.Confirmed, cured.Result.Cause.Remedy = true, remedy

	attack := diagnostic(results.Error, "", hostile, 7)
	attack.File, attack.Rendered = "src/"+hostile, "error: "+hostile+"\n```\n@octocat\n~~~\n"+strings.Repeat("`", 300)+"\n@octocat"
	attack.Suggestions = []results.Suggestion{{Help: hostile, File: hostile, Line: 1, Replacement: hostile}}
	attacker := compared(hostileSubject, "5ca1ab1e", passing(), failing(library, attack))
	attacker.Stages[0].Message = hostile
	attacker.Result.Uncompared = []results.Uncompared{{Kind: "feature", Name: hostile, Why: hostile}}
	attacker.Result.Adjustments = []results.Adjustment{{Kind: results.SkipTest, Name: hostile, Detail: hostile}}
	cured.Result.Uncompared = []results.Uncompared{{Kind: "member", Name: "gui", Why: "builds on neither side: no display"}}
	cured.Result.Adjustments = []results.Adjustment{{Kind: results.CapLints, Detail: "lints are capped at warn"}}

	dead := diagnostic(results.Warning, "dead_code", "function `helper` is never used", 3)
	gone := diagnostic(results.Warning, "unused_imports", "unused import: `std::fmt`", 1)
	return []results.Record{
		compared("itoa", "1.0.11", passing(), passing()),
		compared("clock", "2.0.0", passing(), failingInTime()),
		unbuilt("waiting", "", "", ""),
		cured,
		attacker,
		compared("octo/noisy", commit,
			passing(gone, diagnostic(results.Warning, "unused_mut", "old words", 9)),
			passing(dead, diagnostic(results.Warning, hostile, "odd lint", 5), diagnostic(results.Warning, "unused_mut", "new words", 9))),
		compared("https://gitlab.com/group/tool.git", commit, passing(), passing(dead)),
		compared("mended", "1.0.0", failing(library, diagnostic(results.Error, "E0658", "use of unstable feature", 2)), passing()),
		compared("hopeless", "0.0.1", failingInTime(), failingInTime()),
		unbuilt("octo/gone", results.Broken, results.ReasonSource, "=cmd|' /c calc'!A1;=1+1\n"+hostile),
		unbuilt("huge", results.Inconclusive, results.ReasonOOM, "both sides hit the memory limit; raise it with --memory"),
		unbuilt("left-out", results.Skipped, "", ""),
	}
}

func mixedRun(tb testing.TB) run { return newRun(tb, experiment(), mixedRecords()...) }
