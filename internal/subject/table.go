package subject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Of several such columns, the one that comes first here counts.
var (
	subjectHeadings = []string{"subject", "url", "repo", "repository", "name", "crate"}
	refHeadings     = []string{"commit", "sha", "rev", "ref", "tag", "branch"}
	ownerHeadings   = []string{"owner", "org"}
)

// What spreadsheets call their closing row.
var totalLabels = []string{"Total", "TOTAL", "Totals", "Grand Total"}

const separators = "\t,;|"

var (
	errOpenQuote  = errors.New("a quote is never closed; close it or remove it")
	errAfterQuote = errors.New("text follows a closing quote; double each quote inside a quoted cell")
)

// table is what a header says about the rows below it. A column that is absent is -1.
type table struct {
	headerLine                   int
	separator                    byte
	headings                     []string
	subject, version, ref, owner int
}

func tableFromHeader(l line) (table, bool) {
	// The words of a comment after a subject are no headings.
	if entry := withoutTail(l.text); entry != "" && !strings.ContainsAny(entry, separators) {
		l.text = entry
	}
	var best table
	for _, separator := range []byte(separators) {
		cells, err := splitRow(l.text, separator)
		if err != nil {
			continue
		}
		t := table{headerLine: l.number, separator: separator, headings: headingsOf(cells), owner: -1}
		t.subject, t.version, t.ref = t.column(subjectHeadings...), t.column("version"), t.column(refHeadings...)
		if t.subject < 0 || len(t.headings) <= len(best.headings) {
			continue
		}
		if strings.HasPrefix(t.headings[t.subject], "repo") {
			t.owner = t.column(ownerHeadings...)
		}
		best = t
	}
	return best, best.headings != nil
}

func headingsOf(cells []string) []string {
	headings := make([]string, len(cells))
	for i, cell := range cells {
		headings[i] = strings.ToLower(cleanEntry(cell))
	}
	return headings
}

func (t table) column(names ...string) int {
	for _, name := range names {
		if i := slices.Index(t.headings, name); i >= 0 {
			return i
		}
	}
	return -1
}

// findTable looks for a header among the first lines. Without one, the list is plain text.
func (r *listReader) findTable(lines []line) (table, bool) {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return isEmptyRow(l.text) && !startsWithNumberColumn(l.text) })
	namedTable := r.extension == ".csv" || r.extension == ".tsv"
	wordAbove := false
	for i, l := range lines {
		t, isHeader := tableFromHeader(l)
		if isHeader && len(t.headings) > 1 {
			return t, true
		}
		// A lone heading could also be a crate, and url is a popular one.
		if isHeader && (namedTable || !wordAbove) {
			repositoryBelow := i+1 < len(lines) && strings.ContainsAny(cleanEntry(lines[i+1].text), "/:")
			if t.headings[0] != "url" || repositoryBelow || namedTable && !wordAbove {
				if !namedTable {
					r.warn(l.number, "took %q for a heading; write %[1]s@VERSION for the crate", t.headings[0])
				}
				return t, true
			}
		}
		// One word may be a title. Anything else that reads as a subject shows that the list has begun.
		if entry := cleanEntry(l.text); IsCrateName(entry) {
			if wordAbove && !namedTable {
				break
			}
			wordAbove = true
		} else if _, err := r.parser.parse(entry); err == nil {
			break
		}
	}
	return table{}, false
}

// isEmptyRow covers comments, rows of empty cells, the rules drawn under headers and Markdown's fences.
func isEmptyRow(text string) bool {
	text = trimBlank(text)
	return strings.HasPrefix(strings.TrimPrefix(text, `"`), "#") || isFence(text) || strings.Trim(text, separators+` "-:=+`) == ""
}

func isFence(text string) bool {
	return strings.HasPrefix(text, "```") && strings.Count(text, "`") == 3
}

// startsWithNumberColumn tells the header "#,name" from a comment.
func startsWithNumberColumn(text string) bool {
	rest, has := strings.CutPrefix(strings.ReplaceAll(trimBlank(text), `"`, ""), "#")
	return has && strings.IndexAny(rest, separators) == 0
}

func (r *listReader) readTable(t table, lines *lineReader) {
	for _, other := range subjectHeadings {
		if used := t.headings[t.subject]; other != used && slices.Contains(t.headings, other) {
			r.warn(t.headerLine, "subjects come from the column %q, not from %q; rename one to \"subject\" to choose", used, other)
		}
	}
	for l, more := lines.next(); more && !r.stopped; l, more = lines.next() {
		switch {
		case len(l.text) > r.options.MaxLine:
			r.emit(l.number, Subject{}, r.tooLong())
		case l.number == t.headerLine || isEmptyRow(l.text):
		case l.number < t.headerLine:
			// Excel writes sep=; for its own use.
			if !strings.HasPrefix(trimBlank(l.text), "sep=") {
				r.warn(l.number, "took %s for a title, because the header is on line %d", quote(withoutTail(l.text)), t.headerLine)
			}
		default:
			r.readRow(t, l, lines)
		}
	}
}

func (r *listReader) readRow(t table, l line, lines *lineReader) {
	cells, err := splitRow(l.text, t.separator)
	// A quoted cell may go on over several lines.
	for text := l.text; errors.Is(err, errOpenQuote) && len(text) <= r.options.MaxLine; {
		following, more := lines.next()
		if !more {
			break
		}
		text += "\n" + following.text
		cells, err = splitRow(text, t.separator)
	}
	if err != nil {
		r.emit(l.number, Subject{}, err)
		return
	}
	// Joined files repeat their header.
	if len(cells) > t.subject && strings.EqualFold(trimBlank(cells[t.subject]), t.headings[t.subject]) &&
		len(cells) > 1 && slices.Equal(headingsOf(cells), t.headings) {
		return
	}
	if label := trimBlank(cells[0]); len(t.headings) > 1 && slices.Contains(totalLabels, label) {
		r.warn(l.number, "took the row %q for a sum; write it in lower case if it is a crate", label)
		return
	}
	s, err := r.subjectOfRow(t, cells)
	r.emit(l.number, s, err)
}

func (r *listReader) subjectOfRow(t table, cells []string) (Subject, error) {
	cell := func(column int) string {
		if column < 0 || column >= len(cells) {
			return ""
		}
		return cleanEntry(cells[column])
	}
	// A stray separator moves the cells after it, and only a first column is safe from that.
	if last := max(t.subject, t.version, t.ref, t.owner); last > 0 {
		for column := len(t.headings); column < len(cells) && !strings.Contains(cells[len(t.headings)-1], " #"); column++ {
			if cell(column) != "" {
				return Subject{}, fmt.Errorf("the row has %d cells and the header %d; quote each cell that holds %q",
					len(cells), len(t.headings), t.separator)
			}
		}
	}
	text := cell(t.subject)
	if len(t.headings) == 1 {
		// With one column the separator is unknown, so the row is judged whole.
		text = cleanEntry(strings.Join(cells, string(t.separator)))
	}
	if text == "" {
		return Subject{}, fmt.Errorf("the column %q is empty; fill it in or remove the row", t.headings[t.subject])
	}
	if owner := cell(t.owner); owner != "" && !strings.ContainsAny(text, "/:") {
		text = "gh/" + owner + "/" + text
	}
	return r.parser.parsePinned(text, cell(t.version), cell(t.ref))
}

// parsePinned reads a subject whose version or ref is given apart. Each applies only to its own kind of subject.
func (p parser) parsePinned(text, version, ref string) (Subject, error) {
	if version != "" && IsCrateName(text) {
		text += "@" + version
	}
	s, err := p.parse(text)
	if err != nil {
		return s, err
	}
	pinned, had, given := s, "", ""
	switch {
	case s.Kind == Crate && version != "":
		pinned, err = crate(s.Name, version, true)
		had, given = s.Version, pinned.Version
	case s.Kind == Repository && ref != "":
		pinned, err = repository(s.URL, ref)
		had, given = s.Ref, ref
	}
	if err == nil && had != "" && had != given {
		err = fmt.Errorf("%s is also pinned to %s; keep one", s, given)
	}
	pinned.Options = s.Options
	return pinned, err
}

// splitRow is more lenient than encoding/csv about space around quotes and about a quote inside a bare cell,
// yet unlike its LazyQuotes it does not let an open quote swallow later rows.
func splitRow(text string, separator byte) ([]string, error) {
	if strings.IndexByte(text, '"') < 0 {
		return strings.Split(text, string(separator)), nil
	}
	isPadding := func(r rune) bool { return r != rune(separator) && isBlank(r) }
	var cells []string
	for more := true; more; {
		rest, quoted := strings.CutPrefix(strings.TrimLeftFunc(text, isPadding), `"`)
		if !quoted {
			var cell string
			cell, text, more = strings.Cut(text, string(separator))
			cells = append(cells, cell)
			continue
		}
		// A doubled quote closes nothing.
		end := strings.IndexByte(strings.ReplaceAll(rest, `""`, "  "), '"')
		if end < 0 {
			return nil, errOpenQuote
		}
		cells = append(cells, strings.ReplaceAll(rest[:end], `""`, `"`))
		after := strings.TrimLeftFunc(rest[end+1:], isPadding)
		if text, more = strings.CutPrefix(after, string(separator)); !more && after != "" && after[0] != '#' {
			return nil, errAfterQuote
		}
	}
	return cells, nil
}
