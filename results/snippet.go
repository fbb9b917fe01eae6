package results

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// snippet is what a rendered message quotes of the source, before its first note. The rendered text is read and not
// rustc's JSON, because crater's logs and stored results have only that.
type snippet struct {
	// place reads FILE:LINE.
	place string
	lines []int
	// text has the quoted lines and their labels, without line numbers.
	text string
	// primary is the code that is marked with carets, if that is on one line.
	primary string
	// calls names the functions that the quoted lines call, and callee the one whose name is underlined.
	calls  []string
	callee string
}

var (
	placeLine  = regexp.MustCompile(`^ *--> (.+:\d+):\d+$`)
	gutterLine = regexp.MustCompile(`^ *(\d*) \|(.*)$`)
	markers    = regexp.MustCompile(`^[ |_/^-]*`)
	underline  = regexp.MustCompile(`\^+|-+`)
	callName   = regexp.MustCompile(`(?:\.|::)([a-z_]\w*)(?:::<[^()]*>)?\(`)
	pathEnd    = regexp.MustCompile(`(?:^|::)(\w+)$`)
)

func snippetOf(rendered string) snippet {
	var s snippet
	var text strings.Builder
	var source []rune
	for line := range strings.SplitSeq(rendered, "\n") {
		if strings.HasPrefix(line, "note:") || strings.HasPrefix(line, "help:") {
			break
		}
		if match := placeLine.FindStringSubmatch(line); match != nil && s.place == "" {
			s.place = match[1]
		}
		match := gutterLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		text.WriteString(strings.TrimSpace(match[2]) + "\n")
		if number, err := strconv.Atoi(match[1]); err == nil {
			source = []rune(match[2])
			s.lines, s.calls = append(s.lines, number), append(s.calls, callsIn(match[2])...)
			continue
		}
		s.readMarkers(markers.FindString(match[2]), source)
		source = nil
	}
	s.text = text.String()
	return s
}

func (s *snippet) readMarkers(line string, source []rune) {
	for _, at := range underline.FindAllStringIndex(line, -1) {
		if at[1] > len(source) {
			continue
		}
		marked, rest := string(source[at[0]:at[1]]), string(source[at[1]:])
		if line[at[0]] == '^' && s.primary == "" {
			s.primary = marked
		}
		called := strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "::<")
		if name := lastName(marked); called && s.callee == "" {
			s.callee = name
		}
	}
}

func callsIn(code string) []string {
	var names []string
	for _, match := range callName.FindAllStringSubmatch(code, -1) {
		names = append(names, match[1])
	}
	return names
}

// lastName is the end of a path such as Vec::<T>::pop_if, or nothing.
func lastName(path string) string {
	if match := pathEnd.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

func (s snippet) quotes(line int) bool { return slices.Contains(s.lines, line) }
