// Package worktree reads a user's git working tree without running git in it, and writes the small .git that builds get.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Worktree is a checkout on this machine.
type Worktree struct {
	// Top is the folder that holds .git.
	Top string
	// gitDir holds HEAD and the index. commonDir holds the rest, and differs for a linked worktree.
	gitDir, commonDir string
}

// Find returns the nearest worktree that holds an absolute folder. As git does, it passes over a repository that
// someone else has put above the folder.
func Find(folder string) (Worktree, bool) {
	for dir := folder; ; dir = filepath.Dir(dir) {
		if found, ok := At(dir); ok {
			owner := ownerOf(filepath.Join(dir, ".git"))
			return found, owner == os.Geteuid() || owner == ownerOf(folder)
		}
		if dir == filepath.Dir(dir) {
			return Worktree{}, false
		}
	}
}

// At returns the worktree whose top is the given folder.
func At(top string) (Worktree, bool) {
	w := Worktree{Top: top, gitDir: filepath.Join(top, ".git")}
	if pointer, ok := strings.CutPrefix(readText(w.gitDir), "gitdir:"); ok {
		w.gitDir = resolve(top, pointer)
	}
	w.commonDir = resolve(w.gitDir, readText(filepath.Join(w.gitDir, "commondir")))
	return w, readText(filepath.Join(w.gitDir, "HEAD")) != ""
}

func resolve(from, name string) string {
	name = strings.TrimSpace(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(from, name)
}

func ownerOf(name string) int {
	var stat syscall.Stat_t
	if syscall.Stat(name, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

// readText is empty for anything but a readable regular file.
func readText(name string) string {
	const largest = 16 << 20
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, largest))
	return string(text)
}

// open does without the repository's configuration, whose extensions go-git would refuse.
func (w Worktree) open() *filesystem.Storage {
	files := dotgit.NewRepositoryFilesystem(osfs.New(w.gitDir), osfs.New(w.commonDir))
	options := filesystem.Options{AlternatesFS: osfs.New("/"), KeepDescriptors: true}
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(16<<20), options)
}

// historyDepth is how many of a worktree's commits a build sees, so that `git describe` finds the last release.
const historyDepth = 500

// WriteStub gives the copy of this worktree, which lies at the folder at within the tree dst, its .git.
// Checked-out submodules that were copied get theirs too.
func (w Worktree) WriteStub(ctx context.Context, dst, at string) error {
	storage := w.open()
	defer func() { _ = storage.Close() }()
	head, err := readHead(storage)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	submodules, err := Stub{Objects: storage, Head: head, Depth: historyDepth}.Write(ctx, dst, at)
	if err != nil {
		return err
	}
	for _, name := range submodules {
		copied, err := os.Lstat(filepath.Join(dst, at, name))
		nested, checkedOut := At(filepath.Join(w.Top, name))
		if err != nil || !copied.IsDir() || !checkedOut {
			continue
		}
		if err := nested.WriteStub(ctx, dst, filepath.Join(at, name)); err != nil {
			return err
		}
	}
	return nil
}

// ErrUnreadable is wrapped when a repository is damaged, or has a format that go-git does not know.
var ErrUnreadable = errors.New("the git repository cannot be read")

func readHead(storage *filesystem.Storage) (Head, error) {
	var head Head
	ref, err := storage.Reference(plumbing.HEAD)
	if err != nil {
		return head, err
	}
	if ref.Type() == plumbing.SymbolicReference {
		head.Branch = ref.Target()
		if err := head.Branch.Validate(); err != nil {
			return head, err
		}
		ref, err = storage.Reference(head.Branch)
	}
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return head, nil // nothing is committed yet
	}
	if err != nil {
		return head, err
	}
	head.Commit = ref.Hash()
	refs, err := storage.IterReferences()
	if err != nil {
		return head, nil //nolint:nilerr // one damaged ref must not cost the build its commit
	}
	return head, refs.ForEach(func(ref *plumbing.Reference) error {
		if ref.Name().IsTag() {
			head.Tags = append(head.Tags, readTag(storage, ref))
		}
		return nil
	})
}

func readTag(storage *filesystem.Storage, ref *plumbing.Reference) Tag {
	annotation, err := object.GetTag(storage, ref.Hash())
	if err != nil {
		return Tag{Name: ref.Name(), Commit: ref.Hash()}
	}
	return Tag{Name: ref.Name(), Commit: annotation.Target, Annotated: true}
}
