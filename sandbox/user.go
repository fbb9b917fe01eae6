package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
)

// nobody runs the commands of a host user who is root.
const nobody = 65534

// user is the host's own, so that it can delete what a command wrote, unless that is root.
// A rootless engine shows its user to containers as uid 0, and has no other uid that maps back to that user.
func (e *Engine) user() (uid, gid int) {
	switch {
	case os.Geteuid() == 0:
		return nobody, nobody
	case e.traits.rootless:
		return 0, 0
	default:
		return os.Geteuid(), os.Getegid()
	}
}

// Grant lets sandboxed commands write to a folder and all that is in it.
func Grant(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	})
}
