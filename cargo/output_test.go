package cargo

import (
	"strings"
	"testing"

	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

func demo() *Locked {
	return &Locked{prepared: &Project{base: "."}, metadata: metadata{Root: sourcePath, Members: []member{{
		Name: "demo", Version: "0.1.0", ManifestPath: sourcePath + "/Cargo.toml", Targets: []targetInfo{{Kinds: []string{"rlib"}, Name: "demo"}},
	}}}}
}

func read(stdout, stderr string) *compileOutput {
	output := newCompileOutput(demo(), logcap.New(1<<20))
	for line := range strings.SplitSeq(stdout, "\n") {
		output.stdout(line)
	}
	for line := range strings.SplitSeq(stderr, "\n") {
		output.stderr.line(line)
	}
	return output
}

func TestPackageIDs(t *testing.T) {
	for text, want := range map[string]packageID{
		"demo 0.1.0 (path+file:///work/src/a%20b)":     {"demo", "0.1.0", "/work/src/a b"},
		"path+file:///work/src#demo@0.1.0":             {"demo", "0.1.0", "/work/src"},
		"path+file:///work/src/demo#0.1.0":             {"demo", "0.1.0", "/work/src/demo"},
		"registry+https://host/index#time@0.3.34+b":    {"time", "0.3.34+b", ""},
		"git+https://host/me/lib?branch=a/b#1.0.0":     {"lib", "1.0.0", ""},
		"lib 1.0.0 (git+https://host/lib?tag=1#abcde)": {"lib", "1.0.0", ""},
	} {
		if got := parsePackageID(text); got != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestPanicWithoutJSONIsACrash(t *testing.T) {
	const ending = "\nstack backtrace:\n   0: x\n\nerror: the compiler unexpectedly panicked. this is a bug.\n\nerror: could not compile `demo` (lib)"
	for _, panicked := range []string{
		"thread 'rustc' panicked at compiler/rustc_a/src/b.rs:7:9:\nno type",
		"thread 'rustc' (41) panicked at /rustc-dev/abc/compiler/rustc_a/src/b.rs:7:9:\nno type",
	} {
		cause := results.Compare(results.Build{Compiled: true}, read("", panicked+ending).finish(false)).Cause
		if cause.Title != "compiler crash: no type (compiler/rustc_a/src/b.rs:7)" || cause.Package != "demo" {
			t.Errorf("got %+v", cause)
		}
	}
}

func TestBuildScriptCannotPassForTheCompiler(t *testing.T) {
	build := read("", "error: failed to run custom build command for `demo v0.1.0 (/work/src)`\n\nCaused by:\n"+
		"  process didn't exit successfully: `x` (signal: 11, SIGSEGV: invalid memory reference)\n  --- stderr\n"+
		"  error: the compiler unexpectedly panicked\n").finish(false)
	if len(build.Diagnostics) > 0 || len(build.Failures) != 1 || build.Failures[0].Target.Dependency {
		t.Errorf("got %+v", build)
	}
}

func TestErrorsOfAPassingBuildAreForged(t *testing.T) {
	forged := `{"reason":"compiler-message","package_id":"path+file:///work/src#demo@0.1.0","message":{"level":"error","message":"x"}}`
	if failed, passed := read(forged, "").finish(false), read(forged, "").finish(true); len(failed.Diagnostics) != 1 || len(passed.Diagnostics) != 0 {
		t.Errorf("got %+v and %+v", failed, passed)
	}
}

func TestFaultsOfTheMachineAreNoVerdict(t *testing.T) {
	for stderr, isFault := range map[string]bool{
		"thread 'main' panicked at package.rs:1:1:\npackages downloaded: failed to download `windows-sys v0.48.0`": true,
		"error: no matching package named `x` found\nAs a reminder, you're using offline mode":                     true,
		"": true,
		"error: failed to parse manifest at `/work/src/Cargo.toml`":   false,
		"thread 'main' panicked at resolver.rs:1:1:\nno such feature": false,
	} {
		if err := read("", stderr).machineFault(101, shortages{}, t.TempDir()); (err != nil) != isFault {
			t.Errorf("%q: got %v", stderr, err)
		}
	}
}

const suiteStart = `{"reason":"compiler-artifact","package_id":"path+file:///work/src#demo@0.1.0","target":{"kind":["lib"],"name":"demo"},` +
	`"profile":{"test":true},"executable":"/work/target/debug/deps/demo-1"}` +
	"\n     Running unittests src/lib.rs (/work/target/debug/deps/demo-1)\n"

func testsIn(text string) string {
	output := newTestOutput(demo(), logcap.New(1<<20), true)
	for line := range strings.SplitSeq(suiteStart+text, "\n") {
		output.line(line)
	}
	var outcomes []string
	for _, test := range output.finish(false) {
		outcomes = append(outcomes, test.Label()+map[bool]string{true: " passed", false: " failed"}[test.Passed])
	}
	return strings.Join(outcomes, ", ")
}

func TestTestOutput(t *testing.T) {
	const failed = "\nerror: test failed, to rerun pass `--lib`"
	for text, want := range map[string]string{
		"test a ... ok\ntest b ... ignored, slow\ntest c ... " + failed:                                       "a passed, c failed, lib demo (unit tests) failed",
		"test a ... noise\nok\ntest b ... noise\nFAILED\n\nfailures:\n    b\n\ntest result: FAILED." + failed: "a passed, b failed, lib demo (unit tests) passed",
		"test a ... ok\n\nthread 'b' has overflowed its stack" + failed:                                       "a passed, b failed, lib demo (unit tests) failed",
	} {
		if got := testsIn(text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
