package main

import (
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
)

func (a *cli) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup DIR", Short: "Copy all results to a new folder", Args: takes("DIR"),
	}
	command.RunE = a.action(func(args []string) error {
		backup, err := a.app.Backup(a.ctx, args[0])
		if err != nil {
			return err
		}
		size := units.BytesSize(float64(backup.Bytes))
		return answer(a, backup, "Backed up %s to %s (%s)\n", strings.Join(backup.Contents, ", "), backup.Folder, size)
	})
	return command
}
