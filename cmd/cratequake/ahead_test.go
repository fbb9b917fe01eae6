package main

import (
	"testing"

	"cratequake/results"
)

const unitFallback = `
fn make<T: Default>() -> Result<T, ()> { Ok(T::default()) }
pub fn run() -> Result<(), ()> { make()?; Ok(()) }
`

func TestAFutureIncompatibilityIsPassedOnWithItsCure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("blank", "1.0.0", unitFallback)
	folder := w.crate("app", "", `blank = "1"`)
	w.lockAt("app")
	for version, source := range map[string]string{"1.0.1": unitFallback, "1.0.2": "", "1.0.3": ""} {
		w.registry.PublishLibrary("blank", version, source)
	}
	const cure = "cargo update -p blank --precise 1.0.2"
	changed := w.check(results.Changed, folder)
	if changed.Cause.Package != "blank" || len(changed.FutureIncompatible) != 1 || changed.FutureIncompatible[0].Remedy != cure {
		t.Errorf("got %+v", changed)
	}
	// The dependency now comes from the store, and the notice stands on both sides.
	standing := w.want(0, comparing("check", folder, "--start", newRust+"+rustflags=--cfg=other", "--fail-on", "changed")...)
	wantText(t, standing.stdout, "unchanged", "will reject blank 1.0.0", cure)
}

// The test makes the end side take more memory, which unlike time does not depend on the machine's load.
func TestASlowdownHasACauseAndFailsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.Publish(map[string]string{
		"Cargo.toml": manifest("hungry"),
		"build.rs":   onOldRust + `fn main() { if !on_old_rust() { println!("cargo::rustc-cfg=new") } }`,
		"src/lib.rs": "#[cfg(new)]\npub const LAST: u8 = { let all = [1u8; 400 << 20]; all[all.len() - 1] };",
	})
	run := comparing("run", "e", "--list", w.list(w.crate("one", "", `hungry = "*"`), w.crate("two", "", `hungry = "*"`)))
	wantText(t, w.want(0, run...).stdout, "2 slower", "hungry", "MiB of memory")
	causes := w.causes("e")
	if len(causes) != 1 || causes[0].Verdict != results.Slower || causes[0].Count != 2 || !causes[0].Confirmed {
		t.Fatalf("the causes are %+v", causes)
	}
	for _, result := range w.results("e") {
		if result.Verdict != results.Unchanged || len(result.Slower) != 1 || result.Slower[0].End.PeakBytes < 400<<20 {
			t.Errorf("got %+v", result)
		}
	}
	wantText(t, w.want(0, "log", "e", "./one", "--side", "start").stdout, "(check of lib hungry) took", "(check of lib one) took")
	wantText(t, w.want(1, append(run, "--fail-on", "slower")...).stdout, "Failed by --fail-on slower: 2 subjects")
	w.write(map[string]string{"accepted.txt": causes[0].ID + " reported already\n"})
	w.want(0, append(run, "--fail-on", "slower", "--accept", "accepted.txt")...)
}
