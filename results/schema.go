package results

import (
	"context"
	"fmt"
)

// migrations[n] takes the schema from version n to n+1. A released entry is never edited: add another.
var migrations = []string{`
CREATE TABLE experiments (
	id          INTEGER PRIMARY KEY AUTOINCREMENT,
	name        TEXT NOT NULL UNIQUE,
	description TEXT NOT NULL -- Experiment, as JSON
);
CREATE TABLE subjects (
	id         INTEGER PRIMARY KEY AUTOINCREMENT, -- also the order of work
	experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
	name       TEXT NOT NULL,
	spec       TEXT NOT NULL,
	revision   TEXT NOT NULL DEFAULT '',
	verdict    TEXT NOT NULL DEFAULT '', -- empty until there is a result
	reason     TEXT NOT NULL DEFAULT '',
	final      INTEGER NOT NULL DEFAULT 0,
	UNIQUE (experiment, name)
);
CREATE INDEX subjects_in_order ON subjects (experiment);
CREATE INDEX subjects_by_verdict ON subjects (experiment, verdict, reason);
CREATE TABLE results (
	subject  INTEGER PRIMARY KEY REFERENCES subjects ON DELETE CASCADE,
	result   TEXT NOT NULL, -- Result, as JSON
	lockfile BLOB           -- zstd
);
CREATE TABLE stages (
	subject  INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
	number   INTEGER NOT NULL,
	side     TEXT NOT NULL,
	name     TEXT NOT NULL,
	started  INTEGER NOT NULL, -- microseconds since 1970
	ended    INTEGER NOT NULL,
	complete INTEGER NOT NULL,
	failed   INTEGER NOT NULL,
	message  TEXT NOT NULL,
	output   BLOB, -- zstd; each line starts with its stream, 1 or 2
	PRIMARY KEY (subject, number)
);
CREATE TABLE causes (
	experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
	id         TEXT NOT NULL,
	cause      TEXT NOT NULL, -- the most helpful example, as JSON
	usefulness INTEGER NOT NULL,
	PRIMARY KEY (experiment, id)
);
CREATE TABLE affected (
	subject    INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
	experiment INTEGER NOT NULL,
	cause      TEXT NOT NULL,
	confirmed  INTEGER NOT NULL,
	PRIMARY KEY (subject, cause)
) WITHOUT ROWID;
CREATE INDEX affected_by_cause ON affected (experiment, cause, subject, confirmed);
`, `
CREATE TABLE runs (
	experiment INTEGER PRIMARY KEY REFERENCES experiments ON DELETE CASCADE,
	state      TEXT NOT NULL -- the runner's own JSON
);
CREATE TABLE tasks (
	subject INTEGER PRIMARY KEY REFERENCES subjects ON DELETE CASCADE,
	input   BLOB, -- zstd; the runner's own JSON
	held    BLOB, -- zstd; Record, as JSON
	losses  INTEGER NOT NULL
);
`}

func (s *Store) migrate(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(migrations) {
		return newerFormat(version)
	}
	// A restored backup is in the rollback mode too, where a reader would block every writer.
	if _, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	for ; version < len(migrations); version++ {
		err := s.write(ctx, func(w *writer) { w.exec(fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version], version+1)) })
		if err != nil {
			return fmt.Errorf("migrate to version %d: %w", version+1, err)
		}
	}
	return nil
}
