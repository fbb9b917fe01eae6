package main

import (
	"github.com/spf13/pflag"

	"cratequake/internal/app"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet"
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

// fleet is nil for a run on this machine.
func (f *spreadFlags) fleet() *app.Fleet {
	switch {
	case f == nil || f.access.URL == "":
		return nil
	case f.set.Changed("priority"):
		return &app.Fleet{Access: *f.access, Priority: &f.priority}
	}
	return &app.Fleet{Access: *f.access}
}
