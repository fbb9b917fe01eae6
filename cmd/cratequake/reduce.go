package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/triage"
	"cratequake/internal/triage/reduce"
)

func (a *cli) reduceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "reduce SUBJECT --out DIR", Short: "Shrink a regressed subject to a small crate with the same error", Args: takes("SUBJECT"),
		Example: "  cratequake reduce rustc-serialize@0.3.24 --start 1.75.0 --end 1.76.0 --out small",
	}
	out := command.Flags().String("out", "", "a new or empty folder for the small crate and the draft bug report")
	budget := command.Flags().Duration("budget", 10*time.Minute, "stop after this long, with the best result so far")
	flags, options := addBuildFlags(command.Flags()), addSubjectOptions(command.Flags())
	command.RunE = a.action(func(args []string) error {
		request, tuning, err := flags.parse()
		if err != nil {
			return err
		}
		typed, err := typedSubject(args[0], *options)
		if err != nil {
			return err
		}
		if err := checkReduceFlags(*out, *budget, typed); err != nil {
			return err
		}
		machine, err := a.app.Machine(a.ctx)
		if err != nil {
			return err
		}
		checker, err := experiment.NewChecker(a.ctx, machine, request, pin.TargetsOf(typed), tuning)
		if err != nil {
			return err
		}
		lines := 0
		reduction, err := triage.Reduce(a.ctx, checker, check.Job{Subject: typed}, *out, *budget, func(stats reduce.Stats) {
			if stats.LinesAfter != lines {
				lines = stats.LinesAfter
				a.screen.remark(fmt.Sprintf("%s after %s", count(lines, "line"), count(stats.Attempts, "attempt")))
			}
		})
		if reduction.Report == "" {
			return err
		}
		return errors.Join(err, a.printReduction(reduction, *out))
	})
	return command
}

func checkReduceFlags(out string, budget time.Duration, typed subject.Subject) error {
	if out == "" {
		return fault.Input("say where the small crate goes with --out DIR")
	}
	if budget <= 0 {
		return fault.Input("--budget must be above zero, as in 10m")
	}
	if entries, err := os.ReadDir(out); len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return fault.Input("%s is not an empty folder, and reducing deletes files; give --out a new one", out)
	}
	absolute, err := filepath.Abs(out)
	if err == nil && typed.Path != "" && strings.HasPrefix(absolute, typed.Path+"/") {
		return fault.Input("%s lies inside the subject, which is never written to; give --out a folder elsewhere", out)
	}
	return err
}

func (a *cli) printReduction(reduction triage.Reduction, out string) error {
	type reduced struct {
		Out         string `json:"out"`
		Report      string `json:"report"`
		LinesBefore int    `json:"lines_before"`
		LinesAfter  int    `json:"lines_after"`
		Attempts    int    `json:"attempts"`
		Finished    bool   `json:"finished"`
	}
	ending := "nothing more could go"
	if !reduction.Finished {
		ending = "stopped early; reduce that folder to go on"
	}
	return answer(a, reduced{out, reduction.Report, reduction.LinesBefore, reduction.LinesAfter, reduction.Attempts, reduction.Finished},
		"Reduced %d lines to %d in %s (%s).\nDraft bug report: %s\n", reduction.LinesBefore, reduction.LinesAfter, out, ending, reduction.Report)
}
