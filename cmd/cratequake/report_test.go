package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

// copiedCommands reads what the Copy buttons hold on the page of a report's first subject.
func copiedCommands(t *testing.T, report string) (reproduce, cure string) {
	t.Helper()
	files := valueOf(filepath.Glob(filepath.Join(report, "cratequake-data", "subjects-*")))(t)
	payload := strings.Split(string(valueOf(os.ReadFile(files[0]))(t)), `"`)[1]
	unpacked := valueOf(gzip.NewReader(bytes.NewReader(valueOf(base64.StdEncoding.DecodeString(payload))(t))))(t)
	var pages []struct {
		Reproduce string
		Causes    []struct{ Remedy string }
	}
	if err := json.NewDecoder(unpacked).Decode(&pages); err != nil {
		t.Fatal(err)
	}
	return pages[0].Reproduce, pages[0].Causes[0].Remedy
}

// paste runs a command in a shell that has cratequake and cargo.
func (w *world) paste(dir, script string) outcome {
	w.t.Helper()
	bin := w.t.TempDir()
	if err := os.Symlink(valueOf(os.Executable())(w.t), filepath.Join(bin, "cratequake")); err != nil {
		w.t.Fatal(err)
	}
	command := w.command()
	command.Path, command.Args, command.Dir = "/bin/sh", []string{"sh", "-c", script}, dir
	path := strings.Join([]string{bin, filepath.Join(testenv.Rust(w.t, oldRust), "bin"), os.Getenv("PATH")}, ":")
	command.Env = append([]string{}, w.env...)
	command.Env = append(command.Env, "PATH="+path, "CRATEQUAKE_IMAGE=host")
	return w.start(command)()
}

func TestTheCopiedCommandsReproduceAndCure(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	// No toolchain is linked here, so a release's name would find nothing.
	w := newBareWorld(t)
	if err := os.Symlink(testenv.Rust(t, oldRust), filepath.Join(w.dir, "old rust")); err != nil {
		t.Fatal(err)
	}
	w.registry.PublishLibrary("words", "0.1.0", boxedWords)
	w.registry.PublishLibrary("words", "0.1.1", fine)
	w.registry.PublishLibrary("extra", "0.1.0", fine)
	w.crate("extra", fine)
	w.crate("app", "", `words = "=0.1.0"`, `extra = "0.1"`)
	if got := w.paste(filepath.Join(w.dir, "app"), "cargo generate-lockfile"); got.status != 0 {
		t.Fatal(got)
	}
	list := w.list(w.crate("app", "", `words = "0.1"`, `extra = "0.1"`))
	end := testenv.Rust(t, newRust) + "+patch=extra=./extra"
	w.want(exitRegressed, "run", "x", "--list", list, "--start", "./old rust", "--end", end, "--image", "host")
	w.want(0, "report", "x", "--out", "report")
	reproduce, cure := copiedCommands(t, filepath.Join(w.dir, "report"))

	elsewhere := t.TempDir()
	if got := w.paste(elsewhere, reproduce); got.status != exitRegressed || !strings.Contains(got.stdout, "cause "+w.causes("x")[0].ID) {
		t.Fatalf("%s\ngave %s", reproduce, got)
	}
	if got := w.paste(filepath.Join(w.dir, "app"), cure); got.status != 0 {
		t.Fatalf("%s\ngave %s", cure, got)
	}
	if got := w.paste(elsewhere, reproduce); got.status != 0 {
		t.Errorf("after %q, %s\ngave %s", cure, reproduce, got)
	}

	wantText(t, w.want(0, "log", "x", "./app", "--side", "end").stdout, "== end cure (words 0.1.1) fetch",
		"== end cure (words 0.1.1) build")
	if log := w.want(0, "log", "x", "./app", "--side", "start").stdout; strings.Contains(log, "cure (") {
		t.Errorf("the start side's log has a cure:\n%s", log)
	}
	w.want(0, "report", "x", "--format", "stages", "--out", "stages")
	stages, _ := os.ReadFile(filepath.Join(w.dir, "stages", "stages.jsonl"))
	wantText(t, string(stages), `"stage":"remedy fetch"`, `"stage":"remedy build"`)
}

func TestAManifestsErrorKeepsItsLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{"bad/Cargo.toml": "[package\n", "bad/src/lib.rs": ""})
	wantText(t, w.want(exitUnfinished, comparing("run", "x", "--list", w.list("./bad"))...).stdout, "\n    1 | [package\n")
	if row := w.want(0, "results", "x").stdout; !strings.HasSuffix(row, ", at Cargo.toml:1:9\n") {
		t.Errorf("the row is %q", row)
	}
	for line := range strings.Lines(w.want(0, "log", "x", "./bad").stdout) {
		if strings.Contains(line, "[package") && line != "1 | [package\n" {
			t.Errorf("the log has the line %q", line)
		}
	}
}

func TestAResultSaysNothingTwice(t *testing.T) {
	t.Parallel()
	library := results.Target{Package: "demo", Kind: "lib", Name: "demo"}
	failing := results.Build{Side: results.Side{Outcome: results.Fail}}
	for column := range 2 {
		message := results.Message{
			Level: results.Error, Code: "E0658", Message: "too new", Rendered: "error[E0658]: too new\n", File: "src/lib.rs", Line: 1,
			Column: column,
		}
		failing.Diagnostics = append(failing.Diagnostics, results.Diagnostic{Message: message, Target: library})
	}
	text := resultInFull(results.Compare(failing, failing), "x")
	if strings.Count(text, "too new") != 1 || !strings.Contains(text, "start fails") {
		t.Errorf("a failing subject gave:\n%s", text)
	}
	passing := results.Build{Side: results.Side{Outcome: results.Pass}, Compiled: true, Built: []results.Unit{{Target: library}}}
	if text = resultInFull(results.Compare(failing, passing), "x"); strings.Count(text, "gone: ") != 1 {
		t.Errorf("a fixed subject gave:\n%s", text)
	}
	failing.Diagnostics = failing.Diagnostics[:1]
	regressed := results.Compare(passing, failing)
	if text = resultInFull(regressed, "x"); strings.Count(text, "too new") != 1 || !strings.Contains(text, "cause "+regressed.Cause.ID) {
		t.Errorf("a regressed subject gave:\n%s", text)
	}
}

func TestACappedLintIsNotSaidToHaveBeenAWarning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const source = "pub trait T {}\nimpl T for dyn Send + Sync {}\nimpl T for dyn Sync + Send {}\n"
	got := w.check(results.Regressed, w.crate("app", source))
	marked := got.Added[0].WasWarning || got.Cause.WasWarning
	if len(got.Adjustments) != 1 || marked || got.Cause.WarnedBy != "order_dependent_trait_objects" {
		t.Errorf("got %+v and %+v", got, got.Cause)
	}
}
