package main

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestBadInputGetsOneClearLine(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	w.setenv("DOCKER_HOST", "unix://"+filepath.Join(w.dir, "no-engine.sock"))
	w.crate("app", fine)
	w.write(map[string]string{"empty.txt": "# nothing\n", "bad.txt": "serde\nnot a subject!\n", "accepted.txt": "0123456789ab\n"})
	for args, want := range map[string]string{
		"frobnicate":                         "unknown command",
		"chek":                               `"cratequake"; perhaps you meant check; see`,
		"run x list.txt":                     "--list subjects.txt",
		"check --no-such-flag":               "cratequake check --help",
		"check ./app":                        "start Docker",
		"check app":                          "./app",
		"check ./absent":                     "there is no folder",
		"check ./app --features a][target=b": "cannot contain brackets",
		"check ./app --mode bench":           "use check, build",
		"check ./app --memory lots":          "--memory",
		"check ./app --memory 512":           "give it a unit",
		"check ./app --timeout 0s":           "--timeout must be above zero",
		"check ./app --cap-lints loud":       "use allow, warn",
		"check ./app --end beta+colour=red":  "--end",
		"check ./app --pr 1 --start stable":  "remove --start",
		"check ./app --accept accepted.txt":  "line 1 gives no reason",
		"run":                                "NAME is missing",
		"run x":                              "--list or --crates",
		"run a/b --list empty.txt":           "is not a valid experiment name",
		"run x --list absent.txt":            "absent.txt",
		"run x --list empty.txt":             "contains no subject",
		"run x --list bad.txt":               "line 2",
		"run x --list bad.txt --crates full": "remove one",
		"run x --crates most":                "top-N",
		"run x --crates retry:absent":        "there is no experiment",
		"results absent":                     "cratequake list",
		"results absent --verdict good":      "there is no verdict",
		"log absent serde --side left":       "use start or end",
		"report absent":                      "--out DIR",
		"publish absent":                     "--to DIR",
		"bisect ./app --among 1.79.0":        "at least two",
		"reduce ./app --out app":             "not an empty folder",
		"reduce ./app --out app/small":       "never written to",
		"check ./app --accept /dev/zero":     "larger than the limit of 4MiB",
		"explain absent.log":                 "check the log's path",
		"toolchain link mine .":              "bin/rustc",
	} {
		got := w.run(strings.Fields(args)...)
		if got.status != exitBadInput || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, want) {
			t.Errorf("cratequake %s: want exit status 2 and one line with %q, got %s", args, want, got)
		}
	}
	if listed := w.want(0, "list", "--all", "--json"); listed.stdout != "" {
		t.Errorf("bad input left an experiment: %s", listed)
	}
	wantText(t, w.want(exitUnfinished, "doctor").stdout, "FAIL  docker", "start Docker")
}

func TestBadToolchainIsRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	list := w.list(w.crate("app", fine))
	wantText(t, w.want(exitBadInput, comparing("run", "x", "--list", list, "--end", "1.999.0")...).stderr, "1.999.0")
	wantText(t, w.want(exitBadInput, comparing("run", "x", "--list", list, "--end", newRust+"+rustflags=--no-such-flag")...).stderr, "no-such-flag")
	wantText(t, w.want(exitBadInput, comparing("run", "x", "--list", list, "--end", newRust+"+cargoflags=--no-such-flag")...).stderr, "no-such-flag")
	if listed := w.want(0, "list", "--json"); listed.stdout != "" {
		t.Errorf("an experiment was stored: %s", listed)
	}
	wantText(t, w.want(0, "doctor", "--image", "host").stdout, "ok    sandbox")
}

func TestDryRunNeedsNoDockerAndStoresNothing(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	w.setenv("DOCKER_HOST", "unix://"+filepath.Join(w.dir, "no-engine.sock"))
	list := w.list("https://github.com/Owner/Repo.git/", "owner/repo", "reg/time/0.3.34", "https://me:secret@example.org/x.git#v1")
	got := w.want(0, "run", "x", "--list", list, "--dry-run")
	if want := "Owner/Repo\ntime@0.3.34\nhttps://example.org/x.git#v1\n"; got.stdout != want {
		t.Errorf("got %q, want %q", got.stdout, want)
	}
	if _, err := os.Stat(w.home); err == nil {
		t.Error("the home was created")
	}
}

func TestExplain(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	w.write(map[string]string{"build.log": "copying error.h\nx.c:1:10: fatal error: zlib.h: No such file or directory\nmake: *** [all] Error 1\n"})
	wantText(t, w.want(0, "explain", "build.log", "--json").stdout, "zlib.h", `"line":2`)
}

func TestABuildsTextStaysTextInEveryOutput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	summary := filepath.Join(w.dir, "out", "summary.md")
	w.setenv("GITHUB_STEP_SUMMARY", summary)
	const text = `MARK \u{9b}31m \u{202e} \u{200b} \u{e0041} \u{ffff} \u{2028} ##[error]x \r\n::error::x\n  ::add-mask::x\r::warning::x`
	w.write(map[string]string{
		"out/.keep":    "",
		"app/build.rs": onOldRust + `fn main() { if !on_old_rust() { eprintln!("error: {}", "` + text + `"); std::process::exit(1) } }`,
	})
	first := w.want(exitRegressed, comparing("run", "x", "--list", w.list(w.crate("app", fine)))...)
	outputs := map[string]string{"run": first.stdout + first.stderr}
	for _, command := range []string{"results x", "causes x", "log x app", "log x --grep x"} {
		for _, form := range []string{command, command + " --json"} {
			got := w.want(0, strings.Fields(form)...)
			outputs[form] = got.stdout + got.stderr
		}
	}
	for format := range strings.FieldsSeq("html crater markdown junit sarif csv stages") {
		w.want(0, "report", "x", "--format", format, "--out", filepath.Join("out", format))
	}
	w.want(0, "publish", "x", "--to", filepath.Join("out", "published"))
	maps.Copy(outputs, filesOf(t, filepath.Join(w.dir, "out")))
	acts := regexp.MustCompile(`(?m)^\s*::[\w-]+::|##\[|[\r\x{9b}\x{202e}\x{200b}\x{e0041}\x{ffff}\x{2028}]`)
	for name, output := range outputs {
		if found := acts.FindString(output); found != "" && !strings.HasSuffix(name, ".zst") {
			t.Errorf("%s holds %+q", name, found)
		}
	}
	for _, name := range []string{"run", "log x app", "results x --json", "summary.md", "junit/junit.xml", "stages/stages.jsonl"} {
		wantText(t, outputs[name], "MARK")
	}
}
