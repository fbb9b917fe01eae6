package digest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cratequake/results"
)

// Findings are the differences between the toolchains, and the gaps in the comparison.
type Findings struct {
	// Causes are by impact: regressions first, and within a verdict those with most subjects.
	Causes []Cause
	// Lints are by the number of warnings that came and went.
	Lints    []Lint
	Blockers []Blocker
	// Partial and Adjusted hold the first few subjects that were compared only in part, and only after adjustments.
	Partial, Adjusted []Noted
}

// Noted is a subject with one line about it.
type Noted struct {
	Subject string `json:"subject"`
	Note    string `json:"note"`
}

// mostNoted bounds the subjects that Findings names for one kind of gap.
const mostNoted = 10

// Cause is a root cause with one subject that shows it.
type Cause struct {
	results.Group
	Example Example
}

// Example is the subject whose message stands for a cause.
type Example struct {
	Subject   string `json:"subject"`
	Reproduce string `json:"reproduce"`
	Place     Place  `json:"place,omitzero"`

	representative bool
}

// Status says whether the cause held when it was tried again.
func (c Cause) Status() string {
	switch {
	case c.Verdict == results.Flaky:
		return "It did not repeat from a clean state."
	case c.Confirmed && c.Flaky > 0:
		return "Confirmed from a clean state in " + Count(c.Confirmations, "subject") + "; it did not repeat in " + Number(c.Flaky) + "."
	case c.Confirmed:
		return "Confirmed from a clean state in " + Count(c.Confirmations, "subject") + "."
	case c.Flaky > 0:
		return "Not confirmed; it did not repeat in " + Count(c.Flaky, "other subject") + "."
	}
	return "Not confirmed by a second build."
}

// Lint counts the warnings of one lint that came and went.
type Lint struct {
	Name     string `json:"name"`
	Added    int    `json:"added"`
	Removed  int    `json:"removed"`
	Subjects int    `json:"subjects"`
}

// Findings reads the causes, the lints and the gaps.
func (r *Run) Findings(ctx context.Context) (Findings, error) {
	causes, err := r.causes(ctx)
	if err != nil {
		return Findings{}, err
	}
	byID := make(map[string]*Cause, len(causes))
	for i := range causes {
		byID[causes[i].ID] = &causes[i]
	}
	lints := map[string]Lint{}
	for result, err := range r.Results(ctx, results.Regressed, results.Fixed, results.Changed, results.Flaky) {
		if err != nil {
			return Findings{}, err
		}
		for _, own := range result.Causes() {
			if cause := byID[own.ID]; cause != nil && cause.Verdict == result.Verdict {
				r.offerExample(cause, result, own)
			}
		}
		for _, lint := range result.Lints() {
			sum := lints[lint.Name]
			lints[lint.Name] = Lint{lint.Name, sum.Added + lint.Added, sum.Removed + lint.Removed, sum.Subjects + 1}
		}
	}
	findings := Findings{Causes: causes}
	for _, lint := range lints {
		findings.Lints = append(findings.Lints, lint)
	}
	slices.SortFunc(findings.Lints, func(a, b Lint) int {
		return cmp.Or(cmp.Compare(b.Added+b.Removed, a.Added+a.Removed), cmp.Compare(a.Name, b.Name))
	})
	if findings.Blockers, err = r.Blockers(ctx); err != nil {
		return Findings{}, err
	}
	findings.Partial, err = r.noted(ctx, r.Coverage.Partial, func(r Result) string { return Gaps(r.Uncompared) })
	if err != nil {
		return Findings{}, err
	}
	findings.Adjusted, err = r.noted(ctx, r.Coverage.Adjusted, func(r Result) string { return Adjusted(r.Adjustments) })
	return findings, err
}

// noted finds the first few of the total compared subjects that have a note.
func (r *Run) noted(ctx context.Context, total int, note func(Result) string) ([]Noted, error) {
	var noted []Noted
	for result, err := range r.Results(ctx) {
		if err != nil || len(noted) == min(total, mostNoted) {
			return noted, err
		}
		if text := note(result); text != "" && result.Verdict.Compared() {
			noted = append(noted, Noted{Clip(result.Subject, 300), Clip(text, 300)})
		}
	}
	return noted, nil
}

// Adjusted says in one line what was adjusted.
func Adjusted(adjustments []results.Adjustment) string {
	var details []string
	for _, adjustment := range adjustments {
		details = append(details, cmp.Or(adjustment.Detail, string(adjustment.Kind)))
	}
	return strings.Join(details, "; ")
}

// Gaps names what was not compared in one line, such as "member app; features cuda, simd".
func Gaps(parts []results.Uncompared) string {
	const mostNames = 3
	var kinds, texts []string
	names := map[string][]string{}
	for _, part := range parts {
		if names[part.Kind] == nil {
			kinds = append(kinds, part.Kind)
		}
		names[part.Kind] = append(names[part.Kind], part.Name)
	}
	for _, kind := range kinds {
		all := names[kind]
		if len(all) > 1 {
			kind += "s"
		}
		texts = append(texts, kind+" "+Some(all, mostNames))
	}
	return strings.Join(texts, "; ")
}

// Some lists the first names and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + Number(len(names)-most) + " more"
}

func (r *Run) causes(ctx context.Context) ([]Cause, error) {
	groups, err := r.store.Causes(ctx, r.key)
	causes := make([]Cause, len(groups))
	for i, group := range groups {
		clean(&group)
		causes[i].Group = group
	}
	order := results.Verdicts()
	slices.SortStableFunc(causes, func(a, b Cause) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
	return causes, err
}

// offerExample prefers the subject that the group's message came from, so that the link and the command lead to that message.
func (r *Run) offerExample(cause *Cause, result Result, own results.Cause) {
	representative := own.Rendered == cause.Rendered && own.Remedy == cause.Remedy
	if cause.Example.Subject != "" && (cause.Example.representative || !representative) {
		return
	}
	source := SourceOf(result)
	cause.Example = Example{Subject: result.Subject, Reproduce: r.Reproduce(source), representative: representative}
	for _, m := range slices.Concat(result.Added, result.Removed) {
		if m.Rendered == cause.Rendered {
			cause.Example.Place = source.Place(m)
			return
		}
	}
}

// Lints counts a subject's warnings that came and went. Those of a subject that was not compared prove nothing.
func (r Result) Lints() []Lint {
	if !r.Verdict.Compared() {
		return nil
	}
	var lints []Lint
	find := func(m results.Message) *Lint {
		name := cmp.Or(Clip(m.Code, 200), "(no lint name)")
		i := slices.IndexFunc(lints, func(l Lint) bool { return l.Name == name })
		if i < 0 {
			i, lints = len(lints), append(lints, Lint{Name: name, Subjects: 1})
		}
		return &lints[i]
	}
	for _, m := range r.Added {
		if m.Level == results.Warning {
			find(m).Added++
		}
	}
	for _, m := range r.Removed {
		if m.Level == results.Warning {
			find(m).Removed++
		}
	}
	return lints
}

// Note is one line on why a subject got its verdict, or nothing.
func (r Result) Note() string {
	if r.Cause != nil && (r.Verdict != results.Flaky || r.Detail == "") {
		return r.Cause.Title
	}
	return Clip(cleanLine(r.Detail), 300)
}
