package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/text/shell"
	"cratequake/results"
)

func (a *cli) mergeCommand() *cobra.Command {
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
		outcome, err := a.app.Merge(a.ctx, args[0], cmp.Or(*as, args[0]), args[1:], accepted)
		if err != nil {
			return err
		}
		name := outcome.Experiment.Name
		if pending := outcome.Tally.Pending; pending > 0 {
			a.notice("the shards left " + count(pending, "subject") + " unfinished; `cratequake run " + shell.Line(name) + "` does the rest")
		}
		if a.json {
			for result, err := range a.app.Results(a.ctx, name) {
				if err = errors.Join(err, emit(a, result)); err != nil {
					return err
				}
			}
		}
		return a.conclude(outcome)
	})
	return command
}

func (a *cli) importCommand() *cobra.Command {
	command := &cobra.Command{Use: "import NAME RESULTS.json", Short: "Store a run made by crater, to triage it here", Args: takes("NAME", "RESULTS.json")}
	logs := command.Flags().StringArray("logs", nil, "an archive or a folder of crater's logs; may be repeated")
	command.RunE = a.action(func(args []string) error {
		tally, err := a.app.Import(a.ctx, args[0], args[1], *logs)
		if err != nil {
			return err
		}
		text, err := a.summary(results.Experiment{Name: args[0]}, tally)
		if err != nil {
			return err
		}
		return answer(a, tally, "%s", strings.TrimPrefix(text, "\n"))
	})
	return command
}
