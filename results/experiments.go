package results

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"
)

// ErrExists is wrapped by the error for an experiment whose name is taken.
var ErrExists = errors.New("already exists")

// Experiment describes one comparison of two toolchains over a list of subjects.
type Experiment struct {
	Name     string    `json:"name"`
	Created  time.Time `json:"created"`
	Start    Toolchain `json:"start"`
	End      Toolchain `json:"end"`
	Mode     string    `json:"mode"`
	CapLints string    `json:"cap_lints"`
	Image    string    `json:"image"`
	ImageID  string    `json:"image_id"`
	// PullRequest is OWNER/REPO#N, when the toolchains came from one.
	PullRequest     string `json:"pull_request,omitempty"`
	RegressionsOnly bool   `json:"regressions_only,omitempty"`
	// Baseline names the earlier experiment whose failures stand in for the start side's.
	Baseline string `json:"baseline,omitempty"`
	// Candidates are the parts of a rollup, which are each tried on the regressions.
	Candidates []Toolchain `json:"candidates,omitempty"`
	// SampleSeed is set once a run has had a time budget. It decides the random order of the subjects.
	SampleSeed *uint64 `json:"sample_seed,omitempty"`
	// Thorough means that features, code generation, doctests, documentation and further projects were built too.
	Thorough bool `json:"thorough,omitempty"`
	// AsIs means that no subject was adjusted.
	AsIs bool `json:"as_is,omitempty"`
	// ForcePatch means that patches were used also where a subject asked for another version.
	ForcePatch bool `json:"force_patch,omitempty"`
	// Imported marks a run that crater made.
	Imported bool `json:"imported,omitempty"`
	// Temporary marks the record of a `check`, of which only the newest are kept.
	Temporary bool `json:"temporary,omitempty"`
	// Plan is whatever else the runner needs to resume. The store does not read it.
	Plan json.RawMessage `json:"plan,omitempty"`
}

// Toolchain names one side of an experiment.
type Toolchain struct {
	// Name is as typed. Pinned names the same compiler, with the same suffixes, at a later time.
	Name   string `json:"name"`
	Pinned string `json:"pinned,omitempty"`
	// Folder is the absolute path of a toolchain that was given as a folder. Pinned then names the release in it, if it holds one.
	Folder string `json:"folder,omitempty"`
	// Version is what `rustc -V` prints.
	Version string `json:"version,omitempty"`
	// Verbose is what `rustc -vV` prints.
	Verbose string `json:"verbose,omitempty"`
}

// Entry is a subject's place in an experiment.
type Entry struct {
	// ID is given by the store, in the order of the list.
	ID      int64
	Subject string
	// Spec says how to fetch and build the subject. The store does not read it.
	Spec json.RawMessage
	// Revision is empty until the subject is pinned.
	Revision string
}

const experimentID = "(SELECT id FROM experiments WHERE name = ?)"

// Create stores an experiment with all its subjects, or nothing. A repeated subject counts once.
func (s *Store) Create(ctx context.Context, experiment Experiment, entries iter.Seq2[Entry, error]) error {
	return s.write(ctx, func(w *writer) {
		var id int64
		const insert = "INSERT OR IGNORE INTO experiments (name, description) VALUES (?, ?) RETURNING id"
		err := w.tx.QueryRowContext(ctx, insert, experiment.Name, w.encode(experiment)).Scan(&id)
		if errors.Is(err, sql.ErrNoRows) {
			err = fmt.Errorf("experiment %q %w", experiment.Name, ErrExists)
		}
		if w.failed(err) {
			return
		}
		for entry, err := range entries {
			if w.failed(err) {
				return
			}
			w.exec("INSERT OR IGNORE INTO subjects (experiment, name, spec, revision) VALUES (?, ?, ?, ?)",
				id, entry.Subject, string(entry.Spec), entry.Revision)
		}
	})
}

func scanJSON[T any](rows *sql.Rows) (value T, err error) {
	var text sql.RawBytes
	if err = rows.Scan(&text); err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

// Experiments lists all experiments, oldest first.
func (s *Store) Experiments(ctx context.Context) ([]Experiment, error) {
	return collect(stream(ctx, s.db, scanJSON[Experiment], "SELECT description FROM experiments ORDER BY id"))
}

// Experiment finds one by name.
func (s *Store) Experiment(ctx context.Context, name string) (Experiment, error) {
	for experiment, err := range stream(ctx, s.db, scanJSON[Experiment], "SELECT description FROM experiments WHERE name = ?", name) {
		return experiment, err
	}
	return Experiment{}, fmt.Errorf("experiment %q %w", name, ErrNotFound)
}

// SetSampleSeed changes an experiment's SampleSeed.
func (s *Store) SetSampleSeed(ctx context.Context, name string, seed uint64) error {
	const update = "UPDATE experiments SET description = json_set(description, '$.sample_seed', json(?)) WHERE name = ?"
	_, err := s.db.ExecContext(ctx, update, strconv.FormatUint(seed, 10), name)
	return err
}

// Delete removes an experiment with all its results.
func (s *Store) Delete(ctx context.Context, name string) error {
	_, err := s.db.ExecContext(ctx, "DELETE FROM experiments WHERE name = ?", name)
	return err
}

const selectEntries = "SELECT id, name, spec, revision FROM subjects"

func scanEntry(rows *sql.Rows) (entry Entry, err error) {
	var spec []byte
	err = rows.Scan(&entry.ID, &entry.Subject, &spec, &entry.Revision)
	entry.Spec = spec
	return entry, err
}

// Entry finds a subject of an experiment.
func (s *Store) Entry(ctx context.Context, experiment, subject string) (Entry, error) {
	query := selectEntries + " WHERE experiment = " + experimentID + " AND name = ?"
	for entry, err := range stream(ctx, s.db, scanEntry, query, experiment, subject) {
		return entry, err
	}
	return Entry{}, fmt.Errorf("subject %q of experiment %q %w", subject, experiment, ErrNotFound)
}

// Entries yields an experiment's subjects in order; with verdicts given, only those that have one of them.
func (s *Store) Entries(ctx context.Context, experiment string, verdicts ...Verdict) iter.Seq2[Entry, error] {
	return s.pagedEntries(ctx, experiment, verdictCondition(verdicts))
}

// verdictCondition is safe in SQL, because it names only verdicts that exist.
func verdictCondition(verdicts []Verdict) string {
	if len(verdicts) == 0 {
		return ""
	}
	condition := " AND verdict IN (NULL"
	for _, verdict := range Verdicts() {
		if slices.Contains(verdicts, verdict) {
			condition += ", '" + string(verdict) + "'"
		}
	}
	return condition + ")"
}

// Suspects lists the subjects without a final result that regressed in another experiment.
func (s *Store) Suspects(ctx context.Context, experiment string) ([]Entry, error) {
	return collect(stream(ctx, s.db, scanEntry, selectEntries+" WHERE experiment = "+experimentID+` AND NOT final AND name IN (
		SELECT name FROM subjects INDEXED BY subjects_by_verdict WHERE experiment IN (SELECT id FROM experiments) AND verdict = 'regressed'
	) ORDER BY +id`, experiment))
}

// Pending yields, in order, the subjects that have no final result.
func (s *Store) Pending(ctx context.Context, experiment string) iter.Seq2[Entry, error] {
	return s.pagedEntries(ctx, experiment, " AND NOT final")
}

// pagedEntries reads in pages, because a read held open for days would keep SQLite from emptying its journal.
func (s *Store) pagedEntries(ctx context.Context, experiment, condition string) iter.Seq2[Entry, error] {
	query := selectEntries + " INDEXED BY subjects_in_order WHERE experiment = " + experimentID + condition +
		" AND id > ? ORDER BY id LIMIT 1000"
	return func(yield func(Entry, error) bool) {
		for last := int64(0); ; {
			page, err := collect(stream(ctx, s.db, scanEntry, query, experiment, last))
			if err != nil {
				yield(Entry{}, err)
			}
			if len(page) == 0 {
				return
			}
			for _, entry := range page {
				if last = entry.ID; !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// Pin records the revision that a subject was first fetched at, so that a resumed run builds the same.
func (s *Store) Pin(ctx context.Context, entry int64, revision string) error {
	_, err := s.db.ExecContext(ctx, "UPDATE subjects SET revision = ? WHERE id = ?", revision, entry)
	return err
}
