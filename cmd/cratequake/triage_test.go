package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/triage/bisect"
	"cratequake/results"
)

func TestThirtySubjectsGiveThreeCauses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, version := range []string{"0.3.34", "0.3.35", "0.3.36"} {
		w.registry.PublishLibrary("clock", version, boxedWords)
	}
	for _, version := range []string{"0.3.37", "0.3.38", "0.3.39"} {
		w.registry.PublishLibrary("clock", version, fine)
	}
	var subjects []string
	for i := range 30 {
		name, padding := fmt.Sprintf("app%d", i), strings.Repeat("\n", i)
		switch {
		case i < 14:
			subjects = append(subjects, w.crate(name, "", `clock = "0.3"`))
		case i < 24:
			subjects = append(subjects, w.crate(name, fmt.Sprintf("#![deny(warnings)]%s#[cfg(has_%s)]\npub fn f() {}\n", padding, name)))
		default:
			subjects = append(subjects, w.crate(name, padding+strings.ReplaceAll(boxedWords, "owned", name)))
		}
	}
	for _, subject := range subjects[:14] {
		w.write(map[string]string{subject + "/Cargo.lock": pinning(w, filepath.Base(subject), "clock", "0.3.34")})
	}
	got := w.want(exitRegressed, comparing("run", "all", "--list", w.list(subjects...), "--json")...)
	if printed := decodeLines[results.Result](t, got.stdout); len(printed) != 30 {
		t.Errorf("want each result once, got %d", len(printed))
	}
	causes := w.causes("all")
	var summary []string
	for _, c := range causes {
		summary = append(summary, fmt.Sprintf("%d %s %s confirmations=%d %s", c.Count, c.Reason, c.Code, c.Confirmations, c.Remedy))
	}
	if want := []string{
		"14 dependency E0282 confirmations=3 cargo update -p clock --precise 0.3.37",
		"10 lint unexpected_cfgs confirmations=3 ", "6 compiler E0282 confirmations=3 ",
	}; !slices.Equal(summary, want) {
		t.Fatalf("got %q, want %q", summary, want)
	}

	w.write(map[string]string{"accepted.txt": "# known\n" + causes[1].ID + " the lint is meant to fire\n"})
	wantText(t, w.want(0, comparing("run", "one", "--list", w.list("./app14"), "--accept", "accepted.txt")...).stdout, "Accepted: 1 regression")
	w.want(exitRegressed, "run", "all", "--accept", "accepted.txt")
	if fresh := w.causes("all", "--since", "one"); len(fresh) != 2 || fresh[0].ID != causes[0].ID || fresh[1].ID != causes[2].ID {
		t.Errorf("want the two causes that are new, got %+v", fresh)
	}
}

// pinning is the lockfile of an application with one dependency.
func pinning(w *world, app, dependency, version string) string {
	return fmt.Sprintf(`version = 3

[[package]]
name = %q
version = "0.1.0"
dependencies = [%q]

[[package]]
name = %[2]q
version = %q
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = %q
`, app, dependency, version, w.checksum(dependency, version))
}

func TestNoCompatibleReleaseHelps(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("clock", "0.3.0", boxedWords)
	w.registry.PublishLibrary("clock", "0.3.1", boxedWords)
	w.registry.PublishLibrary("clock", "0.4.0", fine)
	w.write(map[string]string{"app/Cargo.lock": pinning(w, "app", "clock", "0.3.0")})
	cause := w.check(results.Regressed, w.crate("app", "", `clock = "0.3"`)).Cause
	if cause.Remedy != "" || !strings.HasPrefix(cause.Advice, "no compatible release helps") {
		t.Errorf("got %+v", cause)
	}
}

func TestSuggestionsAreShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	app := w.crate("app", "#![deny(warnings)]\npub fn letters(s: &str) -> std::str::Chars {\n    s.chars()\n}\n")
	wantText(t, w.want(exitRegressed, comparing("check", app)...).stdout, "rustc suggests, at src/lib.rs:2:", "`<'_>`")
}

func TestFailureThatDoesNotRepeatIsFlaky(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{"app/build.rs": asking})
	wait := w.start(w.command(comparing("check", w.crate("app", fine), "--json")...))
	for _, reply := range []string{"pass", "fail", "pass", "fail", "pass", "pass"} {
		_, answer := w.question()
		answer(reply)
	}
	got := wait()
	if result := decodeOne[results.Result](t, got); result.Verdict != results.Flaky || result.Confirmed || got.status != exitUnfinished {
		t.Errorf("got %s", got)
	}

	wait = w.start(w.command(comparing("check", "./app", "--json")...))
	for _, want := range []string{results.StartSide, results.EndSide} {
		side, answer := w.question()
		if answer("pass"); side != want {
			t.Errorf("want the %s side built again, got %s", want, side)
		}
	}
	if result := decodeOne[results.Result](t, wait()); result.Verdict != results.Unchanged {
		t.Errorf("got %+v", result)
	}
}

// The test tosses the coin, for code whose outcome is a compile error. Its luck lasts for four rounds.
func TestALuckyCompileErrorIsNotConfirmed(t *testing.T) {
	t.Parallel()
	toss := strings.NewReplacer("fn main()", "fn heads() -> bool", "=> return,", "=> return true,",
		`panic!("the widget server did not answer")`, "return false").Replace(asking)
	const wrong = `pub fn f() -> u8 { "a" }`
	for name, write := range map[string]func(*world){
		"the subject's build script": func(w *world) {
			w.crate("app", "#[cfg(bad)] "+wrong)
			w.write(map[string]string{"app/build.rs": toss + `fn main() { if !heads() { println!("cargo:rustc-cfg=bad") } }`})
		},
		"a dependency's macro": func(w *world) {
			w.registry.Publish(map[string]string{
				"Cargo.toml": manifest("coin") + "[lib]\nproc-macro = true\n",
				"src/lib.rs": toss + "use proc_macro::TokenStream;\n#[proc_macro]\npub fn toss(code: TokenStream) -> TokenStream {\n" +
					"if heads() { TokenStream::new() } else { code } }",
			})
			w.crate("app", "coin::toss! { "+wrong+" }", `coin = "0.1"`, "[lib]\ntest = false\nbench = false")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			write(w)
			wait := w.start(w.command(comparing("check", "./app", "--start", newRust, "--json")...))
			for _, reply := range append(slices.Repeat([]string{"pass", "fail"}, 5), "pass", "pass") {
				_, answer := w.question()
				answer(reply)
			}
			if result := decodeOne[results.Result](t, wait()); result.Verdict != results.Flaky || result.Cause.Code != "E0308" {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestOnlyTheTestsThatDifferedRunAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{"app/build.rs": "fn main() { println!(\"cargo:rustc-env=OLD={}\", on_old_rust()); }" + onOldRust})
	list := w.list(w.crate("app", "#[test]\nfn broke() { assert_eq!(env!(\"OLD\"), \"true\"); }\n#[test]\nfn steady() {}\n"))
	w.want(exitRegressed, comparing("run", "x", "--list", list, "--mode", "build-and-test")...)
	log := w.want(0, "log", "x", "app", "--side", "end").stdout
	if strings.Count(log, "test steady ...") != 1 || strings.Count(log, "test broke ... FAILED") != 6 {
		t.Errorf("want the steady test once, and the other once and in five rounds:\n%s", log)
	}
}

func TestBisect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.64.0", "1.72.0", "1.80.1")
	// OnceLock came with 1.70, so the oldest release fails in another way.
	app := w.crate("app", boxedWords+"pub type Once = std::sync::OnceLock<u32>;\n")
	among := "1.64.0,1.72.0,1.78.0,1.79.0,1.80.1,1.95.0,1.999.0"
	found := decodeOne[bisect.Answer](t, w.want(0, "bisect", app, "--among", among, "--image", "host", "--json"))
	if found.LastGood != oldRust || found.FirstBad != "1.80.1" || !slices.Contains(found.Skipped, "1.64.0") || !slices.Contains(found.Skipped, "1.999.0") {
		t.Errorf("got %+v", found)
	}
	wantText(t, w.want(0, comparing("bisect", app, "--start", "1.72.0")...).stdout, "last good: 1.79.0", "first bad: 1.80.1")
	wantText(t, w.want(exitUnfinished, comparing("bisect", app, "--start", "1.72.0", "--end", oldRust)...).stderr, "no regression from")
}

func TestReduce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("base", "1.0.0", fine)
	w.write(map[string]string{"app/src/words.rs": fine + boxedWords, "app/tests/nightly.rs": "#![feature(test)]\n"})
	app := w.crate("app", "pub mod words;\n\n/// Two.\npub fn two() -> u32 {\n    base::one() + words::one()\n}\n", `base = "1"`)
	w.want(0, comparing("reduce", app, "--out", "small")...)
	report, err := os.ReadFile(filepath.Join(w.dir, "small", "BUG_REPORT.md"))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(report), "error[E0282]", "collect::<Box<_>>", "rustc "+newRust)
	if text := string(report); strings.Contains(text, "base") || strings.Contains(text, "fn two") {
		t.Errorf("too much is left:\n%s", text)
	}
	if result := w.check(results.Regressed, "./small"); result.Start.Outcome != results.Pass || result.Cause.Code != "E0282" {
		t.Errorf("got %+v", result)
	}
}

func TestShellHasTheSameInputsAndWalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("base", "1.0.0", fine)
	w.crate("app", "// first\n", `base = "1"`)
	url, _ := w.commit("app")
	w.want(0, comparing("run", "x", "--list", w.list(url))...)
	w.registry.PublishLibrary("base", "1.1.0", fine)
	w.crate("app", "// second\n", `base = "1"`)
	w.commit("app")

	command := w.command("shell", "x", url)
	command.Stdin = strings.NewReader("cat src/lib.rs; rustc -V; cargo check --frozen; grep -c . /proc/net/route; exit 7\n")
	got := w.start(command)()
	wantText(t, got.stdout+got.stderr, "// first", "rustc "+newRust, "base v1.0.0")
	if got.status != 7 || !strings.HasSuffix(got.stdout, "\n1\n") && !strings.HasSuffix(got.stdout, "\n0\n") {
		t.Errorf("want the shell's exit status and no route, got %s", got)
	}
}
