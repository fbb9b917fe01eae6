package main

import (
	"strings"
	"testing"

	"cratequake/internal/testenv/apttest"
	"cratequake/results"
)

var quakePackages = apttest.Packages{
	"quake-tools": {"usr/bin/quakec": "#!/bin/sh\n"},
	// A linker takes a script for a library.
	"libquake-dev": {"usr/lib/libquake.so": "INPUT(-lc)\n"},
}

// needsQuake writes a program whose build script runs a tool, and which links a library. It regresses where both are there.
func (w *world) needsQuake() string {
	w.write(map[string]string{
		"app/Cargo.toml": manifest("app"),
		"app/build.rs": `fn main() {
    assert!(std::process::Command::new("sh").args(["-c", "quakec"]).status().unwrap().success());
    println!("cargo:rustc-link-lib=quake");
}`,
		"app/src/main.rs": boxedWords + "fn main() {\n    count(&[]);\n}\n",
	})
	return "./app"
}

func TestAMissingToolAndLibraryAreAddedToACopyOfTheImage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repository := apttest.New(t, apttest.DebianLayout, quakePackages)
	settings := []string{"--image", repository.Image(t), "--mode", "build"}
	app, other := w.needsQuake(), w.crate("other", fine)
	check := func(verdict results.Verdict, subject string) results.Result {
		return w.check(verdict, append([]string{subject}, settings...)...)
	}
	check(results.Unchanged, other)

	got := w.want(exitRegressed, comparing("run", append([]string{"first", "--list", w.list(app)}, settings...)...)...)
	wantText(t, got.stderr, "adding libquake-dev quake-tools to a copy of the image")
	first := w.results("first")["app"]
	wantAdjusted(t, first, "install-package quake-tools", "install-package libquake-dev")
	if first.Start.Outcome != results.Pass || !first.Confirmed {
		t.Errorf("got %+v", first)
	}
	w.want(0, "shell", "first", app, "--", "quakec")

	requests := repository.Requests.Load()
	w.want(exitRegressed, comparing("run", append([]string{"second", "--list", w.list(app)}, settings...)...)...)
	second := w.results("second")["app"]
	wantAdjusted(t, second, adjusted(first)...)
	log := w.want(0, "log", "second", app).stdout
	if !second.Start.Reused || repository.Requests.Load() != requests || strings.Contains(log, "not found") {
		t.Errorf("a second run searched again: %+v\n%s", second, log)
	}

	again := check(results.Unchanged, other)
	if wantAdjusted(t, again); !again.Start.Reused || !again.End.Reused {
		t.Errorf("another subject was built again: %+v", again)
	}

	w.want(0, "gc", "--all")
	wantText(t, w.want(0, "shell", "first", app, "--", "quakec").stderr, "to a copy of the image")
}

func TestWithTheHostImageTheMissingPackageIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	repository := apttest.New(t, apttest.DebianLayout, quakePackages)
	w.setenv("APT_CONFIG", apttest.Config(t, repository.Source))
	app := w.needsQuake()
	const advice = "install the package quake-tools"

	result := w.check(results.Failing, app)
	wantAdjusted(t, result)
	wantText(t, result.Detail, advice)
	wantText(t, w.want(exitUnfinished, comparing("check", app)...).stdout, advice)
	if repository.Downloads.Load() != 0 {
		t.Error("a package was downloaded for the host")
	}
}
