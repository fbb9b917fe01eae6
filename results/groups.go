package results

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
)

// Group is a cause with the subjects that it affects.
type Group struct {
	Cause
	// Verdict is Flaky only when no subject's difference held.
	Verdict Verdict `json:"verdict"`
	Count   int     `json:"count"`
	// Subjects has the most downloaded first, and is otherwise in the list's order.
	Subjects []string `json:"subjects"`
	// Downloads is the sum of the subjects' counts, as far as those are known.
	Downloads int64 `json:"downloads,omitempty"`
	// Confirmations counts the subjects whose difference repeated from a clean state.
	Confirmed     bool `json:"confirmed"`
	Confirmations int  `json:"confirmations"`
	// Flaky counts the subjects whose difference did not.
	Flaky int `json:"flaky"`
}

// member is a subject of a group.
type member struct {
	// position orders the members as the list does.
	position  int
	subject   string
	verdict   Verdict
	confirmed bool
	downloads int64
}

func (v Verdict) differs() bool { return v == Regressed || v == Fixed || v == Changed || v == Flaky }

// usefulness decides which subject's form of a cause stands for the group.
func (c Cause) usefulness() int {
	score := 0
	for _, has := range []bool{c.Remedy != "", c.Advice != "", c.Rendered != "", c.WasWarning, len(c.Suggestions) > 0} {
		score *= 2
		if has {
			score++
		}
	}
	return score
}

// moreUseful picks one of two forms of a cause, with what was found out about either.
func moreUseful(a, b Cause) Cause {
	if b.usefulness() > a.usefulness() {
		a, b = b, a
	}
	a.Bisection, a.Reduction = a.Bisection.narrower(b.Bisection), cmp.Or(a.Reduction, b.Reduction)
	return a
}

// Causes groups an experiment's differences by root cause. Those with most downloads come first, then those with most subjects.
func (s *Store) Causes(ctx context.Context, experiment string) ([]Group, error) {
	type affected struct {
		member
		cause string
	}
	scan := func(rows *sql.Rows) (a affected, err error) {
		err = rows.Scan(&a.cause, &a.position, &a.subject, &a.verdict, &a.confirmed, &a.downloads)
		return a, err
	}
	members := map[string][]member{}
	const query = "SELECT cause, id, name, verdict, confirmed, coalesce(json_extract(result, '$.downloads'), 0) " +
		"FROM affected JOIN subjects ON affected.subject = id JOIN results ON results.subject = id WHERE affected.experiment = " + experimentID
	for a, err := range stream(ctx, s.db, scan, query, experiment) {
		if err != nil {
			return nil, err
		}
		members[a.cause] = append(members[a.cause], a.member)
	}
	var groups []Group
	for cause, err := range stream(ctx, s.db, scanJSON[Cause], "SELECT cause FROM causes WHERE experiment = "+experimentID, experiment) {
		if err != nil {
			return nil, err
		}
		if members[cause.ID] != nil {
			groups = append(groups, groupOf(cause, members[cause.ID]))
		}
	}
	slices.SortFunc(groups, compareImpact)
	return groups, nil
}

func compareImpact(a, b Group) int {
	order := append(Verdicts(), Slower)
	return cmp.Or(cmp.Compare(b.Downloads, a.Downloads), b.Count-a.Count,
		slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), cmp.Compare(a.ID, b.ID))
}

// groupOf counts each subject once.
func groupOf(cause Cause, members []member) Group {
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(b.downloads, a.downloads), a.position-b.position) })
	g := Group{Cause: cause, Verdict: Flaky}
	for _, m := range slices.Compact(members) {
		if cause.Reason == ReasonSlower {
			m.verdict = Slower
		}
		g.add(m)
	}
	return g
}

func (g *Group) add(m member) {
	switch {
	case m.verdict == Flaky:
		g.Flaky++
	case g.Verdict == Flaky:
		g.Verdict, g.Subjects, g.Downloads = m.verdict, nil, 0
	}
	if m.verdict == g.Verdict {
		g.Subjects = append(g.Subjects, m.subject)
		g.Count, g.Downloads = len(g.Subjects), g.Downloads+m.downloads
	}
	if m.confirmed {
		g.Confirmed = true
		g.Confirmations++
	}
}
