// Package logcap keeps output of any length within a size: its head, its tail and the errors between them.
package logcap

import (
	"bytes"
	"fmt"
	"strings"

	"cratequake/internal/text/redact"
	"cratequake/results"
)

// DefaultSize is the most that is stored of one side's log.
const DefaultSize = 5 << 20

// Longer lines are cut, so that one line cannot push out all the others.
const longestLine = 16 << 10

// A line costs memory however short it is, so a log holds only one for each so many bytes of its size.
const bytesPerLine = 8

// Log collects lines. It masks their secrets.
type Log struct {
	// Advice, if set, is a line that follows the first note of a gap.
	Advice string

	size               int
	head, errors, tail []line
	// The sizes of the three parts.
	headSize, errorsSize, tailSize int
	count                          int
}

type line struct {
	results.Line
	number  int
	isError bool
}

// markerSize is the room that a note of omitted lines takes.
const markerSize = 40

func (l line) size() int {
	if l.isError {
		return len(l.Text) + 1 + markerSize
	}
	return max(len(l.Text)+1, bytesPerLine)
}

// New makes a log that holds about size bytes at most.
func New(size int) *Log { return &Log{size: size - 2*markerSize} }

// Size is what New was given.
func (l *Log) Size() int { return l.size + 2*markerSize }

// Shorten cuts the middle out of a line that is longer than size. The line that it returns is a copy,
// so that keeping it does not keep the larger text that it may be a part of.
func Shorten(text string, size int) string {
	const gap = " […] "
	if len(text) > size {
		// A secret that is cut in two would not be recognised.
		text = redact.Secrets(text)
	}
	if len(text) <= size {
		return strings.Clone(text)
	}
	half := max(size-len(gap), 0) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

// Add appends text, which may span lines. Errors are the last to be dropped.
func (l *Log) Add(text string, stderr, isError bool) {
	for part := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		part = Shorten(redact.Secrets(part), min(longestLine, max(l.size/5-2*markerSize, markerSize)))
		l.count++
		l.add(line{results.Line{Stderr: stderr, Text: part}, l.count, isError})
	}
}

func (l *Log) add(next line) {
	if len(l.head) == next.number-1 && l.headSize+next.size() <= l.size/5 {
		l.head, l.headSize = append(l.head, next), l.headSize+next.size()
		return
	}
	l.tail, l.tailSize = append(l.tail, next), l.tailSize+next.size()
	for len(l.tail) > 1 && l.headSize+l.errorsSize+l.tailSize > l.size-len(l.Advice) {
		oldest := l.tail[0]
		l.tail[0] = line{}
		l.tail, l.tailSize = l.tail[1:], l.tailSize-oldest.size()
		if oldest.isError && l.errorsSize+oldest.size() <= l.size*3/5 {
			l.errors, l.errorsSize = append(l.errors, oldest), l.errorsSize+oldest.size()
		}
	}
}

// Lines returns what was kept, with a note at each gap.
func (l *Log) Lines() []results.Line {
	var lines []results.Line
	last, advice := 0, l.Advice
	for _, part := range [][]line{l.head, l.errors, l.tail} {
		for _, kept := range part {
			if gap := kept.number - last - 1; gap > 0 {
				lines = append(lines, results.Line{Stderr: true, Text: fmt.Sprintf("[%d lines left out]", gap)})
				if advice != "" {
					lines, advice = append(lines, results.Line{Stderr: true, Text: advice}), ""
				}
			}
			last = kept.number
			lines = append(lines, kept.Line)
		}
	}
	return lines
}

// String joins Lines.
func (l *Log) String() string {
	var text strings.Builder
	for _, kept := range l.Lines() {
		text.WriteString(kept.Text)
		text.WriteByte('\n')
	}
	return text.String()
}

// Splitter is a writer that hands on whole lines, cut at Longest bytes.
type Splitter struct {
	Longest int
	Line    func(string)
	pending []byte
}

func (s *Splitter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		part, after, ended := bytes.Cut(rest, []byte{'\n'})
		s.pending = append(s.pending, part[:min(len(part), s.Longest-len(s.pending))]...)
		if rest = after; ended {
			s.emit()
		}
	}
	return len(data), nil
}

// Flush hands on a last line that has no line end.
func (s *Splitter) Flush() {
	if len(s.pending) > 0 {
		s.emit()
	}
}

func (s *Splitter) emit() {
	s.Line(strings.ToValidUTF8(string(s.pending), "\ufffd"))
	s.pending = s.pending[:0]
}
