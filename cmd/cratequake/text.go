package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cratequake/internal/report/digest"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ") + "\n"
}

func toolchainText(t results.Toolchain) string {
	words := strings.Fields(t.Version)
	if len(words) < 2 || strings.Contains(t.Name, words[1]) {
		return t.Name
	}
	return fmt.Sprintf("%s (%s)", t.Name, words[1])
}

func heading(about results.Experiment, total, unfinished int) string {
	text := fmt.Sprintf("%s -> %s, %s mode, %s", toolchainText(about.Start), toolchainText(about.End), about.Mode, count(total, "subject"))
	if about.Thorough {
		text += ", thorough"
	}
	if about.Baseline != "" {
		text += ", baseline " + about.Baseline
	}
	switch unfinished {
	case total:
	case 0:
		text += ", already finished"
	default:
		text += fmt.Sprintf(", resuming with %d to go", unfinished)
	}
	return text
}

func verdictText(result results.Result) string {
	if result.Reason == "" || result.Verdict == results.Unchanged || result.Verdict == results.Changed {
		return string(result.Verdict)
	}
	return fmt.Sprintf("%s (%s)", result.Verdict, result.Reason)
}

// gist says in one line what lies behind a verdict.
func gist(result results.Result) string {
	const longest = 160
	text := digest.OneLine(result.Detail)
	if result.Cause != nil && result.Verdict != results.Unchanged && (text == "" || result.Verdict == results.Regressed) {
		text = result.Cause.Title
	}
	if result.NewerRelease != "" {
		return redact.Short(text, longest) + " (" + result.NewerRelease + " builds)"
	}
	return redact.Short(text, longest)
}

func resultLine(result results.Result) string {
	line := strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", result.Subject, verdictText(result), gist(result)), ": ")
	if blame := digest.Blame(result); blame != "" {
		line += " (" + redact.Line(blame) + ")"
	}
	return line
}

// resultRow is a line of `results`.
func resultRow(result results.Result) string {
	row := strings.TrimRight(fmt.Sprintf("%-24s %-32s %s", verdictText(result), result.Subject, gist(result)), " ")
	var marks []string
	if result.Verdict.Compared() && len(result.Uncompared) > 0 {
		marks = append(marks, "compared in part")
	}
	if result.Verdict.Compared() && len(result.Adjustments) > 0 {
		marks = append(marks, "adjusted")
	}
	if marks == nil {
		return row
	}
	return row + " (" + strings.Join(marks, ", ") + ")"
}

// mostMessages is how many of a subject's messages are shown before the rest are counted.
const mostMessages = 20

// resultInFull is what `check` prints for one subject.
func resultInFull(result results.Result, experiment string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s", result.Subject, verdictText(result))
	if result.Confirmed {
		text.WriteString(", confirmed by a clean build")
	}
	text.WriteString("\n")
	if subject.IsCrateName(result.Subject) && result.Revision != "" {
		text.WriteString("  release " + redact.Line(result.Revision) + "\n")
	}
	if digest.RepeatsCause(result) {
		text.WriteString("  start fails:\n")
	} else if result.Detail != "" {
		text.WriteString(indent(result.Detail))
	}
	if blame := digest.Blame(result); blame != "" {
		text.WriteString(indent(redact.Line(blame)))
	}
	for _, adjustment := range result.Adjustments {
		text.WriteString("  adjusted on both sides: " + redact.Line(adjustment.Detail) + "\n")
	}
	// Errors first: they are why the user is reading.
	added := slices.Clone(result.Added)
	slices.SortStableFunc(added, func(a, b results.Message) int { return cmp.Compare(a.Level, b.Level) })
	for _, m := range added[:min(len(added), mostMessages)] {
		text.WriteString("\n" + strings.TrimRight(cmp.Or(m.Rendered, m.Message), "\n") + "\n")
	}
	if len(added) > mostMessages {
		fmt.Fprintf(&text, "\nand %s; --json lists all\n", count(len(added)-mostMessages, "more new message"))
	}
	text.WriteString(goneText(result.Removed) + lintCounts(result) + testNames(result.Tests))
	if result.Verdict.Compared() {
		text.WriteString(uncomparedText(result.Uncompared))
	}
	text.WriteString(warningsAhead(result))
	if result.Verdict == results.Unchanged || result.Verdict == results.Changed || result.Verdict == results.Passed {
		return text.String()
	}
	for _, cause := range result.Causes() {
		shown := func(m results.Message) bool { return m.Rendered == cause.Rendered }
		if cause.Rendered != "" && !slices.ContainsFunc(result.Added, shown) && result.Verdict != results.Fixed {
			text.WriteString("\n" + strings.TrimRight(cause.Rendered, "\n") + "\n")
		}
		// No command takes the id of a failure on both sides, so its line would only repeat the message.
		if result.Verdict == results.Failing && cause.Rendered != "" {
			text.WriteString("\n" + causeAdvice(cause))
			continue
		}
		line := "cause " + cause.ID
		// The title of a compiler error is the message above, so it is needed only to tell several causes apart.
		if cause.Reason != results.ReasonCompiler || cause.Rendered == "" || len(result.OtherCauses) > 0 || result.Verdict == results.Fixed {
			line += ": " + redact.Line(cause.Title)
		}
		text.WriteString("\n" + line + "\n" + causeAdvice(cause))
	}
	if result.NewerRelease != "" && result.Reason == results.ReasonDependency {
		text.WriteString("a newer release of the subject builds: " + result.NewerRelease + "\n")
	}
	if result.Verdict != results.Skipped {
		fmt.Fprintf(&text, "log: cratequake log %s %s\n", experiment, shell.Line(result.Subject))
	}
	return text.String()
}

// goneText gives a line to each message that only the start side has. Those that differ only in their column share one.
func goneText(removed []results.Message) string {
	var lines []string
	for _, m := range removed {
		kind := strings.TrimSpace(string(m.Level) + " " + m.Code)
		lines = append(lines, fmt.Sprintf("  gone: %s at %s:%d: %s\n", kind, m.File, m.Line, redact.Line(m.Message)))
	}
	lines = slices.Compact(lines)
	if more := len(lines) - mostMessages; more > 0 {
		lines = append(lines[:mostMessages], fmt.Sprintf("  and %d more are gone; --json lists all\n", more))
	}
	return strings.Join(lines, "")
}

// warningsAhead lists what breaks nothing yet.
func warningsAhead(result results.Result) (text string) {
	for _, notice := range result.FutureIncompatible {
		text += "  a future version of Rust will reject " + redact.Line(notice.Package+" "+notice.Version) + "\n"
		if advice := causeAdvice(results.Cause{Remedy: notice.Remedy, Advice: notice.Advice}); advice != "" {
			text += indent(advice)
		}
	}
	for _, slowdown := range result.Slower {
		text += fmt.Sprintf("  slower, cause %s: %s\n", slowdown.Cause.ID, redact.Line(slowdown.Cause.Title))
	}
	return text
}

// uncomparedText takes at most two lines: the names, and the reason for the first.
func uncomparedText(parts []results.Uncompared) string {
	const longest = 200
	if len(parts) == 0 {
		return ""
	}
	// Code that fails to build matters more than what is only switched off.
	first := parts[max(slices.IndexFunc(parts, func(u results.Uncompared) bool { return u.Kind == "member" || u.Kind == "target" }), 0)]
	text := "  not compared: " + redact.Short(digest.Gaps(parts), longest)
	if len(parts) == 1 {
		return text + " (" + redact.Short(first.Why, longest) + ")\n"
	}
	return text + "\n    " + redact.Short(first.Name+": "+first.Why, longest) + "; --json has every reason\n"
}

func blockerText(b digest.Blocker) string {
	return fmt.Sprintf("%d not compared: %s\n  what to do: %s\n  in %s\n", b.Count, b.Title, b.Advice, digest.Some(b.Subjects, mostSubjects))
}

// mostSubjects is how many of a group's subjects are named before the rest are counted.
const mostSubjects = 5

// lintCounts sums up by lint, where there are too many messages to see that at a glance.
func lintCounts(result results.Result) string {
	type change struct{ added, removed int }
	lints := map[string]change{}
	for i, m := range slices.Concat(result.Added, result.Removed) {
		counted := lints[m.Code]
		if i < len(result.Added) {
			counted.added++
		} else {
			counted.removed++
		}
		if m.IsLint() {
			lints[m.Code] = counted
		}
	}
	if len(result.Added)+len(result.Removed) < 2 || len(lints) == 0 {
		return ""
	}
	text := "\n"
	for _, lint := range slices.Sorted(maps.Keys(lints)) {
		text += fmt.Sprintf("  %s: %d added, %d removed\n", lint, lints[lint].added, lints[lint].removed)
	}
	return text
}

func testNames(tests *results.TestChanges) string {
	if tests == nil {
		return ""
	}
	text := fmt.Sprintf("  %s ran on both sides\n", count(tests.Compared, "test"))
	for _, name := range tests.NewlyFailing {
		text += "  newly failing: " + name + "\n"
	}
	for _, name := range tests.NewlyPassing {
		text += "  newly passing: " + name + "\n"
	}
	return text
}

func causeAdvice(cause results.Cause) string {
	text := ""
	if cause.Seen != "" {
		text += "  seen " + redact.Line(cause.Seen) + "\n"
	}
	if cause.WasWarning {
		text += "  it was already a warning at the same place\n"
	}
	if cause.Remedy != "" {
		text += "  cure: " + cause.Remedy + "\n"
	} else if cause.Advice != "" {
		text += indent(cause.Advice)
	}
	for _, s := range cause.Suggestions {
		text += fmt.Sprintf("  rustc suggests, at %s:%d:%d: %s", s.File, s.Line, s.Column, redact.Line(s.Help))
		if replacement := redact.Line(s.Replacement); replacement != "" {
			text += ": `" + replacement + "`"
		}
		text += "\n"
	}
	return text
}
