package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

// bash runs a script as a person would, without what make has put in the environment.
func bash(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	command := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	command.Dir = dir
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CGO_ENABLED=") || strings.HasPrefix(v, "MAKE") })
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// `make test-install` does the same with the packages, and with cgo at its default.
func TestGoInstallNeedsNoCheckoutAfterwards(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	dir := t.TempDir()
	bash(t, "../..", `mkdir "$1/checkout"; tar -c --exclude=./{.git,bin,dist,bench,demo-report} . | tar -xC "$1/checkout"`, dir)
	bash(t, dir, `CGO_ENABLED=0 GOBIN=$1/bin go install -C checkout -buildvcs=false ./cmd/...
		checkout/scripts/package-files.sh bin/cratequake share; rm -rf checkout`, dir)
	wantText(t, bash(t, dir, "zcat share/man1/{cratequake,cratequake-check,cargo-quake}.1.gz"), "--cap-lints", "exit code")
	wantText(t, bash(t, dir, ". share/completions/cratequake.bash; complete -p cratequake"), "__start_cratequake")
	wantMainJob(t, filepath.Join(dir, "bin"))
}

// wantMainJob needs all that the program carries with it: its parts for containers, and the report's pages.
func wantMainJob(t *testing.T, bin string) {
	w := newWorld(t)
	w.setenv("PATH", bin+":"+os.Getenv("PATH"))
	installed := func(status int, args ...string) outcome {
		t.Helper()
		command := w.command(args...)
		command.Path = filepath.Join(bin, "cratequake")
		got := w.start(command)()
		if got.status != status {
			t.Fatalf("cratequake %v: want exit status %d, got %s", args, status, got)
		}
		return got
	}
	w.registry.Publish(map[string]string{"Cargo.toml": manifest("steady"), "build.rs": "fn main() {}", "src/lib.rs": fine})
	list := w.list(w.crate("app", boxedWords, `steady = "0.1"`), w.crate("calm", fine, `steady = "0.1"`))
	got := installed(exitRegressed, comparing("run", "job", "--list", list, "--jobs", "1")...)
	wantText(t, got.stdout, "1 regressed, 1 unchanged", "E0282")
	// Either subject may get the slot first.
	if log := installed(0, "log", "job", "app").stdout + installed(0, "log", "job", "calm").stdout; !regexp.MustCompile(`units: .* reused=[1-9]`).MatchString(log) {
		t.Errorf("the dependency store was not used:\n%s\n%s", got.stderr, log)
	}
	installed(0, "report", "job", "--out", "report")
	wantText(t, bash(t, w.dir, "cat report/index.html; grep -rl E0282 report"), "<html")
	w.write(map[string]string{"app/cratequake.toml": "start = '" + oldRust + "'\nend = '" + newRust + "'\n"})
	if got := w.cargo("app/src", "quake", "--image", "host"); got.status != exitRegressed || !strings.Contains(got.stdout, "app: regressed") {
		t.Errorf("cargo quake: want the regression, got %s", got)
	}
}
