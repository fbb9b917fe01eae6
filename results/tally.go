package results

import (
	"context"
	"database/sql"
	"slices"
)

// Tally counts an experiment's subjects.
type Tally struct {
	Total int `json:"total"`
	// Pending subjects have no result yet.
	Pending  int             `json:"pending"`
	Compared int             `json:"compared"`
	Verdicts map[Verdict]int `json:"verdicts"`
	// Reasons splits each verdict's count; results without a reason are left out.
	Reasons map[Verdict]map[Reason]int `json:"reasons"`
}

// Add counts n subjects. With a verdict that is none of Verdicts, they are pending.
func (t *Tally) Add(verdict Verdict, reason Reason, n int) {
	t.Total += n
	if !slices.Contains(Verdicts(), verdict) {
		t.Pending += n
		return
	}
	t.Verdicts[verdict] += n
	if verdict.Compared() {
		t.Compared += n
	}
	if reason != "" {
		if t.Reasons[verdict] == nil {
			t.Reasons[verdict] = map[Reason]int{}
		}
		t.Reasons[verdict][reason] += n
	}
}

// Tally counts the results so far.
func (s *Store) Tally(ctx context.Context, experiment string) (Tally, error) {
	type count struct {
		verdict Verdict
		reason  Reason
		n       int
	}
	scan := func(rows *sql.Rows) (c count, err error) {
		err = rows.Scan(&c.verdict, &c.reason, &c.n)
		return c, err
	}
	tally := Tally{Verdicts: map[Verdict]int{}, Reasons: map[Verdict]map[Reason]int{}}
	query := "SELECT verdict, reason, count(*) FROM subjects WHERE experiment = " + experimentID + " GROUP BY verdict, reason"
	for c, err := range stream(ctx, s.db, scan, query, experiment) {
		if err != nil {
			return Tally{}, err
		}
		tally.Add(c.verdict, c.reason, c.n)
	}
	return tally, nil
}

// Unfinished counts the subjects that Pending would yield.
func (s *Store) Unfinished(ctx context.Context, experiment string) (int, error) {
	var n int
	err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM subjects WHERE experiment = "+experimentID+" AND NOT final", experiment).Scan(&n)
	return n, err
}

// Coverage splits the compared subjects by whether anything of them is uncompared. A result that does not say counts as neither.
type Coverage struct {
	Full    int `json:"full"`
	Partial int `json:"partial"`
	// Adjusted counts the compared subjects that have adjustments.
	Adjusted int `json:"adjusted"`
}

// Coverage reads every compared result, and so takes longer than Tally.
func (s *Store) Coverage(ctx context.Context, experiment string) (Coverage, error) {
	const parts = "json_array_length(result, '$.uncompared')"
	compared := slices.DeleteFunc(Verdicts(), func(v Verdict) bool { return !v.Compared() })
	query := "SELECT count(" + parts + "), count(nullif(" + parts + ", 0)), count(json_array_length(result, '$.adjustments')) " +
		"FROM subjects JOIN results ON subject = id WHERE experiment = " + experimentID + verdictCondition(compared)
	var known, partial, adjusted int
	err := s.db.QueryRowContext(ctx, query, experiment).Scan(&known, &partial, &adjusted)
	return Coverage{Full: known - partial, Partial: partial, Adjusted: adjusted}, err
}
