package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"cratequake/results"
)

func TestRunOnEveryKindOfSubject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("steady", "1.0.0", fine)
	w.crate("inner", boxedWords)
	inner, _ := w.commit("inner")
	w.crate("outer", "pub use inner::count;\n", `inner = { path = "inner" }`, `steady = "1"`)
	w.git("outer", "init", "-q")
	w.git("outer", "submodule", "add", "-q", inner, "inner")
	outer, pinned := w.commit("outer")
	w.write(map[string]string{"subjects.toml": `subjects = ["` + outer + `", "steady", "no-such-crate", "./missing", { name = "./outer", skip = true }]`})

	first := w.want(exitRegressed, comparing("run", "first", "--list", "subjects.toml")...)
	wantText(t, first.stdout, outer+": regressed (dependency): inner 0.1.0: E0282",
		"Compared 2 of 5 subjects: 1 regressed, 1 unchanged.", "Not compared: 2 broken (2 source), 1 skipped.", "\n  no-such-crate: ")
	wantText(t, first.stderr, "[5/5] ")
	stored := decodeLines[results.Result](t, w.want(0, "results", "first", "--verdict", "regressed", "--json").stdout)
	if len(stored) != 1 || stored[0].Revision != pinned || stored[0].Added[0].File != "inner/src/lib.rs" {
		t.Fatalf("want the regression at %s, got %+v", pinned, stored)
	}
	wantText(t, w.want(0, "list").stdout, "first", "5/5")
	wantText(t, w.want(0, "log", "first", outer, "--side", "end").stdout, "== fetch", "== end build", "error[E0282]", "could not compile")
	if log := w.want(0, "log", "first", outer, "--side", "start").stdout; strings.Contains(log, "E0282") {
		t.Errorf("the start side's log shows the end side's error:\n%s", log)
	}

	t.Run("resuming repeats nothing and keeps the exit status", func(t *testing.T) {
		for _, args := range [][]string{comparing("run", "first", "--list", "subjects.toml", "--json"), {"run", "first", "--json"}} {
			if again := w.in(t).want(exitRegressed, args...); again.stdout != "" {
				t.Errorf("finished subjects ran again: %s", again)
			}
		}
	})
	t.Run("other settings are refused by name", func(t *testing.T) {
		w := w.in(t)
		wantText(t, w.want(exitBadInput, comparing("run", "first", "--list", "subjects.toml", "--mode", "test")...).stderr, "--mode was check and is now test")
		wantText(t, w.want(exitBadInput, "run", "first", "--memory", "2g").stderr, "--memory was 1.5g and is now 2g")
		wantText(t, w.want(exitBadInput, comparing("run", "first", "--list", w.list("steady"))...).stderr, "the list has changed")
	})
	t.Run("retry keeps commits, versions and lockfiles", func(t *testing.T) {
		w := w.in(t)
		w.registry.PublishLibrary("steady", "1.1.0", fine)
		w.write(map[string]string{"outer/src/lib.rs": ""})
		w.commit("outer")
		w.want(exitRegressed, comparing("run", "again", "--crates", "retry:first", "--verdict", "regressed,unchanged", "--no-cache")...)
		got := w.wantVerdicts("again", map[string]results.Verdict{"outer": results.Regressed, "steady": results.Unchanged})
		if got["outer"].Revision != pinned || got["steady"].Revision != "1.0.0" {
			t.Errorf("the revisions moved: %+v", got)
		}
		wantText(t, w.want(0, "log", "again", outer, "--lockfile").stdout, "name = \"steady\"\nversion = \"1.0.0\"")
	})
	t.Run("every format is written", func(t *testing.T) {
		for _, format := range []string{"html", "markdown", "crater", "junit", "sarif", "csv", "stages"} {
			entry := strings.TrimSpace(w.in(t).want(0, "report", "first", "--out", format, "--format", format).stdout)
			if text, err := os.ReadFile(filepath.Join(w.dir, entry)); err != nil || len(text) == 0 {
				t.Errorf("%s: %s is empty or missing: %v", format, entry, err)
			}
		}
	})
	t.Run("a crater report comes back with the same cause", func(t *testing.T) {
		w := w.in(t)
		w.want(0, "report", "first", "--out", "exported", "--format", "crater")
		w.want(0, "import", "imported", "exported/results.json", "--logs", "exported")
		if causes := w.causes("imported"); len(causes) != 1 || causes[0].Code != "E0282" {
			t.Errorf("got %+v", causes)
		}
		wantText(t, w.want(exitBadInput, "run", "imported").stderr, "imported from crater")
	})
	t.Run("delete", func(t *testing.T) {
		w.in(t).want(0, "delete", "again")
		wantText(t, w.in(t).want(exitBadInput, "results", "again").stderr, "there is no experiment")
	})
}

func TestStoppedRunResumes(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]struct {
		signal syscall.Signal
		status int
	}{"Ctrl-C": {syscall.SIGINT, exitInterrupted}, "kill -9": {syscall.SIGKILL, -1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.write(map[string]string{"slow/build.rs": asking})
			w.want(0, comparing("run", "warm", "--list", w.list(w.crate("quick", fine)))...)
			args := comparing("run", "stopped", "--json", "--list", w.list("./quick", w.crate("slow", fine)))
			command := w.command(args...)
			wait := w.start(command)
			w.question()
			for len(w.results("stopped")) == 0 {
				continue
			}
			wantText(t, w.want(exitBadInput, args...).stderr, "being run by another process")
			areas, _ := os.ReadDir(filepath.Join(w.home, "cache", "scratch"))
			if len(areas) != 1 || containersOf(t, areas[0].Name()) == "" {
				t.Fatalf("want one process with a container, got %v", areas)
			}
			if err := command.Process.Signal(stop.signal); err != nil {
				t.Fatal(err)
			}
			if got := wait(); got.status != stop.status {
				t.Fatalf("want exit status %d, got %s", stop.status, got)
			}

			wait = w.start(w.command(args...))
			for range 2 {
				_, answer := w.question()
				answer("pass")
			}
			if resumed := decodeOne[results.Result](t, wait()); filepath.Base(resumed.Subject) != "slow" {
				t.Errorf("a finished subject ran again: %+v", resumed)
			}
			w.wantVerdicts("stopped", map[string]results.Verdict{"quick": results.Unchanged, "slow": results.Unchanged})
			left, _ := os.ReadDir(filepath.Join(w.home, "cache", "scratch"))
			if containers := containersOf(t, areas[0].Name()); containers != "" || len(left) > 0 {
				t.Errorf("left behind: containers %q, folders %v", containers, left)
			}
		})
	}
}

func containersOf(t *testing.T, owner string) string {
	t.Helper()
	ids, err := exec.Command("docker", "ps", "-aq", "--filter", "label=cratequake.owner="+owner).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(ids))
}

func TestKilledContainerIsNoRegression(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{"app/build.rs": asking})
	wait := w.start(w.command(comparing("check", w.crate("app", fine), "--json")...))
	_, answer := w.question()
	answer("pass")
	w.question()
	areas, _ := os.ReadDir(filepath.Join(w.home, "cache", "scratch"))
	if output, err := exec.Command("docker", "kill", containersOf(t, areas[0].Name())).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for range 2 {
		_, answer := w.question()
		answer("pass")
	}
	if result := decodeOne[results.Result](t, wait()); result.Verdict != results.Unchanged {
		t.Errorf("want the subject tried again, got %+v", result)
	}
}

func TestWorkspaceMemberIsBuiltWithinItsWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{
		"Cargo.toml":    "[workspace]\nresolver = \"2\"\nmembers = [\"a\", \"b\"]\n\n[workspace.package]\nedition = \"2021\"\n",
		"a/Cargo.toml":  "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition.workspace = true\n",
		"a/src/lib.rs":  boxedWords,
		"target/unread": "",
	})
	w.crate("b", fine)
	got := w.want(exitRegressed, comparing("check", "./a", "./b")...)
	wantText(t, got.stdout, "/a: regressed (compiler), confirmed", "error[E0282]: type annotations needed", "/b: unchanged", "Compared 2 of 2")
	if result := w.check(results.Regressed, "./a"); result.Added[0].File != "src/lib.rs" {
		t.Errorf("want a path from the subject's root, got %+v", result.Added)
	}
}

// Builds are reused after the first, so each further form costs little.
func TestEveryFormOfListAndSelection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("base", "1.0.0", fine)
	w.registry.PublishLibrary("user", "1.0.0", "pub use base::one;\n", `base = "1"`)
	w.registry.SetDownloads("base", 100)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("Our crates\r\n\r\nOwner;CRATE\r\nme;\"user\"\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	w.write(map[string]string{
		"text.txt": "# ours\nuser # the one\nUser\n", "excel.csv": string(wide), "tabs.tsv": "id\tname\n1\tuser\n",
		"options.toml": "[[subject]]\nname = \"user\"\nmemory = \"1536m\"\n", "retry-regressed-list.txt": "user\n",
		"config.toml": "[crates]\nbase = { skip = true }\n",
	})
	w.registry.Intercept(serving("/list.txt", "reg/user/1.0.0\n"))
	unchanged := func(names ...string) map[string]results.Verdict {
		want := map[string]results.Verdict{}
		for _, name := range names {
			want[name] = results.Unchanged
		}
		return want
	}
	for _, form := range []struct {
		args string
		want map[string]results.Verdict
	}{
		{"--list text.txt", unchanged("user")},
		{"--list excel.csv", unchanged("user")},
		{"--list tabs.tsv", unchanged("user")},
		{"--list options.toml", unchanged("user")},
		{"--list retry-regressed-list.txt", unchanged("user")},
		{"--list -", unchanged("user")},
		{"--list " + w.registry.URL + "/list.txt", unchanged("user@1.0.0")},
		{"--crates top-1", unchanged("base@1.0.0")},
		{"--crates random-2 --seed 7", unchanged("base@1.0.0", "user@1.0.0")},
		{"--crates full --overrides config.toml", map[string]results.Verdict{"base@1.0.0": results.Skipped, "user@1.0.0": results.Unchanged}},
		{"--crates list:base,user", unchanged("base", "user")},
		{"--crates dependents:base", unchanged("user@1.0.0")},
	} {
		command := w.command(comparing("run", append(strings.Fields(form.args), "form", "--dump", w.registry.DumpURL())...)...)
		command.Stdin = strings.NewReader("user\n")
		if got := w.start(command)(); got.status != 0 {
			t.Fatalf("%s: %s", form.args, got)
		}
		w.wantVerdicts("form", form.want)
		w.want(0, "delete", "form")
	}
}
