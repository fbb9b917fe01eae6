package site

import (
	"cmp"
	"context"
	"slices"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// A new lint can fire thousands of times in one generated file. The page says what it leaves out.
const (
	messagesShown = 300
	messageBytes  = 32 << 10
)

type subjectPage struct {
	Subject      string                  `json:"subject"`
	Revision     string                  `json:"revision,omitempty"`
	URL          string                  `json:"url,omitempty"`
	Verdict      results.Verdict         `json:"verdict"`
	Reason       results.Reason          `json:"reason,omitempty"`
	Detail       string                  `json:"detail,omitempty"`
	Confirmed    bool                    `json:"confirmed,omitempty"`
	Start        results.Side            `json:"start"`
	End          results.Side            `json:"end"`
	Added        messageList             `json:"added,omitzero"`
	Removed      messageList             `json:"removed,omitzero"`
	Reworded     messageList             `json:"reworded,omitzero"`
	Targets      []results.TargetOutcome `json:"targets,omitempty"`
	Tests        *results.TestChanges    `json:"tests,omitempty"`
	Uncompared   []results.Uncompared    `json:"uncompared,omitempty"`
	Causes       []subjectCause          `json:"causes,omitempty"`
	Reproduce    string                  `json:"reproduce"`
	NewerRelease string                  `json:"newer_release,omitempty"`
	Slower       []results.Slowdown      `json:"slower,omitempty"`
	Future       []results.Notice        `json:"future,omitempty"`
	// Baseline names the experiment whose failure stood in for the start side.
	Baseline string `json:"baseline,omitempty"`
	// SharedFailure says what fails on both sides of a compared subject, and Unblock what would let another be compared.
	SharedFailure string `json:"shared_failure,omitempty"`
	Unblock       string `json:"unblock,omitempty"`
	// Blame says which of a rollup's candidates reproduce the regression.
	Blame string `json:"blame,omitempty"`
	// Adjustments says what each one did.
	Adjustments []string `json:"adjustments,omitempty"`
	// LogPage holds the log. Where the report leaves that out, LogCommand prints it.
	LogPage    *int   `json:"log_page,omitempty"`
	LogCommand string `json:"log_command,omitempty"`
}

type subjectCause struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Listed means that the cause has a page.
	Listed bool `json:"listed,omitempty"`
	// Rendered is left out where it is one of the subject's messages.
	Rendered string `json:"rendered,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
	Advice   string `json:"advice,omitempty"`
}

type messageList struct {
	Count int       `json:"count"`
	Shown []message `json:"shown"`
	// Lints counts the messages of each lint, also those that are not shown.
	Lints map[string]int `json:"lints,omitempty"`
}

type message struct {
	Level      results.Level `json:"level"`
	Code       string        `json:"code,omitempty"`
	Lint       string        `json:"lint,omitempty"`
	Rendered   string        `json:"rendered"`
	Place      digest.Place  `json:"place,omitzero"`
	WasWarning bool          `json:"was_warning,omitempty"`
	Previous   *message      `json:"previous,omitempty"`
}

type subjectWriter struct {
	run      *digest.Run
	logs     logIndex
	listed   map[string]bool
	pages    *pager[subjectPage]
	rows     map[results.Verdict]*pager[subjectRow]
	locator  locator
	blockers blockers
	slower   int
}

// subjectCounts are what only a pass over all subjects can tell.
type subjectCounts struct {
	blockers []blocker
	slower   int
}

func writeSubjects(
	ctx context.Context, out *folder, run *digest.Run, causes []digest.Cause, logs logIndex, files *directory,
) (counted subjectCounts, err error) {
	w := subjectWriter{
		run: run, logs: logs, listed: map[string]bool{}, blockers: blockers{byTitle: map[string]int{}},
		pages: newPager[subjectPage](out, "subjects"), rows: map[results.Verdict]*pager[subjectRow]{},
	}
	for _, cause := range causes {
		w.listed[cause.ID] = true
	}
	for _, verdict := range digest.Verdicts() {
		w.rows[verdict] = newPager[subjectRow](out, "rows")
	}
	if err := pipeline(ctx, run.Subjects(ctx), 256, w.add); err != nil {
		return counted, err
	}
	files.Rows = map[results.Verdict][]string{}
	for verdict, rows := range w.rows {
		if files.Rows[verdict], err = rows.finish(); err != nil {
			return counted, err
		}
	}
	if files.Subjects, err = w.pages.finish(); err != nil {
		return counted, err
	}
	files.Locator, err = w.locator.write(out)
	return subjectCounts{w.blockers.largestFirst(), w.slower}, err
}

func (w *subjectWriter) add(r digest.Result) error {
	page, row := w.page(r), rowFor(r)
	if !r.Verdict.Compared() {
		group := w.blockers.add(r)
		page.Unblock, row.Blocker = group.Advice, group.ID
	}
	if len(r.Slower) > 0 {
		w.slower++
	}
	number, err := w.pages.add(page)
	if err != nil {
		return err
	}
	w.locator.add(r.Subject, number)
	_, err = w.rows[r.Verdict].add(row)
	return err
}

func (w *subjectWriter) page(r digest.Result) subjectPage {
	source := digest.SourceOf(r)
	page := subjectPage{
		Subject: r.Subject, Revision: r.Revision, URL: source.URL, Verdict: r.Verdict, Reason: r.Reason,
		Detail: digest.Clip(r.Detail, messageBytes), Confirmed: r.Confirmed, Start: r.Start, End: r.End,
		Added: listMessages(r.Added, source), Removed: listMessages(r.Removed, source), Reworded: listMessages(r.Reworded, source),
		Targets: r.Targets, Tests: r.Tests, Uncompared: r.Uncompared, Reproduce: w.run.Reproduce(source), NewerRelease: r.NewerRelease,
		Blame: digest.Blame(r.Result), SharedFailure: digest.SharedFailure(r.Result),
		Slower: r.Slower, Future: r.FutureIncompatible, Baseline: r.Baseline,
	}
	if digest.RepeatsCause(r.Result) {
		page.Detail = ""
	}
	for _, adjustment := range r.Adjustments {
		page.Adjustments = append(page.Adjustments, adjustment.Detail)
	}
	if number, found := w.logs[r.Subject]; found {
		page.LogPage = &number
	} else {
		page.LogCommand = digest.Command("log", w.run.Name, r.Subject)
	}
	for _, cause := range r.Causes() {
		shown := subjectCause{ID: cause.ID, Title: cause.Title, Listed: w.listed[cause.ID], Remedy: cause.Remedy, Advice: cause.Advice}
		same := func(m results.Message) bool { return m.Rendered == cause.Rendered }
		if !slices.ContainsFunc(r.Added, same) && !slices.ContainsFunc(r.Removed, same) {
			shown.Rendered = digest.Clip(cause.Rendered, messageBytes)
		}
		page.Causes = append(page.Causes, shown)
	}
	return page
}

// listMessages puts errors first, so that no number of warnings can push one out. Past the limit it keeps the first of each lint.
func listMessages(messages []results.Message, source digest.Source) messageList {
	if len(messages) == 0 {
		return messageList{}
	}
	list := messageList{Count: len(messages), Lints: map[string]int{}}
	for _, warnings := range []bool{false, true} {
		for _, m := range messages {
			if (m.Level == results.Warning) != warnings {
				continue
			}
			lint, room := digest.LintName(m), messagesShown
			if list.Lints[lint]++; list.Lints[lint] == 1 {
				room *= 2
			}
			if len(list.Shown) < room {
				list.Shown = append(list.Shown, showMessage(m, source))
			}
		}
	}
	return list
}

func showMessage(m results.Message, source digest.Source) message {
	shown := message{
		Level: m.Level, Code: m.Code, Lint: digest.LintName(m), Rendered: digest.Clip(cmp.Or(m.Rendered, m.Message), messageBytes),
		Place: source.Place(m), WasWarning: m.WasWarning,
	}
	if m.Previous != nil {
		shown.Previous = new(showMessage(*m.Previous, source))
	}
	return shown
}
