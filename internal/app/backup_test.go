package app

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func TestABackupDuringWritesHasEveryEarlierResultWhole(t *testing.T) {
	a, ctx := newApp(t), t.Context()
	const subjects = 600
	store := stored(t, a, "x", make([]results.Record, subjects)...)
	save := func(i int) error {
		entry, err := store.Entry(ctx, "x", fmt.Sprint("crate", i))
		record := with(results.Unchanged, "")
		record.Entry, record.Result.Subject = entry.ID, entry.Subject
		record.Stages = []results.Stage{{Name: "check", Output: []results.Line{{Text: entry.Subject}}}}
		return errors.Join(err, store.Save(ctx, record))
	}
	must(t, save(0))
	var saved atomic.Int64
	var writer errgroup.Group
	writer.Go(func() error {
		for i := range subjects {
			if err := save(i); err != nil {
				return err
			}
			saved.Add(1)
		}
		return nil
	})
	for range 4 {
		before := max(saved.Load(), 1)
		// SQLite would read these characters as parts of an address.
		backup, err := a.Backup(ctx, filepath.Join(t.TempDir(), "new", "100% sure?#"))
		must(t, err)
		if files, _ := os.ReadDir(backup.Folder); len(files) != 1 {
			t.Errorf("the backup holds %v", files)
		}
		restored, err := results.Open(ctx, home.At(backup.Folder).Database())
		must(t, err)
		var found int64
		for entry, err := range restored.Entries(ctx, "x", results.Unchanged) {
			must(t, err)
			record, err := restored.Record(ctx, "x", entry.Subject)
			if found++; err != nil || len(record.Stages) != 1 || record.Stages[0].Output[0].Text != entry.Subject {
				t.Fatalf("%s is %+v, %v", entry.Subject, record, err)
			}
		}
		must(t, restored.Close())
		if found < before {
			t.Errorf("%d results were stored before the backup, which has %d", before, found)
		}
	}
	must(t, writer.Wait())
}

// Without that log, a run that stores a result while it reads its list would wait for itself.
func TestARestoredDatabaseHasAWriteAheadLogAgain(t *testing.T) {
	a := newApp(t)
	stored(t, a, "x")
	backup, err := a.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"))
	must(t, err)
	restored := newApp(t)
	restored.Dirs = home.At(backup.Folder)
	stored(t, restored, "y")
	_, err = os.Stat(restored.Dirs.Database() + "-wal")
	must(t, err)
}

func TestABackupKeepsTheFleetsKeysPrivate(t *testing.T) {
	a := newApp(t)
	stored(t, a, "x")
	roster := wire.RosterOf(a.Dirs)
	must(t, roster.Add("w1", wire.Worker, filepath.Join(t.TempDir(), "w1")))
	backup, err := a.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"))
	must(t, err)
	if info, err := os.Stat(backup.Folder); err != nil || info.Mode().Perm() != 0o700 || !slices.Contains(backup.Contents, "fleet/roster") {
		t.Errorf("got %+v, %v, %v", backup, info, err)
	}
	files, err := os.ReadDir(roster.Path(""))
	must(t, err)
	for _, file := range files {
		want, _ := os.ReadFile(roster.Path(file.Name()))
		if got, _ := os.ReadFile(wire.RosterOf(home.At(backup.Folder)).Path(file.Name())); string(got) != string(want) {
			t.Errorf("%s differs", file.Name())
		}
	}
}

func TestABackupThatFailsLeavesNothing(t *testing.T) {
	a, dir := newApp(t), t.TempDir()
	wantFailure := func(folder, text string, isInput bool) {
		t.Helper()
		_, err := a.Backup(t.Context(), folder)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), text) || fault.IsInput(err) != isInput || len(left) > 0 {
			t.Errorf("want %q, got %v and the files %v", text, err, left)
		}
	}
	wantFailure(filepath.Join(dir, "new"), "no database", true)
	stored(t, a, "x")
	wantFailure(dir, "already exists", true)
	wantFailure(a.Dirs.Database(), "already exists", true)
	wantFailure(filepath.Join(a.Dirs.Database(), "new"), "name another folder", true)
	must(t, os.WriteFile(a.Dirs.BotDatabase(), []byte(strings.Repeat("no database ", 100)), 0o644))
	wantFailure(filepath.Join(dir, "new"), "bot.db", false)
	must(t, os.Remove(a.Dirs.BotDatabase()))

	testenv.MountSmallDisk(t, dir, "size=16k")
	wantFailure(filepath.Join(dir, "new"), "free some space", false)
}
