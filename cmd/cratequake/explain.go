package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"cratequake/internal/buildlog/explain"
	"cratequake/internal/fault"
)

func (a *cli) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "explain LOGFILE", Short: "Find the first real error in any build log", Args: takes("LOGFILE"),
		RunE: a.action(func(args []string) (err error) {
			log := os.Stdin
			if args[0] != "-" {
				if log, err = os.Open(args[0]); err != nil {
					return fault.Input("%w; check the log's path", err)
				}
				defer func() { _ = log.Close() }()
			}
			finding, found, err := explain.Saved(a.ctx, log)
			if err != nil {
				return fault.Input("%w", err)
			}
			if !found {
				return errors.New("the log shows no failure")
			}
			return answer(a, finding, "line %d: %s\n\n%s", finding.Line, finding.Title, indent(finding.Excerpt))
		}),
	}
}
