//go:build realcrates

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/internal/triage/bisect"
	"cratequake/results"
)

// newRealWorld reaches the registry as the user's cargo does. That is why `make test` leaves these tests out.
func newRealWorld(t *testing.T, releases ...string) *world {
	w := newWorld(t, releases...)
	own := slices.DeleteFunc(w.env, func(variable string) bool {
		return strings.HasPrefix(variable, "CARGO_HOME=") || strings.HasPrefix(variable, "HOME=")
	})
	w.env = append(os.Environ(), own...)
	return w
}

// pinned writes an application, and locks one dependency at a version with the command that users would run.
func (w *world) pinned(name, dependency, version string) string {
	app := w.crate("uses-"+name, "", dependency)
	w.write(map[string]string{app + "/Cargo.lock": "version = 3\n"})
	lock := "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback; export CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS; " +
		"cargo generate-lockfile && cargo update -p " + name + " --precise " + version
	command := w.command()
	command.Path, command.Args, command.Dir = "/bin/sh", []string{"sh", "-c", lock}, w.dir+"/"+app
	command.Env = append(slices.Clone(w.env), "PATH="+testenv.Rust(w.t, newRust)+"/bin", "RUSTC="+testenv.Rust(w.t, "1.75.0")+"/bin/rustc")
	if got := w.start(command)(); got.status != 0 {
		w.t.Fatal(got)
	}
	return app
}

func TestRealRegressionsInDependencies(t *testing.T) {
	t.Parallel()
	for _, known := range []struct{ name, dependency, version, start, end, code, cure string }{
		{"time", `time = { version = "0.3", features = ["formatting"] }`, "0.3.34", "1.79.0", "1.80.1", "E0282", "0.3.35"},
		{"rustc-serialize", `rustc-serialize = "0.3"`, "0.3.24", "1.75.0", "1.76.0", "E0310", "0.3.25"},
		{"traitobject", `traitobject = "0.1"`, "0.1.0", "1.86.0", "1.87.0", "E0119", "0.1.1"},
		// 0.2.88 has the fix too, but is yanked.
		{"wasm-bindgen", `wasm-bindgen = "0.2"`, "0.2.87", "1.85.1", "1.86.0", "", "0.2.89"},
	} {
		t.Run(known.name, func(t *testing.T) {
			t.Parallel()
			w := newRealWorld(t, known.start, known.end)
			app := w.pinned(known.name, known.dependency, known.version)
			result := w.check(results.Regressed, app, "--start", known.start, "--end", known.end)
			cause, cure := result.Cause, "cargo update -p "+known.name+" --precise "+known.cure
			if cause.Package != known.name || cause.Version != known.version || cause.Code != known.code || cause.Remedy != cure || !result.Confirmed {
				t.Errorf("got %+v", cause)
			}
		})
	}
}

func TestRealRegressionInUnitTestsOnly(t *testing.T) {
	t.Parallel()
	w := newRealWorld(t, "1.71.0", "1.72.0")
	if result := w.check(results.Regressed, "anymap@0.12.1", "--start", "1.71.0", "--end", "1.72.0"); result.Cause.Code != "E0512" {
		t.Errorf("got %+v", result)
	}
}

func TestRealBisection(t *testing.T) {
	t.Parallel()
	w := newRealWorld(t, "1.75.0", "1.76.0", "1.80.1", "1.86.0")
	app := w.pinned("time", `time = { version = "0.3", features = ["formatting"] }`, "0.3.34")
	found := decodeOne[bisect.Answer](t, w.want(0, comparing("bisect", app, "--start", "1.75.0", "--json")...))
	if found.LastGood != "1.79.0" || found.FirstBad != "1.80.1" {
		t.Errorf("got %+v", found)
	}
}

func TestRealReduction(t *testing.T) {
	t.Parallel()
	w := newRealWorld(t, "1.75.0", "1.76.0")
	got := w.want(0, comparing("reduce", "rustc-serialize@0.3.24", "--start", "1.75.0", "--end", "1.76.0", "--out", "small", "--json")...)
	type reduced struct {
		Lines int `json:"lines_after"`
	}
	if lines := decodeOne[reduced](t, got).Lines; lines >= 60 {
		t.Errorf("got %s", got)
	}
	t.Log(got.stdout)
	// A lint that 1.75 denies fails the start side, so lints are capped.
	w.check(results.Regressed, "./small", "--start", "1.75.0", "--end", "1.76.0")
}

// Rust 1.82 proved a trait bound anew in each async function: rust-lang/rust issue 132064, met in code that Diesel generates.
func TestRealSlowdown(t *testing.T) {
	w := newRealWorld(t, "1.81.0", "1.82.0")
	var source, bounds strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&source, "pub struct C%d;\nimpl Query for C%[1]d {}\n", i)
		fmt.Fprintf(&bounds, "Column<C%d>: Query,\n", i)
	}
	for i := range 600 {
		fmt.Fprintf(&source, "pub async fn f%d() { run(Table) }\n", i)
	}
	source.WriteString("pub trait Query {}\npub struct Column<T>(T);\nimpl<T: Query> Query for Column<T> {}\npub fn run(_: impl Query) {}\n" +
		"pub struct Table;\nimpl Query for Table where " + bounds.String() + "{}\n")
	got := w.want(1, comparing("check", w.crate("queries", source.String()), "--start", "1.81.0", "--end", "1.82.0", "--fail-on", "slower")...)
	wantText(t, got.stdout, "unchanged", "the check of lib queries takes", "s of CPU, up from")
	t.Log(got.stdout)
}
