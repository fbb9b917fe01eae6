package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/app"
	"cratequake/internal/home"
	"cratequake/results"
)

func TestABackupOfAHomeInUseRestoresWhole(t *testing.T) {
	t.Parallel()
	forEachReleasedDatabase(t, func(t *testing.T, database, _ []byte) {
		w := newBareWorld(t)
		wantText(t, w.want(exitBadInput, "backup", "saved").stderr, "no database")
		path := w.restore(database)
		// While this is open, the deletion is only in the write-ahead log.
		inUse := valueOf(results.Open(t.Context(), path))(t)
		defer func() { _ = inUse.Close() }()
		w.want(0, "delete", "unfinished")

		got := decodeLines[app.Backup](t, w.want(0, "backup", "saved", "--json").stdout)[0]
		if got.Folder != filepath.Join(w.dir, "saved") || len(got.Contents) != 1 || got.Bytes == 0 {
			t.Errorf("got %+v", got)
		}
		wantText(t, w.want(exitBadInput, "backup", "saved").stderr, "already exists")
		restored := filepath.Join(t.TempDir(), "home")
		orFail(t, os.CopyFS(restored, os.DirFS(got.Folder)))
		wantText(t, w.want(0, "list", "--home", restored).stdout, "everything")
		if diff := cmp.Diff(allStored(t, path), allStored(t, home.At(restored).Database())); diff != "" {
			t.Errorf("%.2000s", diff)
		}
	})
}
