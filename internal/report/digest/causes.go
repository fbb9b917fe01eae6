package digest

import (
	"cmp"
	"context"
	"slices"

	"cratequake/results"
)

// Cause is a root cause, or a change in the toolchain, with one subject that shows it.
type Cause struct {
	results.Group
	Example Example
	// Parts are a change's causes, and Evidence says why they are taken for one.
	Parts    []results.Group
	Evidence []string
	// Candidates are those of a rollup that reproduce it.
	Candidates []string
}

// Example is the subject whose message stands for a cause.
type Example struct {
	Subject   string `json:"subject"`
	Reproduce string `json:"reproduce"`
	Place     Place  `json:"place,omitzero"`
	// Local means that Reproduce names files which only the machine of the run has.
	Local  bool   `json:"local,omitempty"`
	Source Source `json:"-"`

	rendered string
	merit    int
}

// Status says whether the cause held when it was tried again.
func (c Cause) Status() string {
	switch {
	case c.Verdict == results.Slower:
		return "Measured again in several clean builds of each side."
	case c.Verdict == results.Flaky:
		return "It did not repeat in a clean build."
	case c.Confirmed && c.Flaky > 0:
		return "Confirmed by a clean build in " + Count(c.Confirmations, "subject") + "; it did not repeat in " + Number(c.Flaky) + "."
	case c.Confirmed:
		return "Confirmed by a clean build in " + Count(c.Confirmations, "subject") + "."
	case c.Flaky > 0:
		return "Not confirmed; it did not repeat in " + Count(c.Flaky, "other subject") + "."
	}
	return "Not confirmed by a second build."
}

// causes reads both groupings. Regressions come first in each.
func (r *Run) causes(ctx context.Context) (causes, changes []Cause, err error) {
	found, err := r.store.Changes(ctx, r.key)
	if err != nil {
		return nil, nil, err
	}
	for _, change := range found {
		for i := range change.Parts {
			clean(&change.Parts[i])
		}
		clean(&change.Group)
		changes = append(changes, Cause{Group: change.Group, Parts: change.Parts, Evidence: change.Evidence})
	}
	// In a run that goes on, reading the causes second means that they include every part of a change.
	groups, err := r.store.Causes(ctx, r.key)
	for _, group := range groups {
		clean(&group)
		causes = append(causes, Cause{Group: group})
	}
	order := slices.Insert(results.Verdicts(), 1, results.Slower)
	byVerdict := func(a, b Cause) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) }
	slices.SortStableFunc(causes, byVerdict)
	slices.SortStableFunc(changes, byVerdict)
	return causes, changes, err
}

// examples finds the causes and changes that a subject's cause counts towards.
type examples struct {
	run     *Run
	causes  map[string]*Cause
	changes map[occurrence]*Cause
}

type occurrence struct{ subject, cause string }

func (r *Run) examplesFor(causes, changes []Cause) examples {
	e := examples{r, map[string]*Cause{}, map[occurrence]*Cause{}}
	for i, cause := range causes {
		e.causes[cause.ID] = &causes[i]
	}
	for i, change := range changes {
		for _, part := range change.Parts {
			for _, subject := range part.Subjects {
				e.changes[occurrence{subject, part.ID}] = &changes[i]
			}
		}
	}
	return e
}

func (e examples) offer(result Result) {
	for _, own := range result.Causes() {
		for _, cause := range []*Cause{e.causes[own.ID], e.changes[occurrence{result.Subject, own.ID}]} {
			if cause != nil && cause.Verdict == result.Verdict {
				e.offerTo(cause, result, own)
				cause.addCandidates(result)
			}
		}
	}
}

// addCandidates passes over a subject with several causes, whose result does not say which candidate reproduces which.
func (c *Cause) addCandidates(result Result) {
	if len(result.OtherCauses) == 0 {
		c.Candidates = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Candidates, result.Candidates))))
	}
}

// offerSlower reads on only until each slowdown has an example, since its subjects may have any verdict.
func (e examples) offerSlower(ctx context.Context) error {
	lacking := 0
	for _, cause := range e.causes {
		if cause.Verdict == results.Slower {
			lacking++
		}
	}
	for result, err := range e.run.Results(ctx) {
		if err != nil || lacking == 0 {
			return err
		}
		for _, slowdown := range result.Slower {
			own := slowdown.Cause
			if cause, change := e.causes[own.ID], e.changes[occurrence{result.Subject, own.ID}]; change != nil && cause != nil && cause.Example.merit == 0 {
				e.offerTo(cause, result, own)
				change.Example = cause.Example
				lacking--
			}
		}
	}
	return nil
}

// offerTo prefers a subject that anyone can build, and then the one that the group's message came from.
func (e examples) offerTo(cause *Cause, result Result, own results.Cause) {
	source, merit := SourceOf(result), 1
	for _, has := range []bool{own.Reduction != nil, !source.Local, own.Rendered == cause.Rendered && own.Remedy == cause.Remedy} {
		merit *= 2
		if has {
			merit++
		}
	}
	if merit <= cause.Example.merit {
		return
	}
	cause.Example = Example{
		Subject: result.Subject, Reproduce: e.run.Reproduce(source), Local: source.Local, Source: source, rendered: own.Rendered, merit: merit,
	}
	if own.Reduction != nil {
		cause.Example.Reproduce, cause.Example.Local = e.run.ReproduceFrom(*own.Reduction, source), false
	}
	for _, m := range slices.Concat(result.Added, result.Removed) {
		if m.Rendered == own.Rendered {
			cause.Example.Place = source.Place(m)
			return
		}
	}
}

// adoptExamples shows each example's own message, so that the link and the command lead to what is shown.
func adoptExamples(causes []Cause) {
	for i := range causes {
		causes[i].Rendered = cmp.Or(causes[i].Example.rendered, causes[i].Rendered)
	}
}
