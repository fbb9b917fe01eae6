package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cratequake/internal/files/atomicfile"
)

// at is a path in the manager's folder, which holds:
//
//	links/NAME                 a symlink made by Link
//	installed/NAME/COMPONENT/  an unpacked download, under the name that pins it
//	aliases/NAME               the pinned name that a name such as beta last meant
//	pinned/ID/, ID.json        a snapshot and its record
//	digests/SIGNATURE          the ID of a source whose files have not changed since
//	locks/, staging/
func (m *Manager) at(parts ...string) string {
	return filepath.Join(m.Dir, filepath.Join(parts...))
}

const lockPoll = 50 * time.Millisecond

// lock waits until no other goroutine or process holds the named lock.
func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := os.MkdirAll(m.at("locks"), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(m.at("locks", name))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// stage makes a folder to fill and then rename, and clears those of processes that were killed.
func (m *Manager) stage() (dir string, discard func(), err error) {
	return atomicfile.TemporaryFolder(m.at("staging"))
}

func moveInto(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// removeAtomically never leaves half a folder under its own name.
func (m *Manager) removeAtomically(dir string) error {
	staging, discard, err := m.stage()
	if err != nil {
		return err
	}
	defer discard()
	return os.Rename(dir, filepath.Join(staging, "removed"))
}

// names lists a folder that need not exist, without drafts.
func names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var found []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			found = append(found, entry.Name())
		}
	}
	return found, err
}
