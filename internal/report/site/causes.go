package site

import (
	"cratequake/internal/report/digest"
	"cratequake/internal/report/markdown"
	"cratequake/results"
)

// causeCard is a cause as the summary or its own page shows it.
type causeCard struct {
	results.Group
	Status    string         `json:"status"`
	Example   digest.Example `json:"example"`
	BugReport string         `json:"bug_report,omitempty"`
}

// causeRow is a line of the list of all causes.
type causeRow struct {
	ID        string          `json:"id"`
	Title     string          `json:"title"`
	Verdict   results.Verdict `json:"verdict"`
	Reason    results.Reason  `json:"reason"`
	Count     int             `json:"count"`
	Confirmed bool            `json:"confirmed,omitempty"`
	Cured     bool            `json:"cured,omitempty"`
	Page      int             `json:"page"`
}

// briefCard has a bounded size, whatever a stranger's compiler message holds.
func briefCard(cause digest.Cause) causeCard {
	card := causeCard{Group: cause.Group, Status: cause.Status(), Example: digest.Example{Subject: cause.Example.Subject}}
	card.Subjects = card.Subjects[:min(len(card.Subjects), 4)]
	card.Rendered, card.Advice = digest.Clip(card.Rendered, 1500), digest.Clip(card.Advice, 500)
	card.Title, card.Package, card.Version, card.Code = digest.Clip(card.Title, 500), "", "", ""
	if len(card.Suggestions) > 0 {
		card.Suggestions = []results.Suggestion{{Help: digest.Clip(card.Suggestions[0].Help, 500)}}
	}
	return card
}

func writeCauses(out *folder, run *digest.Run, causes []digest.Cause, files *directory) (err error) {
	pages, rows := newPager[causeCard](out, "causes"), make([]causeRow, 0, len(causes))
	for _, cause := range causes {
		card := causeCard{cause.Group, cause.Status(), cause.Example, markdown.BugReport(run, cause)}
		card.Rendered = digest.Clip(card.Rendered, messageBytes)
		page, err := pages.add(card)
		if err != nil {
			return err
		}
		rows = append(rows, causeRow{cause.ID, cause.Title, cause.Verdict, cause.Reason, cause.Count, cause.Confirmed, cause.Remedy != "", page})
	}
	if files.Causes, err = pages.finish(); err != nil {
		return err
	}
	files.CauseList, err = out.writeValue("causelist", rows)
	return err
}
