// Package cargotext reads what cargo and rustc say only as text. Our builds and crater's logs both go through it,
// because the id of a cause comes from these words and must be the same for both.
package cargotext

import (
	"regexp"
	"strings"

	"cratequake/internal/buildlog/explain"
)

var (
	scriptFailed    = regexp.MustCompile("^error: failed to run custom build command for `(\\S+) v([^\\s`]+)(?: \\((.*)\\))?`")
	couldNotCompile = regexp.MustCompile("^error: [Cc]ould not (?:compile|document) `([^`]+)`")
	panicked        = regexp.MustCompile(`^thread '[^']+'(?: \(\d+\))? (panicked at .*)`)
	crashNotice     = regexp.MustCompile(`^(?:error|note): (?:the compiler unexpectedly panicked|we would appreciate a bug report|rustc interrupted by SIG)`)
	endedBySignal   = regexp.MustCompile("(?m)^  process didn't exit successfully: `.*` \\(signal: \\d+, (SIG\\w+)")
)

// Script is a package whose build script failed.
type Script struct {
	Package, Version string
	// Source is a folder or a git address, and empty for a registry's crate.
	Source string
}

// FailedScript reads the line that begins a build script's failure.
func FailedScript(line string) (Script, bool) {
	match := scriptFailed.FindStringSubmatch(line)
	if match == nil {
		return Script{}, false
	}
	return Script{match[1], match[2], match[3]}, true
}

// ScriptError finds the first real error in a failed build script's output, and the text around it.
func ScriptError(output string) (title, text string) {
	if finding, found, err := explain.Log(strings.NewReader(output)); err == nil && found {
		return finding.Title, finding.Excerpt
	}
	return "it failed", output
}

// NotCompiled reads the package's name from the line that follows its errors.
func NotCompiled(line string) (name string, ok bool) {
	match := couldNotCompile.FindStringSubmatch(line)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// IsPanic tells whether a line begins a panic, which may be a macro's.
func IsPanic(line string) bool {
	return strings.HasPrefix(line, "thread '") && panicked.MatchString(line)
}

// IsCrashNotice tells whether the compiler owns up to a crash. Cargo asks for reports of its own in the same words.
func IsCrashNotice(line string) bool {
	return crashNotice.MatchString(line) && !strings.Contains(line, "rust-lang/cargo")
}

// CrashMessage words a crash from its lines, of which the first is a panic or a notice.
func CrashMessage(lines []string) string {
	match := panicked.FindStringSubmatch(lines[0])
	switch {
	case match == nil:
		return strings.TrimPrefix(lines[0], "error: ")
	case strings.HasSuffix(match[1], ":") && len(lines) > 1:
		// From 1.73 the panic's text follows its place, on the next line.
		return match[1] + " " + lines[1]
	default:
		return match[1]
	}
}

// SignalMessage words the crash of a compiler that a signal ended. SIGKILL comes from outside, and is no crash.
func SignalMessage(text string) (message string, ok bool) {
	match := endedBySignal.FindStringSubmatch(text)
	if match == nil || match[1] == "SIGKILL" {
		return "", false
	}
	return "rustc was ended by " + match[1], true
}

// CausedBy comes before each further link in cargo's chain of causes.
const CausedBy = "Caused by:\n"

// RefusalTitle takes the last link of cargo's chain of causes, because the first ones only say what it was doing.
func RefusalTitle(text string) string {
	if at := strings.LastIndex(text, CausedBy); at >= 0 {
		text = text[at+len(CausedBy):]
	}
	title, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimPrefix(title, "error: ")
}
