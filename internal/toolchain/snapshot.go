package toolchain

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
)

// snapshot is the record kept beside a pinned folder.
type snapshot struct {
	ID    string  `json:"id"`
	Rustc version `json:"rustc"`
	Cargo version `json:"cargo"`
	// Signature notices a file that was lost, or rewritten through its other hard link.
	Signature string `json:"signature"`
}

var validID = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (m *Manager) snapshotDir(id string) string { return m.at("pinned", id) }

// pin makes or finds the snapshot of a source.
func (m *Manager) pin(ctx context.Context, from source, needs Needs) (snapshot, error) {
	files, err := from.files(needs)
	if err != nil {
		return snapshot{}, err
	}
	seen := signature(files)
	key := seen
	if !from.released {
		key += lastChange(files)
	}
	unlock, err := m.lock(ctx, "source-"+seen)
	if err != nil {
		return snapshot{}, err
	}
	defer unlock()
	if id, err := os.ReadFile(m.at("digests", key)); err == nil {
		if known, ok := m.intactSnapshot(ctx, string(id)); ok {
			return known, nil
		}
	}
	staging, discard, err := m.stage()
	if err != nil {
		return snapshot{}, err
	}
	defer discard()
	var made snapshot
	if made.ID, err = gather(ctx, files, staging, from.released); err != nil {
		return snapshot{}, err
	}
	if now, err := from.files(needs); err != nil || signature(now) != seen {
		return snapshot{}, fault.Transient(errors.New("its files changed while they were read; let its build or update finish, then try again"))
	}
	if err := m.keep(ctx, &made, staging, needs); err != nil {
		return snapshot{}, err
	}
	return made, atomicfile.Write(m.at("digests", key), atomicfile.Public, atomicfile.Bytes([]byte(made.ID)))
}

// tryOut runs the programs in their new place, so that a broken copy fails here and not as a verdict.
func (s *snapshot) tryOut(ctx context.Context, dir string, needs Needs) (err error) {
	s.Rustc, err = askVersion(ctx, filepath.Join(dir, "bin/rustc"))
	if err == nil {
		s.Cargo, err = askVersion(ctx, filepath.Join(dir, "bin/cargo"))
	}
	if err == nil && needs.Clippy {
		_, err = askVersion(ctx, filepath.Join(dir, "bin/clippy-driver"))
	}
	if err != nil && ctx.Err() == nil {
		return fault.Input("it does not work when moved (%w); use a toolchain whose folder holds all its libraries", err)
	}
	if err == nil && needs.Rustfmt {
		err = tryRustfmt(ctx, dir)
	}
	return err
}

func (m *Manager) keep(ctx context.Context, made *snapshot, staging string, needs Needs) error {
	if err := made.tryOut(ctx, staging, needs); err != nil {
		return err
	}
	unlock, err := m.lock(ctx, "pinned-"+made.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if _, ok := m.intactSnapshot(ctx, made.ID); ok {
		return nil
	}
	dir := m.snapshotDir(made.ID)
	// Builds may have the folder mounted, so it is replaced only if its contents are wrong.
	if files, err := listFolder(dir); err != nil || !hasDigest(ctx, files, made.ID) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := errors.Join(os.RemoveAll(dir), moveInto(staging, dir)); err != nil {
			return err
		}
	}
	files, err := listFolder(dir)
	if err != nil {
		return err
	}
	return m.record(*made, files)
}

func (m *Manager) record(made snapshot, files []file) error {
	made.Signature = signature(files)
	return atomicfile.Write(m.snapshotDir(made.ID)+".json", atomicfile.Public, atomicfile.JSON(made))
}

func (m *Manager) intactSnapshot(ctx context.Context, id string) (snapshot, bool) {
	var known snapshot
	if !validID.MatchString(id) || fileio.ReadJSON(m.snapshotDir(id)+".json", &known) != nil {
		return snapshot{}, false
	}
	files, err := listFolder(m.snapshotDir(id))
	if err != nil {
		return snapshot{}, false
	}
	// The signature also changes when the home folder is moved or restored, which leaves the contents right.
	return known, signature(files) == known.Signature || hasDigest(ctx, files, id) && m.record(known, files) == nil
}

func listFolder(dir string) ([]file, error) {
	found := contents{}
	err := found.add(".", dir, nil)
	return found.sorted(), err
}

// signature changes whenever a file is rebuilt or replaced. It leaves out the inode's
// change time, which every new hard link moves.
func signature(files []file) string {
	sum := sha256.New()
	for _, f := range files {
		var inode uint64
		if stat, ok := f.info.Sys().(*syscall.Stat_t); ok {
			inode = stat.Ino
		}
		fmt.Fprintf(sum, "%q %q %d %d %d %d\n", f.name, f.path, f.info.Size(), f.info.ModTime().UnixNano(), f.info.Mode(), inode)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// lastChange also notices a file that was rewritten with its size and modification time kept.
func lastChange(files []file) string {
	var latest int64
	for _, f := range files {
		var stat unix.Stat_t
		if unix.Stat(f.path, &stat) == nil {
			latest = max(latest, stat.Ctim.Nano())
		}
	}
	return fmt.Sprintf("-%d", latest)
}

// gather puts files into dir and returns the digest of what arrived there.
func gather(ctx context.Context, files []file, dir string, mayLink bool) (string, error) {
	for _, f := range files {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if err := place(f, filepath.Join(dir, f.name), mayLink); err != nil {
			return "", err
		}
	}
	// The umask may have closed the folders to the build's user.
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
	if err != nil {
		return "", err
	}
	if files, err = listFolder(dir); err != nil {
		return "", err
	}
	return digest(ctx, files)
}

func place(f file, to string, mayLink bool) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if f.info.Mode()&0o111 != 0 {
		mode = 0o755
	}
	everyone := mode & 0o555
	if mayLink && f.info.Mode()&everyone == everyone && os.Link(f.path, to) == nil {
		return nil
	}
	// A child forked by another goroutine would hold the file open for writing, and running it would fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(fileio.CopyTo(out, f.path), out.Chmod(mode), out.Close())
}

func hasDigest(ctx context.Context, files []file, id string) bool {
	got, err := digest(ctx, files)
	return err == nil && got == id
}

func digest(ctx context.Context, files []file) (string, error) {
	sums := make([]string, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			sums[i], err = fileio.SHA256(f.path)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	total := sha256.New()
	for i, f := range files {
		fmt.Fprintf(total, "%q %s\n", f.name, sums[i])
	}
	return hex.EncodeToString(total.Sum(nil)[:16]), nil
}
