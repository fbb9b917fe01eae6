package site

import (
	"slices"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// subjectRow is what search and filters see of a subject. Rows are filed by verdict.
type subjectRow struct {
	Subject string         `json:"subject"`
	Reason  results.Reason `json:"reason,omitempty"`
	Note    string         `json:"note,omitempty"`
	Added   int            `json:"added,omitempty"`
	Removed int            `json:"removed,omitempty"`
	Lints   []rowLint      `json:"lints,omitempty"`
	Causes  []rowCause     `json:"causes,omitempty"`
	// Partial says what was left out, Adjusted what was adjusted, and Slower what the first slowdown is.
	Partial  string `json:"partial,omitempty"`
	Adjusted string `json:"adjusted,omitempty"`
	Slower   string `json:"slower,omitempty"`
	// Blocker is the ID of its group, if it was not compared.
	Blocker     string   `json:"blocker,omitempty"`
	Candidates  []string `json:"candidates,omitempty"`
	Combination bool     `json:"combination,omitempty"`
}

type rowLint struct {
	Name    string `json:"name"`
	Added   int    `json:"added,omitempty"`
	Removed int    `json:"removed,omitempty"`
}

type rowCause struct {
	ID string `json:"id"`
	// Title is left out where it is the row's Note.
	Title string `json:"title,omitempty"`
}

func rowFor(r digest.Result) subjectRow {
	const longest = 300
	row := subjectRow{
		Subject: r.Subject, Reason: r.Reason, Note: r.Note(), Added: len(r.Added), Removed: len(r.Removed),
		Candidates: r.Candidates, Combination: r.Combination,
	}
	if r.Verdict.Compared() {
		row.Partial, row.Adjusted = digest.Clip(digest.Gaps(r.Uncompared), longest), digest.Clip(digest.Adjusted(r.Adjustments), longest)
	}
	for _, lint := range r.Lints() {
		row.Lints = append(row.Lints, rowLint{lint.Name, lint.Added, lint.Removed})
	}
	causes := r.Causes()
	for _, slowdown := range slices.Backward(r.Slower) {
		causes, row.Slower = append(causes, slowdown.Cause), digest.Clip(slowdown.Cause.Title, longest)
	}
	for _, cause := range causes {
		named := rowCause{ID: cause.ID}
		if cause.Title != row.Note {
			named.Title = digest.Clip(cause.Title, longest)
		}
		row.Causes = append(row.Causes, named)
	}
	return row
}
