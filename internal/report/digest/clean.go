package digest

import (
	"strings"

	"cratequake/internal/text/redact"
	"cratequake/results"
)

// Logs are masked before they are stored. Reports get published, so they do not rely on that.
func cleanText(text string) string {
	if text == "" {
		return ""
	}
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			return redact.Secrets(redact.Terminal(text))
		}
	}
	return redact.Secrets(text)
}

// cleanLine keeps runs of spaces, which may be part of a folder's name.
func cleanLine(text string) string { return strings.ReplaceAll(cleanText(text), "\n", " ") }

func cleanLines(texts ...*string) {
	for _, text := range texts {
		*text = cleanLine(*text)
	}
}

func cleanList(texts []string) {
	for i := range texts {
		cleanLines(&texts[i])
	}
}

func cleanExperiment(e *results.Experiment) {
	cleanLines(&e.Name, &e.Mode, &e.CapLints, &e.Image, &e.ImageID, &e.PullRequest,
		&e.Start.Name, &e.Start.Pinned, &e.Start.Version, &e.End.Name, &e.End.Pinned, &e.End.Version)
	e.Start.Verbose, e.End.Verbose = cleanText(e.Start.Verbose), cleanText(e.End.Verbose)
	e.Plan = nil
}

func cleanResult(r *results.Result) {
	cleanLines(&r.Subject, &r.Revision, &r.NewerRelease)
	r.Detail = cleanText(r.Detail)
	for _, messages := range [][]results.Message{r.Added, r.Removed, r.Reworded} {
		for i := range messages {
			cleanMessage(&messages[i])
		}
	}
	for i := range r.Targets {
		cleanLines(&r.Targets[i].Package, &r.Targets[i].Target)
	}
	for i := range r.Adjustments {
		cleanLines(&r.Adjustments[i].Name, &r.Adjustments[i].Detail)
	}
	for i := range r.Uncompared {
		cleanLines(&r.Uncompared[i].Kind, &r.Uncompared[i].Name, &r.Uncompared[i].Why)
	}
	if r.Tests != nil {
		cleanList(r.Tests.NewlyFailing)
		cleanList(r.Tests.NewlyPassing)
	}
	for i := range r.Projects {
		cleanLines(&r.Projects[i].Manifest)
		cleanResult(&r.Projects[i].Result)
	}
	for i := range r.Slower {
		cleanCause(&r.Slower[i].Cause)
	}
	if r.Cause != nil {
		cleanCause(r.Cause)
	}
	for i := range r.OtherCauses {
		cleanCause(&r.OtherCauses[i])
	}
}

func cleanMessage(m *results.Message) {
	cleanLines(&m.Code, &m.Package, &m.Version, &m.File, &m.Seen)
	m.Message, m.Rendered = cleanText(m.Message), cleanText(m.Rendered)
	cleanSuggestions(m.Suggestions)
	if m.Macro != nil {
		cleanLines(&m.Macro.Name, &m.Macro.Package, &m.Macro.Version)
	}
	if m.Previous != nil {
		cleanMessage(m.Previous)
	}
}

func cleanCause(c *results.Cause) {
	cleanLines(&c.ID, &c.Title, &c.Package, &c.Version, &c.Code, &c.Advice, &c.Item, &c.WarnedBy, &c.Seen)
	c.Rendered, c.Remedy = cleanText(c.Rendered), cleanText(c.Remedy)
	cleanSuggestions(c.Suggestions)
	if b := c.Bisection; b != nil {
		cleanLines(&b.LastGood, &b.FirstBad, &b.Commits, &b.Commit)
		cleanList(b.Undecided)
	}
}

// cleanGroup leaves the Reduction as it is. Only ReproduceFrom may show that.
func cleanGroup(g *results.Group) {
	cleanCause(&g.Cause)
	cleanList(g.Subjects)
}

func cleanSuggestions(suggestions []results.Suggestion) {
	for i := range suggestions {
		s := &suggestions[i]
		cleanLines(&s.Help, &s.File)
		s.Replacement = cleanText(s.Replacement)
	}
}

// Clip shortens text to about limit bytes, at a line's end where one is near, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = strings.ToValidUTF8(text[:limit], "")
	if end := strings.LastIndexByte(text, '\n'); end > limit/2 {
		text = text[:end+1]
	}
	return text + "…"
}
