package markdown

import (
	"strings"

	"cratequake/internal/report/digest"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// Code shows a stranger's text within a line.
func Code(text string) string { return code(redact.Line(redact.Secrets(text))) }

// Block shows a stranger's text as lines of their own.
func Block(text string) string {
	return block("text", digest.Clip(redact.Secrets(redact.Terminal(text)), messageBytes))
}

// Confirmed lists, a line each, the changes that an unfinished run has confirmed. Regressions come first.
func Confirmed(changes []results.Change) string {
	const shown = 50
	var regressions, others []string
	for _, change := range changes {
		if !change.Confirmed {
			continue
		}
		line := "- " + string(change.Verdict) + ", " + digest.Count(change.Count, "subject") + ": " + Code(change.Title) + "\n"
		if change.Verdict == results.Regressed {
			regressions = append(regressions, line)
		} else {
			others = append(others, line)
		}
	}
	lines := append(regressions, others...)
	if more := len(lines) - shown; more > 0 {
		lines = append(lines[:shown], "- and "+digest.Number(more)+" more\n")
	}
	return strings.Join(lines, "")
}
