package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/explain"
	"cratequake/internal/redact"
	"cratequake/results"
)

// block is a line that starts with a level, and those of its stream that belong to it.
type block struct {
	// at is its place in the log.
	at     int
	stderr bool
	lines  []string
}

func (b block) text() string { return strings.TrimRight(strings.Join(b.lines, "\n"), "\n") + "\n" }

// parseLog finds the messages, failures and tests in a log. Docker interleaves the two streams at any line.
func parseLog(lines []results.Line, own results.Target) results.Build {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Text = redact.Terminal(lines[i].Text)
	}
	end := slices.IndexFunc(lines, startsTests)
	if end < 0 {
		end = len(lines)
	}
	packages := packagesIn(lines[:end], own)
	build := results.Build{Tests: parseTests(lines[end:], packages)}
	blocks := blocksIn(lines[:end])
	crashed := map[results.Target]bool{}
	for _, b := range blocks {
		if d, ok := parseMessage(b, packages); ok {
			crashed[d.Target] = crashed[d.Target] || d.Message.Level == results.ICE
			build.Diagnostics = append(build.Diagnostics, d)
		}
	}
	lintNames{}.name(build.Diagnostics)
	var refusals []results.Failure
	for _, b := range blocks {
		if !b.stderr {
			continue
		}
		if d, ok := parseCrash(b, packages); ok {
			if !crashed[d.Target] {
				build.Diagnostics, crashed[d.Target] = append(build.Diagnostics, d), true
			}
		} else if failure, ok := parseScriptFailure(b); ok {
			build.Failures = append(build.Failures, failure)
		} else if title, ok := strings.CutPrefix(b.lines[0], "error: "); ok && !isSummary(title) {
			refusals = append(refusals, results.Failure{Reason: results.ReasonCargo, Title: title, Text: b.text()})
		}
	}
	// Crater goes on after some commands that fail, so only the last refusal can have ended the run.
	if len(refusals) > 0 && len(build.Failures) == 0 && !slices.ContainsFunc(build.Diagnostics, isError) {
		build.Failures = refusals[len(refusals)-1:]
	}
	return build
}

func isError(d results.Diagnostic) bool { return d.Message.Level != results.Warning }

var (
	heading      = regexp.MustCompile(`^(error|warning)(?:\[(\w+)\])?: (.*)`)
	cargoStatus  = regexp.MustCompile(`^ *(?:Compiling|Checking|Documenting|Finished|Fresh|Fixed|Migrating|Blocking|Download\w+|Updating|Locking|Executable|Generated) `)
	continuation = regexp.MustCompile(`^(?:\s|\d+ +[|+~-]|\.\.\.|note: |help: |Caused by:|stack backtrace:|$)`)
)

func blocksIn(lines []results.Line) []block {
	var blocks []block
	// The index, plus one, of the block that each stream is in.
	open := map[bool]int{}
	for at, line := range lines {
		text, current := line.Text, open[line.Stderr]
		switch {
		case !line.Stderr && isCraterLine(text):
			clear(open)
		case (strings.HasPrefix(text, "error") || strings.HasPrefix(text, "warning")) && heading.MatchString(text),
			line.Stderr && isCrashLine(text):
			blocks = append(blocks, block{at, line.Stderr, []string{text}})
			open[line.Stderr] = len(blocks)
		case current == 0:
		case line.Stderr && isStatus(text):
			open[true] = 0
		case continuation.MatchString(text) || isCrashLine(blocks[current-1].lines[0]):
			blocks[current-1].lines = append(blocks[current-1].lines, text)
		default:
			open[line.Stderr] = 0
		}
	}
	return blocks
}

// isStatus tells cargo's own progress, which it aligns at column 12, from the same words in a build script's output.
func isStatus(text string) bool {
	return len(text) > 13 && text[12] == ' ' && text[11] != ' ' && cargoStatus.MatchString(text)
}

var summary = regexp.MustCompile("^(?:aborting due to|\\d+ warnings? emitted|[Cc]ould not (?:compile|document) `|build failed|`.*` \\(.*\\) generated \\d+ warning|the compiler unexpectedly panicked)")

func isSummary(message string) bool { return summary.MatchString(message) }

var failedScript = regexp.MustCompile("^error: failed to run custom build command for `(\\S+) v([^\\s`]+)(?: \\((.*)\\))?`")

func parseScriptFailure(b block) (results.Failure, bool) {
	match := failedScript.FindStringSubmatch(b.lines[0])
	if match == nil {
		return results.Failure{}, false
	}
	failure := results.Failure{
		Reason: results.ReasonBuildScript, Target: packageTarget(match[1], match[2], !strings.HasPrefix(match[3], "/")),
		Title: "failed without an error message", Text: b.text(),
	}
	failure.Target.Kind = results.BuildScript
	// Reading from memory cannot fail.
	if finding, found, _ := explain.Log(strings.NewReader(b.text())); found {
		failure.Title, failure.Text = finding.Title, finding.Excerpt
	}
	return failure, true
}

var (
	rustcPanic   = regexp.MustCompile(`^thread '(?:rustc|main|<unnamed>|[\w. -]*cgu[\w. -]*|coordinator)'(?: \(\d+\))? (?:panicked at .*(?:compiler/|src/librust|src/tools/|library/|/rust/deps/)|has overflowed its stack)`)
	deadlySignal = regexp.MustCompile(`\(signal: \d+, (SIG(?:SEGV|ABRT|ILL|BUS|FPE|TRAP))[^)]*\)`)
)

func isCrashLine(text string) bool {
	return strings.HasPrefix(text, "thread '") && rustcPanic.MatchString(text)
}

// parseCrash finds a crash that the compiler could not report as a message: a panic, or a signal.
func parseCrash(b block, packages *packageIndex) (results.Diagnostic, bool) {
	message := results.Message{Level: results.ICE, Rendered: b.text()}
	if isCrashLine(b.lines[0]) {
		message.Message = strings.TrimSpace(strings.Join(b.lines[:min(len(b.lines), 2)], "\n"))
	} else if signal := deadlySignal.FindStringSubmatch(message.Rendered); signal != nil && couldNotCompile.MatchString(b.lines[0]) {
		message.Message = "rustc was ended by " + signal[1]
	} else {
		return results.Diagnostic{}, false
	}
	target := packages.failingNear(b.at)
	message.Package, message.Version, message.External = target.Package, target.Version, target.Dependency
	return results.Diagnostic{Message: message, Target: target}, true
}
