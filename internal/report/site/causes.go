package site

import (
	"slices"

	"cratequake/internal/report/digest"
	"cratequake/internal/report/markdown"
	"cratequake/results"
)

// causeCard is a change or a cause as the summary or its own page shows it.
type causeCard struct {
	results.Group
	Status  string         `json:"status"`
	Example digest.Example `json:"example"`
	// BugTitle and BugReport are the draft of an issue.
	BugTitle  string `json:"bug_title,omitempty"`
	BugReport string `json:"bug_report,omitempty"`
	// Parts are the causes of a change that is not just one cause. Changes are those that a cause is part of.
	Parts    []causeRow `json:"parts,omitempty"`
	Changes  []causeRow `json:"changes,omitempty"`
	Evidence []string   `json:"evidence,omitempty"`
	// PartCount is the number of all its parts, of which the summary has the first.
	PartCount int `json:"part_count,omitempty"`
	// Candidates are those of a rollup that reproduce it.
	Candidates []string `json:"candidates,omitempty"`
}

// causeRow is a line of a list of changes or causes.
type causeRow struct {
	ID        string          `json:"id"`
	Title     string          `json:"title"`
	Verdict   results.Verdict `json:"verdict"`
	Reason    results.Reason  `json:"reason"`
	Count     int             `json:"count"`
	Confirmed bool            `json:"confirmed,omitempty"`
	Cured     bool            `json:"cured,omitempty"`
	Downloads int64           `json:"downloads,omitempty"`
	Page      int             `json:"page"`
	// FormerIDs let a search find the ids that earlier releases printed.
	FormerIDs []string `json:"former_ids,omitempty"`
}

func rowOf(g results.Group) causeRow {
	return causeRow{
		ID: g.ID, Title: digest.Clip(g.Title, 500), Verdict: g.Verdict, Reason: g.Reason, Count: g.Count, Confirmed: g.Confirmed,
		Cured: g.Remedy != "", Downloads: g.Downloads,
	}
}

// causeLists are the two groupings. A change that is all of one cause is in both, with one page.
type causeLists struct {
	Changes []causeRow `json:"changes"`
	Causes  []causeRow `json:"causes"`
}

func partRows(change digest.Cause, most int) []causeRow {
	var rows []causeRow
	for _, part := range first(change.Parts, most) {
		if part.ID != change.ID {
			rows = append(rows, rowOf(part))
		}
	}
	return rows
}

// briefCard has a bounded size, whatever a stranger's compiler message holds.
func briefCard(cause digest.Cause) causeCard {
	card := causeCard{Group: cause.Group, Status: cause.Status(), Example: digest.Example{Subject: cause.Example.Subject}}
	card.Parts, card.Item, card.FormerIDs, card.Reduction = partRows(cause, 4), "", nil, nil
	card.Subjects, card.PartCount = first(card.Subjects, 4), len(cause.Parts)
	card.Candidates = first(cause.Candidates, 4)
	card.Rendered, card.Advice = digest.Clip(card.Rendered, 1500), digest.Clip(card.Advice, 500)
	card.Title, card.Code = digest.Clip(card.Title, 500), ""
	card.Package, card.Version = digest.Clip(card.Package, 100), digest.Clip(card.Version, 100)
	if len(card.Suggestions) > 0 {
		card.Suggestions = []results.Suggestion{{Help: digest.Clip(card.Suggestions[0].Help, 500)}}
	}
	return card
}

func writeCauses(out *folder, run *digest.Run, findings digest.Findings, files *directory) (err error) {
	pages, pageOf, changesOf := newPager[causeCard](out, "causes"), map[string]int{}, map[string][]causeRow{}
	write := func(causes []digest.Cause) ([]causeRow, error) {
		rows := make([]causeRow, len(causes))
		for i, cause := range causes {
			if _, written := pageOf[cause.ID]; !written {
				pageOf[cause.ID], err = pages.add(fullCard(run, cause, changesOf[cause.ID]))
			}
			if err != nil {
				return nil, err
			}
			rows[i] = rowOf(cause.Group)
			rows[i].Page, rows[i].FormerIDs = pageOf[cause.ID], cause.FormerIDs
			// One cause's cure does not help the subjects of another.
			rows[i].Cured = rows[i].Cured && !slices.ContainsFunc(cause.Parts, func(part results.Group) bool { return part.Remedy == "" })
			for _, part := range cause.Parts {
				changesOf[part.ID] = append(changesOf[part.ID], rows[i])
			}
		}
		return rows, nil
	}
	var lists causeLists
	if lists.Changes, err = write(findings.Changes); err != nil {
		return err
	}
	if lists.Causes, err = write(findings.Causes); err != nil {
		return err
	}
	if files.Causes, err = pages.finish(); err != nil {
		return err
	}
	files.CauseList, err = out.writeValue("causelist", lists)
	return err
}

func fullCard(run *digest.Run, cause digest.Cause, changes []causeRow) causeCard {
	issue := markdown.Draft(run, cause)
	card := causeCard{
		Group: cause.Group, Status: cause.Status(), Example: cause.Example, BugTitle: issue.Title, BugReport: issue.Body,
		Parts: partRows(cause, len(cause.Parts)), Changes: changes, Evidence: cause.Evidence, Candidates: cause.Candidates,
	}
	card.Rendered, card.Reduction = digest.Clip(card.Rendered, messageBytes), nil
	return card
}
