package reduce

import (
	"cmp"
	"slices"
	"strings"
)

// edit replaces a span of a file.
type edit struct {
	span
	file  string
	text  string
	focus []int // offsets in text
}

// deletion removes a span, with its lines if nothing else is on them.
func (p *project) deletion(name string, s span) edit {
	text := p.snapshot[name].text
	start := len(strings.TrimRight(text[:s.start], " \t"))
	end := len(text) - len(strings.TrimLeft(text[s.end:], " \t\r"))
	startsLine, endsLine := start == 0 || text[start-1] == '\n', end == len(text) || text[end] == '\n'
	switch {
	case startsLine && endsLine:
		s = span{start, min(end+1, len(text))}
	case endsLine || start < s.start && strings.IndexByte(";)]}", text[end]) >= 0 && end == s.end:
		s.start = start
	default:
		s.end = end
	}
	return edit{span: s, file: name}
}

// edited applies edits and moves the focus along. An edit inside another one has no effect.
func (f *file) edited(edits []edit) *file {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var out strings.Builder
	var focus []int
	done := 0
	keep := func(end int) {
		for _, at := range f.focus {
			if done <= at && at < end {
				focus = append(focus, out.Len()+at-done)
			}
		}
		out.WriteString(f.text[done:end])
	}
	for _, e := range edits {
		if e.start < done && e.end <= done {
			continue
		}
		keep(max(e.start, done))
		for _, at := range e.focus {
			focus = append(focus, out.Len()+at)
		}
		out.WriteString(e.text)
		done = e.end
	}
	keep(len(f.text))
	return newFile(out.String(), f.mode, focus)
}

// respaced rewrites the white space around each token; before and after are empty at the ends of the file.
func (f *file) respaced(rewrite func(before, gap, after string) string) *file {
	var edits []edit
	var previous token
	for _, t := range append(lex(f.text), token{start: len(f.text)}) {
		gap := f.text[previous.end:t.start]
		if text := rewrite(previous.text, gap, t.text); text != gap {
			edits = append(edits, edit{span: span{previous.end, t.start}, text: text})
		}
		previous = t
	}
	return f.edited(edits)
}

// tidied drops the blank runs and trailing spaces that cuts leave in Rust.
func (f *file) tidied() *file {
	return f.respaced(func(before, gap, after string) string {
		breaks := min(strings.Count(gap, "\n"), 2)
		switch {
		case before == "" || closes(before, after):
			return ""
		case after == "":
			return "\n"
		case breaks == 0:
			return gap
		case opens(before) || after == "}" || after == ")" || after == "]":
			breaks = 1
		}
		return strings.Repeat("\n", breaks) + gap[strings.LastIndexByte(gap, '\n')+1:]
	})
}

const indent = "    "

// shifted indents every line one level more or less, except inside literals.
func (f *file) shifted(deeper bool) *file {
	return f.respaced(func(before, gap, after string) string {
		switch {
		case after == "" || before != "" && !strings.Contains(gap, "\n"):
			return gap
		case deeper:
			return gap + indent
		}
		return strings.TrimSuffix(gap, indent)
	})
}
