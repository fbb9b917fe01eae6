package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cratequake/internal/registry/registrytest"
	"cratequake/internal/testenv"
	"cratequake/internal/testenv/apttest"
	"cratequake/results"
)

// The test binary is also the product: tests start it again with this variable set.
const asProduct = "CRATEQUAKE_TEST_AS_PRODUCT"

func TestMain(m *testing.M) {
	if os.Getenv(asProduct) != "" {
		main()
	}
	os.Exit(m.Run())
}

// world is a home of its own, in which every server that the product knows of is on loopback.
type world struct {
	t        *testing.T
	dir      string
	home     string
	env      []string
	registry *registrytest.Registry
}

// newBareWorld has no toolchains, and so needs no real parts.
func newBareWorld(t *testing.T) *world {
	t.Helper()
	nothing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)
	w := &world{t: t, dir: t.TempDir(), registry: registrytest.New(t)}
	w.home = filepath.Join(t.TempDir(), "my home")
	w.env = []string{
		asProduct + "=1", "CRATEQUAKE_HOME=" + w.home, "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "CARGO_HOME=" + w.registry.CargoHome(), "CASE_HOST_SECRET=1",
		"RUSTUP_DIST_SERVER=" + nothing.URL, "CRATEQUAKE_CI_URL=" + nothing.URL, "GITHUB_API_URL=" + nothing.URL,
		"APT_CONFIG=" + apttest.Config(t),
	}
	return w
}

// The releases that most tests compare. boxedWords builds on the first and not on the second.
const (
	oldRust = "1.79.0"
	newRust = "1.95.0"
)

func newWorld(t *testing.T, moreReleases ...string) *world {
	t.Helper()
	testenv.Real(t)
	w := newBareWorld(t)
	for _, release := range append(moreReleases, oldRust, newRust) {
		w.want(0, "toolchain", "link", release, testenv.Rust(t, release))
	}
	return w
}

// in is the same world, reporting to a subtest.
func (w *world) in(t *testing.T) *world {
	copied := *w
	copied.t = t
	return &copied
}

func (w *world) setenv(name, value string) { w.env = append(w.env, name+"="+value) }

func (w *world) command(args ...string) *exec.Cmd {
	executable, err := os.Executable()
	if err != nil {
		w.t.Fatal(err)
	}
	command := exec.Command(executable, args...)
	command.Dir, command.Env = w.dir, w.env
	return command
}

type outcome struct {
	status         int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%s\nstderr:\n%s", o.status, o.stdout, o.stderr)
}

// start returns a function that waits for the command.
func (w *world) start(command *exec.Cmd) func() outcome {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		w.t.Fatal(err)
	}
	wait := sync.OnceValue(func() outcome {
		if err := command.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			w.t.Error(err)
		}
		return outcome{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	})
	w.t.Cleanup(func() {
		_ = command.Process.Signal(os.Interrupt)
		wait()
	})
	return wait
}

func (w *world) run(args ...string) outcome {
	w.t.Helper()
	return w.start(w.command(args...))()
}

func (w *world) want(status int, args ...string) outcome {
	w.t.Helper()
	got := w.run(args...)
	if got.status != status {
		w.t.Fatalf("cratequake %s: want exit status %d, got %s", strings.Join(args, " "), status, got)
	}
	return got
}

// comparing completes a command that builds. Later flags override these.
func comparing(command string, args ...string) []string {
	return append([]string{command, "--start", oldRust, "--end", newRust, "--image", "host"}, args...)
}

func decodeLines[T any](t *testing.T, text string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("stdout has a line that is not JSON (%v): %s", err, line)
		}
		values = append(values, value)
	}
	return values
}

func decodeOne[T any](t *testing.T, got outcome) T {
	t.Helper()
	values := decodeLines[T](t, got.stdout)
	if len(values) != 1 {
		t.Fatalf("want one line of JSON, got %s", got)
	}
	return values[0]
}

// check runs `check` on one subject and insists on a verdict.
func (w *world) check(verdict results.Verdict, args ...string) results.Result {
	w.t.Helper()
	got := w.run(comparing("check", append(args, "--json")...)...)
	result := decodeOne[results.Result](w.t, got)
	if result.Verdict != verdict {
		w.t.Fatalf("want %s, got %s", verdict, got)
	}
	return result
}

// results maps the last part of each subject's name to its stored result.
func (w *world) results(experiment string) map[string]results.Result {
	w.t.Helper()
	found := map[string]results.Result{}
	for _, result := range decodeLines[results.Result](w.t, w.want(0, "results", experiment, "--json").stdout) {
		found[filepath.Base(result.Subject)] = result
	}
	return found
}

func (w *world) wantVerdicts(experiment string, want map[string]results.Verdict) map[string]results.Result {
	w.t.Helper()
	got := w.results(experiment)
	for name, verdict := range want {
		if got[name].Verdict != verdict {
			w.t.Errorf("%s: want %s, got %+v", name, verdict, got[name])
		}
	}
	if len(got) != len(want) {
		w.t.Errorf("want %d results, got %d", len(want), len(got))
	}
	return got
}

func (w *world) causes(args ...string) []results.Group {
	w.t.Helper()
	return decodeLines[results.Group](w.t, w.want(0, append([]string{"causes", "--json"}, args...)...).stdout)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const (
	fine       = "pub fn one() -> u32 {\n    1\n}\n"
	boxedWords = `pub fn count(words: &[&str]) -> usize {
    let owned = words.iter().map(|w| w.to_string()).collect::<Box<_>>();
    owned.len()
}
`
	// onOldRust is a function for build scripts.
	onOldRust = `
#[allow(dead_code)]
fn on_old_rust() -> bool {
    let version = std::process::Command::new(std::env::var("RUSTC").unwrap()).arg("-V").output().unwrap();
    String::from_utf8(version.stdout).unwrap().contains("1.79")
}
`
)

func manifest(name string, dependencies ...string) string {
	return fmt.Sprintf("[package]\nname = %q\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[dependencies]\n%s\n", name, strings.Join(dependencies, "\n"))
}

func (w *world) write(files map[string]string) { testenv.WriteFiles(w.t, w.dir, files) }

// crate writes a library into a folder of that name, and returns it as a subject.
func (w *world) crate(name, source string, dependencies ...string) string {
	w.write(map[string]string{name + "/Cargo.toml": manifest(name, dependencies...), name + "/src/lib.rs": source})
	return "./" + name
}

func (w *world) list(subjects ...string) string {
	w.write(map[string]string{"list.txt": strings.Join(subjects, "\n") + "\n"})
	return "list.txt"
}

func (w *world) git(folder string, args ...string) string {
	w.t.Helper()
	settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always", "-c", "init.defaultBranch=main"}
	command := exec.Command("git", append(settings, args...)...)
	command.Dir, command.Env = filepath.Join(w.dir, folder), w.env
	output, err := command.CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// commit makes a folder a repository if it is none, commits all in it, and returns its URL and the commit.
func (w *world) commit(folder string) (url, sha string) {
	w.git(folder, "init", "-q")
	w.git(folder, "add", "-A")
	w.git(folder, "commit", "-qm", "change")
	return "file://" + filepath.Join(w.dir, folder), w.git(folder, "rev-parse", "HEAD")
}

// asking is a build script that does as the test tells it, which is the only way to make chance repeatable.
const asking = `
fn main() {
    std::fs::write("/tmp/question", "").unwrap();
    loop {
        match std::fs::read_to_string("/tmp/answer").as_deref() {
            Ok("pass") => return,
            Ok("fail") => panic!("the widget server did not answer"),
            _ => std::thread::sleep(std::time::Duration::from_millis(20)),
        }
    }
}
`

// question waits for a build of asking, and returns its side and a function that answers it.
func (w *world) question() (side string, answer func(string)) {
	w.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		asked, _ := filepath.Glob(filepath.Join(w.home, "cache", "scratch", "*", "*", "*", "work", "tmp", "question"))
		if len(asked) > 0 && os.Remove(asked[0]) == nil {
			tmp := filepath.Dir(asked[0])
			side, _, _ = strings.Cut(filepath.Base(filepath.Join(tmp, "..", "..")), "-")
			return side, func(text string) { testenv.WriteFiles(w.t, tmp, map[string]string{"answer": text}) }
		}
	}
	w.t.Fatal("no build asked")
	return "", nil
}
