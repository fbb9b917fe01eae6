package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/results"
	"cratequake/sandbox"
)

func (a *cli) shellCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "shell NAME SUBJECT [-- COMMAND...]", Short: "Open a shell in the container that built a subject",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes("NAME", "SUBJECT")(command, args)
		},
	}
	side := command.Flags().String("side", results.EndSide, "start or end")
	flags := addTuningFlags(command.Flags())
	command.RunE = a.action(func(args []string) error {
		tuning, err := flags.parse()
		if err == nil {
			err = checkSide(*side)
		}
		if err != nil {
			return err
		}
		store, about, err := a.app.Experiment(a.ctx, args[0])
		if err != nil {
			return err
		}
		entry, err := experiment.FindEntry(a.ctx, store, about.Name, args[1])
		if err != nil {
			return err
		}
		input, err := schedule.InputOf(a.ctx, store, entry, schedule.Earlier{RetryOf: about.Name})
		if err != nil {
			return err
		}
		job, err := input.Job()
		if err != nil {
			return err
		}
		record, err := store.Record(a.ctx, about.Name, entry.Subject)
		if err == nil {
			job = job.Following(record)
		} else if !errors.Is(err, results.ErrNotFound) {
			return err
		}
		machine, err := a.app.Machine(a.ctx)
		if err != nil {
			return err
		}
		checker, err := experiment.Reopen(a.ctx, machine, about, check.Setup{Tuning: tuning})
		if err != nil {
			return err
		}
		trial := checker.NewTrial(job)
		defer trial.Close()
		if err := trial.Open(a.ctx); err != nil {
			return err
		}
		if entry.Revision != "" && trial.Revision() != entry.Revision {
			a.notice("the folder has changed since the experiment; this is the folder as it is now")
		}
		container, err := trial.Sandbox(a.ctx, *side)
		if err != nil {
			return err
		}
		return a.interact(a.app.Engine(), container, args[2:])
	})
	return command
}

func (a *cli) interact(engine *sandbox.Engine, container sandbox.Command, args []string) error {
	if len(args) == 0 {
		a.notice("changes here are thrown away; the build was: " + strings.Join(container.Args, " "))
		args = []string{"/bin/sh", "-c", "command -v bash >/dev/null && exec bash --norc; exec sh"}
	}
	container.Args, container.Stdout, container.Stderr = args, os.Stdout, os.Stderr
	terminal := sandbox.Terminal{Input: os.Stdin}
	if columns, rows, err := term.GetSize(int(os.Stdout.Fd())); err == nil && isTerminal(os.Stdin) {
		state, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
		terminal.Rows, terminal.Columns = uint(max(rows, 1)), uint(max(columns, 1))
		container.Env = append(container.Env, "TERM=xterm")
	}
	status, err := engine.Interact(a.ctx, container, terminal)
	if err == nil && status != 0 {
		return exitStatus(status)
	}
	return err
}
