package main

import (
	"testing"

	"cratequake/internal/fault/faulttest"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

func TestFaultToolchainServer(t *testing.T) {
	t.Parallel()
	// The tests of package toolchain have the same faults, with small archives and without the pauses.
	onlyWhenSoaking(t)
	s, releases := newScene(t), disttest.New(t)
	releases.AddRelease(disttest.Release{Dir: testenv.Rust(t, newRust)})
	server := faulttest.New(t, faulttest.Proxy(t, releases.DistURL))
	s.setenv("RUSTUP_DIST_SERVER", server.URL)
	s.want(0, "toolchain", "remove", newRust)
	const archive = "/cargo-"
	for _, request := range []string{`\.toml$`, archive} {
		for _, fault := range faulttest.All() {
			if fault != faulttest.Stall {
				server.Follow(faulttest.Plan{Fault: fault, Request: request})
				wantText(t, s.want(exitBadInput, s.runArgs()...).stderr, "could not be downloaded")
			}
		}
	}
	server.Follow(faulttest.Plan{Fault: faulttest.Stall, Request: archive, Times: 1})
	if s.wantRecovery(); server.Follow(faulttest.Plan{}) != 1 {
		t.Error("nothing stalled")
	}
}
