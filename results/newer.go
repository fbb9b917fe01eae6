package results

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
)

// refuseNewer looks at a database's format without writing to it. An ordinary connection would make side files
// and, on closing, fold a newer release's write-ahead log into the database.
func refuseNewer(ctx context.Context, path string) error {
	options := "mode=ro&immutable=1"
	if _, err := os.Stat(path + "-wal"); err == nil {
		// The version may be in the log, which an immutable connection does not read.
		options = "mode=ro&_pragma=busy_timeout(5000)"
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: options}).String())
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	// A file that is missing or cannot be read is left for the real connection to create or report.
	var version int
	if db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version) == nil && version > len(migrations) {
		return fmt.Errorf("open the database %s: %w", path, newerFormat(version))
	}
	return nil
}

func newerFormat(version int) error {
	return fmt.Errorf("its format is version %d and this release reads up to %d; upgrade cratequake or use another --home", version, len(migrations))
}
