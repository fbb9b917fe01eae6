package unitcache

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cratequake/internal/cache/unitcache/supervisor"
)

// Entry is one stored unit.
type Entry struct {
	Path string
	Size int64
	// Used is when a build last stored or reused it.
	Used time.Time
}

// AnyToolchain stands in a Tag for the objects of C compilers, which all toolchains share.
const AnyToolchain = supervisor.AnyToolchain

// Tag is common to the units of one package, given as "NAME VERSION", on one toolchain.
func Tag(toolchainID, nameAndVersion string) string {
	return supervisor.Tag(toolchainID, nameAndVersion)
}

// Tag is empty for an entry of an earlier release.
func (e Entry) Tag() string {
	_, tag, _ := strings.Cut(filepath.Base(e.Path), "-")
	return tag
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
		return false, fmt.Errorf("%s is not an entry of the dependency store", e.Path)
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
