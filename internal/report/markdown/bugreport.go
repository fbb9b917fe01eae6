package markdown

import (
	"cmp"
	"fmt"
	"strings"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// BugReport is the draft of an issue about one cause.
func BugReport(run *digest.Run, cause digest.Cause) string {
	kind := "Difference"
	if cause.Verdict == results.Regressed {
		kind = "Regression"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "## %s from %s to %s: %s\n\n", kind,
		code(cmp.Or(run.Start.Pinned, run.Start.Name)), code(cmp.Or(run.End.Pinned, run.End.Name)), code(cause.Title))
	fmt.Fprintf(&text, "- Before: %s\n- After: %s\n- Mode: %s\n- Verdict: %s (%s). %s\n",
		toolchain(run.Start), toolchain(run.End), code(run.Mode), cause.Verdict, digest.Meaning(cause.Verdict), cause.Status())
	if cause.WasWarning {
		text.WriteString("- It was a warning before.\n")
	}
	if place := cause.Example.Place; place.Label != "" {
		text.WriteString("- Source: " + link(code(place.Label), place.URL) + "\n")
	}
	text.WriteString("\n")
	if cause.Rendered != "" {
		text.WriteString("### Message\n\n" + block("text", digest.Clip(cause.Rendered, 4*messageBytes)))
	}
	if cause.Example.Reproduce != "" {
		text.WriteString("### To reproduce\n\n" + block("sh", cause.Example.Reproduce))
	}
	if workaround := cure(cause); workaround != "" {
		text.WriteString("### Workaround\n\n" + workaround)
	}
	fmt.Fprintf(&text, "### Impact\n\n%s of %s compared: %s.\n", digest.Count(cause.Count, "subject"),
		digest.Number(run.Tally.Compared), subjectList(cause, func(string) string { return "" }))
	return text.String()
}
