package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/app"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

func (a *cli) listCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "Show the experiments and their progress", Args: takes()}
	all := command.Flags().Bool("all", false, "include the records of recent check commands")
	command.RunE = a.action(func([]string) error {
		store, err := a.app.Store(a.ctx)
		if err != nil {
			return err
		}
		experiments, err := store.Experiments(a.ctx)
		if err != nil {
			return err
		}
		type listed struct {
			results.Experiment
			results.Tally
		}
		var rows []listed
		for _, about := range experiments {
			if about.Temporary && !*all {
				continue
			}
			tally, err := store.Tally(a.ctx, about.Name)
			if err != nil {
				return err
			}
			about.Plan = nil
			rows = append(rows, listed{about, tally})
		}
		if len(rows) == 0 {
			a.notice("there are no experiments yet; start one with `cratequake run NAME --list FILE`")
			return nil
		}
		return answerTable(a, rows, "NAME\tSTART\tEND\tMODE\tDONE\tCOMPARED\tREGRESSED", func(e listed) string {
			return fmt.Sprintf("%s\t%s\t%s\t%s\t%d/%d\t%d\t%d",
				e.Name, e.Start.Name, e.End.Name, e.Mode, e.Total-e.Pending, e.Total, e.Compared, e.Verdicts[results.Regressed])
		})
	})
	return command
}

func (a *cli) resultsCommand() *cobra.Command {
	command := &cobra.Command{Use: "results NAME", Short: "Show the verdict of each subject", Args: takes("NAME")}
	names := command.Flags().StringSlice("verdict", nil, "show only these verdicts")
	command.RunE = a.action(func(args []string) error {
		verdicts, err := parseVerdicts(*names)
		if err != nil {
			return err
		}
		for result, err := range a.app.Results(a.ctx, args[0], verdicts...) {
			if err == nil {
				err = answer(a, result, "%s\n", resultRow(result))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return command
}

func (a *cli) logCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "log NAME [SUBJECT]", Short: "Print a subject's log, or search all logs",
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("grep") && len(args) < 2 {
				return takes("NAME")(command, args)
			}
			return takes("NAME", "SUBJECT")(command, args)
		},
	}
	grep := command.Flags().String("grep", "", "print the lines that match this regular expression, in all logs or in the subject's")
	side := command.Flags().String("side", "", "start or end (default both)")
	lockfile := command.Flags().Bool("lockfile", false, "print the Cargo.lock that was built, instead of the log")
	command.RunE = a.action(func(args []string) error {
		if err := checkSide(*side); err != nil {
			return err
		}
		if command.Flags().Changed("grep") && *lockfile {
			return fault.Input("--grep cannot be used with --lockfile; remove one of them")
		}
		if command.Flags().Changed("grep") {
			return a.grep(args[0], strings.Join(args[1:], ""), *side, *grep)
		}
		store, err := a.app.Store(a.ctx)
		if err != nil {
			return err
		}
		entry, err := experiment.FindEntry(a.ctx, store, args[0], args[1])
		if err != nil {
			return err
		}
		record, err := store.Record(a.ctx, args[0], entry.Subject)
		if errors.Is(err, results.ErrNotFound) {
			return fault.Input("%s has no result yet; wait for the run, or resume it with `cratequake run %s`", entry.Subject, shell.Line(args[0]))
		} else if err != nil {
			return err
		}
		type logged struct {
			Subject  string `json:"subject"`
			Side     string `json:"side,omitempty"`
			Log      string `json:"log,omitempty"`
			Lockfile string `json:"lockfile,omitempty"`
		}
		if *lockfile {
			return answer(a, logged{Subject: entry.Subject, Lockfile: string(record.Lockfile)}, "%s", record.Lockfile)
		}
		log := results.Log(record.Stages, *side)
		return answer(a, logged{Subject: entry.Subject, Side: *side, Log: log}, "%s", log)
	})
	return command
}

func (a *cli) grep(name, subject, side, pattern string) error {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return fault.Input("--grep takes a regular expression (%w); escape special characters with a backslash", err)
	}
	matched := false
	err = a.app.Grep(a.ctx, name, subject, side, compiled, func(m app.Match) error {
		matched = true
		return answer(a, m, "%s:%s:%d: %s\n", m.Subject, cmp.Or(m.Side, "both"), m.Line, m.Text)
	})
	if err == nil && !matched {
		a.notice("no line matches")
	}
	return err
}

func (a *cli) deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use: "delete NAME", Short: "Delete an experiment with its results and logs", Args: takes("NAME"),
		RunE: a.action(func(args []string) error {
			store, err := a.app.Store(a.ctx)
			if err != nil {
				return err
			}
			return experiment.Delete(a.ctx, store, a.app.Dirs, args[0])
		}),
	}
}
