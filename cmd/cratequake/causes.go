package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/fault"
	"cratequake/internal/report/digest"
	"cratequake/internal/text/redact"
	"cratequake/internal/triage"
	"cratequake/results"
)

func (a *cli) causesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "causes NAME", Short: "Group an experiment's differences by their cause", Args: takes("NAME"),
	}
	by := command.Flags().String("by", "cause", "group by cause, or by change in the toolchain")
	since := command.Flags().String("since", "", "show only the causes that this other experiment does not have")
	accept := command.Flags().String("accept", "", "a file of accepted causes, which are marked as such")
	undecided := command.Flags().Bool("undecided", false, "show only the subjects that could not be compared, and what would fix that")
	command.RunE = a.action(func(args []string) error {
		printRows := a.printCauses
		switch {
		case *by != "cause" && *by != "change":
			return fault.Input("--by cannot be %q; use cause or change", *by)
		case *undecided && *since != "":
			return fault.Input("--since cannot be used with --undecided, which shows no causes; remove one of them")
		case *undecided && *by == "change":
			return fault.Input("--by change cannot be used with --undecided, which shows no causes; remove one of them")
		case *undecided:
			return a.printBlockers(args[0], "every subject with a result was compared, flaky or skipped")
		case *by == "change":
			printRows = a.printChanges
		}
		accepted, err := readAccepted(*accept)
		if err != nil {
			return err
		}
		rows, err := printRows(args[0], *since, accepted)
		if err != nil {
			return err
		}
		ifNone := ""
		if rows == 0 {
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

func (a *cli) printCauses(name, since string, accepted triage.Accepted) (rows int, err error) {
	type marked struct {
		results.Group
		Accepted string `json:"accepted,omitempty"`
	}
	groups, err := a.app.Causes(a.ctx, name, since)
	if err != nil {
		return 0, err
	}
	for _, group := range groups {
		reason := accepted.Reason(group.Cause)
		text := groupHeading(group) + causeAdvice(group.Cause) + groupDetails(group, reason)
		err = errors.Join(err, answer(a, marked{group, reason}, "%s\n", text))
	}
	return len(groups), err
}

func (a *cli) printChanges(name, since string, accepted triage.Accepted) (rows int, err error) {
	type marked struct {
		results.Change
		Accepted string `json:"accepted,omitempty"`
	}
	changes, err := a.app.Changes(a.ctx, name, since)
	if err != nil {
		return 0, err
	}
	for _, change := range changes {
		reason := accepted.ChangeReason(change)
		err = errors.Join(err, answer(a, marked{change, reason}, "%s%s\n", changeText(change), groupDetails(change.Group, reason)))
	}
	return len(changes), err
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

func groupHeading(group results.Group) string {
	state := ""
	if group.Confirmed {
		state = ", confirmed"
	}
	if group.Flaky > 0 && group.Verdict != results.Flaky {
		state += fmt.Sprintf(", %d more flaky", group.Flaky)
	}
	if group.Downloads > 0 {
		state += ", " + digest.Count(int(group.Downloads), "download")
	}
	text := fmt.Sprintf("%s  %d %s%s: %s\n", group.ID, group.Count, group.Verdict, state, redact.Line(group.Title))
	if b := group.Bisection; b != nil {
		text += fmt.Sprintf("  first bad: %s, after %s\n", b.FirstBad, b.LastGood)
	}
	return text
}

// changeText names a change with its first few causes. One that is all of one cause reads as that cause does.
func changeText(change results.Change) string {
	const mostParts = 5
	text := groupHeading(change.Group)
	if change.ID == change.Causes[0] {
		return text + causeAdvice(change.Cause)
	}
	for _, part := range change.Parts[:min(len(change.Parts), mostParts)] {
		text += indent(fmt.Sprintf("cause %s, in %d: %s\n%s", part.ID, part.Count, redact.Line(part.Title), causeAdvice(part.Cause)))
	}
	if len(change.Parts) > mostParts {
		text += fmt.Sprintf("  and %s; --json lists all\n", count(len(change.Parts)-mostParts, "more cause"))
	}
	if len(change.Evidence) > 0 {
		text += "  grouped because " + strings.Join(change.Evidence, ", and ") + "\n"
	}
	return text
}

func groupDetails(group results.Group, acceptedBecause string) string {
	text := "  in " + digest.Some(group.Subjects, mostSubjects)
	if acceptedBecause != "" {
		text += "\n  accepted: " + acceptedBecause
	}
	return text + "\n"
}

func (a *cli) draftCommand() *cobra.Command {
	return &cobra.Command{
		Use: "draft NAME ID", Short: "Print a GitHub issue about a change", Args: takes("NAME", "ID"),
		RunE: a.action(func(args []string) error {
			issue, err := a.app.Draft(a.ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return answer(a, issue, "%s\n\n%s", issue.Title, issue.Body)
		}),
	}
}
