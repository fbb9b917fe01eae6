package tree

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/testenv"
)

func digest(t *testing.T, dir string) string {
	t.Helper()
	sum, err := Digest(dir)
	must(t, err)
	return sum
}

func unpacked(t *testing.T, entries ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, Untar(t.Context(), archive(entries...), dir, Options{}))
	return dir
}

func TestCopyFolder(t *testing.T) {
	src := filepath.Join(t.TempDir(), "my project")
	testenv.WriteFiles(t, src, map[string]string{
		"Cargo.toml": "", ".git/HEAD": "", "sub/.git": "", "target/debug/x": "", "home/db": "",
		"src/target/arm.rs": "", "out/CACHEDIR.TAG": "# This file is a cache directory tag created by cargo.",
		"other/CACHEDIR.TAG": "", "ws/Cargo.toml": "", "ws/target/Cargo.toml": "",
	})
	for name, target := range map[string]string{
		"src/absolute": src + "/Cargo.toml", "around": "../my project/src", "out-of-tree": filepath.Dir(src), "plain": "src",
	} {
		must(t, os.Symlink(target, filepath.Join(src, name)))
	}
	must(t, syscall.Mkfifo(filepath.Join(src, "src", "CACHEDIR.TAG"), 0o600))
	want := []string{
		"Cargo.toml=", "around->src", "other/CACHEDIR.TAG=", "plain->src", "src/absolute->../Cargo.toml",
		"src/target/arm.rs=", "ws/Cargo.toml=", "ws/target/Cargo.toml=",
	}
	before := digest(t, src)
	for _, dst := range []string{t.TempDir(), filepath.Join(src, "scratch", "copy")} {
		if digest(t, src) != before {
			t.Error("the source changed")
		}
		var notes []string
		must(t, CopyFolder(t.Context(), src, dst, Options{Exclude: []string{src + "/home"}, Log: func(s string) { notes = append(notes, s) }}))
		if diff := cmp.Diff(want, listing(t, dst)); diff != "" || len(notes) != 2 {
			t.Errorf("notes %q\n%s", notes, diff)
		}
	}
	if err := CopyFolder(t.Context(), src, t.TempDir(), Options{MaxFiles: 2}); err == nil || !strings.Contains(err.Error(), "--max-source-files") {
		t.Errorf("got %v", err)
	}
}

func TestModesIgnoreTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	first := unpacked(t, "d/plain=1", "d/run.sh=2")
	copied, cloned := filepath.Join(t.TempDir(), "copy"), filepath.Join(t.TempDir(), "clone")
	must(t, CopyFolder(t.Context(), first, copied, Options{}))
	must(t, Clone(t.Context(), copied, cloned))
	for _, dir := range []string{first, copied, cloned} {
		for name, want := range map[string]fs.FileMode{".": fs.ModeDir | 0o755, "d": fs.ModeDir | 0o755, "d/plain": 0o644, "d/run.sh": 0o755} {
			if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
				t.Errorf("%s in %s: %v, %v", name, dir, info, err)
			}
		}
	}
}

func TestCloneIsExactAndSeparate(t *testing.T) {
	src, dst := unpacked(t, "d/f=1", "empty/", "l->d/f", "caf\xe9/x.sh=2"), t.TempDir()
	old := time.Unix(1e9, 5)
	must(t, os.Chtimes(src+"/d/f", old, old))
	must(t, Clone(t.Context(), src, dst))
	before := digest(t, src)
	if info, err := os.Stat(dst + "/d/f"); err != nil || !info.ModTime().Equal(old) || digest(t, dst) != before {
		t.Errorf("the clone differs: %v, %v", info, err)
	}
	must(t, os.WriteFile(dst+"/d/f", []byte("2"), 0o644))
	if digest(t, src) != before {
		t.Error("editing the clone changed the original")
	}
}

func TestDigestTellsTreesApart(t *testing.T) {
	program := unpacked(t, "a=1")
	must(t, os.Chmod(program+"/a", 0o755))
	seen := map[string]string{digest(t, program): "a program"}
	for _, entries := range []string{"a=1", "a=2", "b=1", "a->1", "a->2", "a/", "a/b=1", "a/ b=1", "a=1 b="} {
		sum := digest(t, unpacked(t, strings.Fields(entries)...))
		if other, taken := seen[sum]; taken {
			t.Errorf("%q and %q have one digest", entries, other)
		}
		seen[sum] = entries
	}
	if digest(t, unpacked(t, "a=1", "b=2")) != digest(t, unpacked(t, "b=2", "a=1")) {
		t.Error("the order of writing changes the digest")
	}
}

func TestSize(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	dir, outside := unpacked(t, "d/f="+megabyte, "sparse="), unpacked(t, "f="+megabyte)
	must(t, os.Link(dir+"/d/f", dir+"/again"))
	must(t, os.Symlink(outside, dir+"/link"))
	must(t, os.Truncate(dir+"/sparse", 1<<30))
	if size := Size(dir); size < 1<<20 || size >= 2<<20 {
		t.Errorf("got %d, want about 1 MiB", size)
	}
	if size := Size(dir + "/missing"); size != 0 {
		t.Errorf("a missing folder takes %d", size)
	}
}

func TestRemoveLockedFolders(t *testing.T) {
	if os.Getuid() == 0 {
		rerunUnprivileged(t)
		return
	}
	dir, outside := unpacked(t, "a/b/c/f=1", "a/g=1"), unpacked(t, "kept=1")
	must(t, os.Symlink(outside, dir+"/a/link"))
	must(t, os.Chmod(dir+"/a/b/c", 0o500))
	for _, name := range []string{"a/b", "a", "."} {
		must(t, os.Chmod(filepath.Join(dir, name), 0))
	}
	must(t, Remove(dir))
	if _, err := os.Lstat(dir); !os.IsNotExist(err) || len(listing(t, outside)) != 1 {
		t.Errorf("got %v, and %q outside", err, listing(t, outside))
	}
}

// rerunUnprivileged runs the current test as nobody, since no mode stops root.
func rerunUnprivileged(t *testing.T) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	must(t, os.Chmod(dir, 0o777))
	must(t, os.WriteFile(dir+"/test", program, 0o755))
	test := exec.CommandContext(t.Context(), dir+"/test", "-test.v", "-test.run=^"+t.Name()+"$")
	test.Dir, test.Env = dir, []string{"TMPDIR=" + dir}
	test.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v\n%s", err, output)
	}
}
