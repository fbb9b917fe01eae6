package crater

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

const (
	stdoutPrefix = "[INFO] [stdout] "
	stderrPrefix = "[INFO] [stderr] "
	// Crater ends a log that it cuts with a warning that has these words, and so does clip.
	cutNotice = " in the log, truncating it"

	// Crater cuts at 5 MiB before it adds its prefixes, so its logs are always read whole.
	largestReadLog = 32 << 20
)

// isCraterLine tells whether crater itself wrote a line, and not a command that it ran.
func isCraterLine(line string) bool {
	return strings.HasPrefix(line, "[INFO] ") || strings.HasPrefix(line, "[WARN] ") || strings.HasPrefix(line, "[ERROR] ")
}

// splitLog takes the streams' prefixes off the lines. Crater's own lines keep theirs.
func splitLog(text string) []results.Line {
	lines := make([]results.Line, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		// Editors and pastes drop the space after a prefix that nothing follows.
		rest, stderr := strings.CutPrefix(line, stderrPrefix[:len(stderrPrefix)-1])
		if !stderr {
			rest = strings.TrimPrefix(line, stdoutPrefix[:len(stdoutPrefix)-1])
		}
		if len(rest) < len(line) {
			rest = strings.TrimPrefix(rest, " ")
		}
		lines = append(lines, results.Line{Stderr: stderr, Text: rest})
	}
	return lines
}

func isCut(lines []results.Line) bool {
	return slices.ContainsFunc(lines, func(line results.Line) bool {
		// The second is the mark of logcap, in a log that Export wrote.
		return strings.HasPrefix(line.Text, "[WARN] ") && strings.Contains(line.Text, cutNotice) || strings.HasSuffix(line.Text, " lines left out]")
	})
}

// clip reads a log of any size and keeps at most limit bytes: whole lines from its head and its tail.
func clip(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil || len(text) <= limit {
		return text, err
	}
	const notice = "[WARN] too much data" + cutNotice + " in the middle\n"
	half := (limit - len(notice)) / 2
	head, tail := bytes.Clone(text[:half]), text[half:]
	for more := true; more; {
		next, err := io.ReadAll(io.LimitReader(r, int64(half)))
		if err != nil {
			return nil, err
		}
		tail, more = append(tail, next...), len(next) > 0
		tail = tail[:copy(tail, tail[len(tail)-half:])]
	}
	head = head[:bytes.LastIndexByte(head, '\n')+1]
	_, tail, _ = bytes.Cut(tail, []byte("\n"))
	return append(append(head, notice...), tail...), nil
}

// buildLog is one run's log, with secrets masked. The nil one is a log that was not found.
type buildLog struct {
	size  int
	lines []results.Line
}

func newBuildLog(raw []byte) *buildLog {
	return &buildLog{len(raw), splitLog(redact.Secrets(strings.ToValidUTF8(string(raw), "\uFFFD")))}
}

func (l *buildLog) whole() bool { return l != nil && len(l.lines) > 0 && !isCut(l.lines) }

// capped keeps the head, the tail and the errors between them.
func (l *buildLog) capped() []results.Line {
	inError := make([]bool, len(l.lines))
	for _, b := range blocksIn(l.lines) {
		for at, left := b.at, len(b.lines); left > 0 && !strings.HasPrefix(b.lines[0], "warning"); at++ {
			if l.lines[at].Stderr == b.stderr {
				inError[at] = true
				left--
			}
		}
	}
	kept := logcap.New(logcap.DefaultSize)
	for at, line := range l.lines {
		kept.Add(line.Text, line.Stderr, inError[at])
	}
	return kept.Lines()
}

// stage is the log as it is stored. Crater records no times.
func (l *buildLog) stage(side string, r *run, m mode, when time.Time) results.Stage {
	lines := l.lines
	if l.size > logcap.DefaultSize/2 {
		lines = l.capped()
	}
	name, _ := r.reason()
	return results.Stage{
		Side: side, Name: m.ours, Started: when, Ended: when, Output: lines,
		Complete: spurious[name] == "", Failed: r.side().Outcome != results.Pass,
		Message: plain(fmt.Sprint("crater: ", r)),
	}
}
