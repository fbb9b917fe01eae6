package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

func (a *app) mergeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "merge NAME SHARD...",
		Short:   "Join the shards of an experiment, each given as its home folder or its database",
		Example: "  cratequake merge beta shards/*/cratequake.db",
		Args: func(_ *cobra.Command, args []string) error {
			return takes("NAME", "SHARD")(nil, args[:min(len(args), 2)])
		},
	}
	as := command.Flags().String("as", "", "store the whole under this name (default NAME)")
	accept := command.Flags().String("accept", "", "a file of accepted causes, which do not count towards the exit code")
	command.RunE = a.action(func(args []string) (err error) {
		accepted, err := readAccepted(*accept)
		if err != nil {
			return err
		}
		var parts []experiment.Part
		for _, path := range args[1:] {
			shard, err := a.openShard(path)
			if err != nil {
				return err
			}
			defer func() { _ = shard.Close() }()
			parts = append(parts, experiment.Part{Label: path, Store: shard})
		}
		store, err := a.store()
		if err != nil {
			return err
		}
		merged, err := experiment.Merge(a.ctx, store, args[0], cmp.Or(*as, args[0]), parts)
		if err != nil {
			return err
		}
		tally, err := store.Tally(a.ctx, merged.Name)
		if err != nil {
			return err
		}
		if tally.Pending > 0 {
			a.notice("the shards left " + count(tally.Pending, "subject") + " unfinished; `cratequake run " + shell.Line(merged.Name) + "` does the rest")
		}
		if a.json {
			for result, err := range store.Results(a.ctx, merged.Name) {
				if err = errors.Join(err, emit(a, result)); err != nil {
					return err
				}
			}
		}
		return a.conclude(store, merged, accepted, tally.Pending == 0)
	})
	return command
}

func (a *app) openShard(path string) (*results.Store, error) {
	file := path
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		file = home.At(path).Database()
	}
	if _, err := os.Stat(file); err != nil {
		return nil, fault.Input("there is no %s; name the --home of a shard, or the cratequake.db in it", file)
	}
	store, err := results.Open(a.ctx, file)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return store, nil
}
