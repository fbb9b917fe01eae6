package main

import (
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/toolchain"
	"cratequake/internal/triage"
	"cratequake/internal/triage/bisect"
)

func (a *cli) bisectCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bisect SUBJECT", Short: "Find the first toolchain that breaks a subject", Args: takes("SUBJECT"),
		Example: "  cratequake bisect ./app --start 1.75.0 --end stable\n  cratequake bisect ./app --among 1.78.0,1.79.0,1.80.1,1.81.0",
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
		} else if request.Start, request.End, err = request.Toolchains(a.ctx, a.notice); err == nil {
			found, err = search.Between(a.ctx, request.Start, request.End)
		}
		if err != nil {
			return err
		}
		return answer(a, found, "%s", bisectionText(found))
	})
	return command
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
		text += "between them, and undecided: " + strings.Join(found.Undecided, ", ") + "\n"
	}
	if len(found.Skipped) > len(found.Undecided) {
		text += "skipped: " + strings.Join(found.Skipped, ", ") + "\n"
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
