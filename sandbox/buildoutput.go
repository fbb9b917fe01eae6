package sandbox

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/text/redact"
)

// These match the words of Docker and of Podman.
var (
	failedCommand = regexp.MustCompile(`returned a non-zero code|while running runtime: exit status`)
	builderLine   = regexp.MustCompile(`^( ---> |Removing intermediate container|(Step|STEP) \d)`)
	aptError      = regexp.MustCompile(`^(E: |dpkg: error )`)
)

// lastWords is the end of what the commands of an image's build printed, as one line without secrets.
func lastWords(output string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool {
		return builderLine.MatchString(line) || redact.Line(line) == ""
	})
	// The engine merges the two output streams in no fixed order, so apt's errors need not come last.
	if errs := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !aptError.MatchString(redact.Line(line)) }); len(errs) > 0 {
		lines = errs
	}
	lines = lines[max(len(lines)-2, 0):]
	for i, line := range lines {
		lines[i] = redact.Message(line)
	}
	if len(lines) == 0 {
		return "it printed nothing"
	}
	return strings.Join(lines, " ")
}
