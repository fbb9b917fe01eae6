package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/results"
)

// Backup describes a finished backup.
type Backup struct {
	Folder string `json:"folder"`
	// Contents names what the home had of cratequake.db, bot.db and fleet/roster.
	Contents []string `json:"contents"`
	Bytes    int64    `json:"bytes"`
}

// Backup copies the databases and the fleet's keys into a new private folder, which is itself a home.
// Other processes may go on using this home. The folder appears whole or not at all.
func (a *App) Backup(ctx context.Context, folder string) (Backup, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return Backup{}, err
	}
	if _, err := os.Stat(a.Dirs.Database()); errors.Is(err, fs.ErrNotExist) {
		return Backup{}, fault.Input("there is no database in %s; name the home to back up with --home", a.Dirs.Data)
	}
	if _, err := os.Lstat(folder); err == nil {
		return Backup{}, fault.Input("%s already exists; name a new folder for the backup", folder)
	}
	draft, removeDraft, err := atomicfile.TemporaryFolder(filepath.Dir(folder))
	if err != nil {
		return Backup{}, fault.Input("%s cannot be made (%w); name another folder for the backup", folder, err)
	}
	defer removeDraft()
	contents, err := a.copyHome(ctx, home.At(draft))
	if err == nil {
		err = os.Rename(draft, folder)
	}
	if fault.IsNoSpace(err) {
		return Backup{}, fmt.Errorf("no backup was written (%w); free some space, or name a folder on another disk", err)
	} else if err != nil {
		return Backup{}, fmt.Errorf("no backup was written (%w); check that this user can read the home, and that --home is right", err)
	}
	return Backup{Folder: folder, Contents: contents, Bytes: tree.Size(folder)}, nil
}

func (a *App) copyHome(ctx context.Context, to home.Dirs) (contents []string, _ error) {
	// The bot's queue goes first, so that each experiment that it calls finished has all its results in the backup.
	for _, database := range []string{a.Dirs.BotDatabase(), a.Dirs.Database()} {
		if _, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		name := filepath.Base(database)
		if err := results.Backup(ctx, database, filepath.Join(to.Data, name)); err != nil {
			return nil, fmt.Errorf("copy %s: %w", database, err)
		}
		contents = append(contents, name)
	}
	found, err := wire.RosterOf(a.Dirs).CopyTo(wire.RosterOf(to))
	if found {
		contents = append(contents, "fleet/roster")
	}
	return contents, err
}
