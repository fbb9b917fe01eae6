package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cratequake/internal/files/fileio"
)

// MountCopy copies a file or folder that the engine cannot see into dir, which it can see.
// From then on, each Mount of the source shows the copy.
func (e *Engine) MountCopy(source, dir string) error {
	if _, copied := e.copies.Load(source); copied {
		return nil
	}
	folder, err := os.MkdirTemp(dir, "copy-")
	if err != nil {
		return err
	}
	copied := filepath.Join(folder, "contents")
	if err := errors.Join(copyPath(source, copied), Grant(folder)); err != nil {
		return fmt.Errorf("copy %s to where the engine sees it: %w", source, err)
	}
	e.copies.Store(source, copied)
	return nil
}

func copyPath(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.CopyFS(target, os.DirFS(source))
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	return errors.Join(fileio.CopyTo(file, source), file.Close())
}

func (e *Engine) withCopies(mounts []Mount) []Mount {
	mounts = slices.Clone(mounts)
	for i, m := range mounts {
		if copied, found := e.copies.Load(m.Source); found {
			mounts[i].Source = copied.(string)
		}
	}
	return mounts
}
