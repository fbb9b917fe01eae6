package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/results"
)

func adjusted(result results.Result) (kinds []string) {
	for _, a := range result.Adjustments {
		kinds = append(kinds, strings.TrimSpace(fmt.Sprint(a.Kind, " ", a.Name)))
	}
	return kinds
}

func wantAdjusted(t *testing.T, result results.Result, want ...string) {
	t.Helper()
	if !slices.Equal(adjusted(result), want) {
		t.Errorf("adjusted %q, want %q", adjusted(result), want)
	}
}

// lockAt gives a crate a lockfile with the releases that the registry has by now.
func (w *world) lockAt(folder string) {
	w.t.Helper()
	w.run(comparing("run", "lock-"+folder, "--as-is", "--list", w.list("./"+folder))...)
	w.write(map[string]string{folder + "/Cargo.lock": w.want(0, "log", "lock-"+folder, "./"+folder, "--lockfile").stdout})
}

func TestADeadDependencyGetsTheSmallestUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const dead = "pub const N: u8 = 1.0;"
	w.registry.PublishLibrary("old", "1.0.0", dead)
	folder := w.crate("app", boxedWords, `old = "1"`)
	w.lockAt("app")
	for version, source := range map[string]string{"1.0.1": dead, "1.0.2": boxedWords, "1.0.3": "", "1.0.4": ""} {
		w.registry.PublishLibrary("old", version, source)
	}
	w.want(1, comparing("run", "e", "--list", w.list(folder))...)
	for _, result := range w.results("e") {
		wantAdjusted(t, result, "update-dependency old")
		if wantText(t, result.Adjustments[0].Detail, "1.0.0", "to 1.0.3"); !result.Confirmed || result.Cause.Reason != results.ReasonCompiler {
			t.Errorf("got %+v", result)
		}
	}
	wantText(t, w.want(0, "shell", "e", folder, "--", "cat", "Cargo.lock").stdout, `version = "1.0.3"`)
	again := w.check(results.Regressed, folder)
	if wantAdjusted(t, again, "update-dependency old"); !again.Start.Reused || !again.End.Reused {
		t.Errorf("a second run built again: %+v", again)
	}
}

func TestAMacroThatPanicsGetsItsDependenciesUpdated(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("parser", "0.1.0", `pub fn parse() { panic!("unexpected token") }`)
	w.registry.Publish(map[string]string{
		"Cargo.toml": manifest("deriver", `parser = "0.1"`) + "\n[lib]\nproc-macro = true\n",
		"src/lib.rs": "#[proc_macro_derive(Nothing)]\npub fn derive(_: proc_macro::TokenStream) -> proc_macro::TokenStream { parser::parse(); Default::default() }",
	})
	folder := w.crate("app", "#[derive(deriver::Nothing)]\npub struct A;\n", `deriver = "*"`)
	w.lockAt("app")
	w.registry.PublishLibrary("parser", "0.1.1", "pub fn parse() {}")
	wantAdjusted(t, w.check(results.Unchanged, folder), "update-dependency")
}

func TestALinksScriptIsSkippedWhereNothingIsLinked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const script = `fn main() { panic!("The system library ` + "`widget`" + ` required by crate ` + "`widget-sys`" + ` was not found."); }`
	for name, source := range map[string]string{"widget": "pub const N: u8 = 1;", "generated": `include!(concat!(env!("OUT_DIR"), "/a.rs"));`} {
		w.registry.Publish(map[string]string{
			"Cargo.toml": fmt.Sprintf("[package]\nname = \"%s-sys\"\nversion = \"1.0.0\"\nlinks = %[1]q\n", name),
			"build.rs":   script, "src/lib.rs": source,
		})
	}
	folder := w.crate("app", boxedWords, `widget-sys = "1"`)
	wantAdjusted(t, w.check(results.Regressed, folder), "skip-build-script widget")
	wantText(t, w.want(1, comparing("check", folder)...).stdout, "skipped the build script of widget-sys")
	wantAdjusted(t, w.check(results.Failing, folder, "--mode", "build"))
	needsScript := w.check(results.Failing, w.crate("other", "", `generated-sys = "1"`))
	if wantAdjusted(t, needsScript); needsScript.Cause.Package != "generated-sys" {
		t.Errorf("the cause is %+v", needsScript.Cause)
	}
}

func TestTriageKeepsTheAdjustments(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.80.1")
	folder := w.crate("app", "#![feature(never_type)]\npub type Nothing = !;\n"+boxedWords)
	w.want(1, comparing("run", "e", "--list", w.list(folder))...)
	wantText(t, w.want(0, "shell", "e", folder, "--side", "start", "--", "cargo", "check").stderr, "Finished")
	wantText(t, w.want(0, "bisect", folder, "--image", "host", "--among", oldRust+",1.80.1,"+newRust, "--json").stdout, `"first_bad":"1.80.1"`)
	w.want(0, "report", "e", "--format", "markdown", "--out", "report")
	wantText(t, string(valueOf(os.ReadFile(filepath.Join(w.dir, "report", "report.md")))(t)), "# adjusted: allowed feature gates in app")
}
