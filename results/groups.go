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
	Verdict  Verdict  `json:"verdict"`
	Count    int      `json:"count"`
	Subjects []string `json:"subjects"`
	// Confirmations counts the subjects whose difference repeated from a clean state.
	Confirmed     bool `json:"confirmed"`
	Confirmations int  `json:"confirmations"`
	// Flaky counts the subjects whose difference did not.
	Flaky int `json:"flaky"`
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

// Causes groups an experiment's differences by root cause, those with most subjects first.
func (s *Store) Causes(ctx context.Context, experiment string) ([]Group, error) {
	type member struct {
		cause, subject string
		verdict        Verdict
		confirmed      bool
	}
	scan := func(rows *sql.Rows) (m member, err error) {
		err = rows.Scan(&m.cause, &m.subject, &m.verdict, &m.confirmed)
		return m, err
	}
	byID := map[string]*Group{}
	query := "SELECT cause, name, verdict, confirmed FROM affected JOIN subjects ON subject = id WHERE affected.experiment = " +
		experimentID + " ORDER BY cause, subject"
	for m, err := range stream(ctx, s.db, scan, query, experiment) {
		if err != nil {
			return nil, err
		}
		if byID[m.cause] == nil {
			byID[m.cause] = &Group{Verdict: Flaky}
		}
		byID[m.cause].add(m.subject, m.verdict, m.confirmed)
	}
	var groups []Group
	for cause, err := range stream(ctx, s.db, scanJSON[Cause], "SELECT cause FROM causes WHERE experiment = "+experimentID, experiment) {
		if err != nil {
			return nil, err
		}
		if group := byID[cause.ID]; group != nil {
			group.Cause = cause
			groups = append(groups, *group)
		}
	}
	order := Verdicts()
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), cmp.Compare(a.ID, b.ID))
	})
	return groups, nil
}

func (g *Group) add(subject string, verdict Verdict, confirmed bool) {
	switch {
	case verdict == Flaky:
		g.Flaky++
	case g.Verdict == Flaky:
		g.Verdict, g.Subjects = verdict, nil
	}
	if verdict == g.Verdict {
		g.Subjects = append(g.Subjects, subject)
		g.Count = len(g.Subjects)
	}
	if confirmed {
		g.Confirmed = true
		g.Confirmations++
	}
}
