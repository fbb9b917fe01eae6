package main

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/files/tree"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// ordinaryUser has no account, which is also how many CI containers run.
const ordinaryUser = 54321

// asOrdinaryUser is set in the test binary that runs as that user.
const asOrdinaryUser = "CRATEQUAKE_TEST_AS_USER"

// TestAsAnOrdinaryUser starts itself again as a user who is not root, with spaces in the paths of every home,
// subject and toolchain. CRATEQUAKE_USER_TESTS names other tests to start so, such as TestCases.
func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	if os.Getenv(asOrdinaryUser) == "" {
		runAsOrdinaryUser(t, cmp.Or(os.Getenv("CRATEQUAKE_USER_TESTS"), t.Name()))
		return
	}
	shared := newWorld(t)
	for _, name := range []string{"sandbox-walls", "config-vendored"} {
		t.Run(name, func(t *testing.T) {
			w := shared.in(t)
			w.dir = t.TempDir()
			runCase(w, filepath.Join("testdata", "cases", name+".txtar"))
		})
	}
	t.Run("the home stays its owner's to clear", func(t *testing.T) { fillAndClear(shared.in(t)) })
}

func runAsOrdinaryUser(t *testing.T, tests string) {
	// The parent of t.TempDir is closed to other users.
	root, err := os.MkdirTemp("", "an ordinary user ") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Remove(root) })
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(root, "cratequake.test")
	lend(t, self, program)
	lend(t, "testdata", filepath.Join(root, "testdata"))
	for _, release := range []string{"1.72.0", oldRust, newRust} {
		lend(t, testenv.Rust(t, release), filepath.Join(root, "rust", release))
	}

	command := exec.CommandContext(t.Context(), program, "-test.v", "-test.run", "^("+tests+")$")
	command.Dir = root
	command.Env = []string{
		asOrdinaryUser + "=1", "PATH=" + os.Getenv("PATH"), "DOCKER_HOST=" + os.Getenv("DOCKER_HOST"),
		"HOME=" + root, "TMPDIR=" + root, "CRATEQUAKE_DEV_DIR=" + root,
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(root, ordinaryUser, ordinaryUser); err != nil {
			t.Fatal(err)
		}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryUser, Gid: ordinaryUser, Groups: dockerGroup(t)}}
	}
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("the tests did not pass: %v", err)
	}
	t.Logf("%s", output)
}

// lend puts files where the other user can reach them: as hard links, or as copies on another file system.
func lend(t *testing.T, from, to string) {
	t.Helper()
	const script = `umask 022; mkdir -p "${2%/*}"; cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }`
	if output, err := exec.Command("sh", "-c", script, "lend", from, to).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func dockerGroup(t *testing.T) []uint32 {
	t.Helper()
	socket, isSocket := strings.CutPrefix(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "unix://")
	if !isSocket {
		return nil
	}
	var status syscall.Stat_t
	if err := syscall.Stat(socket, &status); err != nil {
		t.Fatal(err)
	}
	return []uint32{status.Gid}
}

// locksItsOutput leaves folders that only root can read or empty as they are.
const locksItsOutput = `
use std::{fs, os::unix::fs::PermissionsExt};

fn main() {
    for (name, mode) in [("read-only", 0o555), ("closed", 0)] {
        let folder = format!("{}/{name}", std::env::var("OUT_DIR").unwrap());
        fs::create_dir_all(&folder).unwrap();
        fs::write(format!("{folder}/file"), "").unwrap();
        fs::set_permissions(folder, fs::Permissions::from_mode(mode)).unwrap();
    }
}
`

func fillAndClear(w *world) {
	t := w.t
	w.registry.PublishLibrary("base", "1.0.0", fine)
	w.write(map[string]string{
		"my app/Cargo.toml": manifest("app", `base = "1"`), "my app/src/lib.rs": boxedWords,
		"its twin/Cargo.toml": manifest("twin", `base = "1"`), "its twin/src/lib.rs": fine, "its twin/build.rs": locksItsOutput,
	})
	w.check(results.Regressed, "./my app")
	w.want(0, comparing("run", "x", "--list", w.list("./its twin"))...)
	w.wantVerdicts("x", map[string]results.Verdict{"its twin": results.Unchanged})
	wantText(t, w.want(0, "log", "x", "./its twin", "--side", "end").stdout, "reused=1")

	w.want(0, "delete", "x")
	w.want(0, "gc", "--all")
	for _, usage := range decodeLines[diskbudget.Usage](t, w.want(0, "gc", "--dry-run", "--json").stdout) {
		if usage.Kind != "experiments" && usage.Kind != "toolchains and patches" && usage.Bytes != 0 {
			t.Errorf("gc --all left %+v", usage)
		}
	}
	err := filepath.WalkDir(filepath.Join(w.home, "cache", "scratch"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() != "scratch" {
			t.Errorf("%s was left behind", path)
			return filepath.SkipDir
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
