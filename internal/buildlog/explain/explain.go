// Package explain finds the first real cause of failure in a build log.
//
// Each line is freed of its prefixes (lines.go) and judged alone or with the few after it (classify.go).
// Whether a cause is the real one depends on what the build did next, which choose.go follows.
package explain

import (
	"fmt"
	"io"
	"strings"

	"cratequake/internal/text/redact"
)

// Finding is the cause of a failure. Its text is safe to print and has known kinds of secret masked.
type Finding struct {
	// Title is one line that states the cause.
	Title string `json:"title"`
	// Line is where the log states it, counted from 1.
	Line int `json:"line"`
	// Excerpt is that line with those around it.
	Excerpt string `json:"excerpt"`
}

// Log returns the first real cause in a build log, and false when the log shows none.
// It reads r to the end, in bounded memory.
func Log(r io.Reader) (Finding, bool, error) {
	var c chooser
	w := newWindow(r)
	for w.advance() {
		c.see(w)
	}
	if w.err != nil {
		return Finding{}, false, fmt.Errorf("read the log: %w", w.err)
	}
	best := c.finish()
	if best == nil || strings.TrimSpace(best.title) == "" {
		return Finding{}, false, nil
	}
	return Finding{Title: printable(redact.Line(best.title)), Line: best.line, Excerpt: excerpt(best.context)}, true, nil
}

// Linker command lines run to many kilobytes.
const longestShown = 300

func printable(text string) string {
	text = redact.Secrets(redact.Terminal(strings.ToValidUTF8(text, "\uFFFD")))
	if len(text) > longestShown {
		return strings.ToValidUTF8(text[:longestShown], "") + "…"
	}
	return text
}

func excerpt(lines []line) string {
	margin := longestShown
	for _, l := range lines {
		if l.text != "" {
			margin = min(margin, l.indent)
		}
	}
	var out strings.Builder
	for _, l := range lines {
		if l.text != "" {
			out.WriteString(printable(strings.Repeat(" ", l.indent-margin) + l.text))
		}
		out.WriteByte('\n')
	}
	return strings.Trim(out.String(), "\n")
}
