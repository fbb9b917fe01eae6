package markdown

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// Issue is ready to be filed. Its title is plain text.
type Issue struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// Draft is the issue about one change or cause.
func Draft(run *digest.Run, cause digest.Cause) Issue {
	var text strings.Builder
	fmt.Fprintf(&text, "In %s mode, code that %s. %s", code(run.Mode), verdictSentence(cause.Verdict), cause.Status())
	if cause.WasWarning {
		text.WriteString(" It was a warning before.")
	}
	text.WriteString(seen(cause))
	text.WriteString("\n\n")
	if cause.Rendered != "" {
		text.WriteString("### Message\n\n")
		if place := cause.Example.Place; place.Label != "" {
			text.WriteString("At " + link(code(place.Label), place.URL) + ":\n\n")
		}
		text.WriteString(block("text", digest.Clip(cause.Rendered, 4*messageBytes)))
	}
	text.WriteString(reproduction(run, cause))
	text.WriteString("### Versions\n\n" + version("Before", run.Start) + version("After", run.End))
	if cause.Bisection != nil {
		text.WriteString("### Bisection\n\n" + bisection(cause.Bisection))
	}
	fmt.Fprintf(&text, "### Impact\n\n%s of %s compared%s\n\n", digest.Count(cause.Count, "subject"), digest.Number(run.Tally.Compared), affected(cause))
	parts := partList(cause, func(string) string { return "" })
	switch {
	case parts != "" && slices.ContainsFunc(cause.Parts, func(part results.Group) bool { return part.Remedy != "" }):
		text.WriteString("### Errors and workarounds\n\n" + parts)
	case parts != "":
		text.WriteString("### Errors\n\n" + parts)
	case cure(cause) != "":
		text.WriteString(updates(cause) + "### Workaround\n\n" + cure(cause))
	default:
		text.WriteString(updates(cause))
	}
	return Issue{draftTitle(run, cause), strings.TrimRight(text.String(), "\n") + "\n"}
}

func seen(cause digest.Cause) string {
	if cause.Seen == "" {
		return ""
	}
	return " It was seen " + code(cause.Seen) + "."
}

func verdictSentence(verdict results.Verdict) string {
	switch verdict {
	case results.Regressed:
		return "works with the first version below fails with the second"
	case results.Slower:
		return "compiles with both versions below takes at least twice the time or memory with the second"
	case results.Fixed:
		return "fails with the first version below works with the second"
	}
	return "builds with the first version below gives another result with the second"
}

func draftTitle(run *digest.Run, cause digest.Cause) string {
	const longest = 240
	kind := "Difference"
	if cause.Verdict == results.Regressed {
		kind = "Regression"
	}
	from, to := releaseName(run.Start), releaseName(run.End)
	if b := cause.Bisection; b != nil && b.Commit == "" {
		from, to = b.LastGood, b.FirstBad
	}
	return digest.Clip(fmt.Sprintf("%s from %s to %s: %s", kind, from, to, cause.Title), longest)
}

// releaseName leaves out what only this machine knows, such as a folder or what "beta" means today.
func releaseName(t results.Toolchain) string {
	name := cmp.Or(t.Pinned, t.Name)
	if words := strings.Fields(t.Version); filepath.IsAbs(name) && len(words) > 1 {
		return words[1]
	}
	return name
}

func version(label string, t results.Toolchain) string {
	return label + ", " + code(releaseName(t)) + ":\n\n" + block("text", cmp.Or(t.Verbose, t.Version, "unknown"))
}

func reproduction(run *digest.Run, cause digest.Cause) string {
	if cause.Example.Reproduce == "" {
		return ""
	}
	text := "### To reproduce\n\n"
	if cause.Reduction != nil {
		text += "This is reduced from " + code(shortName(cause.Example.Subject)) + ".\n\n"
	}
	text += block("sh", cause.Example.Reproduce)
	if cause.Example.Local {
		text += "That subject is local to the machine that ran it. There, " + code(digest.Command("draft", run.Name, cause.ID)) +
			" writes this issue with its source, if that is small or has been reduced.\n\n"
	}
	if run.HasLocalToolchain() {
		text += "A toolchain or a patch is a folder on the machine that ran the experiment. Put your own copy in its place.\n\n"
	}
	return text
}

// shortName keeps the paths of this machine out of an issue.
func shortName(subject string) string {
	if filepath.IsAbs(subject) || strings.HasPrefix(subject, "file://") {
		return filepath.Base(subject)
	}
	return subject
}

func affected(cause digest.Cause) string {
	list := subjectList(cause, func(name string) string { return code(shortName(name)) })
	if cause.Downloads == 0 {
		return ": " + list + "."
	}
	return ", with " + digest.Count(int(cause.Downloads), "download") + " in all. The biggest come first: " + list + "."
}

func bisection(b *results.Bisection) string {
	text := "The last good toolchain is " + code(b.LastGood) + ", and the first bad one " + code(b.FirstBad) + "."
	if len(b.Undecided) > 0 {
		text += " Between them, these gave no answer: " + code(digest.Some(b.Undecided, 5)) + "."
	}
	const repository = "https://github.com/rust-lang/rust"
	if b.Commit != "" {
		text += " It came with " + link("this merge", repository+"/commit/"+b.Commit) + "."
	} else if b.Commits != "" {
		text += " It came with one of " + link("these commits", repository+"/compare/"+b.Commits) + "."
	}
	return text + "\n\n"
}

// partList names the causes of a change that has several, each with its cure.
func partList(change digest.Cause, address func(id string) string) string {
	const partsShown = 10
	if len(change.Parts) < 2 {
		return ""
	}
	text := "These are grouped as one change, because " + strings.Join(change.Evidence, "; ") + ":\n\n"
	for _, part := range change.Parts[:min(len(change.Parts), partsShown)] {
		text += fmt.Sprintf("- %s, in %s.", link(code(part.Title), address(part.ID)), digest.Count(part.Count, "subject"))
		if part.Remedy != "" {
			text += " Cure: " + code(part.Remedy)
		} else if part.Advice != "" {
			text += " " + code(part.Advice)
		}
		text += "\n"
	}
	if more := len(change.Parts) - partsShown; more > 0 {
		text += "- and " + digest.Number(more) + " more\n"
	}
	return text + "\n"
}
