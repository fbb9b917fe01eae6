// Package gitrepo keeps bare mirrors of repositories, pins refs to commits, exports their trees,
// and pushes files to a branch.
//
// Private repositories are reached through the ssh agent, git's credential helpers, GITHUB_TOKEN or GH_TOKEN.
// Nothing ever prompts, and no credential is written to disk or into an error.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/gofrs/flock"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// Mirrors is a cache of repositories that goroutines and processes may share.
//
// Each mirror is a folder directly under Dir, whose modification time is its last use.
// Whoever holds an exclusive flock on the file FOLDER.lock may delete the folder.
type Mirrors struct {
	Dir string
	// MaxBytes bounds what Pin fetches, as ExportOptions.MaxBytes does for Export. The default is 2 GiB.
	MaxBytes int64
	// Log, if set, hears of each pause for a host that throttles. The whole process shares such a pause.
	Log *slog.Logger
}

const (
	lockPoll        = 20 * time.Millisecond
	objectCacheSize = 16 << 20
	largeObject     = 1 << 20  // streamed from here on
	largestListing  = 64 << 20 // commits, tags and trees are read whole
)

// mirror is a bare repository that holds the commits asked for, mostly without their history.
// Each pack is complete in itself and appears by a rename, so a commit that is there has its whole tree.
type mirror struct {
	dir      string
	origin   address
	maxBytes int64
	log      *slog.Logger
	attempts int // of each exchange
	lock     *flock.Flock
	objects  *filesystem.Storage
}

// damageError says that a mirror cannot be read, which a fresh one may cure.
type damageError struct {
	origin address
	cause  error
}

func (e damageError) Error() string {
	return fmt.Sprintf("%s holds an object that cannot be read (%s); check it with `git fsck`", e.origin, redact.Message(e.cause.Error()))
}

func (r *mirror) damaged(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(pathErr, fs.ErrNotExist) {
		return fault.Transient(err)
	}
	return damageError{r.origin, err}
}

// access is a way to take a mirror's lock.
type access func(*flock.Flock, context.Context, time.Duration) (bool, error)

var reading, writing access = (*flock.Flock).TryRLockContext, (*flock.Flock).TryLockContext

// use runs work with the mirror locked.
func (m Mirrors) use(ctx context.Context, origin address, mode access, work func(*mirror) error) error {
	r := &mirror{dir: filepath.Join(m.Dir, origin.folderName()), origin: origin, maxBytes: m.MaxBytes, log: m.Log, attempts: attempts}
	if err := r.acquire(ctx, mode); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fault.Transient(fmt.Errorf("locking the mirror of %s: %w", origin, err))
	}
	defer func() { _ = r.lock.Close() }()
	r.reopen()
	defer func() {
		_ = r.objects.Close()
		_ = os.Chtimes(r.dir, time.Time{}, time.Now())
	}()
	return work(r)
}

func (r *mirror) acquire(ctx context.Context, take access) error {
	for {
		// Private repositories end up here, so the folder is the user's alone.
		if err := os.MkdirAll(filepath.Dir(filepath.Dir(r.dir)), 0o755); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(r.dir), 0o700); err != nil {
			return err
		}
		r.lock = flock.New(r.dir + ".lock")
		if _, err := take(r.lock, ctx, lockPoll); err != nil {
			return err
		}
		// A collector may have deleted the lock file along with the folder.
		held, err := r.lock.Stat()
		if named, _ := os.Stat(r.lock.Path()); err == nil && os.SameFile(held, named) {
			return nil
		}
		if err := errors.Join(err, r.lock.Close()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

// reopen makes new packs visible.
func (r *mirror) reopen() {
	if r.objects != nil {
		_ = r.objects.Close()
	}
	r.objects = filesystem.NewStorageWithOptions(osfs.New(r.dir), cache.NewObjectLRU(objectCacheSize),
		filesystem.Options{ExclusiveAccess: true, KeepDescriptors: true, LargeObjectThreshold: largeObject})
}

// repairing runs work again after discarding a mirror that it found damaged, once for each mirror.
func (m Mirrors) repairing(ctx context.Context, work func() error) error {
	discarded := map[string]bool{}
	for {
		err := work()
		damage, ok := errors.AsType[damageError](err)
		if !ok || discarded[damage.origin.folderName()] {
			return err
		}
		discarded[damage.origin.folderName()] = true
		discard := func(r *mirror) error { return fault.Transient(os.RemoveAll(r.dir)) }
		if err := m.use(ctx, damage.origin, writing, discard); err != nil {
			return err
		}
	}
}

// has tells whether the mirror holds an object.
func (r *mirror) has(hash plumbing.Hash) (bool, error) {
	_, err := r.objects.EncodedObjectSize(hash)
	if err != nil && !errors.Is(err, plumbing.ErrObjectNotFound) {
		return false, r.damaged(err)
	}
	return err == nil, nil
}

// decode reads an object that the mirror should hold.
func (r *mirror) decode(hash plumbing.Hash) (object.Object, error) {
	size, err := r.objects.EncodedObjectSize(hash)
	if err != nil {
		return nil, r.damaged(err)
	}
	if size > largestListing {
		return nil, fmt.Errorf("%s holds a commit or folder listing of over %d MiB", r.origin, largestListing>>20)
	}
	decoded, err := object.GetObject(r.objects, hash)
	if err != nil {
		return nil, r.damaged(err)
	}
	return decoded, nil
}

// commit reads a commit, or the one that an annotated tag leads to.
func (r *mirror) commit(hash plumbing.Hash) (*object.Commit, error) {
	decoded, err := r.decode(hash)
	switch decoded := decoded.(type) {
	case nil:
		return nil, err
	case *object.Commit:
		return decoded, nil
	case *object.Tag:
		return r.commit(decoded.Target)
	}
	return nil, gone("%s in %s is not a commit; name a branch, tag or commit", hash, r.origin)
}

func (r *mirror) tree(hash plumbing.Hash) (*object.Tree, error) {
	decoded, err := r.decode(hash)
	if err != nil {
		return nil, err
	}
	listing, ok := decoded.(*object.Tree)
	if !ok {
		return nil, r.damaged(object.ErrUnsupportedObject)
	}
	return listing, nil
}
