//go:build packages

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// TestMakeReleasedDatabase adds a database to testdata/databases. Real runs of this release fill it.
func TestMakeReleasedDatabase(t *testing.T) {
	w := newWorld(t)
	w.runEveryKindOfSubject()
	w.runFlaky()
	w.runAndInterrupt()

	neutral := strings.NewReplacer(w.home, "/home/user/cratequake", w.dir, "/home/user/src",
		testenv.Rust(t, oldRust), "/opt/rust/"+oldRust, testenv.Rust(t, newRust), "/opt/rust/"+newRust)
	text := neutral.Replace(string(valueOf(json.Marshal(allStored(t, home.At(w.home).Database())))(t)))
	for _, local := range []string{filepath.Dir(w.dir), valueOf(os.UserHomeDir())(t) + "/"} {
		if at := strings.Index(text, local); at >= 0 {
			t.Fatalf("a path of this machine is left: %.200s", text[at:])
		}
	}
	all := decoded[[]storedExperiment](t, []byte(text))
	for _, verdict := range results.Verdicts() {
		if !strings.Contains(text, fmt.Sprintf(`"verdict":%q`, verdict)) {
			t.Errorf("no result is %s", verdict)
		}
	}
	database := filepath.Join(t.TempDir(), "cratequake.db")
	storeAll(t, database, all)
	if t.Failed() {
		return
	}
	earlier, _ := filepath.Glob(releasedDatabases + "/*.db")
	name := fmt.Sprint(len(earlier) + 1)
	testenv.WriteFiles(t, releasedDatabases, map[string]string{
		name + ".db":   string(valueOf(os.ReadFile(database))(t)),
		name + ".json": string(valueOf(json.Marshal(allStored(t, database)))(t)) + "\n",
	})
}

func (w *world) runEveryKindOfSubject() {
	w.registry.PublishLibrary("clock", "0.3.0", boxedWords)
	w.registry.PublishLibrary("clock", "0.3.1", fine)
	w.registry.PublishLibrary("calm", "1.0.0", fine, `clock = "0.3"`)
	w.write(map[string]string{"locked/Cargo.lock": pinning(w, "locked", "clock", "0.3.0"), "invalid/Cargo.toml": "[package\n"})
	w.crate("repository", "pub fn größe(s: &str) -> std::str::Chars {\n    s.chars()\n}\n")
	url, _ := w.commit("repository")
	list := ""
	for _, name := range []string{
		"calm@1.0.0", "absent", url + "#main[all-features]", "./invalid",
		w.crate("locked", "", `clock = "0.3"`),
		w.crate("denying", "#![deny(warnings)]\n#[cfg(has_widgets)]\npub fn widgets() {}\npub fn letters(s: &str) -> std::str::Chars {\n    s.chars()\n}\n"),
		w.crate("crashing", "macro_rules! probe {\n    ($one:tt) => { pub fn crash() { break rust; } };\n    ($($many:tt)*) => {};\n}\nprobe!('r#a);\n"),
		w.crate("modern", "pub static ANSWER: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| 42);\n"),
		w.crate("gated", "#![feature(never_type)]\npub fn stop(never: !) -> u8 {\n    never\n}\n"),
		w.crate("quieter", "#![allow(boxed_slice_into_iter)]\n"),
		w.crate("reworded", "pub trait Shape {\n    fn make() -> Self;\n}\npub fn draw(_s: &dyn Shape) {}\n"),
	} {
		list += fmt.Sprintf("[[subject]]\nname = %q\n", name)
	}
	list += fmt.Sprintf("[[subject]]\nname = %q\nmemory = '256m'\n[[subject]]\nname = 'owner/repo'\nskip = true\n", w.crate("greedy", fine))
	w.write(map[string]string{"list.toml": list, "greedy/build.rs": "fn main() {\n    std::hint::black_box(vec![1u8; 2 << 30]);\n}\n"})
	w.want(exitRegressed, comparing("run", "everything", "--list", "list.toml")...)

	w.check(results.Regressed, w.crate("documented", "/// ```\n/// "+strings.ReplaceAll(boxedWords, "\n", " ")+"\n/// ```\n"+fine), "--thorough")

	w.want(0, "report", "everything", "--format", "crater", "--out", "exported")
	w.want(0, "import", "imported", "exported/results.json", "--logs", "exported")
	w.want(0, comparing("run", "shard", "--crates", "list:calm,clock", "--shard", "1/2", "--regressions-only",
		"--end", newRust+"+rustflags=-Aunused+patch=clock="+w.patchOfClock())...)

	w.write(map[string]string{"tested/build.rs": onOldRust + "fn main() {\n    println!(\"cargo:rustc-env=OLD={}\", on_old_rust());\n}\n"})
	w.check(results.Regressed, w.crate("tested", "#[test]\nfn is_old() {\n    assert_eq!(env!(\"OLD\"), \"true\");\n}\n"), "--mode", "test")
}

func (w *world) patchOfClock() string {
	w.write(map[string]string{"patch/Cargo.toml": strings.Replace(manifest("clock"), "0.1.0", "0.3.2", 1), "patch/src/lib.rs": fine})
	return "./patch"
}

func (w *world) runFlaky() {
	w.write(map[string]string{"moody/build.rs": asking})
	wait := w.start(w.command(comparing("check", w.crate("moody", fine))...))
	for _, reply := range []string{"pass", "fail", "pass", "fail", "pass", "pass"} {
		_, answer := w.question()
		answer(reply)
	}
	wait()
}

// runAndInterrupt leaves a final result, one that the network spoilt, and a subject that is only pinned.
func (w *world) runAndInterrupt() {
	w.registry.Intercept(func(answer http.ResponseWriter, request *http.Request) bool {
		switch {
		case strings.Contains(request.URL.Path, "/crates/waiting/"):
			<-request.Context().Done()
		case strings.Contains(request.URL.Path, "unlucky"):
			answer.WriteHeader(http.StatusInternalServerError)
		default:
			return false
		}
		return true
	})
	command := w.command(append(w.publishForResuming(), "--jobs", "2")...)
	wait := w.start(command)
	for deadline := time.Now().Add(5 * time.Minute); strings.Count(w.run("results", "unfinished").stdout, "\n") < 2; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			w.t.Fatal("two results did not come")
		}
	}
	_ = command.Process.Signal(os.Interrupt)
	if got := wait(); got.status != exitInterrupted {
		w.t.Fatal(got)
	}
}

// storeAll fills a new database, in whose free pages nothing of the first can linger.
func storeAll(t *testing.T, database string, all []storedExperiment) {
	ctx := t.Context()
	store := valueOf(results.Open(ctx, database))(t)
	var err error
	for _, stored := range all {
		err = errors.Join(err, store.Create(ctx, stored.Experiment, func(yield func(results.Entry, error) bool) {
			for _, listed := range stored.Subjects {
				if !yield(listed.Entry, nil) {
					return
				}
			}
		}))
		for _, listed := range stored.Subjects {
			if listed.Record != nil {
				listed.Record.Entry = valueOf(store.Entry(ctx, stored.Experiment.Name, listed.Entry.Subject))(t).ID
				err = errors.Join(err, store.Save(ctx, *listed.Record))
			}
		}
	}
	if err = errors.Join(err, store.Close()); err != nil {
		t.Fatal(err)
	}
}
