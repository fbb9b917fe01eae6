package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"cratequake/internal/config"
	"cratequake/internal/fault"
	"cratequake/internal/testenv"
	"cratequake/results"
)

const (
	userFile    = "config/cratequake/cratequake.toml"
	projectFile = "project/cratequake.toml"
)

// inProject moves the test into project/src, below the given files, and away from the real user's defaults.
func inProject(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	testenv.WriteFiles(t, dir, files)
	testenv.WriteFiles(t, dir, map[string]string{"project/src/lib.rs": ""})
	t.Chdir(filepath.Join(dir, "project", "src"))
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "config"))
	for _, s := range config.Settings {
		t.Setenv(s.Variable(), "")
	}
	return dir
}

func withDefaults(t *testing.T, line string) (*cobra.Command, error) {
	t.Helper()
	a := newCLI(t.Context())
	a.screen = newScreen(os.Stdout, valueOf(os.Create(filepath.Join(t.TempDir(), "stderr")))(t))
	command, args, err := a.rootCommand().Find(strings.Fields(line))
	if err == nil {
		err = command.ParseFlags(args)
	}
	if err != nil {
		t.Fatal(err)
	}
	return command, a.applyDefaults(command, command.Flags().Args())
}

func wantFlags(t *testing.T, line string, want map[string]string) {
	t.Helper()
	command, err := withDefaults(t, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	for name, value := range want {
		if got := command.Flag(name).Value.String(); got != value {
			t.Errorf("%s: --%s is %q, want %q", line, name, got, value)
		}
	}
}

func TestDefaultsComeFromFlagsThenEnvironmentThenProjectThenUser(t *testing.T) {
	dir := inProject(t, map[string]string{
		userFile:               "start = '1.1'\nend = '1.1'\nmode = 'doc'\nmemory = '64g'\nno-cache = true\nhome = '~/quake'\naccept = 'mine.txt'\njobs = 9\n",
		projectFile:            "start = '1.2'\nend = '1.2'\nmode = 'test'\nno-cache = false\naccept = 'ci/accepted'\nfeatures = ['a', 'b']\njobs = 2\n",
		"project/ci/accepted":  "",
		"cratequake.toml":      "cap-lints = 'allow'\n",
		"elsewhere/Cargo.toml": "",
	})
	t.Setenv("CRATEQUAKE_START", "1.3")
	t.Setenv("CRATEQUAKE_END", "1.3")
	wantFlags(t, "check --start 1.4", map[string]string{
		"start": "1.4", "end": "1.3", "mode": "test", "memory": "64g", "no-cache": "false", "cap-lints": "forbid", "features": "[a,b]",
		"home": filepath.Join(dir, "quake"), "accept": filepath.Join(dir, "project/ci/accepted"),
	})
	wantFlags(t, "check --no-project-defaults", map[string]string{"mode": "doc", "accept": filepath.Join(dir, "config/cratequake/mine.txt")})
	wantFlags(t, "check --features c", map[string]string{"features": "[c]"})
	wantFlags(t, "bisect ..", map[string]string{"features": "[a,b]"})
	wantFlags(t, "check serde", map[string]string{"features": "[]", "mode": "test"})
	wantFlags(t, "check ../../elsewhere", map[string]string{"features": "[]"})
	wantFlags(t, "worker", map[string]string{"jobs": "9"})
}

func TestEverySettingIsAFlagThatTakesItsExample(t *testing.T) {
	for _, s := range config.Settings {
		file := map[bool]string{true: projectFile, false: userFile}[strings.Contains(s.Name, "features")]
		inProject(t, map[string]string{file: s.Name + " = " + s.Example, "project/accepted.txt": ""})
		if command, err := withDefaults(t, "check"); err != nil {
			t.Error(err)
		} else if flag := command.Flag(s.Name); flag.Value.String() == flag.DefValue {
			t.Errorf("%s = %s changed nothing", s.Name, s.Example)
		}
	}
}

func TestDefaultsAsWindowsSavesThem(t *testing.T) {
	const text = "# café\r\nend = \"1.80\"\r\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, "\ufeff" + text, string(wide), strings.Replace(text, "é", "\xe9", 1), text + "\x1a"} {
		inProject(t, map[string]string{projectFile: saved})
		wantFlags(t, "check", map[string]string{"end": "1.80"})
	}
}

func wantDefaultsRefused(t *testing.T, parts ...string) string {
	t.Helper()
	_, err := withDefaults(t, "check")
	if !fault.IsInput(err) || strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Fatalf("want one plain line with %q, got %q", parts, err)
	}
	wantText(t, err.Error(), parts...)
	return err.Error()
}

func TestBadDefaultsNameTheFileAndTheLine(t *testing.T) {
	for line, want := range map[string]string{
		`stert = "stable"`:         "did you mean start?",
		`cap_lints = "warn"`:       "did you mean cap-lints?",
		`"\u001b[2Jcolour" = 1`:    "the keys are start, end",
		"[check]\nend = 'beta'":    "there is no table [check]",
		"[tool.quake]\nend = 'a'":  "there is no table [tool]",
		`start = 1.80`:             `as in start = "1.80.1"`,
		`start = beta`:             "straight quotes",
		`start = “beta”`:           "straight quotes",
		`start = ""`:               "needs a value",
		`start = "./stage1"`:       "must start with / or ~/",
		`start = "beta+colour=no"`: "is not a known suffix",
		`mode = "bench"`:           "use check, build",
		`mode = ["test"]`:          "needs a value",
		`memory = "lots"`:          "1536m",
		`disk = 20`:                `as in disk = "30g"`,
		`timeout = "15"`:           `such as "30m"`,
		`jobs = 1.5`:               "such as 2",
		`jobs = -1`:                "above zero",
		`no-cache = "maybe"`:       "such as true",
		`features = ["a"]`:         "describes one project",
		`end = "stable"`:           "already",
	} {
		dir := inProject(t, map[string]string{userFile: "# mine\nend = 'beta'\n" + line + "\n"})
		wantDefaultsRefused(t, filepath.Join(dir, userFile)+", line 3: ", want)
	}
	inProject(t, nil)
	t.Setenv("CRATEQUAKE_MODE", "bench")
	wantDefaultsRefused(t, "$CRATEQUAKE_MODE", "use check, build")
}

func TestAStrangersDefaultsCannotReachTheHost(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for _, line := range []string{
		`end = "./toolchain"`, `end = "/usr"`, `start = "~/rust"`, `end = "my-link"`, `end = "try#` + commit + `"`, `end = "` + commit + `"`,
		`end = "beta+rustflags=-Clinker=x"`, `end = "beta+cargoflags=--config=x"`, `end = "beta+patch=a=../a"`,
		`image = "host"`, `home = "."`, `cache-size = "1k"`, `max-source-size = "1t"`, `max-processes = 1000000`,
		`fleet = "nats://127.0.0.1:1"`, `credentials = "x"`, `to = "x"`, `out = "x"`, `list = "x"`, `pr = "1"`, `manifest-path = "x"`,
		`accept = "../secret"`, `accept = "link"`, `accept = "~/secret"`, `accept = "src"`,
		`memory = "9g"`, `disk = "1t"`, `timeout = "100h"`, `jobs = 0x100`, `features = ["--config=x"]`, `features = ["a][target=b"]`,
	} {
		dir := inProject(t, map[string]string{projectFile: line, "secret": "", "project/~/secret": ""})
		if err := os.Symlink("../secret", filepath.Join(dir, "project/link")); err != nil {
			t.Fatal(err)
		}
		t.Run(line, func(t *testing.T) { wantDefaultsRefused(t, projectFile+", line 1: ", "--no-project-defaults") })
	}
	for want, plant := range map[string]func(path string) error{
		"escapes":     func(path string) error { return os.Symlink("../secret", path) },
		"not a file":  func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"larger than": func(path string) error { return os.WriteFile(path, make([]byte, 1<<20), 0o644) },
		"deep":        func(path string) error { return os.WriteFile(path, []byte("a = "+strings.Repeat("[", 9999)), 0o644) },
	} {
		if err := plant(filepath.Join(inProject(t, map[string]string{"secret": "hunter2 = 1"}), projectFile)); err != nil {
			t.Fatal(err)
		}
		if message := wantDefaultsRefused(t, want); strings.Contains(message, "hunter2") {
			t.Errorf("a file of the host is quoted: %s", message)
		}
	}
}

func TestDefaultsGiveWayToAPullRequestAndAFleet(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	w.write(map[string]string{"cratequake.toml": "start = '1.79.0'\njobs = 2\n"})
	got := w.want(0, "run", "x", "--list", w.list("serde"), "--pr", "1", "--fleet", "nats://127.0.0.1:1", "--dry-run")
	wantText(t, got.stderr, "defaults from "+filepath.Join(w.dir, "cratequake.toml"))
}

func TestChangedDefaultsLeaveAnExperimentAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setenv("CRATEQUAKE_IMAGE", "host")
	w.write(map[string]string{"cratequake.toml": fmt.Sprintf("start = %q\nend = %q\nmemory = '1g'\n", newRust, oldRust)})
	args := []string{"run", "kept", "--list", w.list(w.crate("app", boxedWords))}
	w.want(0, args...)
	for _, text := range []string{"start = 'beta'\nmode = 'test'\nregressions-only = true\n", ""} {
		w.write(map[string]string{"cratequake.toml": text})
		w.want(0, args...)
		w.want(0, "run", "kept")
	}
	w.wantVerdicts("kept", map[string]results.Verdict{"app": results.Fixed})
	wantText(t, w.want(exitBadInput, slices.Concat(args, []string{"--memory", "2g"})...).stderr, "--memory was 1g and is now 2g")
}
