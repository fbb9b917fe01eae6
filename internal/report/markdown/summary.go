package markdown

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/report/digest"
	"cratequake/results"
)

// A comment is read at a glance, so these hold even where there is room for more.
const (
	causesInFull  = 10
	subjectsShown = 20
	lintsShown    = 20
	blockersShown = 8
	messageBytes  = 2500
)

type summary struct {
	run       *digest.Run
	reportURL string
}

// Summary is the report in at most limit bytes, and so characters. It leaves out whole changes, from the end, and says so.
func Summary(run *digest.Run, findings digest.Findings, reportURL string, limit int) (string, error) {
	reportURL, _, _ = strings.Cut(reportURL, "#")
	s := summary{run, reportURL}
	text := s.head()
	room := limit - len(text) - len(s.omitted(len(findings.Changes)))
	if room < 0 {
		return "", fault.Input("the summary needs %d characters and has room for %d; add less to the comment", limit-room, limit)
	}
	rollup := s.rollup(findings.Rollup, true)
	if len(rollup) > room/3 {
		rollup = s.rollup(findings.Rollup, false)
	}
	if len(rollup) <= room/2 {
		text, room = text+rollup, room-len(rollup)
	}
	lints := s.lints(findings.Lints)
	if len(lints) > room/2 {
		lints = ""
	}
	gaps := s.blockers(findings.Blockers) + s.noted("Compared in part, leaving out", findings.Partial, run.Coverage.Partial) +
		s.noted("Adjusted on both sides", findings.Adjusted, run.Coverage.Adjusted)
	if len(gaps) > room/4 {
		gaps = ""
	}
	causes, shown := s.causes(findings.Changes, room-len(lints)-len(gaps))
	return strings.TrimRight(text+causes+s.omitted(len(findings.Changes)-shown)+gaps+lints, "\n") + "\n", nil
}

// page is the address of a view of the HTML report, if there is one.
func (s summary) page(view, name string) string {
	if s.reportURL == "" {
		return ""
	}
	return s.reportURL + "#/" + view + url.PathEscape(name)
}

func (s summary) head() string {
	var text strings.Builder
	answer := s.run.Answer()
	fmt.Fprintf(&text, "## cratequake: %s\n\n**%s**", answer.Headline, answer.Coverage)
	if s.reportURL != "" {
		text.WriteString(" " + link("Open the full report", s.reportURL) + ".")
	}
	text.WriteString("\n\n")
	for _, caveat := range answer.Caveats {
		text.WriteString("> " + caveat + "\n\n")
	}
	fmt.Fprintf(&text, "- Start: %s\n- End: %s\n- Experiment %s, mode %s",
		toolchain(s.run.Start), toolchain(s.run.End), code(s.run.Name), code(s.run.Mode))
	if s.run.Baseline != "" {
		text.WriteString(", baseline " + code(s.run.Baseline))
	}
	text.WriteString("\n\n")
	text.WriteString("| Verdict | Subjects | Meaning |\n|---|--:|---|\n")
	for _, share := range s.run.Shares() {
		meaning := share.Meaning
		if !share.Compared {
			meaning = "not compared: " + meaning + reasons(share.Reasons)
		}
		fmt.Fprintf(&text, "| %s | %s | %s |\n",
			link(string(share.Verdict), s.page("subjects?verdict=", string(share.Verdict))), digest.Number(share.Count), meaning)
	}
	return text.String() + "\n"
}

func toolchain(t results.Toolchain) string {
	if t.Version == "" {
		return code(t.Name)
	}
	return code(t.Name) + ", " + code(t.Version)
}

func reasons(counts []digest.ReasonCount) string {
	var parts []string
	for _, c := range counts {
		parts = append(parts, digest.Number(c.Count)+" "+cell(string(c.Reason)))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// causes gives the first regressions in full and the rest a line each, for as long as there is room.
func (s summary) causes(causes []digest.Cause, room int) (string, int) {
	var text strings.Builder
	shown := 0
	for ; shown < min(len(causes), causesInFull) && causes[shown].Verdict == results.Regressed; shown++ {
		section := s.causeInFull(shown+1, causes[shown])
		if text.Len()+len(section) > room*3/4 {
			break
		}
		text.WriteString(section)
	}
	heading := "### Changes\n\n"
	if shown > 0 {
		heading = "### Other changes\n\n"
	}
	for ; shown < len(causes); shown++ {
		line := heading + s.causeInBrief(causes[shown])
		if text.Len()+len(line)+1 > room {
			break
		}
		text.WriteString(line)
		heading = ""
	}
	if heading == "" {
		text.WriteByte('\n')
	}
	return text.String(), shown
}

func (s summary) causeInFull(rank int, cause digest.Cause) string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %d. %s\n\n**%s %s.** %s", rank, link(code(cause.Title), s.page("cause/", cause.ID)),
		digest.Count(cause.Count, "subject"), cause.Verdict, cause.Status())
	if cause.WasWarning {
		text.WriteString(" It was already a warning on start.")
	}
	text.WriteString(seen(cause))
	if len(cause.Candidates) > 0 {
		text.WriteString(" Reproduced by " + code(digest.Some(cause.Candidates, 5)) + ".")
	}
	if place := cause.Example.Place; place.URL != "" {
		text.WriteString(" Source: " + link(code(place.Label), place.URL) + ".")
	}
	text.WriteString("\n\n")
	if cause.Rendered != "" {
		text.WriteString(block("text", digest.Clip(cause.Rendered, messageBytes)))
	}
	if cause.Bisection != nil {
		text.WriteString(bisection(cause.Bisection))
	}
	text.WriteString(cmp.Or(partList(cause, func(id string) string { return s.page("cause/", id) }), cure(cause)+updates(cause)))
	text.WriteString("Affects " + subjectList(cause, func(name string) string { return link(code(name), s.page("subject/", name)) }) + ".\n\n")
	if command := cause.Example.Reproduce; command != "" && len(command) <= messageBytes {
		text.WriteString("To reproduce:\n\n" + block("sh", cause.Example.Reproduce))
	}
	return text.String()
}

// cure is empty unless something is known to help.
func cure(cause digest.Cause) string {
	switch {
	case cause.Remedy != "":
		return "It builds again after:\n\n" + block("sh", cause.Remedy)
	case len(cause.Suggestions) > 0:
		return "The compiler suggests a fix: " + code(cause.Suggestions[0].Help) + "\n\n"
	}
	return ""
}

// updates says what came of a search that found no cure.
func updates(cause digest.Cause) string {
	if cause.Remedy != "" || cause.Advice == "" {
		return ""
	}
	return "Updates: " + code(cause.Advice) + "\n\n"
}

func subjectList(cause digest.Cause, show func(subject string) string) string {
	var names []string
	for _, name := range cause.Subjects[:min(len(cause.Subjects), subjectsShown)] {
		names = append(names, show(name))
	}
	list := strings.Join(names, ", ")
	if more := cause.Count - len(names); more > 0 {
		list += " and " + digest.Number(more) + " more"
	}
	return list
}

func (s summary) causeInBrief(cause digest.Cause) string {
	who := digest.Count(cause.Count, "subject")
	if len(cause.Subjects) == 1 {
		who = "in " + code(cause.Subjects[0])
	}
	return fmt.Sprintf("- %s, %s: %s\n", cause.Verdict, who, link(code(cause.Title), s.page("cause/", cause.ID)))
}

func (s summary) omitted(causes int) string {
	if causes == 0 {
		return ""
	}
	where := code(digest.Command("causes", s.run.Name, "--by", "change"))
	if s.reportURL != "" {
		where = link("The full report", s.page("causes", ""))
	}
	return fmt.Sprintf("**%s did not fit here.** %s lists them all.\n\n", digest.Count(causes, "more change"), where)
}

func (s summary) lints(lints []digest.Lint) string {
	if len(lints) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("### Warnings added and removed\n\n| Lint | Added | Removed | Subjects |\n|---|--:|--:|--:|\n")
	for _, lint := range lints[:min(len(lints), lintsShown)] {
		subjects := digest.Number(lint.Subjects)
		if lint.Breaks > 0 {
			subjects += " (breaks " + digest.Number(lint.Breaks) + ")"
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", cell(lint.Name), digest.Number(lint.Added), digest.Number(lint.Removed), subjects)
	}
	if more := len(lints) - lintsShown; more > 0 {
		fmt.Fprintf(&text, "\nAnd %s.\n", link(digest.Count(more, "more lint"), s.page("warnings", "")))
	}
	return text.String()
}

func (s summary) blockers(blockers []digest.Blocker) string {
	if len(blockers) == 0 {
		return ""
	}
	text := "### Not compared\n\n| Subjects | Blocked by | What to do | Such as |\n|--:|---|---|---|\n"
	for _, b := range blockers[:min(len(blockers), blockersShown)] {
		example := link(cell(b.Subjects[0]), s.page("subject/", b.Subjects[0]))
		text += fmt.Sprintf("| %s | %s | %s | %s |\n", digest.Number(b.Count), cell(b.Title), b.Advice, example)
	}
	if more := len(blockers) - blockersShown; more > 0 {
		text += fmt.Sprintf("\n%s lists %s.\n", code(digest.Command("causes", s.run.Name, "--undecided")), digest.Count(more, "more group"))
	}
	return text + "\n"
}

// noted lists some of total subjects, each with its note.
func (s summary) noted(heading string, subjects []digest.Noted, total int) string {
	if len(subjects) == 0 {
		return ""
	}
	return "### " + heading + "\n\n" + s.notes(subjects, total)
}

func (s summary) rollup(sections []digest.Culprit, withSubjects bool) (text string) {
	for _, section := range sections {
		heading := section.Heading()
		if section.Candidate != "" {
			heading = "Candidate " + code(heading)
		}
		text += "### " + heading + "\n\n" + section.Text + "\n\n"
		if withSubjects && section.Count > 0 {
			text += s.notes(section.Subjects, section.Count)
		}
	}
	return text
}

func (s summary) notes(subjects []digest.Noted, total int) (text string) {
	for _, n := range subjects {
		text += fmt.Sprintf("- %s: %s\n", link(code(n.Subject), s.page("subject/", n.Subject)), code(n.Note))
	}
	if more := total - len(subjects); more > 0 {
		text += "- and " + digest.Number(more) + " more\n"
	}
	return text + "\n"
}
