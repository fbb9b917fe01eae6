package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cratequake/internal/files/fileio"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// unseen is a world whose commands find its folder at a path where the engine finds an empty one.
type unseen struct {
	*world
	at string
}

func hide(w *world) unseen { return unseen{w, w.t.TempDir()} }

// newLaunchedWorld keeps its home out of the engine's sight too, and removes the volume at the end.
func newLaunchedWorld(t *testing.T) unseen {
	testenv.Real(t)
	u := hide(newBareWorld(t))
	u.setenv("CRATEQUAKE_HOME", filepath.Join(u.at, "my home"))
	u.setenv("CRATEQUAKE_IMAGE", "host")
	t.Cleanup(func() {
		if volume := u.volume(); volume != "" {
			bash(t, ".", `docker volume rm "$1"`, volume)
		}
	})
	return u
}

func (u unseen) volume() string {
	var record struct{ Volume string }
	_ = fileio.ReadJSON(filepath.Join(u.dir, "my home", "launch.json"), &record)
	return record.Volume
}

// script runs bash in the hidden folder, where $CQ is the program.
func (u unseen) script(text string, args ...string) *exec.Cmd {
	namespace := []string{"--mount"}
	if os.Geteuid() != 0 {
		namespace = append(namespace, "--map-current-user", "--keep-caps")
	}
	text = `mount --bind "$FROM" "$AT" && cd "$AT" && ` + text
	command := exec.Command("unshare", append(namespace, append([]string{"bash", "-c", text, "bash"}, args...)...)...)
	command.Env = append([]string{"FROM=" + u.dir, "AT=" + u.at, "CQ=" + u.world.command().Path}, u.env...)
	return command
}

func (u unseen) command(args ...string) *exec.Cmd { return u.script(`exec "$CQ" "$@"`, args...) }

func (u unseen) expect(status int, command *exec.Cmd) outcome {
	u.t.Helper()
	got := u.start(command)()
	if got.status != status {
		u.t.Fatalf("%q: want exit status %d, got %s", command.Args[3:], status, got)
	}
	return got
}

func (u unseen) want(status int, args ...string) outcome {
	u.t.Helper()
	return u.expect(status, u.command(args...))
}

func (u unseen) in(t *testing.T) unseen { return unseen{u.world.in(t), u.at} }

// startUntil starts a command, and returns once it has printed the words.
func (u unseen) startUntil(words string, args ...string) *exec.Cmd {
	u.t.Helper()
	command := u.command(args...)
	reader, writer, err := os.Pipe()
	if err != nil {
		u.t.Fatal(err)
	}
	command.Stdout, command.Stderr = writer, writer
	if err := command.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _, _, _ = command.Process.Signal(os.Interrupt), command.Wait(), reader.Close() })
	_ = writer.Close()
	var printed strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(reader, &printed)); lines.Scan(); {
		if strings.Contains(lines.Text(), words) {
			return command
		}
	}
	u.t.Fatalf("%q never came:\n%s", words, printed.String())
	return nil
}

func TestAnEngineThatCannotSeeOurFilesRunsUsInAContainer(t *testing.T) {
	t.Parallel()
	u := newLaunchedWorld(t)
	// Only a program outside the container knows the token.
	u.registry = registrytest.NewPrivate(t, "sesame")
	u.write(map[string]string{"token": "sesame", "cargo/config.toml": fmt.Sprintf(`source.crates-io.replace-with = "test"
		registries.test = { index = %q, credential-provider = "cargo:token-from-stdout cat %s/token" }`, u.registry.Index(), u.at)})
	u.setenv("CARGO_HOME", filepath.Join(u.at, "cargo"))
	u.registry.Publish(map[string]string{"Cargo.toml": manifest("steady"), "src/lib.rs": fine})
	u.write(map[string]string{
		"mono/app/Cargo.toml": manifest("app", `steady = "0.1"`, `base = { path = "../base" }`), "mono/app/src/lib.rs": boxedWords,
		"mono/base/Cargo.toml": manifest("base"), "mono/base/src/lib.rs": fine,
	})
	u.commit("mono")
	u.crate("repo", fine)
	u.commit("repo")
	u.crate("late", fine, `steady = "0.1"`)
	u.write(map[string]string{"late/build.rs": "fn main() { loop { std::thread::park() } }"})
	u.want(0, "toolchain", "link", oldRust, testenv.Rust(t, oldRust))
	app, late := filepath.Join(u.at, "mono/app"), filepath.Join(u.at, "late")

	// The list comes through a pipe, so the command must know where to run before it reads.
	list := fmt.Sprintf("./mono/app\nfile://%s/repo\n./absent\n", u.at)
	run := u.command(comparing("run", "first", "--list", "-", "--end", testenv.Rust(t, newRust), "--json")...)
	run.Stdin = strings.NewReader(list)
	got := u.expect(exitRegressed, run)
	wantText(t, got.stderr, "commands now run in a container")
	verdicts := map[string]results.Verdict{}
	for _, result := range decodeLines[results.Result](t, got.stdout) {
		verdicts[result.Subject] = result.Verdict
	}
	for subject, want := range map[string]results.Verdict{
		app: results.Regressed, "file://" + u.at + "/repo": results.Unchanged, filepath.Join(u.at, "absent"): results.Broken,
	} {
		if verdicts[subject] != want {
			t.Fatalf("%s: want %s, got %s", subject, want, got)
		}
	}
	if strings.Contains(got.stderr, "building without it") {
		t.Errorf("the builds could not use the program: %s", got.stderr)
	}

	t.Run("an interrupted run resumes with the folder as it is now", func(t *testing.T) {
		u := u.in(t)
		patched := testenv.Rust(t, newRust) + "+patch=steady=" + u.crate("steady", fine)
		running := u.startUntil("1 subject", comparing("run", "second", "--list", u.list("./late"), "--end", patched)...)
		_ = running.Process.Signal(os.Interrupt)
		if _ = running.Wait(); running.ProcessState.ExitCode() != exitInterrupted {
			t.Fatalf("want exit status %d, got %s", exitInterrupted, running.ProcessState)
		}
		u.write(map[string]string{"late/build.rs": "fn main() {}"})
		result := decodeOne[results.Result](t, u.want(0, "run", "second", "--json"))
		if result.Subject != late || result.Verdict != results.Unchanged {
			t.Errorf("got %+v", result)
		}
	})
	t.Run("reports come back", func(t *testing.T) {
		u := u.in(t)
		const stale = "report/cratequake-data/subjects-0123456789abcdef0123.js"
		u.write(map[string]string{stale: "", "report/mine.txt": "kept"})
		wantText(t, u.want(0, "report", "first", "--out", "report").stdout, "report/index.html")
		wantText(t, bash(t, u.dir, `cat report/index.html report/mine.txt; test ! -e "$1"; grep -rl E0282 report`, stale), "<html", "kept")
		wantText(t, u.want(0, "publish", "first", "--to", "site").stdout, "file://"+u.at+"/site/index.html")
		bash(t, u.dir, "test -s site/index.html")
		const unwritable = "report/mine.txt/below"
		wantText(t, u.want(exitBadInput, "report", "first", "--out", unwritable).stderr, "cannot write to "+unwritable)
	})
	t.Run("a backup comes back, and can be a home", func(t *testing.T) {
		other := newLaunchedWorld(t)
		other.setenv("CRATEQUAKE_LAUNCH", "container")
		u.in(t).want(0, "backup", "saved")
		wantText(t, u.in(t).want(exitBadInput, "backup", "saved").stderr, "already exists")
		wantText(t, bash(t, u.dir, `stat -c %a saved; mv saved "$1/my home"`, other.dir), "700")
		wantText(t, other.want(0, "results", "first").stdout, app, "E0282")
	})
	t.Run("a shell has the terminal", func(t *testing.T) {
		u := u.in(t)
		shell := u.command("shell", "first", app)
		terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 31, Cols: 97})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = terminal.Close() }()
		_, _ = terminal.WriteString("stty size; grep -c Box src/lib.rs; exit 7\n")
		screen, _ := io.ReadAll(terminal)
		if _ = shell.Wait(); shell.ProcessState.ExitCode() != 7 {
			t.Errorf("want exit status 7, got %s", shell.ProcessState)
		}
		wantText(t, string(screen), "31 97\r\n1\r\n")
	})
}

func TestALaunchedCommandGetsWhatItIsGiven(t *testing.T) {
	t.Parallel()
	u := newLaunchedWorld(t)
	u.setenv("CRATEQUAKE_LAUNCH", "container")
	u.crate("app", fine)
	u.crate("serde", fine)
	u.write(map[string]string{
		"app/cratequake.toml": "all-features = true\naccept = 'ok.txt'\n", "app/ok.txt": "", "lists/a.txt": "../app\n",
	})
	u.expect(0, u.script(`cp -a "$1" rust`, testenv.StandInRust(t, "1.70.0", "x86_64-unknown-linux-gnu")))
	app := filepath.Join(u.at, "app")
	for _, c := range []struct {
		script string
		status int
		want   string
	}{
		{`"$CQ" run x --dry-run --list lists/a.txt`, 0, app + "\n"},
		{`"$CQ" run x --dry-run --list=<(echo ./app)`, 0, app + "\n"},
		{`echo serde | "$CQ" run x --dry-run --list /dev/stdin 2>&1`, exitBadInput, "write ./serde for the folder"},
		{`cd app/src; exec -a cargo-quake "$CQ" quake --dry-run`, 0, app + "[all-features]\n"},
		{`echo unread | { "$CQ" check ./none 2>&1; cat; }`, 0, u.at + "/none; name the folder that holds Cargo.toml\nunread"},
		{`"$CQ" toolchain link mine ./rust; sed -i s/1.70/1.71/g rust/bin/rustc; "$CQ" toolchain list`, 0, "rustc 1.71.0"},
		{`"$CQ" fleet add w1 && stat -c %a w1.credentials`, 0, "--credentials.\n600\n"},
		{`CRATEQUAKE_LAUNCH=docker "$CQ" list 2>&1`, exitBadInput, "use container, native or auto"},
		{`DOCKER_HOST=unix://$AT/none "$CQ" doctor`, exitUnfinished, "FAIL  launch      no Docker engine answers"},
		{`"$CQ" doctor`, 0, "with the home in the volume cratequake-"},
	} {
		wantText(t, u.expect(c.status, u.script(c.script)).stdout, c.want)
	}
}

// On a Mac, the container's loopback is that of a virtual machine.
func TestALaunchedCommandOnAnotherNetwork(t *testing.T) {
	t.Parallel()
	u := newLaunchedWorld(t)
	u.setenv("CRATEQUAKE_LAUNCH", "container")
	u.misfitEngine(`"NetworkMode":"host"`, `"NetworkMode":"none"`)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "serde@1.0.0\n")
	}))
	t.Cleanup(server.Close)
	u.setenv("CRATEQUAKE_CI_URL", server.URL)
	wantText(t, u.want(0, "run", "x", "--dry-run", "--list", server.URL+"/list").stdout, "serde@1.0.0")

	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	status := free.Addr().String()
	_ = free.Close()
	serving := u.startUntil("Status at", "serve", "--listen", "127.0.0.1:0", "--status", status)
	response, err := http.Get("http://" + status + "/healthz")
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the status page cannot be reached from here: %v, %v", response, err)
	}
	_ = response.Body.Close()

	_ = serving.Process.Kill()
	containers := func() string { return bash(t, ".", `docker ps -aq --filter "volume=$1"`, u.volume()) }
	for deadline := time.Now().Add(5 * time.Minute); containers() != ""; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the container outlives a launcher that was killed")
		}
	}
}

// This is cratequake in a container of the user's, which shares only its home with the engine.
func TestAProgramAndCertificatesThatTheEngineLacks(t *testing.T) {
	t.Parallel()
	u := hide(newWorld(t))
	u.registry.Publish(map[string]string{"Cargo.toml": manifest("steady"), "src/lib.rs": fine})
	u.write(map[string]string{"certificates.pem": ""})
	u.setenv("SSL_CERT_FILE", filepath.Join(u.at, "certificates.pem"))
	args := comparing("check", u.crate("app", fine, `steady = "0.1"`), "--json")
	got := u.expect(0, u.script(`cp "$CQ" program && exec ./program "$@"`, args...))
	if result := decodeOne[results.Result](t, got); result.Verdict != results.Unchanged ||
		strings.Contains(got.stderr, "building without it") || strings.Contains(got.stderr, "run in a container") {
		t.Errorf("want a build here, with the dependency store, got %s", got)
	}
}

// A flag that names a file would be missing its file on a Mac, and only there, if whatItNames did not know it.
func TestEveryFlagForAFileIsKnownToTheLauncher(t *testing.T) {
	t.Parallel()
	// The command asks for a manifest within its subject, and publishes through the launcher.
	elsewhere := map[string]bool{"home": true, "manifest-path": true, "to": true, "max-source-files": true}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			isText := flag.Value.Type() == "string" || flag.Value.Type() == "stringArray"
			if !isText || elsewhere[flag.Name] || !strings.Contains(flag.Usage, "file") && !strings.Contains(flag.Usage, "folder") {
				return
			}
			_ = flag.Value.Set("marker-" + flag.Name)
			if named := whatItNames(command, []string{"a", "b"}); !strings.Contains(fmt.Sprint(named), "marker-"+flag.Name) {
				t.Errorf("%s --%s is missing from whatItNames", command.CommandPath(), flag.Name)
			}
		})
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit(newCLI(t.Context()).rootCommand())
}
