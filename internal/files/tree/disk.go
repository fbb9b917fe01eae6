package tree

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// leastEntrySize is what a Gauge charges for an empty file, since a disk runs out of inodes too.
	leastEntrySize = 4 << 10
	// Each level takes a file descriptor to measure. No path can hold more levels than this.
	deepestFolder = 2048
)

// Size is the disk space that a tree uses, in bytes. It follows no link, counts hard links once,
// and passes over what vanishes or cannot be read.
func Size(dir string) int64 {
	m := measurement{limit: math.MaxInt64, seen: map[fileID]bool{}}
	m.entry(unix.AT_FDCWD, dir, 0, false)
	return m.size
}

// Gauge holds a build's folder against a limit, again and again. Unlike Size, it charges for empty files,
// looks into folders that the build has locked, and takes a tree that is too deep to measure to be over the limit.
type Gauge struct {
	Dir   string
	Limit int64
	// locked has the folders that the last measurement found locked.
	locked map[fileID]bool
}

// Running measures while the build runs, and stops once it is past the limit. It looks into a locked folder only if
// the last call found it locked too, so as not to upset a test that locks one for a moment.
func (g *Gauge) Running() int64 { return g.measure(false) }

// Ended measures after the build.
func (g *Gauge) Ended() int64 { return g.measure(true) }

func (g *Gauge) measure(unlock bool) int64 {
	m := measurement{limit: g.Limit, least: leastEntrySize, seen: map[fileID]bool{}, lockedBefore: g.locked, locked: map[fileID]bool{}}
	m.entry(unix.AT_FDCWD, g.Dir, 0, unlock)
	if g.locked = m.locked; m.tooDeep {
		return max(m.size, g.Limit+1)
	}
	return m.size
}

type fileID struct{ device, inode uint64 }

type measurement struct {
	size, limit, least int64
	tooDeep            bool
	seen               map[fileID]bool
	// locked is nil where locked folders are left alone.
	lockedBefore, locked map[fileID]bool
}

// entry works from open folders, because a build can nest them deeper than a path may be long.
func (m *measurement) entry(parent int, name string, depth int, unlock bool) {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	id := fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // It is narrower on a Mac.
	isFolder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if !isFolder && stat.Nlink > 1 {
		if m.seen[id] {
			return
		}
		m.seen[id] = true
	}
	if m.size += max(stat.Blocks*512, m.least); !isFolder {
		return
	}
	if depth > deepestFolder {
		m.tooDeep = true
		return
	}
	if m.locked != nil && stat.Mode&ownerLooks != ownerLooks && os.Geteuid() != 0 {
		m.locked[id] = true
		if unlock = unlock || m.lockedBefore[id]; unlock {
			defer unlockFolder(parent, name)()
		}
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	folder := os.NewFile(uintptr(fd), name)
	defer func() { _ = folder.Close() }()
	for err == nil && m.size <= m.limit {
		var children []string
		children, err = folder.Readdirnames(1024)
		for _, child := range children {
			m.entry(fd, child, depth+1, unlock)
		}
	}
}

const ownerLooks = unix.S_IRUSR | unix.S_IXUSR
