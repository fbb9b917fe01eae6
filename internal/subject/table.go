package subject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// What spreadsheets call their closing row.
var totalLabels = []string{"Total", "TOTAL", "Totals", "Grand Total"}

// What exports and people put in a cell that has no value.
var placeholders = []string{"", "-", "n/a", "null"}

const separators = "\t,;|"

var (
	errOpenQuote  = errors.New("a quote is never closed; close it or remove it")
	errAfterQuote = errors.New("text follows a closing quote; double each quote inside a quoted cell")
)

// isEmptyRow covers rows of empty cells, the rules drawn under headers and Markdown's fences.
func isEmptyRow(text string) bool {
	text = trimBlank(text)
	return isFence(text) || strings.Trim(text, separators+` "-:=+`) == ""
}

func startsWithHash(text string) bool {
	return strings.HasPrefix(strings.TrimPrefix(trimBlank(text), `"`), "#")
}

func isFence(text string) bool {
	return strings.HasPrefix(text, "```") && strings.Count(text, "`") == 3
}

func (r *listReader) readTable(t table, lines *lineReader) {
	r.warnOfColumns(t)
	for l, more := lines.next(); more && !r.stopped; l, more = lines.next() {
		switch {
		case len(l.text) > r.options.MaxLine:
			r.emit(l.number, Subject{}, r.tooLong())
		case l.number == t.headerLine || isEmptyRow(l.text):
		case startsWithHash(l.text) && (l.number < t.headerLine || !r.isRowDespiteHash(t, l)):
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

// isRowDespiteHash tells a comment from a row whose first cell is a note such as "#1 priority".
func (r *listReader) isRowDespiteHash(t table, l line) bool {
	cells, err := splitRow(l.text, t.separator)
	if err != nil {
		// The first cell may go on in the next line.
		return strings.HasPrefix(trimBlank(l.text), `"`)
	}
	// In a column that is read, the # turns the row off.
	isNote := !slices.Contains(t.used(), 0) || t.subjects[0] != 0 && t.is(0, nameColumns) || trimBlank(cells[0]) == ""
	if !isNote || len(cells) == 1 {
		return false
	}
	if !r.namesSubject(t, cells) {
		r.warn(l.number, "took %s for a comment, because it starts with # and names no subject", quote(l.text))
		return false
	}
	r.warnOnce(l.number, "took a line that starts with # for a row, here and below, as it names a subject; remove a row to leave it out")
	return true
}

func (r *listReader) namesSubject(t table, cells []string) bool {
	text, _ := t.subjectCell(cells)
	_, err := r.parser.parse(text)
	return err == nil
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
		if len(following.text) > r.options.MaxLine {
			err = r.tooLong()
			break
		}
		cells, err = splitRow(text, t.separator)
	}
	if err != nil {
		r.emit(l.number, Subject{}, err)
		return
	}
	// Joined files repeat their header.
	main := t.subjects[0]
	if len(cells) > main && strings.EqualFold(trimBlank(cells[main]), t.headings[main]) &&
		len(cells) > 1 && slices.Equal(headingsOf(cells), t.headings) {
		return
	}
	label := trimBlank(cells[0])
	if len(t.headings) > 1 && slices.Contains(totalLabels, label) && (slices.Contains(t.used(), 0) || !r.namesSubject(t, cells)) {
		r.warn(l.number, "took the row %q for a total; write it in lower case if it is a crate", label)
		return
	}
	s, err := r.subjectOfRow(t, l.number, cells)
	r.emit(l.number, s, err)
}

// first returns the first value that a row has in the given columns, and its column.
func (t table) first(cells []string, columns []int) (value string, column int) {
	for _, column := range columns {
		if column >= len(cells) {
			continue
		}
		value := cleanEntry(cells[column])
		// A branch may be called #12-fix.
		whole := trimBlank(cells[column])
		if value == "" && slices.Contains(t.refs, column) && isWord(strings.TrimPrefix(whole, "#"), "-_./") {
			value = whole
		}
		if !slices.Contains(placeholders, strings.ToLower(value)) {
			return value, column
		}
	}
	return "", -1
}

// subjectCell lets a further column stand in for an empty one, unless that may hold only a label.
func (t table) subjectCell(cells []string) (text string, column int) {
	for i, column := range t.subjects {
		text, _ := t.first(cells, t.subjects[i:i+1])
		if text != "" && (i == 0 || !t.is(column, nameColumns)) {
			return text, column
		}
	}
	return "", t.subjects[0]
}

func (r *listReader) subjectOfRow(t table, line int, cells []string) (Subject, error) {
	// A stray separator moves the cells after it, and only a first column is safe from that.
	if len(cells) > len(t.headings) && slices.Max(t.used()) > 0 && !strings.Contains(cells[len(t.headings)-1], " #") {
		if slices.ContainsFunc(cells[len(t.headings):], func(cell string) bool { return cleanEntry(cell) != "" }) {
			return Subject{}, fmt.Errorf("the row has %d cells and the header %d; quote each cell that holds %q",
				len(cells), len(t.headings), t.separator)
		}
	}
	text, column := t.subjectCell(cells)
	if len(t.headings) == 1 {
		// With one column the separator is unknown, so the row is judged whole.
		text = cleanEntry(strings.Join(cells, string(t.separator)))
	}
	if text == "" {
		return Subject{}, fmt.Errorf("the column %q is empty; fill it in or remove the row", t.headings[column])
	}
	version, _ := t.first(cells, t.versions)
	ref, _ := t.first(cells, t.refs)
	owner, _ := t.first(cells, t.owners)
	// A crate has owners too, but only a crate has a version.
	mayBeRepository := t.is(column, nameColumns) && (version == "" || ref != "")
	if owner != "" && !strings.ContainsAny(text, "/:@") && (mayBeRepository || t.is(column, repositoryColumns)) {
		text = "gh/" + owner + "/" + text
		if mayBeRepository {
			r.warnOnce(line, `took the owner and the name for a repository on GitHub, here and below; call the column "crate" for crates`)
		}
	}
	s, err := r.parser.parsePinned(text, version, ref)
	switch {
	case err != nil:
	case s.Kind == Crate && s.Version == "" && t.is(column, repositoryColumns):
		r.warnOnce(line, `took a name without an owner for a registry crate, here and below; write owner/repo, or add a column "owner"`)
	case s.Kind == Crate && owner != "" && version != "" && t.is(column, nameColumns):
		r.warnOnce(line, `took a name with a version for a registry crate, here and below; call the columns "repo" and "tag" for repositories`)
	case s.Kind != Crate && version != "" && s.Ref == "":
		r.warnOnce(line, `ignored the version of what is no crate, here and below; a repository's tag goes in a column "tag"`)
	case s.Kind != Repository && ref != "":
		r.warnOnce(line, "ignored the ref of a subject that is not a repository, here and below; write a repository as owner/repo")
	}
	return s, err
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
