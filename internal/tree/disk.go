package tree

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Remove deletes a tree, also where a build left folders that their owner may not read or change.
// A tree that is not there is no error.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Chmod(dir, 0o700)
		unlock(os.OpenRoot(dir))
	}
	return os.RemoveAll(dir)
}

// unlock opens a folder's subfolders to their owner. What it cannot mend, the removal reports.
func unlock(folder *os.Root, err error) {
	if err != nil {
		return
	}
	defer func() { _ = folder.Close() }()
	entries, _ := fs.ReadDir(folder.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			_ = folder.Chmod(entry.Name(), 0o700)
			unlock(folder.OpenRoot(entry.Name()))
		}
	}
}

// Size is the disk space that a tree uses, in bytes. It follows no link, counts hard links once,
// and passes over what vanishes or cannot be read, so it can watch a running build.
func Size(dir string) int64 { return sizeAt(unix.AT_FDCWD, dir, map[fileID]bool{}) }

type fileID struct{ device, inode uint64 }

// sizeAt works from open folders, because a build can nest them deeper than a path may be long.
func sizeAt(parent int, name string, seen map[fileID]bool) int64 {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0
	}
	size := stat.Blocks * 512
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		if stat.Nlink > 1 {
			id := fileID{stat.Dev, stat.Ino}
			if seen[id] {
				return 0
			}
			seen[id] = true
		}
		return size
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return size
	}
	folder := os.NewFile(uintptr(fd), name)
	defer func() { _ = folder.Close() }()
	for {
		children, err := folder.Readdirnames(1024)
		for _, child := range children {
			size += sizeAt(fd, child, seen)
		}
		if err != nil {
			return size
		}
	}
}
