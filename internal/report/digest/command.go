package digest

import (
	"cmp"
	"strings"

	"cratequake/internal/text/redact"
	"cratequake/internal/text/shell"
)

// Reproduce is the command that builds a source again on the same compilers.
func (r *Run) Reproduce(source Source) string {
	words := []string{"check", source.Pinned, "--start", cmp.Or(r.Start.Pinned, r.Start.Name), "--end", cmp.Or(r.End.Pinned, r.End.Name)}
	if r.Mode != "" && r.Mode != "check" {
		words = append(words, "--mode", r.Mode)
	}
	if r.CapLints != "" && r.CapLints != "forbid" {
		words = append(words, "--cap-lints", r.CapLints)
	}
	if r.AsIs {
		words = append(words, "--as-is")
	}
	// The command finds the same adjustments again.
	var details []string
	for _, adjustment := range source.Adjustments {
		details = append(details, redact.Line(adjustment.Detail))
	}
	if len(details) > 0 {
		return Command(words...) + "  # adjusted: " + strings.Join(details, "; ")
	}
	return Command(words...)
}

// Command is a cratequake command line for a POSIX shell.
func Command(arguments ...string) string { return "cratequake " + shell.Line(arguments...) }
