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
	// Changes and Causes are by impact: regressions first, and within a verdict those with most downloads, then most subjects.
	Changes, Causes []Cause
	// Lints are by the number of subjects that they break, and then of messages that came and went.
	Lints    []Lint
	Blockers []Blocker
	// Partial and Adjusted hold the first few subjects that were compared only in part, and only after adjustments.
	Partial, Adjusted []Noted
	Rollup            []Culprit
}

// Noted is a subject with one line about it.
type Noted struct {
	Subject string `json:"subject"`
	Note    string `json:"note"`
}

// mostNoted bounds the subjects that Findings names for one kind of gap.
const mostNoted = 10

// Findings reads the causes, the lints and the gaps.
func (r *Run) Findings(ctx context.Context) (Findings, error) {
	causes, changes, err := r.causes(ctx)
	if err != nil {
		return Findings{}, err
	}
	examples := r.examplesFor(causes, changes)
	lints := map[string]Lint{}
	for result, err := range r.Results(ctx, results.Regressed, results.Fixed, results.Changed, results.Flaky) {
		if err != nil {
			return Findings{}, err
		}
		examples.offer(result)
		for _, lint := range result.Lints() {
			lints[lint.Name] = lints[lint.Name].plus(lint, result)
		}
	}
	if err := examples.offerSlower(ctx); err != nil {
		return Findings{}, err
	}
	adoptExamples(causes)
	adoptExamples(changes)
	findings := Findings{Changes: changes, Causes: causes}
	for _, lint := range lints {
		findings.Lints = append(findings.Lints, lint)
	}
	slices.SortFunc(findings.Lints, func(a, b Lint) int {
		return cmp.Or(cmp.Compare(b.Breaks, a.Breaks), cmp.Compare(b.Added+b.Removed, a.Added+a.Removed), cmp.Compare(a.Name, b.Name))
	})
	if findings.Blockers, err = r.Blockers(ctx); err != nil {
		return Findings{}, err
	}
	if findings.Rollup, err = r.Rollup(ctx); err != nil {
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
