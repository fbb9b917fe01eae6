package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"cratequake/internal/check"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

func TestProgressInAPipeNamesTheStepAndDoesNotRepeatItself(t *testing.T) {
	t.Parallel()
	stderr := valueOf(os.Create(filepath.Join(t.TempDir(), "stderr")))(t)
	p := newProgress(newScreen(stderr, stderr))
	p.began, p.total = time.Now(), 2
	p.step("app", "build of the start side")
	p.step("lib", check.StepWaiting)
	for range quietTicks + 1 {
		p.tick()
	}
	p.step("app", "build of the end side")
	p.tick()
	p.finished(results.Result{Subject: "app", Verdict: results.Regressed}, true)
	p.finished(results.Result{Subject: "lib", Verdict: results.Unchanged}, false)
	got := regexp.MustCompile(`after \S+:`).ReplaceAllString(string(valueOf(os.ReadFile(stderr.Name()))(t)), "after T:")
	want := strings.Repeat("[0/2] after T: app: build of the start side\n", 2) +
		"[0/2] after T: app: build of the end side\n[1/2] app done\n[2/2] lib unchanged\n"
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestFailOnRefusesOtherWords(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	wantText(t, w.want(exitBadInput, "check", "serde", "--fail-on", "changed,warnings").stderr, `"warnings"`, "use any of changed, uncompared and slower")
	w.write(map[string]string{"cratequake.toml": "fail-on = ['change']\n"})
	wantText(t, w.want(exitBadInput, "check", "serde").stderr, "cratequake.toml, line 1", "use any of changed, uncompared and slower")
}

// deadLibrary builds on no release.
const deadLibrary = "pub fn f() -> Missing { Missing }\n"

func TestARunSaysWhatItDidNotCompare(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("dead", "1.0.0", deadLibrary)
	whole, part := w.crate("whole", fine), w.crate("part", fine)
	w.write(map[string]string{"part/examples/old.rs": "fn main() { gone() }\n"})
	args := comparing("run", "x", "--list", w.list(whole, part, w.crate("a", "", `dead = "1"`), w.crate("b", "", `dead = "1"`)))

	wantText(t, w.want(0, args...).stdout, "Compared 2 of 4 subjects", "1 in full and 1 in part")
	if rows := w.want(0, "results", "x").stdout; strings.Count(rows, "(compared in part)") != 1 || !strings.Contains(rows, "/part (compared") {
		t.Errorf("the rows are:\n%s", rows)
	}
	wantText(t, w.want(exitRegressed, append(args, "--fail-on", "uncompared")...).stdout, "--fail-on uncompared: 3 subjects")
	w.want(0, append(args, "--fail-on", "changed")...)
	wantText(t, w.want(0, "causes", "x").stdout, "2 not compared: dead 1.0.0 does not build on start")
	if groups := w.causes("x"); len(groups) > 0 {
		t.Errorf("programs that read causes get %+v", groups)
	}
	if blocker := decodeOne[digest.Blocker](t, w.want(0, "causes", "x", "--undecided", "--json")); len(blocker.Subjects) != 2 {
		t.Errorf("got %+v", blocker)
	}
	w.want(0, "report", "x", "--format", "markdown", "--out", "out")
	wantText(t, string(valueOf(os.ReadFile(filepath.Join(w.dir, "out/report.md")))(t)),
		"1 subject was compared in part", "target example old of part", "| 2 | `dead 1.0.0 does not build on start`")

	w.write(map[string]string{"cratequake.toml": "fail-on = ['uncompared']\n"})
	wantText(t, w.want(exitRegressed, comparing("check", part)...).stdout, "not compared: target example old of part (builds on neither side: E0425")
	w.want(0, comparing("check", whole)...)
}

func TestFailOnChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	args := comparing("check", w.crate("app", "pub fn f() {\n    let unused = 1;\n}\n"), "--start", newRust+"+rustflags=-Aunused")
	wantText(t, w.want(0, args...).stdout, "changed")
	w.want(exitRegressed, append(args, "--fail-on", "changed")...)
	w.want(0, append(args, "--fail-on", "uncompared")...)
}

func TestADependencyThatRegressesBesideADeadOneIsCuredAndBisected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.75.0", "1.80.1")
	w.registry.PublishLibrary("dead", "1.0.0", deadLibrary)
	w.registry.PublishLibrary("words", "1.0.0", boxedWords)
	subject := w.crate("app", "", `dead = "1"`, `words = "1"`)
	w.want(exitRegressed, comparing("run", "x", "--list", w.list(subject))...)
	w.write(map[string]string{"app/Cargo.lock": w.want(0, "log", "x", "app", "--lockfile").stdout})
	w.registry.PublishLibrary("words", "1.0.1", fine)

	got := w.want(exitRegressed, comparing("check", subject, "--no-cache")...)
	wantText(t, got.stdout, "regressed (dependency), confirmed", "cure: cargo update -p words --precise 1.0.1", "not compared: member app")
	if all := got.stdout + got.stderr; strings.Count(all, "error[E0282]") != 1 || strings.Count(all, "regressed") != 1 {
		t.Errorf("the regression is not printed once: %s", got)
	}
	among := strings.Join([]string{"1.75.0", oldRust, "1.80.1", newRust}, ",")
	wantText(t, w.want(0, "bisect", subject, "--image", "host", "--among", among).stdout, "last good: "+oldRust, "first bad: 1.80.1")
}

func TestCheckPrintsAdjustmentsAndGapsInFewLines(t *testing.T) {
	t.Parallel()
	result := results.Result{Subject: "app", Verdict: results.Unchanged, Adjustments: []results.Adjustment{{Detail: "lints are capped"}}}
	for _, name := range strings.Fields("a b c d e") {
		result.Uncompared = append(result.Uncompared, results.Uncompared{Kind: "feature", Name: name, Why: "off"})
	}
	result.Uncompared = append(result.Uncompared, results.Uncompared{Kind: "member", Name: "gui", Why: "no\ndisplay"})
	want := "app: unchanged\n  adjusted on both sides: lints are capped\n" +
		"  not compared: features a, b, c and 2 more; member gui\n    gui: no display; --json has every reason\n"
	if got := resultInFull(result, "x"); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

// The subject that the fault strikes is the one that regresses, and the other is compared.
func TestAFullDiskDoesNotHideARegressionBehindExitCode0(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("words", "1.0.0", boxedWords)
	disk := mountSmallDisk(t, filepath.Join(w.home, "cache", "registry"))
	disk.fill(0)
	args := comparing("run", "x", "--list", w.list(w.crate("app", fine), "words@1.0.0"))
	w.want(exitUnfinished, args...)
	w.wantVerdicts("x", map[string]results.Verdict{"app": results.Unchanged, "words@1.0.0": results.Inconclusive})
	disk.makeRoom()
	w.want(exitRegressed, args...)
}
