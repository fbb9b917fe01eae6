package site

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"cratequake/internal/report/digest"
)

// blocker is the subjects that were not compared and that one step would unblock.
type blocker struct {
	// ID comes from the title, so that an address outlives the report's next writing.
	ID     string `json:"id"`
	Title  string `json:"title"`
	Advice string `json:"advice"`
	Count  int    `json:"count"`
	// Subjects are the first few. Each subject's row has the ID.
	Subjects []digest.Noted `json:"subjects,omitempty"`
}

// blockers has every subject that was not compared, also the flaky, skipped and pending ones, so that its counts add up.
type blockers struct {
	groups  []blocker
	byTitle map[string]int
}

func (b *blockers) add(r digest.Result) blocker {
	const subjectsShown = 5
	title, advice := digest.BlockerOf(r.Result)
	at, known := b.byTitle[title]
	if !known {
		sum := sha256.Sum256([]byte(title))
		at, b.byTitle[title] = len(b.groups), len(b.groups)
		b.groups = append(b.groups, blocker{ID: hex.EncodeToString(sum[:5]), Title: title, Advice: advice})
	}
	group := &b.groups[at]
	if group.Count++; group.Count <= subjectsShown {
		group.Subjects = append(group.Subjects, digest.Noted{Subject: r.Subject, Note: r.Note()})
	}
	return *group
}

func (b *blockers) largestFirst() []blocker {
	groups := append([]blocker{}, b.groups...)
	slices.SortStableFunc(groups, func(x, y blocker) int { return y.Count - x.Count })
	return groups
}
