package crater

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"cratequake/results"
)

var (
	errorCode = regexp.MustCompile(`^E\d{4}$`)
	location  = regexp.MustCompile(`^ *(-->|:::) (.+):(\d+):(\d+)$`)
)

// parseMessage reads a compiler message as rustc renders it.
func parseMessage(b block, packages *packageIndex) (results.Diagnostic, bool) {
	match := heading.FindStringSubmatch(b.lines[0])
	if match == nil || isSummary(match[3]) {
		return results.Diagnostic{}, false
	}
	m := results.Message{Level: results.Level(match[1]), Code: match[2], Message: excerpt(shortenPaths(match[3])), Rendered: excerpt(b.text())}
	if rest, crashed := strings.CutPrefix(m.Message, "internal compiler error"); crashed && m.Level == results.Error {
		// A code, if there is one, comes between the level and the colon.
		_, m.Message, _ = strings.Cut(rest, ": ")
		m.Level = results.ICE
	}
	var path string
	path, m.Line, m.Column = primaryPlace(b.lines)
	// Crater once left rustc's messages on stderr. Those of cargo itself point to no Rust source.
	if b.stderr && m.Level != results.ICE && !strings.HasSuffix(path, ".rs") && !errorCode.MatchString(m.Code) && !strings.HasPrefix(m.Message, "linking with") {
		return results.Diagnostic{}, false
	}
	target, file := packages.owner(path, b.at, m.Level != results.Warning)
	m.Package, m.Version, m.External, m.File = target.Package, target.Version, target.Dependency, file
	if strings.HasPrefix(file, outFolder) {
		m.Line, m.Column = 0, 0
	}
	return results.Diagnostic{Message: m, Target: target}, true
}

// primaryPlace is where the message points. When that is in the standard library, the user's file follows it.
func primaryPlace(lines []string) (path string, line, column int) {
	for _, text := range lines[1:] {
		if strings.HasPrefix(text, "note: ") || strings.HasPrefix(text, "help: ") {
			break
		}
		if !strings.Contains(text, "--> ") && !strings.Contains(text, "::: ") {
			continue
		}
		if match := location.FindStringSubmatch(text); match != nil && !strings.HasPrefix(match[2], "/rustc/") && !strings.Contains(match[2], "/lib/rustlib/src/") {
			line, _ = strconv.Atoi(match[3])
			column, _ = strconv.Atoi(match[4])
			return match[2], line, column
		}
	}
	return "", 0, 0
}

// lintNames remembers which lint gave messages of which wording.
// Rendered text names a lint only in a note, and only the first time that it fires in a crate.
type lintNames map[string]string

var (
	lintNote = regexp.MustCompile("(?m)^ *= (?:note: (?:`#\\[(?:warn|deny|forbid)\\(([\\w:]+)\\)\\]`|`(?:-[WDF]|--force-warn) ([\\w:-]+)` implied by|" +
		"requested on the command line with `(?:-[WDF]|--force-warn) ([\\w:-]+)`)|help: for further information visit \\S+/rust-clippy/\\S+#(\\w+))")
	levelNote = regexp.MustCompile(`(?m)^note: (?:the )?lint level (?:is )?defined here\n.*\n.*\n *\d+ +\|(.*)\n +\|( +)(\^+)`)
	lintName  = regexp.MustCompile(`^[a-z][\w:]*$`)
	names     = regexp.MustCompile("`[^`]*`(?:(?:,|,? and|,? or) `[^`]*`)*|\\d+")
)

// These lints word their messages in many ways, so one does not tell what the next looks like.
var wordings = []struct {
	lint    string
	wording *regexp.Regexp
}{
	{"dead_code", regexp.MustCompile("^[a-z ]+(?: `.*`)? (?:is|are) never (?:used|read|constructed)(?:$|: )")},
	{"unused_imports", regexp.MustCompile("^unused (?:imports?: |`#\\[macro_use\\]` import)")},
	{"unused_variables", regexp.MustCompile("^unused variable: |^variable `.*` is assigned to, but never used")},
	{"unused_assignments", regexp.MustCompile("^value (?:assigned to|passed to|captured by) `.*` is never read")},
	{"unused_must_use", regexp.MustCompile("^unused .* that must be used")},
	{"unused_parens", regexp.MustCompile("^unnecessary parentheses around ")},
	{"unused_braces", regexp.MustCompile("^unnecessary braces around ")},
	{"deprecated", regexp.MustCompile("^use of deprecated ")},
	{"missing_docs", regexp.MustCompile("^missing documentation for ")},
	{"unexpected_cfgs", regexp.MustCompile("^unexpected `cfg` condition ")},
	{"unreachable_code", regexp.MustCompile("^unreachable (?:statement|expression|call|definition)$")},
	{"non_snake_case", regexp.MustCompile(" should have a snake case name$")},
	{"non_camel_case_types", regexp.MustCompile(" should have an upper camel case name$")},
	{"non_upper_case_globals", regexp.MustCompile(" should have an upper case name$")},
	{"non_local_definitions", regexp.MustCompile("^non-local `")},
	{"static_mut_refs", regexp.MustCompile("^creating a (?:shared|mutable) reference to mutable static")},
}

// A lint that announces a future error links to its own issue in every message.
var issueNote = regexp.MustCompile(`= note: for more information, see (?:issue #\d+|<\S+>)`)

// name fills in the codes of the messages that lints gave.
func (l lintNames) name(diagnostics []results.Diagnostic) {
	for i := range diagnostics {
		m := &diagnostics[i].Message
		if m.Level == results.ICE || m.Code != "" {
			continue
		}
		wording, issue := names.ReplaceAllString(m.Message, "_"), ""
		// A lint that has become a hard error keeps its words and loses this warning.
		if strings.Contains(m.Rendered, "= warning: this ") {
			wording, issue = "future: "+wording, issueNote.FindString(m.Rendered)
		}
		if m.Code = cmp.Or(notedLint(m.Rendered), l[wording], l[issue], lintWorded(m.Message)); m.Code != "" {
			l[wording] = m.Code
			if issue != "" {
				l[issue] = m.Code
			}
		}
	}
}

func notedLint(rendered string) string {
	var clippy string
	for _, match := range lintNote.FindAllStringSubmatch(rendered, -1) {
		if name := cmp.Or(match[1:4]...); name != "" {
			return strings.ReplaceAll(name, "-", "_")
		}
		clippy = "clippy::" + match[4]
	}
	// An attribute that names the lint itself is only quoted, with the name underlined.
	if match := levelNote.FindStringSubmatch(rendered); match != nil {
		source, from, to := match[1], len(match[2]), len(match[2])+len(match[3])
		if to <= len(source) && lintName.MatchString(source[from:to]) {
			return source[from:to]
		}
	}
	return clippy
}

func lintWorded(message string) string {
	for _, known := range wordings {
		if known.wording.MatchString(message) {
			return known.lint
		}
	}
	return ""
}
