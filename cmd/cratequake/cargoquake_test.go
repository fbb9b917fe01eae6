package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

// cargo runs a real cargo in a folder of the world.
func (w *world) cargo(folder string, args ...string) outcome {
	w.t.Helper()
	command := exec.Command(filepath.Join(testenv.Rust(w.t, newRust), "bin", "cargo"), args...)
	command.Dir, command.Env = filepath.Join(w.dir, folder), w.env
	return w.start(command)()
}

func TestCargoQuake(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	w := newBareWorld(t)
	bin := t.TempDir()
	if output, err := exec.Command("go", "build", "-o", bin, "../cargo-quake").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	w.setenv("PATH", bin)
	wantText(t, w.cargo("", "quake").stderr, "install cratequake")
	if err := os.Symlink(w.command().Path, filepath.Join(bin, "cratequake")); err != nil {
		t.Fatal(err)
	}
	w.setenv("PATH", bin+":"+os.Getenv("PATH"))
	app := filepath.Join(w.dir, w.crate("app", boxedWords))
	w.crate("other", fine)

	for _, c := range []struct {
		folder, args string
		status       int
		want         string
	}{
		{"", "quake --help", 0, "  cargo quake [command]"},
		{"", "help quake", 0, "Without a command it runs check"},
		{"", "quake run --help", 0, "  cargo quake run NAME"},
		{"", "quake -V", 0, "cargo quake version "},
		{"", "quake --json version", 0, `{"version":`},
		{"app/src", "quake --dry-run", 0, app + "\n"},
		{"app/src", "quake --json --dry-run --all-features", 0, app + `[all-features]"}`},
		{"app/src", "quake check --dry-run", 0, app + "\n"},
		{"other", "quake ../app --dry-run", 0, app + "\n"},
		{"other", "quake --manifest-path ../app/Cargo.toml --dry-run", 0, app + "\n"},
		{"other", "quake check serde --dry-run", 0, "serde\n"},
		{"other", "quake --manifest-path absent/Cargo.toml", exitBadInput, "there is no manifest"},
		{"", "quake", exitBadInput, "there is no Cargo.toml in"},
		{"app", "quake chek", exitBadInput, `unknown command "chek"`},
		{"app", "quake --stert beta", exitBadInput, "see `cargo quake check --help`"},
	} {
		if got := w.cargo(c.folder, strings.Fields(c.args)...); got.status != c.status || !strings.Contains(got.stdout+got.stderr, c.want) {
			t.Errorf("cargo %s: want exit status %d and %q, got %s", c.args, c.status, c.want, got)
		}
	}
}

func TestCheckFindsWhatTheUserMeans(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	app := filepath.Join(w.dir, w.crate("app", fine))
	w.write(map[string]string{"app/tools/gen/Cargo.toml": manifest("gen"), "empty/notes.txt": ""})
	for folder, want := range map[string]string{"app": app, "app/src": app, "app/tools": app + "/tools", "empty": filepath.Join(w.dir, "empty")} {
		command := w.command("check", "--dry-run")
		command.Dir = filepath.Join(w.dir, folder)
		if got := w.start(command)(); got.stdout != want+"\n" {
			t.Errorf("in %s: want %s, got %s", folder, want, got)
		}
	}
	wantText(t, w.want(0, "check", "mine", "--dry-run").stderr, "mine is taken as a crate in the registry", "./mine")
	wantText(t, resultInFull(results.Result{Subject: "mine", Revision: "0.3.1", Verdict: results.Unchanged}, "x"), "\n  release 0.3.1\n")
}
