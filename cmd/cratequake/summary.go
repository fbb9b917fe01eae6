package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cratequake/internal/app"
	"cratequake/internal/report/digest"
	"cratequake/internal/text/redact"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

// conclude prints the summary and picks the exit status.
func (a *cli) conclude(outcome app.Outcome) error {
	if outcome.Stopped != nil {
		a.notice(outcome.Stopped.Error())
	}
	if !outcome.Experiment.Temporary || outcome.Tally.Total > 1 {
		text, err := a.summary(outcome)
		if err != nil {
			return err
		}
		a.printf("%s", text)
	}
	if outcome.Accepted > 0 {
		a.printf("Accepted: %s with no other cause.\n", count(outcome.Accepted, "regression"))
	}
	if n := outcome.Changes(); n > 0 {
		a.printf("Failed by --fail-on changed: %s.\n", count(n, "subject"))
	}
	if n := outcome.Gaps(); n > 0 {
		a.printf("Failed by --fail-on uncompared: %s.\n", count(n, "subject"))
	}
	if outcome.Slower > 0 {
		a.printf("Failed by --fail-on slower: %s.\n", count(outcome.Slower, "subject"))
	}
	if outcome.Faulted > 0 && outcome.Finished() {
		a.notice(count(outcome.Faulted, "subject") +
			" hit a problem with the machine or the network; once that is fixed, run the same command again")
	}
	switch outcome.Status() {
	case app.Failed:
		return exitStatus(exitRegressed)
	case app.Unfinished:
		return exitStatus(exitUnfinished)
	}
	return nil
}

// summary leaves out for `check` what that has printed in full.
func (a *cli) summary(outcome app.Outcome) (string, error) {
	about, text := outcome.Experiment, tallyText(outcome.Tally, outcome.Coverage)
	store, err := a.app.Store(a.ctx)
	if err != nil {
		return "", err
	}
	caveats, err := a.caveatsText(store, outcome)
	if err != nil || about.Temporary {
		return text + caveats, err
	}
	unanswered, err := a.unansweredText(store, about.Name)
	if err != nil {
		return "", err
	}
	changes, err := store.Changes(a.ctx, about.Name, results.Regressed, results.Flaky)
	if err != nil {
		return "", err
	}
	text += unanswered + caveats
	changes = slices.DeleteFunc(changes, func(c results.Change) bool { return c.Verdict != results.Regressed && c.Verdict != results.Slower })
	const mostChanges = 10
	for _, change := range changes[:min(len(changes), mostChanges)] {
		text += "\n" + changeText(change)
	}
	if len(changes) > mostChanges {
		text += "\nAnd " + count(len(changes)-mostChanges, "more change") + ".\n"
	}
	rollup, err := a.rollupText(store, about)
	return text + rollup + nextSteps(shell.Line(about.Name), changes), err
}

// caveatsText says what a baseline or a time budget kept the run from seeing.
func (a *cli) caveatsText(store *results.Store, outcome app.Outcome) (text string, err error) {
	about := outcome.Experiment
	if outcome.Sample != nil {
		text = digest.SampleText(*outcome.Sample) + "\nTo check the rest: cratequake run " + shell.Line(about.Name) + "\n"
	}
	if about.Baseline == "" {
		return text, nil
	}
	for result, err := range store.Results(a.ctx, about.Name, results.Passed, results.Failing) {
		if err != nil || result.Baseline != "" {
			return digest.BaselineCaveat + "\n" + text, err
		}
	}
	return text, nil
}

func nextSteps(name string, changes []results.Change) string {
	text := "\nEach verdict:     cratequake results " + name + "\n"
	if len(changes) > 0 {
		text += "Each cause:       cratequake causes " + name + "\n"
		text += "A bug report:     cratequake draft " + name + " " + changes[0].ID + "\n"
	}
	return text + "Report with logs: cratequake report " + name + " --out DIR\n"
}

func (a *cli) rollupText(store *results.Store, about results.Experiment) (string, error) {
	if len(about.Candidates) == 0 {
		return "", nil
	}
	run, err := digest.Open(a.ctx, store, about.Name)
	if err != nil {
		return "", err
	}
	sections, err := run.Rollup(a.ctx)
	text := "\n" + digest.RollupCaveat + "\n"
	for _, section := range sections {
		text += "  " + section.Heading() + ": " + section.Text + "\n"
	}
	return text, err
}

// unansweredText gives the first few details, since those name the limit or the fault and what to do.
func (a *cli) unansweredText(store *results.Store, experiment string) (string, error) {
	const most, longest = 5, 400
	text, shown := "", 0
	for result, err := range store.Results(a.ctx, experiment, results.Broken, results.Inconclusive) {
		if err != nil {
			return "", err
		}
		if shown++; shown > most {
			return text + fmt.Sprintf("  the rest: cratequake results %s --verdict broken,inconclusive\n", shell.Line(experiment)), nil
		}
		if detail := digest.Clip(strings.TrimSpace(result.Detail), longest); strings.Contains(detail, "\n") {
			text += indent(result.Subject + ":\n" + indent(detail))
		} else if strings.HasPrefix(detail, result.Subject+" ") {
			text += indent(redact.Line(detail))
		} else {
			text += fmt.Sprintf("  %s: %s\n", result.Subject, redact.Line(detail))
		}
	}
	return text, nil
}

// tallyText says how many subjects were really compared, and why the others were not.
func tallyText(tally results.Tally, coverage results.Coverage) string {
	var compared, others []string
	for _, verdict := range results.Verdicts() {
		n := tally.Verdicts[verdict]
		switch {
		case n > 0 && verdict.Compared():
			compared = append(compared, fmt.Sprintf("%d %s", n, verdict))
		case n > 0:
			others = append(others, fmt.Sprintf("%d %s%s", n, verdict, reasonsText(tally.Reasons[verdict])))
		}
	}
	if tally.Pending > 0 {
		others = append(others, fmt.Sprintf("%d not yet run", tally.Pending))
	}
	text := strings.TrimSuffix(fmt.Sprintf("\nCompared %d of %s: %s", tally.Compared, count(tally.Total, "subject"), strings.Join(compared, ", ")), ": ") + ".\n"
	if coverage.Full > 0 && coverage.Full == tally.Compared {
		text += "Each of those was compared in full.\n"
	} else if coverage.Full+coverage.Partial > 0 {
		text += fmt.Sprintf("Of those, %d in full and %d in part.\n", coverage.Full, coverage.Partial)
	}
	if coverage.Adjusted > 0 {
		text += "Adjusted on both sides: " + count(coverage.Adjusted, "subject") + ".\n"
	}
	if tally.Verdicts[results.Passed] > 0 {
		text += "Subjects that passed were not built with the start toolchain, so fixes and changed warnings are unknown.\n"
	}
	if len(others) > 0 {
		text += "Not compared: " + strings.Join(others, ", ") + ".\n"
	}
	return text
}

func reasonsText(reasons map[results.Reason]int) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		parts = append(parts, fmt.Sprintf("%d %s", reasons[reason], reason))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
