package cargo

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/BurntSushi/toml"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// split feeds text to a reader as a build does.
func split(text string, line func(string)) {
	splitter := &logcap.Splitter{Longest: 1 << 20, Line: line}
	_, _ = splitter.Write([]byte(text))
	splitter.Flush()
}

// wantNoDifference compares a build with its stored copy, as happens when one side is reused.
func wantNoDifference(t *testing.T, build results.Build) {
	var stored results.Build
	text, err := json.Marshal(build)
	if err = errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		t.Fatal(err)
	}
	result := results.Compare(stored, build)
	if result.Verdict != results.Unchanged && result.Verdict != results.Failing || len(result.Added)+len(result.Removed)+len(result.Reworded) > 0 {
		t.Errorf("a build differs from itself: %+v", result)
	}
}

func FuzzCompileOutput(f *testing.F) {
	f.Add(suiteStart, "error: failed to run custom build command for `demo v0.1.0`\n  --- stderr\n  é: no\nthread 'rustc' panicked at x:")
	f.Add(`{"reason":"compiler-message","message":{"level":"error","spans":[{"is_primary":true,"expansion":{}}]}}`, "error: internal compiler error")
	f.Add(messageLine("a", "warning", 1)+"\n"+messageLine("b", "error", 2), "error: could not compile `demo` (lib)\n  process didn't exit successfully: `x` (signal: 11, SIGSEGV")
	f.Add(`{"reason":"compiler-artifact","package_id":"git+https://h/%c3#1.0.0","target":{"kind":["lib"],"name":"a"}}`, "error: x\n\nCaused by:\n  y")
	f.Add(`{"reason":"compiler-message","package_id":"git+https://h/%41#1.0.0","message":{"level":"error"}}`, "")
	f.Fuzz(func(t *testing.T, stdout, stderr string) {
		side := func(passed bool) results.Build {
			output := newCompileOutput(demo(), logcap.New(1<<20))
			split(stdout, output.stdout)
			split(stderr, output.stderr.line)
			return output.finish(passed)
		}
		passed, failed, silent := side(true), side(false), read("", "").finish(true)
		wantNoDifference(t, passed)
		wantNoDifference(t, failed)
		// The exit status outranks whatever was printed.
		for _, result := range []results.Result{results.Compare(silent, passed), results.Compare(passed, silent)} {
			if result.Verdict != results.Unchanged && result.Verdict != results.Changed {
				t.Errorf("two passing builds gave %+v", result)
			}
		}
		if result := results.Compare(passed, failed); result.Verdict != results.Regressed || result.Cause == nil {
			t.Errorf("a regression became %+v", result)
		}
	})
}

func FuzzTestOutput(f *testing.F) {
	f.Add("test a ... noise\nok\ntest b ... FAILED\n\nfailures:\n\n---- b stdout ----\nx\n\nfailures:\n    b\n\ntest result: FAILED.\nerror: test failed, to rerun")
	f.Add("test a ... ok\n   Doc-tests demo\ntest src/lib.rs - f (line 1) - compile ... \nthread 'b' has overflowed its stack")
	f.Add("test a ... FAILED\n   Running (demo-1)\ntest a ... ok")
	f.Fuzz(func(t *testing.T, text string) {
		side := func(outcome results.Outcome) results.Build {
			output := newTestOutput(demo(), logcap.New(1<<20), true)
			split(suiteStart+text, output.line)
			return results.Build{Side: results.Side{Outcome: outcome}, Compiled: true, Tests: output.finish(outcome == results.Pass)}
		}
		passed, failed := side(results.Pass), side(results.Fail)
		wantNoDifference(t, passed)
		wantNoDifference(t, failed)
		if slices.ContainsFunc(passed.Tests, func(test results.TestRun) bool { return !test.Passed }) {
			t.Errorf("a test failed in a run that passed: %+v", passed.Tests)
		}
		if result := results.Compare(passed, failed); result.Verdict != results.Regressed || result.Cause == nil {
			t.Errorf("a regression became %+v", result)
		}
	})
}

func FuzzPrepareIsDoneInOneGo(f *testing.F) {
	f.Add("cargo-features = ['edition', 'x']\nbench = [{ name = 'gone' }, { path = 'Cargo.toml' }]\n" + plainManifest + "workspace = '..'\nwhen = 1979-05-27\n")
	f.Add("[workspace]\nmembers = ['*', '../*']\n[target.a.dependencies]\nb = { path = '.' }\n[[test]]\nname = 'a'\n")
	f.Fuzz(func(t *testing.T, manifest string) {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{manifestName: manifest})
		prepare := func() (text string, changes int) {
			_, err := Prepare(dir, PrepareOptions{Log: func(string) { changes++ }})
			if _, rejected := errors.AsType[*Rejection](err); err != nil && !rejected {
				t.Fatalf("a manifest passed for a fault of the machine: %v", err)
			}
			written, _ := os.ReadFile(filepath.Join(dir, manifestName))
			return string(written), changes
		}
		first, changes := prepare()
		if changes == 0 && first != manifest {
			t.Errorf("rewritten without a word: %q", first)
		}
		if first == manifest {
			return
		}
		var before, after table
		if err := errors.Join(toml.Unmarshal([]byte(manifest), &before), toml.Unmarshal([]byte(first), &after)); err != nil {
			t.Fatalf("%v: %q", err, first)
		}
		if !slices.Equal(slices.Sorted(maps.Keys(before.table("dependencies"))), slices.Sorted(maps.Keys(after.table("dependencies")))) {
			t.Errorf("the dependencies changed: %q", first)
		}
		if second, changes := prepare(); changes > 0 || second != first {
			t.Errorf("%q became %q", first, second)
		}
	})
}

func FuzzCarriedConfigNamesNoProgram(f *testing.F) {
	f.Add("[build]\nrustc-wrapper = 'x'\nrustflags = '--cfg a --cfg=b -Clinker=x --cfg @c'\n[target.t]\nlinker = 'x'\nrustflags = ['--cfg=@d']\n")
	f.Add("[env]\nA = { value = '', relative = true }\nRUSTC = 'x'\n[source]\ncrates-io.replace-with = 'v'\nv.directory = '.cargo'\ng = { git = 'u', replace-with = 'v' }\n")
	f.Fuzz(func(t *testing.T, text string) {
		files := fstest.MapFS{".cargo/config.toml": {Data: []byte(text)}}
		carried, err := editor{layout: layout{files, DefaultManifestSize}}.carryConfig(".")
		if err != nil {
			return
		}
		settings := carried.forFetching()
		addSources(settings, carried.sources, nil)
		// What counts is what cargo reads from the file that we write.
		var written struct {
			Build  struct{ RustFlags []string }
			Target map[string]struct{ RustFlags []string }
			Source map[string]source
		}
		encoded, err := settings.encode()
		meta, decodeErr := toml.Decode(string(encoded), &written)
		if err != nil || decodeErr != nil {
			t.Fatalf("%+v was written as %q: %v, %v", settings, encoded, err, decodeErr)
		}
		for _, key := range meta.Undecoded() {
			if !slices.Contains([]string{"patch", "paths", "resolver", "target-applies-to-host"}, key[0]) {
				t.Errorf("%s reaches the container that fetches", key)
			}
		}
		flags := written.Build.RustFlags
		for _, target := range written.Target {
			flags = append(flags, target.RustFlags...)
		}
		for _, word := range flags {
			if strings.HasPrefix(word, "@") {
				t.Errorf("the flags %q name a file of more", flags)
			}
		}
		for _, s := range written.Source {
			if folder := s.Directory + s.LocalRegistry; folder != "" && !within(path.Clean(folder), sourcePath) {
				t.Errorf("the source %+v is outside the tree", s)
			}
		}
	})
}

func FuzzLoweredLockfileKeepsItsVersions(f *testing.F) {
	f.Add("version = 4\n\n[[package]]\nname = \"a\"\nversion = \"1.0.0\"\nsource = \"git+https://h/a?branch=x%2Fy#abc\"\ndependencies = [\"b 1 (git+https://h/b?tag=%31)\"]\n")
	f.Fuzz(func(t *testing.T, lockfile string) {
		// Only what cargo writes must survive: it refuses or replaces the rest.
		before := Packages([]byte(lockfile))
		if !strings.HasPrefix(lockfile, "version = 4\n") || strings.Contains(lockfile, "'") || len(before) == 0 ||
			slices.ContainsFunc(before, func(p Package) bool { return strings.Contains(p.spec(), "git+") }) {
			return
		}
		for _, release := range []string{"1.40.0", "1.70.0"} {
			lowered := readableBy([]byte(lockfile), Toolchain{CargoRelease: release})
			if after := Packages(lowered); !slices.EqualFunc(before, after, func(a, b Package) bool { return a.spec() == b.spec() }) {
				t.Errorf("for %s it became %q", release, lowered)
			}
		}
	})
}
