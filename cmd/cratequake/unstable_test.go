package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

const crossRust = "1.96.0-cross"

// useStdCrates replaces the registry with a copy of the crates that the standard library depends on.
func (w *world) useStdCrates() {
	const config = "[source]\ncrates-io.replace-with = 'copy'\ncopy.directory = %q\n"
	w.write(map[string]string{"cargo-home/config.toml": fmt.Sprintf(config, testenv.Rust(w.t, crossRust+"-crates"))})
	w.setenv("CARGO_HOME", filepath.Join(w.dir, "cargo-home"))
}

// asNightly makes a toolchain of a release whose rustc and cargo take unstable flags.
func asNightly(t *testing.T, release string) string {
	dir, official := t.TempDir(), testenv.Rust(t, release)
	err := os.Symlink(filepath.Join(official, "lib"), filepath.Join(dir, "lib"))
	for _, name := range []string{"bin/rustc", "bin/cargo"} {
		testenv.WriteFiles(t, dir, map[string]string{
			name:           "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec \"$0-real\" \"$@\"\n",
			name + "-real": string(valueOf(os.ReadFile(filepath.Join(official, name)))(t)),
		})
		err = errors.Join(err, os.Chmod(filepath.Join(dir, name), 0o755), os.Chmod(filepath.Join(dir, name+"-real"), 0o755))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// warnsOnTheBoard gives no error, since confirming one would compile core ten times more.
const warnsOnTheBoard = "#![no_std]\n#[cfg(all(end, target_os = \"none\"))]\nfn on_the_board() {}\n"

// The toolchain has no standard library for the firmware's target, so core is compiled from rust-src.
func TestFirmwareIsBuiltWithAStandardLibraryFromSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t, crossRust)
	w.useStdCrates()
	w.crate("firmware", warnsOnTheBoard)
	w.write(map[string]string{
		"firmware/.cargo/config.toml": "[build]\ntarget = 'thumbv7em-none-eabihf'\nrustflags = ['-Aunexpected_cfgs']\n",
		"firmware/tests/on_host.rs":   "#[test]\nfn needs_a_harness() {}\n",
	})

	got := w.check(results.Changed, "./firmware", "--start", crossRust, "--end", crossRust+"+rustflags=--cfg=end")
	if got.Start.Outcome != results.Pass || len(got.Added) != 1 || !strings.Contains(got.Added[0].Message, "`on_the_board`") {
		t.Errorf("got %+v", got)
	}
	if !slices.ContainsFunc(got.Uncompared, func(u results.Uncompared) bool { return u.Name == "tests for thumbv7em-none-eabihf" }) {
		t.Errorf("uncompared is %v", got.Uncompared)
	}
}

func TestASideCanAskForBuildStd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useStdCrates()
	w.crate("firmware", warnsOnTheBoard)
	side := asNightly(t, crossRust) + "+target=thumbv7em-none-eabihf+cargoflags=-Zbuild-std=core"
	got := w.check(results.Changed, "./firmware", "--start", side, "--end", side+"+rustflags=--cfg=end")
	if got.Start.Outcome != results.Pass || len(got.Added) != 1 || !strings.Contains(got.Added[0].Message, "`on_the_board`") {
		t.Errorf("got %+v", got)
	}
}

// Without the flag, cargo cannot even read the manifest, so every call must have it.
func TestASideCanAskForArtifactDependencies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.Publish(map[string]string{"Cargo.toml": manifest("tool"), "src/main.rs": "fn main() {}\n"})
	w.crate("app", "pub const TOOL: &str = env!(\"CARGO_BIN_FILE_TOOL\");\n"+boxedWords, `tool = { version = "0.1", artifact = "bin" }`)
	const flags = "+cargoflags=-Zbindeps"
	got := w.check(results.Regressed, "./app", "--start", asNightly(t, oldRust)+flags, "--end", asNightly(t, newRust)+flags)
	if got.Start.Outcome != results.Pass || got.Cause.Code != "E0282" {
		t.Errorf("got %+v", got)
	}
}
