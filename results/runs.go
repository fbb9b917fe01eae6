package results

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
)

// Task is a subject that a stored run has yet to give a result. Save removes it.
type Task struct {
	// Entry is given by the store.
	Entry   int64
	Subject string
	// Input is whatever the runner needs to build the subject. The store does not read it.
	Input json.RawMessage
	// Held is a first result that awaits review. No other query shows it.
	Held *Record
	// Losses counts the machines that were lost while they built the subject.
	Losses int
}

// SaveRun stores, in one transaction, the state and the tasks of an experiment's run in place of any earlier one.
// It leaves out subjects that have a final result. With nil tasks it changes only the state of the stored run.
func (s *Store) SaveRun(ctx context.Context, experiment string, state json.RawMessage, tasks iter.Seq2[Task, error]) error {
	return s.write(ctx, func(w *writer) {
		if tasks == nil {
			w.exec("UPDATE runs SET state = ? WHERE experiment = "+experimentID, string(state), experiment)
			return
		}
		w.exec("INSERT OR REPLACE INTO runs VALUES ("+experimentID+", ?)", experiment, string(state))
		w.exec("DELETE FROM tasks WHERE subject IN (SELECT id FROM subjects WHERE experiment = "+experimentID+")", experiment)
		for task, err := range tasks {
			if w.failed(err) {
				return
			}
			w.exec("INSERT OR IGNORE INTO tasks SELECT id, ?, ?, ? FROM subjects WHERE experiment = "+experimentID+" AND name = ? AND NOT final",
				compress(task.Input), w.encodeHeld(task), task.Losses, experiment, task.Subject)
		}
	})
}

// Runs lists the states of all stored runs.
func (s *Store) Runs(ctx context.Context) ([]json.RawMessage, error) {
	return collect(stream(ctx, s.db, scanJSON[json.RawMessage], "SELECT state FROM runs"))
}

// Tasks yields the tasks of an experiment's run or, with a subject given, only that one's.
func (s *Store) Tasks(ctx context.Context, experiment, subject string) iter.Seq2[Task, error] {
	const query = "SELECT id, name, input, held, losses FROM subjects JOIN tasks ON subject = id WHERE experiment = " + experimentID
	if subject == "" {
		return stream(ctx, s.db, scanTask, query, experiment)
	}
	return stream(ctx, s.db, scanTask, query+" AND name = ?", experiment, subject)
}

// UpdateTask stores a task's Losses and, unless it is nil, its Held.
func (s *Store) UpdateTask(ctx context.Context, task Task) error {
	return s.write(ctx, func(w *writer) {
		w.exec("UPDATE tasks SET held = coalesce(?, held), losses = ? WHERE subject = ?", w.encodeHeld(task), task.Losses, task.Entry)
	})
}

func (w *writer) encodeHeld(task Task) []byte {
	if task.Held == nil {
		return nil
	}
	return compress([]byte(w.encode(task.Held)))
}

func scanTask(rows *sql.Rows) (task Task, err error) {
	var input, held []byte
	if err := rows.Scan(&task.Entry, &task.Subject, &input, &held, &task.Losses); err != nil {
		return task, err
	}
	if task.Input, err = decompress(input); err != nil || len(held) == 0 {
		return task, err
	}
	if held, err = decompress(held); err != nil {
		return task, err
	}
	err = json.Unmarshal(held, &task.Held)
	return task, err
}
