package unitcache

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/internal/cache/unitcache/entry"
	"cratequake/sandbox"
)

func TestSupports(t *testing.T) {
	for release, want := range map[string]bool{"1.73.0": false, "1.74.0-nightly": false, "1.74.0": true, "1.97.0-nightly": true} {
		if err := Supports(release); (err == nil) != want {
			t.Errorf("%s: %v", release, err)
		}
	}
}

func TestAccelerateLeavesAloneWhatItCannotHelp(t *testing.T) {
	const local = "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\n"
	for name, change := range map[string]func(*sandbox.Command, *Inputs){
		"":                   func(*sandbox.Command, *Inputs) {},
		"no dependencies":    func(_ *sandbox.Command, in *Inputs) { in.Lockfile = []byte(local) },
		"a broken lockfile":  func(_ *sandbox.Command, in *Inputs) { in.Lockfile = []byte("[[") },
		"an old cargo":       func(_ *sandbox.Command, in *Inputs) { in.CargoRelease = "1.70.0" },
		"a vendored copy":    func(c *sandbox.Command, _ *Inputs) { c.Mounts = nil },
		"writable downloads": func(c *sandbox.Command, _ *Inputs) { c.Mounts[0].Writable = true },
		"another command":    func(c *sandbox.Command, _ *Inputs) { c.Args[1] = "run" },
	} {
		plain := sandbox.Command{
			Args: []string{"cargo", "check", "--keep-going"}, Env: []string{"CARGO_TARGET_DIR=/work/target"},
			Mounts: []sandbox.Mount{{Target: "/cargo-home/registry"}, {Target: "/cargo-home/git"}},
		}
		in := Inputs{
			ToolchainID: "t", ImageContents: "i", CargoRelease: "1.80.0", Scratch: t.TempDir(),
			Lockfile: []byte(local + "source = \"registry+x\"\nchecksum = \"00\"\n"),
		}
		change(&plain, &in)
		got := must((&Store{Dir: t.TempDir()}).Accelerate(plain, in))(t)
		if slices.Equal(got.Args, plain.Args) != (name != "") {
			t.Errorf("%q: got %v", name, got.Args)
		}
	}
}

func TestEvict(t *testing.T) {
	store := &Store{Dir: t.TempDir()}
	for key, age := range map[string]time.Duration{"aa-idle": time.Hour, "bb-used": time.Hour, "cc-future": -time.Hour} {
		if err := store.shelf().Put(&entry.Unit{Key: key}, ""); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(string(store.shelf())+"/"+key[:2]+"/"+key, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	listed := slices.Collect(store.Entries())
	if len(listed) != 3 || !listed[2].Used.Before(listed[0].Used) || listed[0].Size == 0 {
		t.Fatalf("listed %v", listed)
	}
	must(store.shelf().Get("bb-used", t.TempDir()))(t)
	for _, e := range listed {
		if evicted := must(store.Evict(e))(t); evicted == strings.HasSuffix(e.Path, "used") || must(store.Evict(e))(t) {
			t.Errorf("%s: evicted is %t, or it went twice", e.Path, evicted)
		}
	}
	if _, err := store.Evict(Entry{Path: t.TempDir()}); err == nil {
		t.Error("a path outside the store was taken")
	}
}
