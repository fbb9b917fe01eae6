package results

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
)

// Backup writes the SQLite database at path, as it is at one moment, to a new file that needs no other.
// Other processes may go on writing. The format is kept, so a backup before an upgrade suits the earlier release.
func Backup(ctx context.Context, path, to string) error {
	// A read-only connection would leave side files behind, and could not undo what a killed writer had begun.
	options := "mode=rw&_pragma=busy_timeout(300000)"
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: options}).String())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", (&url.URL{Scheme: "file", Path: to, OmitHost: true}).String())
	return errors.Join(markNoSpace(err), db.Close())
}
