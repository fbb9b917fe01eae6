package entry

import (
	"errors"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cratequake/internal/files/atomicfile"
)

// Shelf is a folder of entries, which any number of processes may share.
//
// Code in a build cannot read or write these files, but as their owner it can change their modes. So whatever
// cannot be opened gets its mode back.
type Shelf string

const (
	locksName = "locks"
	// fanOut is how many characters of a key name the entry's folder.
	fanOut = 2
)

func (s Shelf) path(key string) string { return filepath.Join(string(s), key[:fanOut], key) }

// mending tries something once more after restoring the modes that lead to a file.
func (s Shelf) mending(path string, try func() error) error {
	err := try()
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_, _, _ = os.Chmod(string(s), 0o700), os.Chmod(filepath.Dir(path), 0o700), os.Chmod(path, 0o600)
	return try()
}

func (s Shelf) open(path string, flags int) (file *os.File, err error) {
	err = s.mending(path, func() error {
		file, err = os.OpenFile(path, flags, 0o600)
		return err
	})
	return file, err
}

// Get unpacks an entry into an empty folder. After an error, what is in the folder is not to be used.
func (s Shelf) Get(key, dir string) (*Unit, error) {
	file, err := s.open(s.path(key), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	now := time.Now()
	_ = os.Chtimes(file.Name(), now, now)
	return read(file, key, dir)
}

// Put stores a unit whose files are below dir, in place of any entry with its key, and sets its Digest.
// It does not wait for the disk: an entry that a power cut tears is found damaged.
func (s Shelf) Put(unit *Unit, dir string) error {
	path := s.path(unit.Key)
	return s.mending(path, func() error {
		return atomicfile.Write(path, atomicfile.Private, func(file io.Writer) error { return unit.Write(file, dir) })
	})
}

// ErrBusy is the error for a key that is locked already.
var ErrBusy = errors.New("the unit is being compiled")

// Lock claims a key without waiting. The claim ends with the process at the latest.
// It is one byte of a shared empty file, so no lock file ever has to be cleared away.
func (s Shelf) Lock(key string) (unlock func(), err error) {
	file, err := s.open(filepath.Join(string(s), locksName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	place := fnv.New64a()
	_, _ = place.Write([]byte(key))
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(place.Sum64() >> 2), Len: 1}
	if err := unix.FcntlFlock(file.Fd(), lockOpenFile, &lock); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return nil, ErrBusy
		}
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// All visits every entry, and every draft that a killed build has left.
func (s Shelf) All(visit func(path string, info fs.FileInfo) bool) {
	list := func(dir string) (found []fs.DirEntry) {
		_ = s.mending(filepath.Join(dir, locksName), func() (err error) {
			found, err = os.ReadDir(dir)
			return err
		})
		return found
	}
	for _, folder := range list(string(s)) {
		if !folder.IsDir() {
			continue
		}
		dir := filepath.Join(string(s), folder.Name())
		for _, found := range list(dir) {
			path := filepath.Join(dir, found.Name())
			var info fs.FileInfo
			if s.mending(path, func() (err error) { info, err = found.Info(); return err }) != nil {
				continue
			}
			beingWritten := strings.HasPrefix(found.Name(), atomicfile.DraftPrefix) && time.Since(info.ModTime()).Abs() < 10*time.Minute
			if !beingWritten && !visit(path, info) {
				return
			}
		}
	}
}

// Remove deletes a file that All found. A build that is reading it reads on.
func (s Shelf) Remove(path string) error {
	return s.mending(path, func() error { return os.Remove(path) })
}
