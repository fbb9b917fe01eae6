package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"cratequake/internal/fault"
	"cratequake/internal/report"
	"cratequake/internal/report/crater"
	"cratequake/results"
)

const formatUsage = "html, markdown, crater, junit, sarif, csv or stages"

// writeReport returns the file in dir to open first.
func (a *app) writeReport(store *results.Store, name, format, dir string) (entry string, err error) {
	if format == "crater" {
		entry, err = "results.json", crater.Export(a.ctx, store, name, dir)
	} else {
		entry, err = report.Write(a.ctx, store, name, report.Format(format), dir)
	}
	if fault.IsNoSpace(err) {
		err = fmt.Errorf("%w; free some space there and run the command again", err)
	}
	return entry, err
}

func (a *app) reportCommand() *cobra.Command {
	command := &cobra.Command{Use: "report NAME --out DIR", Short: "Write an experiment's report, also while the run goes on", Args: takes("NAME")}
	out := command.Flags().String("out", "", "the folder to write to")
	format := command.Flags().String("format", "html", formatUsage)
	command.RunE = a.action(func(args []string) error {
		if *out == "" {
			return fault.Input("say where the report goes with --out DIR")
		}
		store, _, err := a.experiment(args[0])
		if err != nil {
			return err
		}
		entry, err := a.writeReport(store, args[0], *format, *out)
		if err != nil {
			return err
		}
		type written struct {
			Path string `json:"path"`
		}
		path := filepath.Join(*out, entry)
		return answer(a, written{path}, "%s\n", path)
	})
	return command
}
