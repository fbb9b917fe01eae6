package main

import (
	"testing"

	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

func TestFaultToolchainServer(t *testing.T) {
	t.Parallel()
	// The tests of package toolchain have the same faults, with small archives and without the pauses.
	onlyWhenSoaking(t)
	s, releases := newScene(t), disttest.New(t)
	releases.AddRelease(disttest.Release{Dir: testenv.Rust(t, newRust)})
	server := newSpoiler(t, proxyTo(t, releases.DistURL))
	s.setenv("RUSTUP_DIST_SERVER", server.URL)
	s.want(0, "toolchain", "remove", newRust)
	const archive = "/cargo-"
	for _, request := range []string{`\.toml$`, archive} {
		for _, fault := range serverFaults() {
			if fault != spoilStall {
				server.Follow(spoilPlan{Fault: fault, Request: request})
				wantText(t, s.want(exitBadInput, s.runArgs()...).stderr, "could not be downloaded")
			}
		}
	}
	server.Follow(spoilPlan{Fault: spoilStall, Request: archive, Times: 1})
	if s.wantRecovery(); server.Follow(spoilPlan{}) != 1 {
		t.Error("nothing stalled")
	}
}
