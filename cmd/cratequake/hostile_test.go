package main

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/results"
)

// hostileBuild is a crate that misbehaves in the same way on both sides.
type hostileBuild struct {
	name string
	// One of these is set: the body of a build script, of a macro or of a test.
	script, macro, test string
	// limits are lines of the subject's entry in the list.
	limits string
	// Without a reason, the crate builds.
	reason results.Reason
}

const (
	hostilePrelude = `#![allow(warnings)]
use std::{fs, io::{stderr, stdout, Write}, os::unix::fs::PermissionsExt, process::{Command, Stdio}};
fn sleeper() -> Command { let mut c = Command::new("sleep"); c.arg0(MARK).arg("600").stdout(Stdio::null()).stderr(Stdio::null()); c }
fn hang() -> ! { loop { std::thread::park() } }
fn megabytes(count: usize, mut to: impl Write) { for _ in 0..count { to.write_all(&[b'x'; 1 << 20]).unwrap() } }
fn lines(count: usize, mut to: impl Write) { for _ in 0..count { writeln!(to, "{}", "x".repeat(1000)).unwrap() } }
`
	littleDisk   = `disk = "16m"`
	littleMemory = `memory = "150m"`
)

func TestHostileBuildScriptsAndMacros(t *testing.T) {
	t.Parallel()
	runHostileBuilds(t, "check", []hostileBuild{
		{name: "endless-processes", script: `loop { sleeper().spawn().unwrap(); }`, reason: results.ReasonSandbox},
		{name: "outlives-cargo", script: `sleeper().process_group(0).spawn().unwrap();`},
		// Cargo waits for whoever holds a build script's output open.
		{name: "holds-cargo-up", script: `sleeper().stdout(Stdio::inherit()).spawn().unwrap();`, limits: `timeout = "3s"`, reason: results.ReasonTimeout},
		// Cargo collects a build script's output, and each line of a macro's, in its own memory.
		{name: "script-endless-stdout", script: `loop { lines(1, stdout()) }`, limits: littleMemory, reason: results.ReasonOOM},
		{name: "script-endless-line", script: `loop { megabytes(1, stderr()) }`, limits: littleMemory, reason: results.ReasonOOM},
		{name: "macro-floods-both", macro: `lines(10_000, stdout()); lines(10_000, stderr());`},
		// It also keeps a macro's stderr in the target folder.
		{name: "macro-endless-stderr", macro: `loop { lines(1, stderr()) }`, limits: littleDisk, reason: results.ReasonDisk},
		{name: "empty-files", script: `for n in 0..9_000 { fs::write(format!("/tmp/{n}"), "").unwrap() } hang()`, limits: littleDisk, reason: results.ReasonDisk},
		{
			name: "deleted-and-open", limits: littleDisk, reason: results.ReasonDisk,
			script: `let file = fs::File::create("/tmp/f").unwrap(); fs::remove_file("/tmp/f").unwrap(); megabytes(40, &file); hang()`,
		},
		{
			name: "locked-folder", limits: littleDisk, reason: results.ReasonDisk,
			script: `fs::create_dir("/tmp/d").unwrap(); let file = fs::File::create("/tmp/d/f").unwrap();
				fs::set_permissions("/tmp/d", fs::Permissions::from_mode(0)).unwrap(); megabytes(40, file); hang()`,
		},
	})
}

func TestHostileTests(t *testing.T) {
	t.Parallel()
	runHostileBuilds(t, "test", []hostileBuild{
		{name: "test-floods-one-line", test: `megabytes(400, stdout()); lines(2_000, stderr());`},
		{name: "test-endless-output", test: `loop { lines(1, stdout()); lines(1, stderr()) }`, limits: `timeout = "2s"`, reason: results.ReasonTimeout},
	})
}

// runHostileBuilds puts the crates into one list, with an honest regression after them that must be found as usual.
func runHostileBuilds(t *testing.T, mode string, builds []hostileBuild) {
	const logSize, mostMemory = 200 << 10, 384 << 20
	w, mark := newWorld(t), rand.Text()
	list, want := "", map[string]results.Verdict{"next": results.Regressed}
	for _, build := range builds {
		list += fmt.Sprintf("[[subject]]\nname = %q\n%s\n", build.write(w, mark), build.limits)
		if want[build.name] = results.Inconclusive; build.reason == "" {
			want[build.name] = results.Unchanged
		}
	}
	w.write(map[string]string{"list.toml": list + fmt.Sprintf("[[subject]]\nname = %q\n", w.crate("next", boxedWords))})

	peak := w.runLeavingNothing(exitRegressed, comparing("run", "hostile", "--list", "list.toml", "--mode", mode,
		"--as-is", "--jobs", "3", "--max-processes", "64", "--max-log-size", fmt.Sprint(logSize)))
	if t.Logf("cratequake took %d MiB", peak>>20); peak > mostMemory {
		t.Error("that is too much memory")
	}
	got := w.wantVerdicts("hostile", want)
	for _, build := range builds {
		if got[build.name].Reason != build.reason {
			t.Errorf("%s: want the reason %q, got %+v", build.name, build.reason, got[build.name])
		}
		log := w.want(0, "log", "hostile", got[build.name].Subject, "--side", "end").stdout
		if len(log) > logSize {
			t.Errorf("%s: the log takes %d bytes", build.name, len(log))
		}
		if strings.Contains(build.name, "floods") && !strings.Contains(log, "lines left out]") {
			t.Errorf("%s: the flood did not reach the log:\n%s", build.name, log)
		}
	}
	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commandLines {
		if text, _ := os.ReadFile(path); strings.HasPrefix(string(text), mark) {
			t.Errorf("a build's process is still running: %s", path)
		}
	}
}

func (b hostileBuild) write(w *world, mark string) (subject string) {
	prelude := hostilePrelude + fmt.Sprintf("use std::os::unix::process::CommandExt;\nconst MARK: &str = %q;\n", mark)
	switch {
	case b.macro != "":
		w.write(map[string]string{
			b.name + "/m/Cargo.toml": manifest("m") + "[lib]\nproc-macro = true\n",
			b.name + "/m/src/lib.rs": prelude + "#[proc_macro] pub fn m(input: proc_macro::TokenStream) -> proc_macro::TokenStream {" + b.macro + " input }",
		})
		return w.crate(b.name, "#[cfg(not(test))] m::m!();", `m = { path = "m" }`)
	case b.test != "":
		return w.crate(b.name, prelude+"#[test] fn hostile() {"+b.test+"}")
	}
	w.write(map[string]string{b.name + "/build.rs": prelude + "fn main() {" + b.script + "}"})
	return w.crate(b.name, fine)
}

// runLeavingNothing insists that a command leaves no container and no scratch folder, and returns the most memory that it took.
func (w *world) runLeavingNothing(status int, args []string) (peak int) {
	w.t.Helper()
	command, scratch := w.command(args...), filepath.Join(w.home, "cache", "scratch")
	wait, ended := w.start(command), make(chan outcome)
	go func() { ended <- wait() }()
	owner := ""
	for {
		select {
		case got := <-ended:
			if got.status != status || owner == "" || peak == 0 {
				w.t.Fatalf("want exit status %d and a look at the running process, got %s", status, got)
			}
			left, _ := os.ReadDir(scratch)
			if containers := containersOf(w.t, owner); containers != "" || len(left) > 0 {
				w.t.Errorf("left behind: containers %q, folders %v", containers, left)
			}
			return peak
		case <-time.After(20 * time.Millisecond):
		}
		if areas, _ := os.ReadDir(scratch); len(areas) > 0 {
			owner = areas[0].Name()
		}
		// The figure that comes with the exit status would include this process's own peak.
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		_, figure, _ := strings.Cut(string(state), "VmHWM:")
		kilobytes := 0
		_, _ = fmt.Sscan(figure, &kilobytes)
		peak = max(peak, kilobytes<<10)
	}
}

func TestHostileArchivesAndGitTrees(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	host := filepath.Join(w.dir, "host")
	w.write(map[string]string{"host/config.toml": "# belongs to the host\n"})
	before := digests(t, host)
	climb := strings.Repeat("../", 30) + host[1:]

	publish := func(name, file, text string) {
		w.registry.Publish(map[string]string{"Cargo.toml": manifest(name), "src/lib.rs": fine, file: text})
	}
	publish("crate-dots", climb+"/config.toml", "overwritten")
	publish("crate-bomb", "zeros", strings.Repeat("\x00", 16<<20))
	publish("crate-links", "out/config.toml", "overwritten")
	w.registry.AddLinks(map[string]string{"out": host, "Cargo.lock": climb + "/config.toml"})

	w.crate("git-links", fine)
	for link, target := range map[string]string{"Cargo.lock": host + "/config.toml", ".cargo": climb} {
		if err := os.Symlink(target, filepath.Join(w.dir, "git-links", link)); err != nil {
			t.Fatal(err)
		}
	}
	links, _ := w.commit("git-links")
	// Cargo unpacks a dependency itself, in a container, and passes over such a file.
	list := w.list("crate-dots", "crate-bomb", "crate-links", w.crate("dependency-dots", fine, `crate-dots = "0.1"`), links,
		w.nestedRepository("git-dots", ".."), w.nestedRepository("git-bomb", strings.Fields("0 1 2 3 4 5 6 7 8 9")...))

	w.runLeavingNothing(0, comparing("run", "trees", "--list", list, "--max-source-size", "4m"))
	got := w.wantVerdicts("trees", map[string]results.Verdict{
		"crate-dots": results.Broken, "crate-bomb": results.Broken, "crate-links": results.Unchanged, "dependency-dots": results.Unchanged,
		"git-dots": results.Broken, "git-bomb": results.Broken, "git-links": results.Unchanged,
	})
	for name, says := range map[string]string{
		"crate-dots": "leads out of its folder", "crate-bomb": "--max-source-size", "crate-links": `dropped the link "Cargo.lock"`,
		"git-dots": "git itself would refuse", "git-bomb": "--max-source-", "git-links": `dropped the link ".cargo"`,
	} {
		wantText(t, w.want(0, "log", "trees", got[name].Subject).stdout, says)
	}
	if digests(t, host) != before {
		t.Error("a file of the host was changed")
	}
}

// nestedRepository has twelve levels of folders, each of which holds the next under all the names. Git would not make it by itself.
func (w *world) nestedRepository(folder string, names ...string) (url string) {
	w.crate(folder, fine)
	url, _ = w.commit(folder)
	inner := w.git(folder, "rev-parse", "HEAD^{tree}")
	for range 12 {
		hash, err := hex.DecodeString(inner)
		if err != nil {
			w.t.Fatal(err)
		}
		listing := ""
		for _, name := range slices.Sorted(slices.Values(names)) {
			listing += "40000 " + name + "\x00" + string(hash)
		}
		w.write(map[string]string{"listing": listing})
		inner = w.git(folder, "hash-object", "-w", "-t", "tree", "--literally", "../listing")
	}
	w.git(folder, "update-ref", "HEAD", w.git(folder, "commit-tree", "-m", "nested", inner))
	return url
}
