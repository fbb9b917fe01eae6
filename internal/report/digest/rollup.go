package digest

import (
	"context"
	"slices"
	"strings"

	"cratequake/results"
)

// Culprit is one section of a rollup's report: a candidate, or the regressions that belong to none.
type Culprit struct {
	// Candidate is empty in a section of the second kind.
	Candidate string `json:"candidate,omitempty"`
	// Combination marks the section of those that only all candidates together break.
	Combination bool `json:"combination,omitempty"`
	// Text is a sentence that says what Count counts.
	Text  string `json:"text"`
	Count int    `json:"count"`
	// Subjects are the first of them, each with its cause.
	Subjects []Noted `json:"subjects,omitempty"`
}

// Heading names the section.
func (c Culprit) Heading() string {
	if c.Candidate == "" {
		return "No single candidate"
	}
	return c.Candidate
}

func (c *Culprit) add(result Result) {
	if c.Count++; c.Count <= mostNoted {
		c.Subjects = append(c.Subjects, Noted{Clip(result.Subject, 300), Clip(result.Note(), 300)})
	}
}

// Rollup has a section for each candidate, and then those of the other kind that are not empty.
func (r *Run) Rollup(ctx context.Context) ([]Culprit, error) {
	if len(r.Candidates) == 0 {
		return nil, nil
	}
	sections, unclear := make([]Culprit, len(r.Candidates)), make([]int, len(r.Candidates))
	combined, unknown := Culprit{Combination: true}, Culprit{}
	for result, err := range r.Results(ctx, results.Regressed) {
		if err != nil {
			return nil, err
		}
		for i, candidate := range r.Candidates {
			if slices.Contains(result.Candidates, candidate.Name) {
				sections[i].add(result)
			} else if slices.Contains(result.UnclearCandidates, candidate.Name) {
				unclear[i]++
			}
		}
		if result.Combination {
			combined.add(result)
		} else if len(result.Candidates) == 0 {
			unknown.add(result)
		}
	}
	for i, candidate := range r.Candidates {
		sections[i].Candidate, sections[i].Text = candidate.Name, "It reproduces no regression."
		if n := sections[i].Count; n > 0 {
			sections[i].Text = "It reproduces the regression of " + Count(n, "subject") + "."
		}
		if unclear[i] > 0 {
			sections[i].Text += " On " + Count(unclear[i], "subject") + " it hit a limit or a fault, or failed in another way."
		}
	}
	combined.Text = "Only the combination breaks " + Count(combined.Count, "subject") + "."
	unknown.Text = "For " + Count(unknown.Count, "subject") + " no candidate showed the regression, and not all gave a clear answer."
	return append(sections, slices.DeleteFunc([]Culprit{combined, unknown}, func(c Culprit) bool { return c.Count == 0 })...), nil
}

// Blame says in one line which candidates reproduce a regression. It is empty outside a rollup.
func Blame(result results.Result) string {
	var parts []string
	if len(result.Candidates) > 0 {
		parts = append(parts, "reproduced by "+strings.Join(result.Candidates, ", "))
	}
	if result.Combination {
		parts = append(parts, "only the combination of the candidates reproduces it")
	}
	if len(result.UnclearCandidates) > 0 {
		parts = append(parts, "no clear answer from "+strings.Join(result.UnclearCandidates, ", "))
	}
	return strings.Join(parts, "; ")
}
