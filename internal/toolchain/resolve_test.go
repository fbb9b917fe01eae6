package toolchain

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

func TestLookUpOrder(t *testing.T) {
	f := newFixture(t)
	want := func(release string) {
		t.Helper()
		if got := f.get("stable", Needs{}).Release; got != release {
			t.Errorf("stable is %s, want %s", got, release)
		}
	}
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.70.0")})
	want("1.70.0")
	symlink(t, tiny(t, "1.71.0"), filepath.Join(f.rustup, "toolchains", "stable-"+HostTriple()))
	want("1.71.0")
	must(t, f.Link(t.Context(), "stable", tiny(t, "1.69.0")))
	must(t, f.Link(t.Context(), "stable", tiny(t, "1.72.0")))
	want("1.72.0")

	entries, err := f.List(t.Context())
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, string(entry.Origin)+" "+entry.Name+" "+entry.Version[:12])
	}
	if want := []string{"link stable rustc 1.72.0", "rustup stable rustc 1.71.0", "download 1.70.0 rustc 1.70.0"}; !slices.Equal(got, want) {
		t.Errorf("the list is %q", got)
	}
	_, err = f.Install(t.Context(), Spec{Name: "stable"}, Needs{})
	must(t, err)
	f.noticed("installed 1.70.0, but")

	must(t, f.Remove(t.Context(), "stable"))
	want("1.71.0")
	must(t, f.Remove(t.Context(), "stable"))
	if err := f.Remove(t.Context(), "stable"); !fault.IsInput(err) || exists(f.installDir("1.70.0")) {
		t.Errorf("removing rustup's toolchain gave %v", err)
	}
	want("1.71.0")
}

func TestBadToolchainsAreRefusedWithoutTheNetwork(t *testing.T) {
	f := newFixture(t)
	f.refuses("stabel", Needs{}, fault.IsInput, "unknown toolchain stabel")
	f.refuses(t.TempDir(), Needs{}, fault.IsInput, "no bin/rustc")
	f.refuses(t.TempDir()+"/stage1", Needs{}, fault.IsInput, "there is no folder")
	dir := tiny(t, "1.97.0-dev")
	f.refuses(dir+"+patch=a="+dir, Needs{}, fault.IsInput, "no Cargo.toml")
	f.refuses(dir+"+target=thumbv7m-none-eabi", Needs{}, fault.IsInput, "no rust-std-thumbv7m-none-eabi")
	f.refuses(dir+"+cargoflags=--target=thumbv7m-none-eabi", Needs{}, fault.IsInput, "no rust-std-thumbv7m-none-eabi")
	f.refuses(dir+"+cargoflags=-Zbuild-std", Needs{}, fault.IsInput, "no rust-src")
	f.refuses(dir, Needs{Targets: []string{"../.."}}, fault.IsInput, "not a target")
	must(t, f.Link(t.Context(), "mine", dir))
	for _, step := range [][2]string{
		{"bin/clippy-driver", "no clippy"},
		{"bin/rustdoc", "no bin/rustdoc"},
		{"lib/rustlib/" + HostTriple(), "./x build library"},
		{"lib", "--print sysroot"},
		{".", "the link mine"},
	} {
		must(t, os.RemoveAll(filepath.Join(dir, step[0])))
		f.refuses("mine", Needs{Clippy: true, Rustdoc: true}, fault.IsInput, step[1])
	}
	for _, name := range []string{"", "../up", "a+b", commit} {
		if err := f.Link(t.Context(), name, tiny(t, "1.80.0")); !fault.IsInput(err) {
			t.Errorf("linking %q gave %v", name, err)
		}
	}
	if count := f.server.Requests(""); count != 0 {
		t.Errorf("%d requests were made", count)
	}
}

func TestReopenOutlivesARebuild(t *testing.T) {
	f := newFixture(t)
	dir := tiny(t, "1.97.0-dev")
	testenv.WriteFiles(t, dir, map[string]string{"Cargo.toml": ""})
	before := f.get(dir+"+rustflags=-O+target=wasm32-unknown-unknown+patch=a="+dir, Needs{Rustdoc: true})
	text, err := json.Marshal(before)
	must(t, err)
	var stored Resolved
	must(t, json.Unmarshal(text, &stored))
	reopen := func() {
		t.Helper()
		got, err := f.Reopen(t.Context(), stored, Needs{})
		if diff := cmp.Diff(before, got); err != nil || diff != "" || !hasDigest(t.Context(), list(t, got.Dir), before.ID) {
			t.Fatalf("Reopen: %v\n%s", err, diff)
		}
	}
	must(t, os.WriteFile(filepath.Join(before.Dir, "bin/cargo"), []byte("damaged"), 0o755))
	reopen()

	core := filepath.Join(dir, "lib/rustlib", HostTriple(), "lib/libcore-1.rlib")
	old, err := os.Stat(core)
	must(t, err)
	// File times advance in ticks of up to 10 ms.
	time.Sleep(20 * time.Millisecond)
	must(t, os.WriteFile(core, bytes.Repeat([]byte("x"), int(old.Size())), 0o644))
	must(t, os.Chtimes(core, old.ModTime(), old.ModTime()))
	after := f.get(before.Name, Needs{Rustdoc: true})
	if after.ID == before.ID {
		t.Error("a library that was rewritten with the same size and time kept its ID")
	}
	reopen()

	if removed, err := f.Prune([]string{after.ID}); err != nil || removed != 1 || !exists(after.Dir) {
		t.Errorf("Prune gave %d, %v", removed, err)
	}
	if _, err := f.Reopen(t.Context(), stored, Needs{}); !fault.IsInput(err) {
		t.Errorf("a lost compiler gave %v", err)
	}
}

func list(t *testing.T, dir string) []file {
	t.Helper()
	files, err := listFolder(dir)
	must(t, err)
	return files
}

func TestIDDependsOnContentsOnly(t *testing.T) {
	f := newFixture(t)
	other := tiny(t, "1.80.0")
	must(t, os.RemoveAll(filepath.Join(other, "lib/rustlib/wasm32-unknown-unknown")))
	symlink(t, "..", filepath.Join(other, "lib/rustlib", HostTriple(), "lib/loop"))
	symlink(t, "nowhere", filepath.Join(other, "lib/rustlib", HostTriple(), "lib/dangling"))
	if a, b := f.get(tiny(t, "1.80.0"), Needs{}), f.get(other+"+rustflags=-O", Needs{}); a.ID != b.ID || a.Dir != b.Dir {
		t.Errorf("the same compiler is in %s and %s", a.Dir, b.Dir)
	}
}

func TestCargoIsBorrowedFromTheNearestRelease(t *testing.T) {
	f := newFixture(t)
	lends := func(release, want string) {
		t.Helper()
		dir := tiny(t, release)
		must(t, os.Remove(filepath.Join(dir, "bin/cargo")))
		if got := f.get(dir, Needs{}).BorrowedCargo; got != want {
			t.Errorf("%s borrowed from %q, want %s", release, got, want)
		}
	}
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.90.0-nightly"), Channel: "nightly"})
	lends("1.90.0-dev", "nightly-2024-01-01")
	for _, release := range []string{"1.70.0", "1.80.0"} {
		must(t, f.Link(t.Context(), release, tiny(t, release)))
	}
	lends("1.90.0-dev", "nightly-2024-01-01")
	lends("1.85.0-dev", "1.80.0")
	lends("1.60.0-dev", "1.70.0")
}

func TestAbandonedStagingIsCleared(t *testing.T) {
	f := newFixture(t)
	testenv.WriteFiles(t, f.at("staging"), map[string]string{".cratequake-folder-killed/packed": "half", "staging-of-a-release/packed": "half"})
	live, discard, err := f.stage()
	must(t, err)
	defer discard()
	f.get(tiny(t, "1.80.0"), Needs{})
	_, err = f.Prune(nil)
	must(t, err)
	if left, _ := filepath.Glob(f.at("staging", "*")); !slices.Equal(left, []string{live}) {
		t.Errorf("staging holds %q", left)
	}
}
