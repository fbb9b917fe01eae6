package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cratequake/internal/app"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/triage"
	"cratequake/internal/triage/reduce"
)

func (a *cli) reduceCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "reduce SUBJECT | NAME ID", Args: takesSubjectOrCause,
		Short: "Shrink a regression to a small example",
	}
	out := command.Flags().String("out", "", "a new or empty folder for the small crate and the draft bug report")
	budget := command.Flags().Duration("budget", 10*time.Minute, "stop after this long, with the best result so far")
	flags, options := addBuildFlags(command.Flags()), addSubjectOptions(command.Flags())
	command.RunE = a.action(func(args []string) error {
		request, tuning, err := flags.parse()
		if err != nil {
			return err
		}
		if err := checkReduceFlags(*out, *budget); err != nil {
			return err
		}
		if len(args) == 2 {
			if err := refuseSettings(command.Flags(), args[0]); err != nil {
				return err
			}
			options := app.ReduceOptions{ID: args[1], Out: *out, Budget: *budget, Tuning: tuning, Progress: a.reductionProgress()}
			reduction, err := a.app.Reduce(a.ctx, args[0], options)
			return errors.Join(err, a.printReduction(reduction, *out))
		}
		typed, err := typedSubject(args[0], *options)
		if err != nil {
			return err
		}
		if err := triage.CheckOutside(*out, typed); err != nil {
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
		reduction, err := triage.Reduce(a.ctx, checker, check.Job{Subject: typed}, nil, *out, *budget, a.reductionProgress())
		return errors.Join(err, a.printReduction(reduction, *out))
	})
	return command
}

func checkReduceFlags(out string, budget time.Duration) error {
	if out == "" {
		return fault.Input("say where the small crate goes with --out DIR")
	}
	if budget <= 0 {
		return fault.Input("--budget must be above zero, as in 10m")
	}
	if entries, err := os.ReadDir(out); len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return fault.Input("%s is not an empty folder, and reducing deletes files; give --out a new one", out)
	}
	return nil
}

func (a *cli) reductionProgress() func(reduce.Stats) {
	lines := 0
	return func(stats reduce.Stats) {
		if stats.LinesAfter != lines {
			lines = stats.LinesAfter
			a.screen.remark(fmt.Sprintf("%s after %s", count(lines, "line"), count(stats.Attempts, "attempt")))
		}
	}
}

func (a *cli) printReduction(reduction triage.Reduction, out string) error {
	if reduction.Report == "" {
		return nil
	}
	type reduced struct {
		Out         string `json:"out"`
		Report      string `json:"report"`
		LinesBefore int    `json:"lines_before"`
		LinesAfter  int    `json:"lines_after"`
		Attempts    int    `json:"attempts"`
		Finished    bool   `json:"finished"`
	}
	ending := "nothing more could be removed"
	if !reduction.Finished {
		ending = "stopped early; reduce that folder to continue"
	}
	return answer(a, reduced{out, reduction.Report, reduction.LinesBefore, reduction.LinesAfter, reduction.Attempts, reduction.Finished},
		"Reduced %d lines to %d in %s (%s).\nDraft bug report: %s\n", reduction.LinesBefore, reduction.LinesAfter, out, ending, reduction.Report)
}
