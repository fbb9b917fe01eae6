package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/report/digest"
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
	command := &cobra.Command{Use: "results NAME", Short: "Show one row per subject, also while the run goes on", Args: takes("NAME")}
	names := command.Flags().StringSlice("verdict", nil, "show only these verdicts")
	command.RunE = a.action(func(args []string) error {
		verdicts, err := parseVerdicts(*names)
		if err != nil {
			return err
		}
		for result, err := range a.app.Results(a.ctx, args[0], verdicts...) {
			if err == nil {
				row := fmt.Sprintf("%-24s %-32s %s", verdictText(result), result.Subject, gist(result))
				err = answer(a, result, "%s\n", strings.TrimRight(row, " "))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return command
}

func (a *cli) causesCommand() *cobra.Command {
	command := &cobra.Command{Use: "causes NAME", Short: "Group an experiment's differences by root cause, and the rest by what blocks them", Args: takes("NAME")}
	since := command.Flags().String("since", "", "show only the causes that this other experiment does not have")
	accept := command.Flags().String("accept", "", "a file of accepted causes, which are marked as such")
	undecided := command.Flags().Bool("undecided", false, "show only the subjects that were not compared, by what would unblock them")
	command.RunE = a.action(func(args []string) error {
		if *undecided && *since != "" {
			return fault.Input("--since compares causes, and --undecided shows none; drop one")
		}
		if *undecided {
			return a.printBlockers(args[0], "every subject with a result was compared, flaky or skipped")
		}
		accepted, err := readAccepted(*accept)
		if err != nil {
			return err
		}
		groups, err := a.app.Causes(a.ctx, args[0], *since)
		if err != nil {
			return err
		}
		type marked struct {
			results.Group
			Accepted string `json:"accepted,omitempty"`
		}
		for _, group := range groups {
			if err := answer(a, marked{group, accepted[group.ID]}, "%s%s\n", groupText(group), groupDetails(group, accepted[group.ID])); err != nil {
				return err
			}
		}
		ifNone := ""
		if len(groups) == 0 {
			ifNone = "there are no causes to show"
		}
		// Programs take each line of JSON for a difference, so they get the undecided only by asking.
		if !a.json && *since == "" {
			return a.printBlockers(args[0], ifNone)
		}
		if ifNone != "" {
			a.notice(ifNone)
		}
		return nil
	})
	return command
}

func (a *cli) printBlockers(name, ifNone string) error {
	blockers, err := a.app.Blockers(a.ctx, name)
	if err == nil && len(blockers) == 0 && ifNone != "" {
		a.notice(ifNone)
	}
	for _, blocker := range blockers {
		err = errors.Join(err, answer(a, blocker, "%s\n", blockerText(blocker)))
	}
	return err
}

func groupDetails(group results.Group, acceptedBecause string) string {
	text := "  in " + digest.Some(group.Subjects, mostSubjects)
	if acceptedBecause != "" {
		text += "\n  accepted: " + acceptedBecause
	}
	return text + "\n"
}

func (a *cli) logCommand() *cobra.Command {
	command := &cobra.Command{Use: "log NAME SUBJECT", Short: "Print a subject's log", Args: takes("NAME", "SUBJECT")}
	side := command.Flags().String("side", "", "start or end (default both)")
	lockfile := command.Flags().Bool("lockfile", false, "print the Cargo.lock that both sides built instead")
	command.RunE = a.action(func(args []string) error {
		if err := checkSide(*side); err != nil {
			return err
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
