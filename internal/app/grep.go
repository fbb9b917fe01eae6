package app

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"strings"

	"cratequake/internal/experiment"
	"cratequake/results"
)

// Match is a line of a log. Line counts from 1 in what `log` prints for the same side.
type Match struct {
	Subject string `json:"subject"`
	Side    string `json:"side,omitempty"`
	Stage   string `json:"stage"`
	Line    int    `json:"line"`
	Text    string `json:"text"`
}

// Grep searches an experiment's logs: those of one subject, or of all. With no side it takes both.
func (a *App) Grep(ctx context.Context, name, subject, side string, pattern *regexp.Regexp, found func(Match) error) error {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return err
	}
	entries := store.Entries(ctx, name, results.Verdicts()...)
	if subject != "" {
		entries = func(yield func(results.Entry, error) bool) { yield(experiment.FindEntry(ctx, store, name, subject)) }
	}
	for entry, err := range entries {
		if err != nil {
			return err
		}
		record, err := store.Record(ctx, name, entry.Subject)
		if err != nil && !errors.Is(err, results.ErrNotFound) {
			return err
		}
		for match := range logLines(entry.Subject, record.Stages, side) {
			if !pattern.MatchString(match.Text) {
				continue
			}
			if err := found(match); err != nil {
				return err
			}
		}
	}
	return nil
}

func logLines(subject string, stages []results.Stage, side string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		number := 0
		for i, stage := range stages {
			for line := range strings.Lines(results.Log(stages[i:i+1], side)) {
				number++
				if !yield(Match{subject, stage.Side, stage.Name, number, strings.TrimSuffix(line, "\n")}) {
					return
				}
			}
		}
	}
}
