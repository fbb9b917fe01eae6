package check

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"cratequake/cargo"
	"cratequake/gitrepo"
	"cratequake/internal/fault"
	"cratequake/internal/files/disk"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
)

// fetchSource puts the subject's files into the trial's tree, and pins its revision.
func (t *Trial) fetchSource(ctx context.Context, log func(string)) (err error) {
	c := t.checker
	options := tree.Options{MaxBytes: c.setup.Tuning.SourceBytes, MaxFiles: c.setup.Tuning.SourceFiles, Log: log}
	switch t.job.Subject.Kind {
	case subject.Repository:
		err = t.exportRepository(ctx, options)
	case subject.Crate:
		err = c.budget.Downloading(func() error { return t.unpackCrate(ctx, options) })
	default:
		err = t.takeFolder(ctx, options)
	}
	err = t.blameDisk(err)
	if fault.IsShortage(err) {
		return err
	} else if err != nil {
		return sourceError{err}
	}
	t.digest, err = tree.Digest(t.tree())
	if err == nil && t.job.Subject.Kind == subject.Folder {
		t.revision = t.digest[:16]
	}
	return err
}

func (t *Trial) takeFolder(ctx context.Context, options tree.Options) (err error) {
	switch copied := t.job.Copy; {
	case copied == nil:
		t.base, err = t.checker.CopyFolder(ctx, t.job.Subject.Path, t.tree(), options, t.checker.setup.Tuning.ManifestSize)
		return err
	case copied.Problem != "":
		return errors.New(copied.Problem)
	default:
		t.base = copied.Base
		return tree.Clone(ctx, copied.Dir, t.tree())
	}
}

func (t *Trial) pinRevision(revision string) error {
	t.revision = revision
	if t.job.Pinned == nil || revision == t.job.Revision {
		return nil
	}
	return fault.Transient(t.job.Pinned(revision))
}

func (t *Trial) exportRepository(ctx context.Context, options tree.Options) error {
	repository, mirrors := t.job.Subject, t.checker.Mirrors(options.MaxBytes)
	if t.revision == "" {
		commit, err := mirrors.Pin(ctx, repository.URL, repository.Ref)
		if err != nil {
			return err
		}
		if err := t.pinRevision(commit); err != nil {
			return err
		}
	}
	return mirrors.Export(ctx, repository.URL, t.revision, t.tree(),
		gitrepo.ExportOptions{MaxBytes: options.MaxBytes, MaxFiles: options.MaxFiles, Log: options.Log, GitDir: true})
}

func (t *Trial) unpackCrate(ctx context.Context, options tree.Options) error {
	crates := t.checker.registry
	release, err := crates.Resolve(ctx, t.job.Subject.Name, cmp.Or(t.revision, t.job.Subject.Version))
	if err != nil {
		return err
	}
	if err := t.pinRevision(release.Version); err != nil {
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
	return tree.Untar(ctx, unpacked, t.tree(), options)
}

// blameDisk marks an error that speaks of a full disk, if one of ours is. Git's errors and the engine's keep only
// their text, and a server or a manifest can say the same words.
func (t *Trial) blameDisk(err error) error {
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
		return err
	}
	dirs := t.checker.Dirs
	if slices.ContainsFunc([]string{t.dir, dirs.Mirrors(), dirs.Registry(), dirs.Dependencies()}, disk.IsFull) {
		return fmt.Errorf("%w: %w", cargo.ErrHostDiskFull, err)
	}
	return err
}

func isDiskFull(err error) bool {
	return errors.Is(err, cargo.ErrHostDiskFull) || fault.IsNoSpace(err)
}
