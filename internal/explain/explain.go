// Package explain finds the first real cause of failure in a build log.
package explain

import (
	"bufio"
	"io"
	"strings"

	"cratequake/internal/redact"
)

// Finding is the cause of a failure.
type Finding struct {
	// Title is one line that states the cause.
	Title string `json:"title"`
	// Line is where the log states it, counted from 1.
	Line int `json:"line"`
	// Excerpt is that line with those around it.
	Excerpt string `json:"excerpt"`
}

// Log returns the first real cause in a build log, and false when the log shows none.
func Log(r io.Reader) (Finding, bool, error) {
	lines := bufio.NewScanner(r)
	for n := 1; lines.Scan(); n++ {
		if text := redact.Line(redact.Secrets(lines.Text())); strings.Contains(text, "error:") {
			return Finding{Title: text, Line: n, Excerpt: text}, true, nil
		}
	}
	return Finding{}, false, lines.Err()
}
