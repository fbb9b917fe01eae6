package main

import (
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

type scenario struct {
	name string
	run  func(*bench, context.Context) error
}

// scenarios are ordered so that those which start from a first run's caches follow it.
func scenarios() []scenario {
	return []scenario{
		{firstRun, (*bench).first},
		{unchanged, (*bench).unchanged},
		{overhead, (*bench).overhead},
		{newEnd, (*bench).newEnd},
		{regressionsOnly, (*bench).regressionsOnly},
		{eightWorkers, (*bench).eightWorkers},
		{noCache, (*bench).noCache},
		{memory, (*bench).memory},
	}
}

func scenarioNames() []string {
	var names []string
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}

func (b *bench) first(ctx context.Context) error {
	if err := b.peerPass(ctx, firstRun, endRelease); err != nil {
		return err
	}
	err := b.coldPass(ctx, experiment{name: firstRun})
	b.holdsFirstRun = err == nil
	return err
}

// unchanged has no pass of the peer's: it keeps nothing between experiments, so its first run stands for it.
func (b *bench) unchanged(ctx context.Context) error {
	if err := b.afterFirstRun(ctx); err != nil {
		return err
	}
	return b.ourPass(ctx, experiment{name: unchanged})
}

// overhead keeps compiled dependencies and nothing else. All that cargo then compiles is within its "Finished"
// time, so the rest of each stage is our own.
func (b *bench) overhead(ctx context.Context) error {
	if err := b.afterFirstRun(ctx); err != nil {
		return err
	}
	if err := b.forget("units"); err != nil {
		return err
	}
	return b.ourPass(ctx, experiment{name: overhead})
}

func (b *bench) newEnd(ctx context.Context) error {
	if err := b.afterFirstRun(ctx); err != nil {
		return err
	}
	if err := b.peerPass(ctx, newEnd, newEndRelease); err != nil {
		return err
	}
	b.holdsFirstRun = false
	return b.ourPass(ctx, experiment{name: newEnd, end: newEndRelease})
}

func (b *bench) regressionsOnly(ctx context.Context) error {
	if err := b.peerPass(ctx, regressionsOnly, endRelease); err != nil {
		return err
	}
	return b.coldPass(ctx, experiment{name: regressionsOnly, flags: []string{"--regressions-only"}})
}

func (b *bench) eightWorkers(ctx context.Context) error {
	return b.coldPass(ctx, experiment{name: eightWorkers, jobs: manyWorkers})
}

func (b *bench) noCache(ctx context.Context) error {
	return b.coldPass(ctx, experiment{name: noCache, flags: []string{"--no-cache"}})
}

func (b *bench) coldPass(ctx context.Context, e experiment) error {
	b.holdsFirstRun = false
	if err := b.forget(); err != nil {
		return err
	}
	return b.ourPass(ctx, e)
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
	b.holdsFirstRun = err == nil
	return err
}
