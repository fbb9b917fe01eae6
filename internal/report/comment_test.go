package report_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cratequake/internal/report"
	"cratequake/results"
)

func (r run) comment(o report.CommentOptions) string {
	r.Helper()
	text, err := report.Comment(r.Context(), r.store, "trial", o)
	r.check(err)
	return text
}

var (
	fenceLine = regexp.MustCompile("^ {0,3}(`{3,})([^`]*)$")
	backticks = regexp.MustCompile("`+")
)

// prose is what CommonMark leaves outside code blocks and code spans. It fails where one is left open.
func prose(t *testing.T, markdown string) string {
	t.Helper()
	var outside strings.Builder
	fence := ""
	for line := range strings.SplitSeq(markdown, "\n") {
		m := fenceLine.FindStringSubmatch(line)
		switch {
		case fence != "" && m != nil && len(m[1]) >= len(fence) && strings.TrimSpace(m[2]) == "":
			fence = ""
		case fence != "":
		case m != nil:
			fence = m[1]
		default:
			open, from := 0, 0
			for _, run := range backticks.FindAllStringIndex(line, -1) {
				if open == 0 {
					outside.WriteString(line[from:run[0]])
					open = run[1] - run[0]
				} else if run[1]-run[0] == open {
					open, from = 0, run[1]
				}
			}
			if open != 0 {
				t.Errorf("a code span is left open in %q", line)
			}
			outside.WriteString(line[from:] + "\n")
		}
	}
	if fence != "" {
		t.Error("a code block is left open")
	}
	return outside.String()
}

func TestCommentGivesWhatIsNeededToAct(t *testing.T) {
	mustContain(t, mixedRun(t).comment(report.CommentOptions{ReportURL: "https://example.com/r (1)/index.html"}),
		"## cratequake: 3 subjects regressed so far", "7 of 12 subjects compared; 5 without an answer.", "This report is partial",
		"### 1. [`` time 0.3.34: E0282: type annotations needed for `Box<_>` ``](https://example.com/r%20%281%29/index.html#/cause/",
		"Confirmed by a clean build in 1 subject.", timeError, remedy,
		"(https://docs.rs/crate/time/0.3.34/source/src/parse/mod.rs#83)", "#/subject/octo%2Fapp%23main)",
		"cratequake check 'octo/app#"+commit+"' --start 1.79.0 --end 'try#abc+patch=x=https://example.com/x.git=a/b'\n# adjusted: lints",
		"(1 `oom`)", "| `dead_code` | 2 | 0 | 2 |", "| `unused_imports` | 0 | 1 | 1 |")
}

func TestStrangersTextStaysInCode(t *testing.T) {
	e := experiment()
	e.Start.Name, e.End.Version = hostile, hostile
	text := newRun(t, e, mixedRecords()...).comment(report.CommentOptions{})
	mustContain(t, text, "@octocat")
	outside := prose(t, text)
	for _, escape := range []string{"@", "<", "javascript:", "~~~"} {
		if strings.Contains(outside, escape) {
			t.Errorf("%q is outside code in:\n%s", escape, outside)
		}
	}
	for line := range strings.Lines(text[strings.Index(text, "| Lint |"):]) {
		if strings.Count(line, "|") != 5 {
			t.Errorf("a cell ends early in %q", line)
		}
	}
}

func TestCommentIsCutBetweenCauses(t *testing.T) {
	const causes = 500
	var records []results.Record
	for i := range causes {
		m := diagnostic(results.Error, fmt.Sprintf("E%04d", i), strings.Repeat("é long message ", 100), 1)
		records = append(records, compared(fmt.Sprintf("crate%d", i), "1.0.0", passing(), failing(library, m)))
	}
	r := newRun(t, experiment(), records...)
	for _, reserve := range []int{0, 100, 40_000, 62_000, 64_500} {
		text := r.comment(report.CommentOptions{Reserve: reserve})
		if room := 65536 - reserve - len(text); room < 0 || room > 1000 {
			t.Errorf("with %d reserved, %d characters are left", reserve, room)
		}
		outside := prose(t, text)
		shown := strings.Count(outside, "\n- regressed") + strings.Count(outside, "regressed.**")
		mustContain(t, text, "500 subjects regressed", fmt.Sprintf("**%d more changes did not fit here.** `cratequake causes trial --by change`", causes-shown))
	}
	if _, err := report.Comment(t.Context(), r.store, "trial", report.CommentOptions{Reserve: 65500}); err == nil {
		t.Error("a comment with no room for the answer was made")
	}
}

func TestCommentSaysWhatWasNotCompared(t *testing.T) {
	mustContain(t, mixedRun(t).text(report.Markdown), "2 subjects were compared in part.",
		"| 1 | `the memory limit is too low` | raise --memory | `huge` |",
		"- `octo/app#main`: `member gui`", "- `octo/app#main`: `lints are capped at warn`")
}
