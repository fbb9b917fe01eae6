package toolchain

import (
	"os"
	"path/filepath"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

var wantingRustfmt = Needs{Rustfmt: true}

func addRustfmt(t *testing.T, dir, script string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "bin/rustfmt"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	return dir
}

func TestRustfmtIsDownloadedWhereTheServerHasIt(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: addRustfmt(t, tiny(t, "1.80.1"), "true")})
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.81.0"), Date: "2024-09-05"})
	f.server.AddCIBuild(commit, tiny(t, "1.82.0-nightly"))
	check := func() {
		for name, want := range map[string]bool{"1.80.1": true, "1.81.0": false, "try#" + commit: false} {
			if got := f.get(name, wantingRustfmt); got.HasRustfmt() != want || got.Needs.Rustfmt != want {
				t.Errorf("%s: got %+v, want rustfmt: %t", name, got, want)
			}
		}
	}
	check()
	goOffline(t)
	check()
	if len(f.notices) > 0 {
		t.Errorf("the server was asked again: %q", f.notices)
	}
}

func TestEarlierDownloadWorksOfflineWithoutRustfmt(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: addRustfmt(t, tiny(t, "1.80.1"), "true")})
	earlier := f.get("1.80.1", Needs{})
	goOffline(t)
	if got := f.get("1.80.1", wantingRustfmt); got.ID != earlier.ID {
		t.Errorf("got %+v, want %+v", got, earlier)
	}
	f.noticed("continuing without rustfmt")
}

func TestBrokenRustfmtIsLeftOut(t *testing.T) {
	f := newFixture(t)
	if f.get(addRustfmt(t, tiny(t, "1.80.1"), "exit 127"), wantingRustfmt).HasRustfmt() {
		t.Error("a rustfmt that does not run was pinned")
	}
	f.noticed("does not run, so it is left out")
}

func TestCopyWithoutRustfmtIsMadeAgainWithoutIt(t *testing.T) {
	f := newFixture(t)
	dir := testenv.Rust(t, "1.79.0")
	released, current := f.get(dir, Needs{}), f.get(dir, wantingRustfmt)
	if released.HasRustfmt() || !current.HasRustfmt() {
		t.Fatalf("got %+v and %+v", released, current)
	}
	stripped, err := f.WithoutRustfmt(t.Context(), current)
	if err != nil || stripped.ID != released.ID {
		t.Errorf("without rustfmt it is %s, %v; want %s", stripped.ID, err, released.ID)
	}
	_, err = f.Prune(nil)
	must(t, err)
	again, err := f.Reopen(t.Context(), released, released.Needs)
	if err != nil || again.ID != released.ID {
		t.Errorf("reopened as %s, %v; want %s", again.ID, err, released.ID)
	}
}
