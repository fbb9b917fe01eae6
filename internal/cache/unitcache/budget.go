package unitcache

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"
)

// Entry is one stored unit.
type Entry struct {
	Path string
	Size int64
	// Used is when a build last stored or reused it.
	Used time.Time
}

// Entries lists the store in no particular order.
func (s *Store) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		s.shelf().All(func(path string, info fs.FileInfo) bool {
			return yield(Entry{Path: path, Size: info.Size(), Used: lastUse(info)})
		})
	}
}

// lastUse makes the oldest of an entry that a build has dated in the future to keep it for ever.
func lastUse(info fs.FileInfo) time.Time {
	if time.Until(info.ModTime()) > time.Minute {
		return time.Time{}
	}
	return info.ModTime()
}

// Evict deletes an entry, unless it has gone or has been used since it was listed. Builds work on copies, so it is
// safe at any time.
func (s *Store) Evict(e Entry) (bool, error) {
	if filepath.Dir(filepath.Dir(e.Path)) != string(s.shelf()) {
		return false, fmt.Errorf("%s is no entry of the dependency store", e.Path)
	}
	if info, err := os.Lstat(e.Path); err == nil && lastUse(info).After(e.Used) {
		return false, nil
	}
	err := s.shelf().Remove(e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
