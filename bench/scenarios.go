package main

import (
	"cmp"
	"context"
	"log"
)

// The names under which cratequake's passes are saved. The peer's are these after peerPrefix.
const (
	firstRun        = "first"
	unchanged       = "unchanged"
	overhead        = "overhead"
	newEnd          = "new-end"
	regressionsOnly = "regressions-only"
	eightWorkers    = "workers-8"
	noCache         = "no-cache"
	memory          = "memory"

	peerPrefix = "peer-"
)

// scenario is an experiment, and what comes before it.
type scenario struct {
	experiment
	// warm starts from all that a first run left, and otherwise from downloads only.
	warm bool
	// peer has the peer run just before.
	peer bool
}

// scenarios are ordered so that those which start from a first run's caches follow it.
var scenarios = []scenario{
	{experiment: experiment{name: firstRun}, peer: true},
	// The peer keeps nothing between experiments, so its first run stands for this one.
	{experiment: experiment{name: unchanged}, warm: true},
	{experiment: experiment{name: overhead}, warm: true},
	{experiment: experiment{name: newEnd, end: newEndRelease}, warm: true, peer: true},
	{experiment: experiment{name: regressionsOnly, flags: []string{"--regressions-only"}}, peer: true},
	{experiment: experiment{name: eightWorkers, jobs: manyWorkers}},
	{experiment: experiment{name: noCache, flags: []string{"--no-cache"}}},
	{experiment: experiment{name: memory}},
}

func scenarioNames() []string {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func (b *bench) runScenario(ctx context.Context, s scenario) (err error) {
	if s.name == memory {
		return b.memory(ctx)
	}
	if s.warm {
		err = b.afterFirstRun(ctx)
	} else {
		err = b.forget()
	}
	// With compiled dependencies and nothing else, all that cargo compiles is within its "Finished" time, so the
	// rest of each stage is our own.
	if err == nil && s.name == overhead {
		err = b.forget("units")
	}
	if err == nil && s.peer {
		err = b.peerPass(ctx, s.name, cmp.Or(s.end, endRelease))
	}
	if err != nil {
		return err
	}
	b.holdsFirstRun = s.name == firstRun || s.warm && s.end == ""
	return b.ourPass(ctx, s.experiment)
}

// afterFirstRun fills the caches, for a scenario that was chosen without the first run.
func (b *bench) afterFirstRun(ctx context.Context) error {
	if b.holdsFirstRun {
		return nil
	}
	log.Print("filling cratequake's caches with a first run that is not recorded")
	if err := b.forget(); err != nil {
		return err
	}
	_, err := b.runOurs(ctx, experiment{name: "fill"})
	return err
}
