// Package testenv gives tests the real parts that scripts/setup.sh provides.
package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Real marks a test that needs a Docker engine, a compiler or a browser.
// It is left out only under -short: otherwise a missing part fails it.
func Real(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs the parts that `make setup` provides")
	}
}

// DevDir is where `make setup` keeps its parts. Tests may point HOME elsewhere, so it is found before any of them runs.
var DevDir = func() string {
	if dir := os.Getenv("CRATEQUAKE_DEV_DIR"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "cratequake-dev")
}()

// Rust returns the folder that holds bin/rustc and bin/cargo of a release, such as "1.79.0".
func Rust(tb testing.TB, release string) string {
	tb.Helper()
	Real(tb)
	dir, err := filepath.EvalSymlinks(filepath.Join(DevDir, "rust", release))
	if err != nil {
		tb.Fatalf("Rust %s is missing; run `make setup`: %v", release, err)
	}
	return dir
}

// StandInRust makes a toolchain folder whose programs only tell their version. It has the libraries of host and of wasm32.
func StandInRust(tb testing.TB, release, host string) string {
	tb.Helper()
	dir := tb.TempDir()
	WriteFiles(tb, dir, map[string]string{
		"lib/rustlib/" + host + "/lib/libcore-1.rlib":           release,
		"lib/rustlib/wasm32-unknown-unknown/lib/libcore-2.rlib": release,
	})
	for _, name := range []string{"rustc", "cargo", "rustdoc", "cargo-clippy", "clippy-driver"} {
		script := fmt.Sprintf("#!/bin/sh\nprintf '%s %s (0123abc 2024-01-01)\\nhost: %s\\nrelease: %[2]s\\n'\n", name, release, host)
		// A process that is forked while the file is open for writing would make it impossible to run.
		syscall.ForkLock.RLock()
		WriteFiles(tb, dir, map[string]string{"bin/" + name: script})
		syscall.ForkLock.RUnlock()
		if err := os.Chmod(filepath.Join(dir, "bin", name), 0o700); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// WriteFiles creates files, given by their paths below dir.
func WriteFiles(tb testing.TB, dir string, files map[string]string) {
	tb.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
}
