package subject

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/text/decode"
)

// The limits of a list, unless ListOptions raises them.
const (
	DefaultMaxSubjects = 5_000_000
	DefaultMaxLine     = 4096
)

// ListOptions tune ReadList. The zero value is ready to use.
type ListOptions struct {
	// MaxSubjects bounds the entries, duplicates and bad lines included. The default is DefaultMaxSubjects.
	MaxSubjects int
	// MaxLine bounds a line, in bytes. The default is DefaultMaxLine.
	MaxLine int
	// Warn, if set, hears of each line that was taken for a title and of each guess.
	Warn func(string)
}

// ReadList streams the subjects of a text, CSV, TSV or TOML list from a file, an http(s) URL or, for "-", stdin.
// A bad line yields an error that names it, and reading goes on. Duplicates are the caller's to remove, by Key.
func ReadList(ctx context.Context, source string, stdin io.Reader, options ListOptions) iter.Seq2[Subject, error] {
	options.MaxSubjects = cmp.Or(max(options.MaxSubjects, 0), DefaultMaxSubjects)
	options.MaxLine = cmp.Or(max(options.MaxLine, 0), DefaultMaxLine)
	return func(yield func(Subject, error) bool) {
		r := &listReader{options: options, yield: yield}
		err := withList(ctx, source, stdin, r.read)
		switch {
		case r.stopped:
		case err != nil:
			yield(Subject{}, cmp.Or(ctx.Err(), err))
		case r.entries == 0:
			yield(Subject{}, fault.Input("%s contains no subject; write one a line, such as owner/repo or name@1.2.3", r.name))
		}
	}
}

type listReader struct {
	*input
	options ListOptions
	yield   func(Subject, error) bool
	entries int
	stopped bool
	// warned has the warnings that are given only once.
	warned []string
}

// read returns only an error that ends the list.
func (r *listReader) read(in *input) error {
	r.input = in
	text, start, err := peek(decode.Reader(r.body))
	if err != nil {
		return r.readFailure(err)
	}
	if advice := foreignFormat(start); advice != "" {
		return fault.Input("%s is %s", r.name, advice)
	}
	if r.extension == ".toml" || looksLikeTOML(start) {
		return r.readTOML(text)
	}
	lines := newLineReader(text, r.options.MaxLine)
	if t, found := r.findTable(lines.preview()); found {
		r.readTable(t, lines)
	} else {
		r.readText(lines)
	}
	switch err := lines.err(); {
	case lines.overflowed():
		return r.at(lines.count+1, r.tooLong())
	case err != nil:
		return r.readFailure(err)
	}
	return nil
}

func (r *listReader) readText(lines *lineReader) {
	for l, more := lines.next(); more && !r.stopped; l, more = lines.next() {
		if len(l.text) > r.options.MaxLine {
			r.emit(l.number, Subject{}, r.tooLong())
			continue
		}
		entry := cleanEntry(l.text)
		if entry == "" || isFence(trimBlank(l.text)) {
			continue
		}
		s, err := r.parser.parse(entry)
		if err != nil && r.parser.remote && r.readWords(l.number, entry) {
			continue
		}
		if rest, _ := cutOptions(entry); strings.ContainsAny(rest, ",;\t|") && (err != nil || !r.isWhole(s)) {
			err = fmt.Errorf("%s has several columns; write one subject a line, or start with a header that has one of %s",
				quote(entry), strings.Join(subjectHeadings, ", "))
		}
		r.emit(l.number, s, err)
	}
}

// readWords takes a line as several subjects, as crater does in a list from a URL, if each of its words is one.
func (r *listReader) readWords(line int, entry string) bool {
	var subjects []Subject
	for word := range strings.FieldsSeq(entry) {
		s, err := r.parser.parse(word)
		if err != nil || strings.Contains(entry, "\t") {
			return false
		}
		subjects = append(subjects, s)
	}
	r.warnOnce(line, "took each word for a subject, here and on any later line; write # before a comment or a title")
	for _, s := range subjects {
		r.emit(line, s, nil)
	}
	return true
}

// isWhole tells whether a separator in an entry is part of a folder's name, and not the start of another column.
func (r *listReader) isWhole(s Subject) bool { return s.Kind == Folder && isFolder(s.Path) }

// emit hands one entry, good or bad, to the caller.
func (r *listReader) emit(line int, s Subject, err error) {
	if r.stopped {
		return
	}
	if r.entries++; r.entries > r.options.MaxSubjects {
		r.yield(Subject{}, fault.Input("%s has more than the limit of %d subjects; raise --max-subjects", r.name, r.options.MaxSubjects))
		r.stopped = true
		return
	}
	if err != nil {
		s, err = Subject{}, r.at(line, err)
	}
	r.stopped = !r.yield(s, err)
}

func (r *listReader) at(line int, err error) error {
	return fault.Input("%s, line %d: %w", r.name, line, err)
}

func (r *listReader) warn(line int, format string, args ...any) {
	if r.options.Warn != nil {
		r.options.Warn(fmt.Sprintf("%s, line %d: %s", r.name, line, fmt.Sprintf(format, args...)))
	}
}

func (r *listReader) warnOnce(line int, text string) {
	if !slices.Contains(r.warned, text) {
		r.warned = append(r.warned, text)
		r.warn(line, "%s", text)
	}
}

func (r *listReader) tooLong() error {
	return fmt.Errorf("the line is longer than the limit of %d bytes; shorten it or raise --max-line", r.options.MaxLine)
}

// cleanEntry strips what surrounds a subject: space, a bullet, quotes, empty cells and a comment.
func cleanEntry(text string) string {
	text = trimBlank(text)
	if strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "* ") {
		text = trimBlank(text[2:])
	}
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"`", "`"}} {
		if rest, opened := strings.CutPrefix(text, pair[0]); opened {
			if inside, after, closed := strings.Cut(rest, pair[1]); closed && withoutTail(after) == "" {
				// A spreadsheet quotes a comment too. Only a folder's name can hold " #".
				if inside = trimBlank(inside); isPath(inside) {
					return inside
				}
				return withoutTail(inside)
			}
		}
	}
	return withoutTail(text)
}

// withoutTail drops a comment, which starts the text or follows a space, and the separators of empty cells.
func withoutTail(text string) string {
	for i := range len(text) {
		if text[i] == '#' && (i == 0 || text[i-1] == ' ' || text[i-1] == '\t' || strings.HasSuffix(text[:i], "\u00a0")) {
			text = text[:i]
			break
		}
	}
	return strings.TrimRightFunc(text, func(r rune) bool { return r == ',' || r == ';' || r == '|' || isBlank(r) })
}
