package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cratequake/internal/files/tree"
)

const folderPrefix = DraftPrefix + "folder-"

// Folder has fill fill an empty draft, and moves that into the private folder parent under the name that fill
// returns. A folder that has the name already stays as it is.
func Folder(parent string, fill func(draft string) (name string, err error)) (name string, err error) {
	draft, remove, err := TemporaryFolder(parent)
	if err != nil {
		return "", err
	}
	defer remove()
	// A container reads it as another user.
	if err := os.Chmod(draft, fs.FileMode(Public)); err != nil {
		return "", err
	}
	if name, err = fill(draft); err != nil {
		return "", err
	}
	// A plain rename would replace an empty folder that a container has mounted. Not every file system has the flag.
	path := filepath.Join(parent, name)
	if err = renameIfAbsent(draft, path); err != nil {
		err = os.Rename(draft, path)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return name, nil
}

// TemporaryFolder makes a private folder in parent, and removes those that killed processes left there.
// The kernel holds a lock on it for as long as its process lives.
func TemporaryFolder(parent string) (dir string, remove func(), err error) {
	if err := os.MkdirAll(parent, fs.FileMode(Private)); err != nil {
		return "", nil, err
	}
	Sweep(parent)
	for {
		if dir, err = os.MkdirTemp(parent, folderPrefix); err != nil {
			return "", nil, err
		}
		// Until it is locked, another process may sweep it away.
		held, err := openFolder(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		// Where folders cannot be locked, none is swept either.
		_ = unix.Flock(int(held.Fd()), unix.LOCK_EX)
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return dir, func() { _, _ = tree.Remove(dir), held.Close() }, nil
		}
		_ = held.Close()
	}
}

// Sweep removes the temporary folders in parent whose processes have died.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), folderPrefix) {
			continue
		}
		if folder, err := openFolder(filepath.Join(parent, entry.Name())); err == nil {
			if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = tree.Remove(folder.Name())
			}
			_ = folder.Close()
		}
	}
}

func openFolder(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}
