package main

import (
	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cratequake/internal/cache/diskbudget"
)

func (a *cli) gcCommand() *cobra.Command {
	command := &cobra.Command{Use: "gc", Short: "Show and free disk space", Args: takes()}
	budget := sizeFlag(command.Flags(), "cache-size", defaultCacheSize, "shrink the caches to this size")
	all := command.Flags().Bool("all", false, "empty the caches, and remove the images that were built for missing packages")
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
		return answerTable(a, usage, "KIND\tSIZE\tFREED", func(u diskbudget.Usage) string {
			return u.Kind + "\t" + units.BytesSize(float64(u.Bytes)) + "\t" + units.BytesSize(float64(u.Freed))
		})
	})
	return command
}
