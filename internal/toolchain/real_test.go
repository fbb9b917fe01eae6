package toolchain

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

// cargoSays runs cargo on a small crate, with no other toolchain in reach.
func cargoSays(t *testing.T, pinned Resolved, command, want string) {
	t.Helper()
	crate := t.TempDir()
	testenv.WriteFiles(t, crate, map[string]string{
		"Cargo.toml":  "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/main.rs": `fn main() { println!("answer {}", 42 * 1); }`,
	})
	cmd := exec.CommandContext(t.Context(), filepath.Join(pinned.Dir, "bin/cargo"), command, "--offline")
	cmd.Dir, cmd.Env = crate, []string{"PATH=" + pinned.Dir + "/bin:/usr/bin:/bin", "CARGO_HOME=" + t.TempDir()}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
		t.Errorf("cargo %s: %v\n%s", command, err, out)
	}
}

func TestDownloadedReleaseCompiles(t *testing.T) {
	release := testenv.Rust(t, "1.80.1")
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: release})
	finished := 0
	f.Progress = func(_ string, done, total int64) {
		if done == total {
			finished++
		}
	}
	got := f.get("stable", Needs{Clippy: true, Rustdoc: true})
	if got.Pinned != "1.80.1" || got.CargoRelease != "1.80.1" || got.Host != HostTriple() || finished != 4 {
		t.Errorf("got %+v after %d downloads", got, finished)
	}
	cargoSays(t, got, "run", "answer 42")
	cargoSays(t, got, "clippy", "identity_op")
}

// linkedCopy lays out part of a real toolchain with symlinks that lead out to it.
func linkedCopy(t *testing.T, release string, patterns ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "stage1")
	for _, pattern := range append(patterns, "bin/rustc", "lib/lib*", "lib/rustlib/"+HostTriple()) {
		matches, _ := fs.Glob(os.DirFS(release), pattern)
		for _, name := range matches {
			symlink(t, filepath.Join(release, name), filepath.Join(dir, name))
		}
	}
	return dir
}

func TestLocalBuildCompiles(t *testing.T) {
	stage1 := linkedCopy(t, testenv.Rust(t, "1.80.1"))
	checkout := t.TempDir()
	testenv.WriteFiles(t, checkout, map[string]string{"library/core/src/lib.rs": ""})
	symlink(t, checkout, filepath.Join(stage1, "lib/rustlib/src/rust"))
	symlink(t, checkout, filepath.Join(stage1, "lib/rustlib/rustc-src/rust"))
	f := newFixture(t)
	must(t, f.Link(t.Context(), "old", testenv.Rust(t, "1.79.0")))
	defer syscall.Umask(syscall.Umask(0o077))

	got := f.get(stage1, Needs{})
	if got.Pinned != stage1 || got.BorrowedCargo != "old" || got.CargoRelease != "1.79.0" || got.Release != "1.80.1" {
		t.Errorf("got %+v", got)
	}
	f.noticed("uses cargo 1.79.0 from old")
	must(t, filepath.Walk(got.Dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if mode := info.Mode(); mode&fs.ModeSymlink != 0 || mode&0o004 == 0 || mode&0o101 == 0o100 || strings.HasSuffix(path, "src") || strings.Contains(path, "libasan") {
			t.Errorf("the pinned copy has %s %s", mode, path)
		}
		return nil
	}))
	must(t, os.RemoveAll(stage1))
	cargoSays(t, got, "run", "answer 42")
}

func TestRustupReleaseGetsItsOwnClippy(t *testing.T) {
	release := testenv.Rust(t, "1.79.0")
	f := newFixture(t)
	minimal := linkedCopy(t, release, "bin/cargo", "lib/rustlib/components")
	symlink(t, minimal, filepath.Join(f.rustup, "toolchains", "stable-"+HostTriple()))
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.79.0")})
	f.refuses("stable", Needs{Clippy: true}, fault.IsInput, "another build")

	f.server.AddRelease(disttest.Release{Dir: release})
	got := f.get("stable", Needs{Clippy: true})
	if got.Pinned != "1.79.0" || f.server.Requests(".tar.xz") != 1 || exists(filepath.Join(minimal, "bin/cargo-clippy")) {
		t.Errorf("got %+v after %d downloads", got, f.server.Requests(".tar.xz"))
	}
	cargoSays(t, got, "clippy", "identity_op")
}

func TestNewestCargo(t *testing.T) {
	f := newFixture(t)
	must(t, f.Link(t.Context(), "next", tiny(t, "1.99.0-nightly")))
	if _, ok, err := f.NewestCargo(t.Context()); ok || err != nil {
		t.Errorf("with only a nightly: %v, %v", ok, err)
	}
	for name, release := range map[string]string{"a": "1.79.0", "b": "1.80.1", "c": "1.76.0"} {
		must(t, f.Link(t.Context(), name, testenv.Rust(t, release)))
	}
	if got, ok, err := f.NewestCargo(t.Context()); !ok || got.CargoRelease != "1.80.1" || f.server.Requests("") > 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func BenchmarkResolve(b *testing.B) {
	spec := Spec{Folder: testenv.Rust(b, "1.80.1")}
	resolve := func(b *testing.B, dir string) {
		if _, err := (&Manager{Dir: dir}).Resolve(b.Context(), spec, Needs{}); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			resolve(b, b.TempDir())
		}
	})
	b.Run("again", func(b *testing.B) {
		dir := b.TempDir()
		resolve(b, dir)
		for b.Loop() {
			resolve(b, dir)
		}
	})
}
