package crater

import (
	"fmt"
	"strings"
	"testing"

	"cratequake/results"
)

func entry(name, verdict, start, end string) crateResult {
	k := krate{Registry: &registryCrate{name, "1.0.0"}}
	crate := crateResult{Name: k.spelled().name, URL: k.spelled().url, Krate: k, Verdict: verdict}
	for i, result := range []string{start, end} {
		if result != "" {
			crate.Runs[i] = &run{result, []string{"1.79.0", "try%23" + commit}[i] + "/reg/" + k.spelled().name}
		}
	}
	return crate
}

const commit = "0123456789abcdef0123456789abcdef01234567"

func prefixed(prefix, text string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

func passingLog(name string) string {
	return "[INFO] checking " + name + "-1.0.0 against 1.79.0 for trial\n" +
		stderrPrefix + "    Checking " + name + " v1.0.0 (/opt/rustwide/workdir)\n"
}

// timeLog has cargo's progress in the middle of the message, as Docker can leave it.
func timeLog(name string) string {
	return "[INFO] checking " + name + "-1.0.0 against try#" + commit + " for trial\n" +
		stderrPrefix + "    Checking time v0.3.34\n" +
		stdoutPrefix + "error[E0282]: type annotations needed for `Box<_>`\n" +
		stderrPrefix + "    Checking " + name + "-helper v2.0.0\n" +
		prefixed(stdoutPrefix, "  --> /opt/rustwide/cargo-home/registry/src/local-0123456789abcdef/time-0.3.34/src/format_description/parse/mod.rs:83:9\n"+
			"   |\n83 |     let items = format_items\n   |         ^^^^^\n\n\nFor more information about this error, try `rustc --explain E0282`.\n") +
		stderrPrefix + "error: could not compile `time` (lib) due to 1 previous error\n"
}

const cutMark = "[WARN] too many lines in the log, truncating it\n"

func TestVerdictsAndReasons(t *testing.T) {
	for _, c := range [][5]string{
		{regressed, testPass, "build-fail:depends-on(reg/time/0.3.34)", "regressed", "dependency"},
		{regressed, testPass, "build-fail:compiler-error(E0277, E0308)", "regressed", "compiler"},
		{regressed, testPass, "build-fail:compiler-error(dead_code)", "regressed", "lint"},
		{regressed, "build-fail:compiler-error(E0308)", "build-fail:ice", "regressed", "ice"},
		{regressed, "test-fail:unknown", "build-fail:compiler-error(E0308)", "regressed", "compiler"},
		{regressed, "build-fail:compiler-error(E0308)", "build-fail:compiler-error(E0308)", "regressed", "compiler"},
		{regressed, testPass, "test-fail:unknown", "regressed", "test"},
		{regressed, testPass, "build-fail", "regressed", ""},
		{regressed, testPass, "build-fail:oom", "inconclusive", "oom"},
		{regressed, "build-fail:timeout", "build-fail:ice", "inconclusive", "timeout"},
		{fixed, "build-fail:ice", testPass, "fixed", "ice"},
		{fixed, "build-fail:compiler-error(E0308)", "test-fail:unknown", "fixed", "compiler"},
		{fixed, "test-fail:unknown", testPass, "fixed", "test"},
		{spuriousRegressed, testPass, "build-fail:no-space", "inconclusive", "disk"},
		{spuriousRegressed, testPass, "test-fail:compiler-diagnostic-change", "inconclusive", "test"},
		{spuriousRegressed, testPass, "build-fail:unknown", "inconclusive", ""},
		{spuriousFixed, "build-fail:network-access", testPass, "inconclusive", "sandbox"},
		{buildFail, "build-fail:ice", "build-fail:compiler-error(E0308)", "failing", "compiler"},
		{buildFail, "build-fail:oom", "build-fail:oom", "inconclusive", "oom"},
		{testFail, "test-fail:unknown", "test-fail:unknown", "unchanged", "test"},
		{testPass, testPass, testPass, "unchanged", ""},
		{testSkipped, testSkipped, testSkipped, "unchanged", ""},
		{broken, "broken:cargo-toml", "broken:cargo-toml", "broken", "manifest"},
		{broken, testPass, "broken:yanked", "broken", "resolve"},
		{prepareFail, "prepare-fail:unknown", testPass, "broken", "source"},
		{prepareFail, "prepare-fail:docker", testPass, "inconclusive", "sandbox"},
		{errored, errored, testPass, "inconclusive", "sandbox"},
		{unknown, testPass, "", "inconclusive", ""},
		{"newly-invented", testPass, "build-fail:unknown", "inconclusive", ""},
		{skipped, "", "", "skipped", ""},
	} {
		got := judged(c[0], c[1], c[2])
		if string(got.Verdict) != c[3] || string(got.Reason) != c[4] || len(got.Added)+len(got.Removed)+len(got.Reworded) > 0 {
			t.Errorf("%q gives %+v", c, got)
		}
		if differs := got.Verdict == results.Regressed || got.Verdict == results.Fixed; differs && got.Cause == nil {
			t.Errorf("%q has no cause", c)
		}
	}
}

func TestCraterKeepsTheLastWord(t *testing.T) {
	warning := prefixed(stdoutPrefix, "warning: unused variable: `x`\n --> src/lib.rs:1:5\n  = note: `#[warn(unused_variables)]` on by default\n")
	forged := prefixed(stdoutPrefix, "error: internal compiler error: printed by a macro\n")
	log := passingLog("demo")
	if got := judged(testPass, testPass, testPass, log, log+warning); got.Verdict != results.Changed || got.Cause.Code != "unused_variables" {
		t.Errorf("a new warning gives %+v", got)
	}
	for name, logs := range map[string][]string{
		"cut start": {log + cutMark, log + warning}, "cut end": {log + warning, log + cutMark},
		"missing start": {"", log + warning}, "forged error": {log, log + forged},
	} {
		if got := judged(testPass, testPass, testPass, logs...); got.Verdict != results.Unchanged || len(got.Added)+len(got.Removed) > 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
	got := judged(regressed, testPass, "build-fail:depends-on(reg/time/0.3.34)", log, log+warning+cutMark)
	if got.Verdict != results.Regressed || got.Cause.Package != "time" || len(got.Added) > 0 {
		t.Errorf("a log cut before its error gives %+v", got)
	}
	if got := judged(regressed, testPass, "build-fail:depends-on(reg/time/0.3.34)", log, timeLog("demo")); len(got.Causes()) != 1 || got.Cause.Code != "E0282" {
		t.Errorf("a reason that the log shows gives %+v", got.Causes())
	}
}

func TestAnErrorOfBothSidesIsNoCauseInOtherWords(t *testing.T) {
	message := func(heading, place, label string) string {
		return prefixed(stdoutPrefix, heading+"\n --> "+place+"\n  |\n1 | use gone::x;\n  |     ^^^^ "+label+"\n")
	}
	const unresolved = "error[E0432]: unresolved import `gone`"
	start := passingLog("demo") + message(unresolved, "tests/a.rs:1:5", "use of undeclared crate")
	end := passingLog("demo") + message("error[E0282]: type annotations needed", "src/lib.rs:5:9", "here")
	for added, causes := range map[string]int{
		message(unresolved, "tests/a.rs:1:5", "use of unlinked crate"):                1,
		message(unresolved, "tests/b.rs:1:5", "use of unlinked crate"):                2,
		message("error[E0603]: `x` is private", "tests/a.rs:1:5", "private function"): 2,
	} {
		got := judged(regressed, buildFail, buildFail, start, end+added)
		if len(got.Causes()) != causes || causes == 1 && got.Cause.Code != "E0282" {
			t.Errorf("%s gives %+v", added, got.Causes())
		}
	}
}

func TestFindsThePackageOfAMessage(t *testing.T) {
	const home = "/opt/rustwide/cargo-home"
	started := prefixed(stderrPrefix, "    Checking sha-1 v0.9.0-rc.1+x\n    Checking gen v2.0.0\n"+
		"    Checking part v0.4.0 (https://example.com/o/repo?branch=x#abcdef12)\n    Checking demo v1.0.0 (/opt/rustwide/workdir)")
	for _, c := range [][3]string{
		{home + "/registry/src/r-0/sha-1-0.9.0-rc.1+x/src/lib.rs", "sha-1", "dependency sha-1 0.9.0-rc.1+x src/lib.rs"},
		{home + "/git/checkouts/repo-0123456789abcdef/abcdef1/part/src/a/b.rs", "part", "dependency part 0.4.0 src/a/b.rs"},
		{"/opt/rustwide/target/debug/build/gen-0123456789abcdef/out/x.rs", "gen", "dependency gen 2.0.0 $OUT_DIR/x.rs"},
		{home + "/registry/src/r-0/gen-2.0.0/src/macros.rs", "demo", "compiler demo 1.0.0 src/macros.rs"},
		{"gen-2.0.0/src/lib.rs", "gen", "dependency gen 2.0.0 src/lib.rs"},
		{"old-1.0.0/src/lib.rs", "demo", "compiler demo 1.0.0 old-1.0.0/src/lib.rs"},
		{"/rustc/" + commit + "/library/core/src/ptr.rs", "gen", "dependency gen 2.0.0 "},
	} {
		log := started + prefixed(stdoutPrefix, "error[E0080]: failed\n --> "+c[0]+":1:1\n") + stderrPrefix + "error: could not compile `" + c[1] + "`\n"
		got := judged(regressed, testPass, "build-fail:unknown", "", log)
		if text := fmt.Sprint(got.Reason, " ", got.Cause.Package, " ", got.Cause.Version, " ", got.Added[0].File); text != c[2] {
			t.Errorf("%s: %q, want %q", c[0], text, c[2])
		}
	}
}

func TestCrashesGroupByMessageAndPlace(t *testing.T) {
	panicked := func(site, what string) string {
		return passingLog("demo") + prefixed(stderrPrefix, "thread 'rustc' (71) panicked at compiler/"+site+":9:\n"+what+"\nstack backtrace:\n   0: x\n\n"+
			"error: the compiler unexpectedly panicked. this is a bug.\n\nerror: could not compile `demo` (lib)")
	}
	signalled := passingLog("demo") + prefixed(stderrPrefix, "error: could not compile `demo` (lib)\n\nCaused by:\n"+
		"  process didn't exit successfully: `rustc --crate-name demo` (signal: 11, SIGSEGV: invalid memory reference)")
	ids := map[string]bool{}
	for _, log := range []string{panicked("a/src/x.rs:1", "no type for `A`"), panicked("a/src/x.rs:1", "no type for `B`"), panicked("b/src/y.rs:2", "oops"), signalled} {
		got := judged(regressed, testPass, "build-fail:unknown", "", log)
		if ids[got.Cause.ID] = true; got.Reason != results.ReasonICE || len(got.Causes()) != 1 {
			t.Errorf("%+v from\n%s", got.Causes(), log)
		}
	}
	if len(ids) != 3 {
		t.Errorf("%d causes, want 3", len(ids))
	}
}

func FuzzJudge(f *testing.F) {
	f.Add(passingLog("demo"), timeLog("demo"))
	f.Add("running 1 test\ntest a ... ok\n", stderrPrefix+"   Doc-tests x\nerror: x\nnote: the lint level is defined here\n -->\n  |\n1 | ab\n  | ^^\n")
	f.Fuzz(func(t *testing.T, start, end string) {
		for _, run := range []string{"build-fail:unknown", "test-fail:unknown"} {
			if got := judged(regressed, testPass, run, start, end); got.Verdict != results.Regressed || got.Cause == nil {
				t.Errorf("a regression became %+v", got)
			}
		}
		if got := judged(testPass, testPass, testPass, start, end); got.Verdict != results.Unchanged && got.Verdict != results.Changed {
			t.Errorf("a pass became %+v", got)
		}
	})
}
