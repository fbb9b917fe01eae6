package main

import (
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cratequake/internal/cache/diskbudget"
)

func (a *cli) gcCommand() *cobra.Command {
	command := &cobra.Command{Use: "gc", Short: "Show what takes disk space, and free what is over the budget or no longer needed", Args: takes()}
	budget := sizeFlag(command.Flags(), "cache-size", defaultCacheSize, "shrink the caches to this size")
	all := command.Flags().Bool("all", false, "empty the caches of all that is not in use")
	dryRun := command.Flags().Bool("dry-run", false, "only show the sizes")
	command.RunE = a.action(func([]string) error {
		limit := budget.bytes
		if *all {
			limit = 0
		}
		usage, err := a.app.GC(a.ctx, limit, *dryRun)
		if err != nil {
			return err
		}
		return a.printUsage(usage)
	})
	return command
}

func (a *cli) printUsage(usage []diskbudget.Usage) error {
	rows := []string{"KIND\tSIZE\tFREED"}
	for _, kind := range usage {
		if a.json {
			if err := emit(a, kind); err != nil {
				return err
			}
		}
		rows = append(rows, strings.Join([]string{kind.Kind, units.BytesSize(float64(kind.Bytes)), units.BytesSize(float64(kind.Freed))}, "\t"))
	}
	if !a.json {
		a.printTable(rows)
	}
	return nil
}
