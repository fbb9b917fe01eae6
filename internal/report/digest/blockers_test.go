package digest

import (
	"testing"

	"cratequake/results"
)

func TestBlockersGroupByTheStepThatHelps(t *testing.T) {
	failing := func(cause results.Cause) results.Result {
		return results.Result{Verdict: results.Failing, Cause: &cause}
	}
	script := func(output string) results.Result {
		return failing(results.Cause{Reason: results.ReasonDependency, Package: "x-sys", Version: "1.0.0", Title: "x-sys 1.0.0: build script: no", Rendered: output})
	}
	unbuilt := results.Unbuilt
	for want, group := range map[string][]results.Result{
		"the image lacks alsa.pc": {
			script("The system library `alsa` required by crate `alsa-sys` was not found."),
			script("Package alsa was not found in the pkg-config search path."),
		},
		"the image lacks libalsa.so": {
			failing(results.Cause{Reason: results.ReasonLinker, Rendered: "/usr/bin/ld: cannot find -lalsa: No such file or directory"}),
		},
		"the image lacks zlib.h":              {script("a.c:1:10: fatal error: zlib.h: No such file or directory")},
		"the image lacks cmake":               {script("is `cmake` not installed?"), script("sh: cmake: command not found")},
		"a build script needs the network":    {script("curl: (6) Could not resolve host: files.test")},
		"x-sys 1.0.0 does not build on start": {script("it went wrong")},
		"a denied lint fails the start side": {
			failing(results.Cause{Reason: results.ReasonLint, Code: "unused"}), failing(results.Cause{Reason: results.ReasonLint, Code: "dead_code"}),
		},
		"feature gates need a nightly compiler": {failing(results.Cause{Reason: results.ReasonCompiler, Code: "E0554"})},
		"the subject's own code does not build on start": {
			failing(results.Cause{Reason: results.ReasonCompiler, Code: "E0425", Rendered: "// the system library `alsa`"}),
		},
		"the memory limit is too low": {
			results.Compare(results.Build{Limit: results.ReasonOOM}, results.Build{}),
			unbuilt(results.Broken, results.ReasonResolve, "fetching the dependencies hit its memory limit; raise it with --memory"),
		},
		"the disk limit is too low":    {results.Compare(results.Build{Limit: results.ReasonDisk}, results.Build{})},
		"the machine's disk is full":   {unbuilt(results.Inconclusive, results.ReasonDisk, "the host's disk is full")},
		"the source cannot be fetched": {unbuilt(results.Broken, results.ReasonSource, "a"), unbuilt(results.Broken, results.ReasonSource, "b")},
		"container … died": {
			unbuilt(results.Inconclusive, results.ReasonSandbox, "container 0123456789abcdef died"),
			unbuilt(results.Inconclusive, results.ReasonSandbox, "container fedcba9876543210 died\nmore"),
		},
	} {
		for _, result := range group {
			if got, advice := blockerOf(result); got != want || advice == "" {
				t.Errorf("%+v, %+v: got %q (%s), want %q", result, result.Cause, got, advice, want)
			}
		}
	}
}
