package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// block is a line that starts with a level, and those of its stream that belong to it.
type block struct {
	// at is its place in the log.
	at     int
	stderr bool
	lines  []string
}

func (b block) text() string {
	return shortenPaths(strings.TrimRight(strings.Join(b.lines, "\n"), "\n") + "\n")
}

var containerPrefix = regexp.MustCompile(`/opt/rustwide/(?:cargo-home/registry/src/[^/\s]+|workdir)/`)

// shortenPaths leaves paths as our own runs show them, because a cause's id can depend on them.
func shortenPaths(text string) string { return containerPrefix.ReplaceAllString(text, "") }

// excerpt bounds text that is stored with a result.
func excerpt(text string) string {
	const half = 8 << 10
	if len(text) <= 2*half {
		return text
	}
	return strings.ToValidUTF8(text[:half]+"\n[…]\n"+text[len(text)-half:], "")
}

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
	var refusal []results.Failure
	for i, b := range blocks {
		if !b.stderr {
			continue
		}
		if d, ok := parseCrash(b, blocks[i+1:], packages); ok {
			if !crashed[d.Target] {
				build.Diagnostics, crashed[d.Target] = append(build.Diagnostics, d), true
			}
		} else if failure, ok := parseScriptFailure(b); ok {
			build.Failures = append(build.Failures, failure)
		} else if title, ok := strings.CutPrefix(b.lines[0], "error: "); ok && (!isSummary(title) || strings.Contains(b.text(), cargotext.CausedBy)) {
			// Crater goes on after some commands that fail, so only the last refusal can have ended the run.
			refusal = []results.Failure{parseRefusal(b)}
		}
	}
	if len(build.Failures) == 0 && !slices.ContainsFunc(build.Diagnostics, isError) {
		build.Failures = refusal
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
			line.Stderr && cargotext.IsPanic(text):
			blocks = append(blocks, block{at, line.Stderr, []string{text}})
			open[line.Stderr] = len(blocks)
		case current == 0:
		case line.Stderr && isStatus(text):
			open[true] = 0
		case continuation.MatchString(text) || cargotext.IsPanic(blocks[current-1].lines[0]):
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

var summary = regexp.MustCompile("^(?:aborting due to|\\d+ warnings? emitted|[Cc]ould not (?:compile|document) `|build failed|`.*` \\(.*\\) generated \\d+ warning)")

func isSummary(message string) bool { return summary.MatchString(message) }
