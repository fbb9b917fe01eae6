package main

import (
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/fleet/worker"
	"cratequake/internal/text/plainlog"
	"cratequake/internal/wait"
	"cratequake/results"
	"cratequake/sandbox"
)

func (a *cli) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "serve", Short: "Coordinate a fleet of workers", Args: takes(),
	}
	options := coordinator.Options{Log: plainlog.New(a.notice)}
	set := command.Flags()
	set.StringVar(&options.Listen, "listen", wire.DefaultAddress, "address of the embedded NATS server; TLS is used unless it is a loopback address")
	set.BoolVar(&options.TLS, "tls", false, "use TLS on loopback too, as behind a TCP proxy")
	set.StringVar(&options.Cluster.URL, "nats", "", "use this NATS cluster instead of an embedded server")
	set.StringVar(&options.Cluster.CA, "ca", "", "with --nats, the certificate authority of the cluster")
	set.StringVar(&options.Status, "status", "127.0.0.1:4280", "address of the status page, metrics and health check; empty for none")
	set.DurationVar(&options.Lease, "lease", wire.DefaultLease, "how long a worker that does not respond keeps its jobs")
	command.RunE = a.action(func([]string) error {
		switch external := options.Cluster.URL != ""; {
		case external && (set.Changed("listen") || options.TLS):
			return fault.Input("with --nats there is no embedded server; remove --listen and --tls")
		case !external && options.Cluster.CA != "":
			return fault.Input("--ca is for a cluster of your own; add --nats URL")
		case options.Lease < time.Second:
			return fault.Input("--lease must be at least 1s")
		}
		store, err := a.app.Store(a.ctx)
		if err != nil {
			return err
		}
		options.Ready = func(at coordinator.Addresses) {
			text := "Coordinating at " + at.Fleet + "\n"
			if at.Status != "" {
				text += "Status at " + at.Status + "\n"
			}
			_ = answer(a, at, "%s", text)
		}
		return coordinator.Serve(a.ctx, a.app.Dirs, store, options)
	})
	return command
}

func (a *cli) workerCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "worker", Short: "Build subjects for a fleet", Args: takes(),
	}
	set := command.Flags()
	access := addAccessFlags(set, defaultFleet, "the fleet's address")
	name := set.String("name", "", "a name for workers that share credentials (default the process id, without --credentials)")
	jobs := set.Int("jobs", 0, "how many subjects to build at once (default based on cores and memory)")
	cache := sizeFlag(set, "cache-size", defaultCacheSize, "disk budget for mirrors, downloads and compiled dependencies")
	minFree := sizeFlag(set, "min-free", "5g", "take no jobs while the disk has less free space than this")
	command.RunE = a.action(func([]string) error {
		if *jobs < 0 {
			return fault.Input("--jobs must be above zero")
		}
		if *name == "" && access.Credentials == "" {
			*name = strconv.Itoa(os.Getpid())
		}
		link, err := a.awaitFleet(*access)
		if link == nil {
			return err
		}
		defer link.Close()
		machine, err := a.app.Machine(a.ctx)
		if err != nil {
			return err
		}
		// The number of slots is set before any experiment is known, so it assumes the default limit.
		const usualMemory = 1536 << 20
		slots := machine.NewSlots(*jobs, sandbox.Limits{Memory: usualMemory})
		return worker.Run(a.ctx, link, worker.Options{
			Builder: &worker.MachineBuilder{Link: link, Machine: machine, Slots: slots, CacheSize: cache.bytes, MinFree: minFree.bytes},
			Name:    *name, Version: version(), Slots: slots.Jobs,
			Finished: func(result results.Result) { a.screen.remark(result.Subject + " " + verdictText(result)) },
		})
	})
	return command
}

// awaitFleet lets a worker start before its coordinator. Stopped meanwhile, it returns neither a link nor an error.
func (a *cli) awaitFleet(access wire.Access) (*wire.Link, error) {
	access.Log = plainlog.New(a.notice)
	for said := false; ; said = true {
		link, err := wire.Dial(a.app.Dirs, access, wire.Worker)
		if !fault.IsTransient(err) {
			return link, err
		}
		if !said {
			a.notice(err.Error() + "; still trying")
		}
		if !wait.For(a.ctx, time.Second) {
			return nil, nil
		}
	}
}
