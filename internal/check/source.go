package check

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"cratequake/cargo"
	"cratequake/gitrepo"
	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
)

// fetchSource puts the subject's files into the trial's tree, and pins its revision.
func (t *Trial) fetchSource(ctx context.Context, log func(string)) (err error) {
	c := t.checker
	options := tree.Options{MaxBytes: c.tuning.SourceBytes, MaxFiles: c.tuning.SourceFiles, Log: log}
	switch t.job.Subject.Kind {
	case subject.Repository:
		err = t.exportRepository(ctx, options)
	case subject.Crate:
		err = c.budget.Downloading(func() error { return t.unpackCrate(ctx, options) })
	default:
		err = t.takeFolder(ctx, options)
	}
	if fault.IsShortage(err) {
		return err
	} else if err != nil {
		return sourceError{err}
	}
	if t.digest, err = tree.Digest(t.Tree()); err == nil && t.job.Subject.Kind == subject.Folder {
		t.revision = t.digest[:16]
	}
	return err
}

func (t *Trial) pin(revision string) error {
	if t.revision = revision; t.job.Pinned == nil || revision == t.job.Revision {
		return nil
	}
	return fault.Transient(t.job.Pinned(revision))
}

func (t *Trial) exportRepository(ctx context.Context, options tree.Options) error {
	repository, mirrors := t.job.Subject, t.checker.mirrors(options.MaxBytes)
	if t.revision == "" {
		commit, err := mirrors.Pin(ctx, repository.URL, repository.Ref)
		if err != nil {
			return err
		}
		if err := t.pin(commit); err != nil {
			return err
		}
	}
	return mirrors.Export(ctx, repository.URL, t.revision, t.Tree(),
		gitrepo.ExportOptions{MaxBytes: options.MaxBytes, MaxFiles: options.MaxFiles, Log: options.Log})
}

func (t *Trial) unpackCrate(ctx context.Context, options tree.Options) error {
	crates := t.checker.Registry
	release, err := crates.Resolve(ctx, t.job.Subject.Name, cmp.Or(t.revision, t.job.Subject.Version))
	if err != nil {
		return err
	}
	if err := t.pin(release.Version); err != nil {
		return err
	}
	path, err := crates.Download(ctx, release)
	if err != nil {
		return err
	}
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	unpacked, err := gzip.NewReader(bufio.NewReader(archive))
	if err != nil {
		return fmt.Errorf("the crate's archive is damaged: %w", err)
	}
	options.Strip = 1
	return tree.Untar(ctx, unpacked, t.Tree(), options)
}

// copyFolder copies a folder or, if it is a member of one, its whole workspace. It returns the folder's place in the copy.
func (m *Machine) copyFolder(ctx context.Context, folder, to string, options tree.Options) (string, error) {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", fmt.Errorf("the folder cannot be read: %w", err)
	}
	root := cargo.WorkspaceOf(folder)
	if root != folder && options.Log != nil {
		options.Log("the folder is built within the workspace at " + root)
	}
	options.Exclude = []string{m.Dirs.Data, m.Dirs.Cache}
	if err := tree.CopyFolder(ctx, root, to, options); err != nil {
		return "", err
	}
	return filepath.Rel(root, folder)
}

func isDiskFull(err error) bool {
	return errors.Is(err, cargo.ErrHostDiskFull) || fault.IsNoSpace(err) ||
		strings.Contains(strings.ToLower(err.Error()), "no space left on device")
}
