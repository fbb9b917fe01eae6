package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/explain"
	"cratequake/results"
)

// This file words failures exactly as package cargo does, because the ids of causes come from the words.

var (
	failedScript    = regexp.MustCompile("^error: failed to run custom build command for `(\\S+) v([^\\s`]+)(?: \\((.*)\\))?`")
	unreadableCrate = regexp.MustCompile("failed to parse manifest at `([\\w-]+?)-(\\d+\\.\\d+\\.\\d+[^/`]*)/Cargo\\.toml`")
	panicLine       = regexp.MustCompile(`^thread '[^']+'(?: \(\d+\))? (panicked at .*)`)
	crashNotice     = regexp.MustCompile(`^(?:error|note): (?:the compiler unexpectedly panicked|we would appreciate a bug report|rustc interrupted by SIG)`)
	endedBySignal   = regexp.MustCompile("(?m)^  process didn't exit successfully: `.*` \\(signal: \\d+, (SIG\\w+)")
)

func parseScriptFailure(b block) (results.Failure, bool) {
	match := failedScript.FindStringSubmatch(b.lines[0])
	if match == nil {
		return results.Failure{}, false
	}
	failure := results.Failure{
		Reason: results.ReasonBuildScript, Target: packageTarget(match[1], match[2], !strings.HasPrefix(match[3], "/")),
		Title: "it failed", Text: excerpt(b.text()),
	}
	failure.Target.Kind = results.BuildScript
	// Reading from memory cannot fail.
	if finding, found, _ := explain.Log(strings.NewReader(strings.Join(b.lines, "\n"))); found {
		failure.Title, failure.Text = shortenPaths(finding.Title), excerpt(shortenPaths(finding.Excerpt))
	}
	return failure, true
}

const causedBy = "Caused by:\n"

// parseRefusal titles cargo's own error with the last link in its chain of causes.
func parseRefusal(b block) results.Failure {
	text := b.text()
	links := strings.Split(text, causedBy)
	title, _, _ := strings.Cut(strings.TrimSpace(links[len(links)-1]), "\n")
	failure := results.Failure{Reason: results.ReasonCargo, Title: excerpt(strings.TrimPrefix(title, "error: ")), Text: excerpt(text)}
	if match := unreadableCrate.FindStringSubmatch(text); match != nil {
		failure.Target = packageTarget(match[1], match[2], true)
	}
	return failure
}

func isPanic(text string) bool {
	return strings.HasPrefix(text, "thread '") && panicLine.MatchString(text)
}

// parseCrash finds a crash that the compiler could not report as a message: a panic, or a signal.
func parseCrash(b block, later []block, packages *packageIndex) (results.Diagnostic, bool) {
	message := results.Message{Level: results.ICE}
	if match := panicLine.FindStringSubmatch(b.lines[0]); match != nil {
		// A macro can panic too, and only the compiler then asks for a bug report.
		next := slices.IndexFunc(later, func(b block) bool { return b.stderr })
		if !slices.ContainsFunc(b.lines, crashNotice.MatchString) && (next < 0 || !crashNotice.MatchString(later[next].lines[0])) {
			return results.Diagnostic{}, false
		}
		if message.Message = match[1]; strings.HasSuffix(match[1], ":") && len(b.lines) > 1 {
			message.Message += " " + b.lines[1]
		}
	} else if crashNotice.MatchString(b.lines[0]) {
		message.Message = strings.TrimPrefix(b.lines[0], "error: ")
	} else if signal := endedBySignal.FindStringSubmatch(b.text()); signal != nil && signal[1] != "SIGKILL" && couldNotCompile.MatchString(b.lines[0]) {
		message.Message = "rustc was ended by " + signal[1]
	} else {
		return results.Diagnostic{}, false
	}
	target := packages.failingNear(b.at)
	message.Message, message.Rendered = excerpt(shortenPaths(message.Message)), excerpt(b.text())
	message.Package, message.Version, message.External = target.Package, target.Version, target.Dependency
	return results.Diagnostic{Message: message, Target: target}, true
}
