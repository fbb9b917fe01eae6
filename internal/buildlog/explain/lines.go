package explain

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
)

const (
	longestLine = 64 << 10 // The rest of a line is skipped.
	lookAhead   = 40
	ringSize    = 64

	excerptBefore, excerptAfter = 3, 12
)

// line is what a tool printed, without what the tools around it added.
type line struct {
	text    string
	indent  int
	relayed bool // A build script sent it as a warning, as the cc crate does with a compiler's errors.
}

// window slides over a log and shows a few lines on either side of the current one.
type window struct {
	reader *bufio.Reader
	ring   [ringSize]line
	number int // of the current line
	read   int
	ended  bool
	err    error
}

func newWindow(r io.Reader) *window { return &window{reader: bufio.NewReaderSize(r, longestLine)} }

func (w *window) advance() bool {
	for w.number++; !w.ended && w.read < w.number+lookAhead; {
		raw, err := w.reader.ReadSlice('\n')
		if len(raw) > 0 {
			w.read++
			w.ring[w.read%ringSize] = parseLine(plain(raw))
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = w.reader.ReadSlice('\n')
		}
		if w.ended = err != nil; w.ended && !errors.Is(err, io.EOF) {
			w.err = err
		}
	}
	return w.number <= w.read
}

// at is the line at an offset from the current one, and empty outside the window.
func (w *window) at(offset int) line {
	if n := w.number + offset; n >= 1 && n <= w.read && offset <= lookAhead {
		return w.ring[n%ringSize]
	}
	return line{}
}

func (w *window) around(offset int) []line {
	lines := make([]line, 0, excerptBefore+1+excerptAfter)
	for i := offset - excerptBefore; i <= offset+excerptAfter; i++ {
		lines = append(lines, w.at(i))
	}
	return lines
}

// plain is what a terminal would show: no escape sequences, and of a redrawn line the last state.
func plain(raw []byte) string {
	raw = bytes.TrimRight(raw, "\r\n \t")
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = raw[bytes.LastIndexByte(raw, '\r')+1:]
	}
	if bytes.IndexByte(raw, escape) < 0 {
		return string(raw)
	}
	return string(bytes.TrimRight(escapeSequence.ReplaceAll(raw, nil), " \t"))
}

const escape = 0x1b

// escapeSequence is a control sequence; a hyperlink or a title, ended by a bell or by the next sequence; a choice of
// characters; or any other pair. The end of the line may cut each short.
var escapeSequence = regexp.MustCompile(`\x1b(?:\[[\x00-?]*.?|\][^\a\x1b]*\a?|\(.?|.?)`)

var (
	// Those of crater, GitHub Actions, npm and git.
	fixedPrefixes   = []string{"[INFO]", "[stderr]", "[stdout]", "##[error]", "npm ERR!", "npm error", "remote:", "\uFEFF"}
	relayedPrefixes = []string{"cargo:warning=", "cargo::warning="}
)

// No stack of tools is deeper, and the bound keeps the work on one line linear.
const mostPrefixes = 8

func parseLine(text string) (l line) {
	if text == "" {
		return l
	}
	for range mostPrefixes {
		n := prefixLength(text)
		if n == 0 {
			break
		}
		text = strings.TrimPrefix(text[n:], " ")
	}
	l.text = strings.TrimLeft(text, " \t")
	l.indent = len(text) - len(l.text)
	if n := relayLength(l.text); n > 0 {
		l.relayed, text = true, l.text[n:]
		l.text = strings.TrimLeft(text, " \t")
		l.indent += len(text) - len(l.text)
	}
	return l
}

func prefixLength(text string) int {
	if text == "" || text[0] == ' ' {
		return 0
	}
	for _, prefix := range fixedPrefixes {
		if strings.HasPrefix(text, prefix) {
			return len(prefix)
		}
	}
	switch {
	case text[0] == '#' && digits(text[1:]) > 0: // Docker's step.
		return 1 + digits(text[1:])
	case text[0] == '[':
		inner, _, closed := strings.Cut(text[1:min(len(text), 80)], "]")
		_, version, _ := strings.Cut(inner, " ") // `cargo -vv` names the package.
		if closed && (timeLength(inner) > 0 || digits(version) > 0 && strings.Count(version, ".") >= 2) {
			return len(inner) + 2
		}
		return 0
	case digits(text) > 0:
		return timeLength(text)
	}
	// `gh run view --log` puts the job and the step before the time.
	if fields := text[:min(len(text), 200)]; strings.Count(fields, "\t") >= 2 {
		_, rest, _ := strings.Cut(text, "\t")
		if _, rest, _ = strings.Cut(rest, "\t"); timeLength(rest) > 0 {
			return len(text) - len(rest)
		}
	}
	return 0
}

func digits(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}

// timeLength measures a leading time of day, with or without a date, or Docker's seconds such as "12.34".
func timeLength(text string) int {
	const dateLength = len("2006-01-02 ")
	start := 0
	if digits(text) == 4 && len(text) > dateLength && (text[4] == '-' || text[4] == '/') {
		start = dateLength
	}
	stamp, _, _ := strings.Cut(text[start:], " ")
	if digits(stamp) == 0 || strings.TrimLeft(stamp, "0123456789:.,+-Z") != "" {
		return 0
	}
	if strings.Count(stamp, ":") >= 2 || strings.Count(stamp, ".") == 1 && digits(stamp) < len(stamp)-1 {
		return start + len(stamp)
	}
	return 0
}

// relayLength measures "cargo:warning=", or "warning: NAME@VERSION: " as cargo repeats it.
func relayLength(text string) int {
	for _, prefix := range relayedPrefixes {
		if strings.HasPrefix(text, prefix) {
			return len(prefix)
		}
	}
	if rest, ok := strings.CutPrefix(text, "warning: "); ok {
		if id, _, _ := strings.Cut(rest, " "); strings.Contains(id, "@") && strings.HasSuffix(id, ":") {
			return len("warning: ") + len(id)
		}
	}
	return 0
}
