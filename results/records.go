package results

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Record is all that is stored about one finished subject.
type Record struct {
	Entry    int64   `json:"entry"`
	Result   Result  `json:"result"`
	Stages   []Stage `json:"stages"`
	Lockfile []byte  `json:"lockfile"`
	// Retry marks a result that a fault of the machine or the network gave: resuming tries the subject again.
	Retry bool `json:"retry"`
}

// Save stores records in one transaction. Each replaces what its subject had, and ends its Task.
func (s *Store) Save(ctx context.Context, records ...Record) error {
	return s.write(ctx, func(w *writer) {
		for _, record := range records {
			w.save(record)
		}
	})
}

func (s *Store) write(ctx context.Context, work func(*writer)) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	// The driver starts a goroutine for each statement that can be cancelled; the transaction already can.
	w := writer{ctx: context.WithoutCancel(ctx), tx: tx, prepared: map[string]*sql.Stmt{}}
	work(&w)
	if w.err != nil {
		return markNoSpace(w.err)
	}
	return markNoSpace(tx.Commit())
}

// writer runs statements in one transaction until the first error.
type writer struct {
	ctx      context.Context
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

func (w *writer) exec(query string, args ...any) {
	if w.err == nil && w.prepared[query] == nil {
		w.prepared[query], w.err = w.tx.PrepareContext(w.ctx, query)
	}
	if w.err == nil {
		_, w.err = w.prepared[query].ExecContext(w.ctx, args...)
	}
}

// failed notes an error, and tells whether there has been any.
func (w *writer) failed(err error) bool {
	w.err = cmp.Or(w.err, err)
	return w.err != nil
}

func (w *writer) encode(value any) string {
	text, err := json.Marshal(value)
	w.err = errors.Join(w.err, err)
	return string(text)
}

func (w *writer) save(record Record) {
	id, result := record.Entry, record.Result
	w.exec("UPDATE subjects SET verdict = ?, reason = ?, revision = ?, final = ? WHERE id = ?",
		string(result.Verdict), string(result.Reason), result.Revision, !record.Retry, id)
	w.exec("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", id, w.encode(result), compress(record.Lockfile))
	w.exec("DELETE FROM tasks WHERE subject = ?", id)
	w.exec("DELETE FROM stages WHERE subject = ?", id)
	for i, stage := range record.Stages {
		w.exec("INSERT INTO stages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", id, i+1, stage.Side, stage.Name,
			stage.Started.UnixMicro(), stage.Ended.UnixMicro(), stage.Complete, stage.Failed, stage.Message,
			compress(encodeLines(stage.Output)))
	}
	w.exec("DELETE FROM affected WHERE subject = ?", id)
	causes := result.slowerCauses()
	if result.Verdict.differs() {
		causes = append(causes, result.Causes()...)
	}
	for _, cause := range causes {
		confirmed := result.Confirmed || cause.Reason == ReasonSlower
		w.exec("INSERT OR IGNORE INTO affected SELECT id, experiment, ?, ? FROM subjects WHERE id = ?", cause.ID, confirmed, id)
		w.exec(`INSERT INTO causes SELECT experiment, ?, ?, ? FROM subjects WHERE id = ?
			ON CONFLICT DO UPDATE SET cause = excluded.cause, usefulness = excluded.usefulness
			WHERE excluded.usefulness > usefulness`, cause.ID, w.encode(cause), cause.usefulness(), id)
	}
}

// Results yields the results so far in the list's order; with verdicts given, only those.
func (s *Store) Results(ctx context.Context, experiment string, verdicts ...Verdict) iter.Seq2[Result, error] {
	index := "subjects_in_order"
	if len(verdicts) > 0 {
		index = "subjects_by_verdict"
	}
	return stream(ctx, s.db, scanJSON[Result], "SELECT result FROM subjects INDEXED BY "+index+
		" JOIN results ON subject = id WHERE experiment = "+experimentID+verdictCondition(verdicts)+" ORDER BY id", experiment)
}

const subjectID = "(SELECT id FROM subjects WHERE experiment = " + experimentID + " AND name = ?)"

// Record reads back all that is stored about a subject.
func (s *Store) Record(ctx context.Context, experiment, subject string) (Record, error) {
	var record Record
	var result, lockfile []byte
	err := s.db.QueryRowContext(ctx, "SELECT id, NOT final, result, lockfile FROM subjects JOIN results ON subject = id WHERE id = "+subjectID,
		experiment, subject).Scan(&record.Entry, &record.Retry, &result, &lockfile)
	if errors.Is(err, sql.ErrNoRows) {
		return Record{}, fmt.Errorf("result for %q in experiment %q %w", subject, experiment, ErrNotFound)
	} else if err != nil {
		return Record{}, err
	}
	if err := json.Unmarshal(result, &record.Result); err != nil {
		return Record{}, err
	}
	if record.Lockfile, err = decompress(lockfile); err != nil {
		return Record{}, err
	}
	record.Stages, err = collect(stream(ctx, s.db, scanStage,
		"SELECT side, name, started, ended, complete, failed, message, output FROM stages WHERE subject = ? ORDER BY number", record.Entry))
	return record, err
}

func scanStage(rows *sql.Rows) (Stage, error) {
	var stage Stage
	var started, ended int64
	var output []byte
	if err := rows.Scan(&stage.Side, &stage.Name, &started, &ended, &stage.Complete, &stage.Failed, &stage.Message, &output); err != nil {
		return stage, err
	}
	stage.Started, stage.Ended = time.UnixMicro(started).UTC(), time.UnixMicro(ended).UTC()
	text, err := decompress(output)
	for line := range strings.Lines(string(text)) {
		stage.Output = append(stage.Output, Line{Stderr: line[0] == '2', Text: strings.TrimSuffix(line[1:], "\n")})
	}
	return stage, err
}

func encodeLines(lines []Line) (text []byte) {
	for _, line := range lines {
		tag := "1"
		if line.Stderr {
			tag = "2"
		}
		text = append(text, tag+strings.ReplaceAll(line.Text, "\n", "\n"+tag)+"\n"...)
	}
	return text
}

// Only bad options make these constructors fail. Without zero frames no data packs to nil, and so is stored as NULL.
var (
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(false))
	decoder, _ = zstd.NewReader(nil)
)

func compress(data []byte) []byte { return encoder.EncodeAll(data, nil) }

func decompress(data []byte) ([]byte, error) { return decoder.DecodeAll(data, nil) }
