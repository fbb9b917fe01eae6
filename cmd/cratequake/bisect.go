package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cratequake/internal/app"
	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/internal/triage"
	"cratequake/internal/triage/bisect"
	"cratequake/results"
)

func (a *cli) bisectCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bisect SUBJECT | NAME [ID]", Args: takesSubjectOrCause,
		Short: "Find the first toolchain that breaks a subject",
	}
	among := command.Flags().StringSlice("among", nil, "search these toolchains, oldest first, instead of all from --start to --end")
	flags, options := addBuildFlags(command.Flags()), addSubjectOptions(command.Flags())
	command.RunE = a.action(func(args []string) error {
		request, tuning, err := flags.parse()
		if err != nil {
			return err
		}
		if err := checkAmong(*among); err != nil {
			return err
		}
		stored, err := a.namesExperiment(command.Flags(), args)
		if err != nil {
			return err
		}
		if stored {
			options := app.BisectOptions{ID: strings.Join(args[1:], ""), Among: *among, Tuning: tuning}
			if command.Flags().Changed("image") {
				options.Image = request.Image
			}
			return a.bisectExperiment(command.Flags(), args[0], options)
		}
		typed, err := typedSubject(args[0], *options)
		if err != nil {
			return err
		}
		search := triage.Bisection{Settings: request.Settings(), Tuning: tuning, Job: check.Job{Subject: typed}}
		if search.Machine, err = a.app.Machine(a.ctx); err != nil {
			return err
		}
		if search.Image, err = search.Machine.Image(a.ctx, request.Image); err != nil {
			return err
		}
		var found bisect.Answer
		if len(*among) > 0 {
			found, err = search.Among(a.ctx, *among)
		} else if request.Start, request.End, err = request.Toolchains(a.ctx, search.Machine.Pinner); err == nil {
			found, err = search.Between(a.ctx, request.Start, request.End)
		}
		if err != nil {
			return err
		}
		return answer(a, found, "%s", bisectionText(found))
	})
	return command
}

func takesSubjectOrCause(command *cobra.Command, args []string) error {
	if len(args) < 2 {
		return takes("SUBJECT")(command, args)
	}
	return takes("NAME", "ID")(command, args)
}

// namesExperiment settles what a lone name means. An experiment is often named after a crate, and has its own toolchains.
func (a *cli) namesExperiment(flags *pflag.FlagSet, args []string) (bool, error) {
	canBeName := experiment.CheckName(args[0]) == nil
	if len(args) == 2 || slices.ContainsFunc([]string{"start", "end", "pr"}, flags.Changed) || !canBeName {
		return len(args) == 2, nil
	}
	store, err := a.app.Store(a.ctx)
	if err != nil {
		return false, err
	}
	_, err = store.Experiment(a.ctx, args[0])
	if errors.Is(err, results.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// refuseSettings keeps a flag that an experiment has fixed from being ignored in silence.
func refuseSettings(flags *pflag.FlagSet, name string, allowed ...string) (err error) {
	fixed, tuning := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	addBuildFlags(fixed)
	addSubjectOptions(fixed)
	addTuningFlags(tuning)
	flags.Visit(func(flag *pflag.Flag) {
		if fixed.Lookup(flag.Name) != nil && tuning.Lookup(flag.Name) == nil && !slices.Contains(allowed, flag.Name) {
			err = fault.Input("--%s comes from the experiment %q; remove it, or name a subject with --start and --end", flag.Name, name)
		}
	})
	return err
}

func (a *cli) bisectExperiment(flags *pflag.FlagSet, name string, options app.BisectOptions) error {
	if err := refuseSettings(flags, name, "image"); err != nil {
		return err
	}
	return a.app.Bisect(a.ctx, name, options, func(found app.Bisected) error {
		return answer(a, found, "%s  %s\n%s\n", found.Cause, redact.Line(found.Title), indent("in "+found.Subject+"\n"+bisectionText(found.Answer)))
	})
}

func checkAmong(names []string) error {
	if len(names) == 1 {
		return fault.Input("--among needs at least two toolchains, oldest first, separated by commas")
	}
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if _, err := toolchain.Parse(names[i]); err != nil {
			return err
		}
	}
	return nil
}

func bisectionText(found bisect.Answer) string {
	text := "last good: " + found.LastGood + "\nfirst bad: " + found.FirstBad + "\n"
	if len(found.Undecided) > 0 {
		text += "between them, with no clear result: " + strings.Join(found.Undecided, ", ") + "\n"
	}
	if len(found.Skipped) > len(found.Undecided) {
		text += "skipped: " + strings.Join(found.Skipped, ", ") + "\n"
	}
	if found.PullRequest != 0 {
		text += "pull request: https://github.com/rust-lang/rust/pull/" + strconv.Itoa(found.PullRequest) + "\n"
	}
	if found.Commit != "" {
		text += "merge: https://github.com/rust-lang/rust/commit/" + found.Commit + "\n"
	} else if found.Commits != "" {
		text += "commits: https://github.com/rust-lang/rust/compare/" + found.Commits + "\n"
	}
	for _, note := range found.Notes {
		text += note + "\n"
	}
	return text
}
