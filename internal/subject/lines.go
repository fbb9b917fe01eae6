package subject

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode"

	"cratequake/internal/files/compress"
	"cratequake/internal/text/decode"
)

// peek returns the start of a text, and a reader of the whole.
func peek(r io.Reader) (io.Reader, string, error) {
	const size = 64 << 10
	buffered := bufio.NewReaderSize(r, size)
	head, err := buffered.Peek(size)
	if errors.Is(err, io.EOF) {
		// Asking a terminal again would wait for a second Ctrl-D.
		return bytes.NewReader(head), string(head), nil
	}
	return buffered, string(head), err
}

var (
	jsonStart = regexp.MustCompile(`^(\{|\[\s*(\{|"[^"]*"\s*(,|\]\s*$)))`)
	tomlStart = regexp.MustCompile(`^(\[\[?\s*[\w-]+[^\]]*\]\]?\s*(#|$)|[\w-]+\s*=\s*[\["'{\w].)`)
)

// foreignFormat names a file that is no list, with what to do about it, or returns "".
func foreignFormat(start string) string {
	trimmed := trimBlank(start)
	format, packed := compress.FormatOf(start)
	switch {
	case strings.HasPrefix(start, "PK\x03\x04") || strings.HasPrefix(start, "\xd0\xcf\x11\xe0"):
		return "a spreadsheet or an archive; save it as CSV"
	case packed:
		return format.Name + "; pipe it through " + format.Reader + " into --list -"
	case strings.Contains(start, "\x00"):
		return decode.ErrNotText.Error()
	case strings.HasPrefix(trimmed, "<!") || strings.HasPrefix(trimmed, "<?") || strings.HasPrefix(strings.ToLower(trimmed), "<html"):
		return "a web page; use the address of the raw file"
	case jsonStart.MatchString(trimmed):
		return "JSON; a list is text, CSV, TSV or TOML, and crater's results.json goes to `cratequake import`"
	}
	return ""
}

func looksLikeTOML(start string) bool {
	for text := range strings.Lines(start) {
		if text = trimBlank(text); text != "" && text[0] != '#' {
			return tomlStart.MatchString(text)
		}
	}
	return false
}

// isBlank includes what nobody sees: byte-order marks, also those of joined files, and DOS's end-of-file mark.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\u200e' || r == '\x1a'
}

func trimBlank(text string) string { return strings.TrimFunc(text, isBlank) }

type line struct {
	number int
	text   string
}

// lineReader splits text at LF, CRLF or CR, and can look ahead.
type lineReader struct {
	scanner *bufio.Scanner
	count   int
	ahead   []line
	ended   bool
}

func newLineReader(text io.Reader, maxLine int) *lineReader {
	// A line a little over the limit is reported and passed. One far over it may never end.
	const slack = 1 << 20
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), max(maxLine, maxLine+slack))
	scanner.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		end := bytes.IndexAny(data, "\r\n")
		switch {
		case end < 0 && atEnd && len(data) > 0 && scanner.Err() == nil:
			return len(data), data, nil
		case end < 0:
			// That includes the half line before a cut connection, which might pass for another subject.
			return 0, nil, nil
		case data[end] == '\n':
			return end + 1, data[:end], nil
		case end+1 == len(data) && !atEnd:
			return 0, nil, nil
		case end+1 < len(data) && data[end+1] == '\n':
			return end + 2, data[:end], nil
		}
		return end + 1, data[:end], nil
	})
	return &lineReader{scanner: scanner}
}

func (r *lineReader) next() (line, bool) {
	if len(r.ahead) > 0 {
		first := r.ahead[0]
		r.ahead = r.ahead[1:]
		return first, true
	}
	return r.scan()
}

func (r *lineReader) scan() (line, bool) {
	if r.ended = r.ended || !r.scanner.Scan(); r.ended {
		return line{}, false
	}
	r.count++
	return line{r.count, r.scanner.Text()}, true
}

// preview returns the lines among which a header may be. They are still to come from next.
func (r *lineReader) preview() []line {
	const lines, bytes = 200, 4 << 20
	for size := 0; len(r.ahead) < lines && size < bytes; {
		l, more := r.scan()
		if !more {
			break
		}
		r.ahead, size = append(r.ahead, l), size+len(l.text)
	}
	return r.ahead
}

func (r *lineReader) err() error { return r.scanner.Err() }

func (r *lineReader) overflowed() bool { return errors.Is(r.err(), bufio.ErrTooLong) }
