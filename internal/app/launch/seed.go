package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// storedInHome is what a new volume takes from the home folder: all that cannot be fetched or built again.
// So a backup can be read and restored, and experiments that were made without a container are still there.
var storedInHome = []string{"cratequake.db", "cratequake.db-wal", "bot.db", "bot.db-wal", "fleet/roster", "patches", "toolchains/links"}

// seedVolume fills the volume unless that has been done to the end. No command runs in it before.
func (a *agent) seedVolume() error {
	done := filepath.Join(a.plan.Volume, "launch", "seeded")
	lock := flock.New(done + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if _, err := a.launcher.ask(context.Background(), request{Operation: bringHome}, nil, a.plan.Volume); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}

func sendHome(ctx context.Context, c *channel, dir string) error {
	for _, name := range storedInHome {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			continue
		case err == nil && info.IsDir():
			err = c.sendTree(ctx, path, name, false)
		case err == nil:
			err = c.sendEntry(name, path, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
