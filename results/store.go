package results

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrNotFound is wrapped by the error for an experiment or a subject that is not stored.
var ErrNotFound = errors.New("not found")

// Store is the SQLite database of experiments. Goroutines and processes may share it.
type Store struct {
	db *sql.DB
}

// Open opens or creates the database and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	if err := refuseNewer(ctx, path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	// The long wait lets another process finish storing a list of millions.
	options := "_txlock=immediate&_pragma=busy_timeout(300000)&_pragma=foreign_keys(1)&_pragma=synchronous(NORMAL)"
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	store := &Store{db: db}
	// SQLite does not wait for a lock when it changes the journal mode.
	lock := flock.New(path + ".lock")
	if err = lock.Lock(); err == nil {
		err = errors.Join(store.migrate(ctx), lock.Close())
	}
	if isOutOfSpace(err) {
		err = fmt.Errorf("%w; free some space, for example with `cratequake gc --all`", syscall.ENOSPC)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return store, nil
}

// isOutOfSpace knows that SQLite calls it an I/O error when the index of its log cannot grow.
func isOutOfSpace(err error) bool {
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	return errors.Is(err, syscall.ENOSPC) || isSQLite && (failure.Code() == codes.SQLITE_FULL || failure.Code() == codes.SQLITE_IOERR_SHMSIZE)
}

// markNoSpace lets callers tell a full disk without knowing SQLite.
func markNoSpace(err error) error {
	if isOutOfSpace(err) {
		return syscall.ENOSPC
	}
	return err
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// stream yields the rows of a query one at a time, and ends after the first error.
func stream[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		rows, err := db.QueryContext(ctx, query, args...)
		if err != nil {
			yield(none, err)
			return
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			if value, err := scan(rows); !yield(value, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(none, err)
		}
	}
}

func collect[T any](rows iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for value, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}
