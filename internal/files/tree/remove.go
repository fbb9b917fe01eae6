package tree

import (
	"crypto/rand"
	"os"

	"golang.org/x/sys/unix"
)

// Each level holds a file descriptor, and a build can nest more folders than a process may have descriptors.
const deepestRemoval = 64

// Remove deletes a tree, also where a build left folders that their owner may not read or change, or nested them
// without end. A tree that is not there is no error.
func Remove(dir string) error {
	if top := openToEmpty(unix.AT_FDCWD, dir); top != nil {
		r := removal{top: int(top.Fd())}
		r.empty(top, 0)
		for len(r.lifted) > 0 {
			name := r.lifted[0]
			r.lifted = r.lifted[1:]
			r.entry(r.top, name, 0)
		}
		_ = top.Close()
	}
	// This reports whatever could not be removed.
	return os.RemoveAll(dir)
}

type removal struct {
	top int
	// lifted names the folders that lay too deep, and were moved to the top to have their turn.
	lifted []string
}

func (r *removal) empty(folder *os.File, depth int) {
	for err := error(nil); err == nil; {
		var names []string
		names, err = folder.Readdirnames(1024)
		for _, name := range names {
			r.entry(int(folder.Fd()), name, depth)
		}
	}
}

func (r *removal) entry(parent int, name string, depth int) {
	if unix.Unlinkat(parent, name, 0) == nil {
		return
	}
	folder := openToEmpty(parent, name)
	if folder == nil {
		return
	}
	defer func() { _ = folder.Close() }()
	if depth < deepestRemoval {
		r.empty(folder, depth+1)
		_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	} else if lifted := rand.Text(); unix.Renameat(parent, name, r.top, lifted) == nil {
		r.lifted = append(r.lifted, lifted)
	}
}

// openToEmpty opens a folder and gives its owner every right to it. It returns nil for anything else, such as a link.
func openToEmpty(parent int, name string) *os.File {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, name, flags, 0)
	if os.IsPermission(err) {
		restore := unlockFolder(parent, name)
		fd, err = unix.Openat(parent, name, flags, 0)
		restore()
	}
	if err != nil {
		return nil
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IRWXU != unix.S_IRWXU {
		_ = unix.Fchmod(fd, unix.S_IRWXU)
	}
	return os.NewFile(uintptr(fd), name)
}
