package bot

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"cratequake/internal/app"
	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/fleet/worker"
	"cratequake/internal/home"
	"cratequake/results"
	"cratequake/sandbox"
)

func TestAFleetGetsThePrioritiesAndTheAborts(t *testing.T) {
	s := newScene(t)
	center := &app.App{Dirs: home.At(t.TempDir()), Notice: func(string) {}}
	store, err := center.Store(t.Context())
	must(t, err)
	access := wire.Access{Credentials: filepath.Join(t.TempDir(), "bot")}
	must(t, wire.RosterOf(center.Dirs).Add("bot", wire.Submitter, access.Credentials))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		running.Wait()
		must(t, center.Close(ctx))
	})
	ready := make(chan coordinator.Addresses)
	running.Go(func() {
		defer close(ready)
		options := coordinator.Options{Listen: "127.0.0.1:0", Lease: wire.DefaultLease, Log: slog.New(slog.DiscardHandler)}
		options.Ready = func(at coordinator.Addresses) { ready <- at }
		if err := coordinator.Serve(ctx, center.Dirs, store, options); err != nil {
			t.Error(err)
		}
	})
	access.URL = (<-ready).Fleet
	link, err := center.Dial(access, wire.Submitter)
	must(t, err)
	defer link.Close()
	awaitOnFleet := func(want ...string) {
		s.await(fmt.Sprint(want), func() bool {
			status, err := link.Status(ctx)
			must(t, err)
			var got []string
			for _, e := range status.Experiments {
				got = append(got, fmt.Sprint(e.Name, " ", e.Priority, " ", e.State))
			}
			return slices.Equal(slices.Sorted(slices.Values(got)), want)
		})
	}

	s.options.Fleet = &access
	s.list("regresses")
	s.start()
	s.say("check name=a p=1" + sides)
	s.say("check name=b" + urgentSides)
	awaitOnFleet("a 1 running", "b 0 running")
	s.say("p=3")
	s.say("abort name=a")
	awaitOnFleet("a 1 cancelled", "b 3 running")
	s.awaitJob("a", "is aborted")

	workerLink, err := center.Dial(wire.Access{URL: access.URL}, wire.Worker)
	must(t, err)
	machine := s.backend.Machine(t, home.At(t.TempDir()))
	workerLink.Dirs = machine.Dirs
	builder := &worker.MachineBuilder{Link: workerLink, Machine: machine, Slots: machine.NewSlots(1, sandbox.Limits{})}
	working, drain := context.WithCancel(ctx)
	drained := make(chan error, 1)
	go func() {
		drained <- worker.Run(working, workerLink, worker.Options{Builder: builder, Slots: 1, Finished: func(results.Result) {}})
	}()
	s.awaitJob("b", published("b"), "E0282")
	drain()
	must(t, <-drained)
	workerLink.Close()
}
