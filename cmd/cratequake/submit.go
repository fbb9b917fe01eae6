package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/pflag"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet"
	"cratequake/internal/text/shell"
	"cratequake/internal/triage"
	"cratequake/results"
)

// spreadFlags are those with which `run` uses more than one machine.
type spreadFlags struct {
	set      *pflag.FlagSet
	access   *fleet.Access
	priority int
	shard    string
}

func addSpreadFlags(set *pflag.FlagSet) *spreadFlags {
	f := &spreadFlags{set: set, access: addAccessFlags(set, "", "submit to the fleet at this address, and follow it")}
	set.IntVar(&f.priority, "priority", 0, "with --fleet, an experiment with a higher number goes first")
	set.StringVar(&f.shard, "shard", "", "I/N: take only every Nth subject from the Ith on; the merge command joins the shards")
	return f
}

func (f *spreadFlags) parse() (experiment.Shard, error) {
	if f == nil {
		return experiment.Shard{}, nil
	}
	onFleet := f.access.URL != ""
	if f.set.Changed("fleet") && !onFleet {
		return experiment.Shard{}, fault.Input("--fleet is empty; give the fleet's address, such as nats://%s", fleet.DefaultAddress)
	}
	for _, name := range []string{"priority", "credentials", "ca"} {
		if f.set.Changed(name) && !onFleet {
			return experiment.Shard{}, fault.Input("--%s is for a run on a fleet; add --fleet URL", name)
		}
	}
	for _, name := range []string{"jobs", "cache-size"} {
		if f.set.Changed(name) && onFleet {
			return experiment.Shard{}, fault.Input("on a fleet --%s is each worker's own; give it to `cratequake worker`", name)
		}
	}
	if !f.set.Changed("shard") {
		return experiment.Shard{}, nil
	}
	return experiment.ParseShard(f.shard)
}

// submit is compare with a fleet doing the building, so it needs no Docker.
func (a *app) submit(store *results.Store, options experiment.Options, flags *spreadFlags, accepted triage.Accepted) error {
	link, err := a.dial(*flags.access, fleet.Submitter)
	if err != nil {
		return err
	}
	defer link.Close()
	machine := &check.Machine{Dirs: a.dirs, Toolchains: a.toolchains(), Notice: a.notice}
	options.Elsewhere = true
	host := experiment.Host{Dirs: a.dirs, Store: store, Registry: a.registry, Machine: func() (*check.Machine, error) { return machine, nil }}
	run, err := experiment.Open(a.ctx, host, options)
	if err != nil {
		return err
	}
	if n := run.DroppedCredentials(); n > 0 {
		a.notice(fmt.Sprintf("the credentials in the URLs of %s stay here; workers fetch with their own", count(n, "subject")))
	}
	known := sync.OnceValue(func() func(string) []string {
		crates, err := a.registry()
		if err != nil {
			return func(string) []string { return nil }
		}
		return crates.KnownDependencies(a.ctx, options.Subjects.SelectOptions)
	})
	submission := fleet.Submission{
		Store: store, Experiment: run.Experiment, Machine: machine, Tuning: options.Tuning,
		Dependencies: func(crate string) []string { return known()(crate) },
	}
	if flags.set.Changed("priority") {
		submission.Priority = &flags.priority
	}
	err = a.work(store, run, func(ctx context.Context, finished func(results.Result)) error {
		return link.Work(ctx, submission, finished)
	})
	switch {
	case a.ctx.Err() != nil:
		a.notice("what was submitted goes on; the same command follows it again, and `cratequake fleet cancel " + shell.Line(options.Name) + "` stops it")
		return a.ctx.Err()
	case fault.IsInput(err):
		return err
	case err != nil:
		a.notice(err.Error())
	}
	return a.conclude(store, run.Experiment, accepted, err == nil)
}
