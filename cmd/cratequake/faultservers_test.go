package main

import (
	"fmt"
	"testing"

	"cratequake/results"
)

// impatientScene gives up on the registry at once, and so do the cargos that it starts.
func impatientScene(t *testing.T) *scene {
	s := newScene(t)
	s.setenv("CARGO_NET_RETRY", "0")
	return s
}

// playAgainst runs the experiment while a server misbehaves.
func (s *scene) playAgainst(server *spoiler, plan spoilPlan) map[string]results.Result {
	s.t.Helper()
	usual := s.env
	if plan.Fault == spoilStall {
		s.setenv("CARGO_HTTP_TIMEOUT", "1")
	}
	server.Follow(plan)
	got := s.play(nil)
	if s.env = usual; server.Follow(spoilPlan{}) == 0 {
		s.t.Fatalf("%+v spoiled nothing, so an earlier fault's results were taken as final: %+v\n%s", plan, s.results(s.experiment), got)
	}
	return s.wantNoFalseResult()
}

func (s *scene) wantBroken(plan spoilPlan, found map[string]results.Result, names ...string) {
	s.t.Helper()
	for _, name := range names {
		if got := found[name]; got.Verdict != results.Broken || got.Detail == "" {
			s.t.Errorf("%+v: want %s broken, and why; got %+v", plan, name, got)
		}
	}
}

// The crate base is downloaded by cratequake, and the dependencies of app and repo by cargo.
func TestFaultRegistry(t *testing.T) {
	t.Parallel()
	s := impatientScene(t)
	// In this order, since cargo does not ask twice for what it has.
	for _, request := range []string{"/config.json", "/index/../", "/download"} {
		for _, fault := range serverFaults() {
			if !soaking() && request != "/download" && fault != spoilWrongBytes {
				continue
			}
			plan := spoilPlan{Fault: fault, Request: request}
			s.wantBroken(plan, s.playAgainst(s.crates, plan), "app", "repo", "base")
		}
	}
	s.wantRecovery()
}

// Each side's cargo reads the index for itself, so one bad answer makes only one of them refuse the subject.
func TestFaultRegistryMisleadsOneSide(t *testing.T) {
	t.Parallel()
	for side, name := range []string{results.StartSide, results.EndSide} {
		t.Run(name, func(t *testing.T) {
			if name == results.StartSide {
				onlyWhenSoaking(t)
			}
			s := impatientScene(t)
			s.playAgainst(s.crates, spoilPlan{Fault: spoilWrongBytes, Request: "/index/wo/rd/words", Spare: side, Times: 1})
			s.wantRecovery()
		})
	}
}

// The repository repo is fetched by cratequake, and its dependency helper by cargo.
func TestFaultGit(t *testing.T) {
	t.Parallel()
	s := impatientScene(t)
	// With one branch, wrong bytes in the list of refs would hit only the server's capabilities, and do no harm.
	for n := range 10 {
		s.git("repo", "branch", fmt.Sprint("side-", n))
		s.git("helper", "branch", fmt.Sprint("side-", n))
	}
	for _, request := range []string{"GET /repo", "POST /repo", "GET /helper", "POST /helper"} {
		for _, fault := range serverFaults() {
			// The tests of package gitrepo have all of these for repo, without the pauses.
			ofRepo := request == "GET /repo" || request == "POST /repo"
			if ofRepo && fault == spoilStall || !soaking() && request != "POST /helper" && (request != "POST /repo" || fault != spoilCut) {
				continue
			}
			plan := spoilPlan{Fault: fault, Request: request}
			s.wantBroken(plan, s.playAgainst(s.repositories, plan), "repo")
		}
	}
	s.wantRecovery()
}

func TestFaultGitStallsForAMinute(t *testing.T) {
	t.Parallel()
	onlyWhenSoaking(t)
	s := newScene(t)
	s.repositories.Follow(spoilPlan{Fault: spoilStall, Request: "POST /repo", Times: 1})
	if s.wantRecovery(); s.repositories.Follow(spoilPlan{}) != 1 {
		t.Error("nothing stalled")
	}
}
