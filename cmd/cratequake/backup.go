package main

import (
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
)

func (a *cli) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup DIR", Short: "Copy all results to a new folder, also while a run goes on", Args: takes("DIR"),
		Long: `Copy the database, with every experiment and its logs, to the new folder DIR. A run, a coordinator
or a bot may go on meanwhile. A plain copy of cratequake.db would lack their latest results.

The bot's queue and the fleet's keys are copied too, if the home has them, so only you can read DIR.
Caches, toolchains and the copies of patches and folders are left out.

DIR is a home: to read from it, pass --home DIR. To restore it, stop every cratequake that uses the
home, move the home away, and copy DIR to its place. Do not copy the files into the old home, where
a cratequake.db-wal that is left would damage them.`,
		Example: `  cratequake backup /mnt/backups/monday
  cratequake list --home /mnt/backups/monday

  # Restore:
  mv ~/.local/share/cratequake ~/.local/share/cratequake.old
  cp -a /mnt/backups/monday ~/.local/share/cratequake`,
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
