package main

import (
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/experiment"
	"cratequake/internal/report/crater"
	"cratequake/results"
)

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{Use: "import NAME RESULTS.json", Short: "Store a run made by crater, to triage it here", Args: takes("NAME", "RESULTS.json")}
	logs := command.Flags().StringArray("logs", nil, "an archive or a folder of crater's logs; may be repeated")
	command.RunE = a.action(func(args []string) error {
		if err := experiment.CheckName(args[0]); err != nil {
			return err
		}
		store, err := a.store()
		if err != nil {
			return err
		}
		dir, remove, err := a.temporaryFolder()
		if err != nil {
			return err
		}
		defer remove()
		if err := crater.Import(a.ctx, store, args[0], args[1], crater.ImportOptions{Logs: *logs, Warn: a.notice, ScratchDir: dir}); err != nil {
			return err
		}
		tally, err := store.Tally(a.ctx, args[0])
		if err != nil {
			return err
		}
		text, err := a.summary(store, results.Experiment{Name: args[0]}, tally)
		if err != nil {
			return err
		}
		return answer(a, tally, "%s", strings.TrimPrefix(text, "\n"))
	})
	return command
}
