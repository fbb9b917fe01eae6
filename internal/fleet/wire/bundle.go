package wire

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/compress"
	"cratequake/internal/files/tree"
	"cratequake/internal/home"
	"cratequake/internal/toolchain"
)

// Bundle is a tree of files that travels by its digest. It is also the name of its object.
type Bundle string

// The kinds of bundle.
const (
	ToolchainBundle = "toolchain"
	PatchBundle     = "patch"
	FolderBundle    = "folder"
)

// BundleOf names a bundle.
func BundleOf(kind, digest string) Bundle { return Bundle(kind + "-" + digest) }

// Split reverses BundleOf.
func (b Bundle) Split() (kind, digest string) {
	kind, digest, _ = strings.Cut(string(b), "-")
	return kind, digest
}

// Check keeps a name from another machine from leading to any other file.
func (b Bundle) Check() error {
	kind, digest := b.Split()
	if kind != ToolchainBundle && kind != PatchBundle && kind != FolderBundle || len(digest) < 32 || strings.Trim(digest, "0123456789abcdef") != "" {
		return fault.Input("%q names no toolchain, patch or folder", b)
	}
	return nil
}

// FoldersDir is where a home keeps its copies of folder subjects.
func FoldersDir(dirs home.Dirs) string { return filepath.Join(Dir(dirs), "folders") }

// Find returns a bundle's folder in a home. That of a patch or a folder subject is where it belongs, even if it is not found.
func (b Bundle) Find(ctx context.Context, dirs home.Dirs) (dir string, found bool) {
	switch kind, digest := b.Split(); kind {
	case ToolchainBundle:
		return (&toolchain.Manager{Dir: dirs.Toolchains()}).Folder(ctx, digest)
	case PatchBundle:
		dir = filepath.Join(dirs.Patches(), digest)
	default:
		dir = filepath.Join(FoldersDir(dirs), digest)
	}
	return dir, Touch(dir)
}

// Touch marks a file as used, and tells whether it is there.
func Touch(path string) bool { return os.Chtimes(path, time.Now(), time.Now()) == nil }

// KeepTree names by its digest what fill puts into a new folder.
func KeepTree(parent string, fill func(dir string) error) (digest string, err error) {
	return atomicfile.Folder(parent, func(draft string) (string, error) {
		if err := fill(draft); err != nil {
			return "", err
		}
		return tree.Digest(draft)
	})
}

// Receive unpacks into a home the archive that download writes, and checks that it is the bundle.
func (b Bundle) Receive(ctx context.Context, dirs home.Dirs, download func(io.Writer) error) error {
	unpack := func(dir string) error {
		return piped(download, func(archive io.Reader) error {
			plain := compress.Reader(archive)
			defer func() { _ = plain.Close() }()
			// The submitter has applied the experiment's limits.
			return tree.Untar(ctx, plain, dir, tree.Options{MaxBytes: 1 << 40, MaxFiles: 1 << 30})
		})
	}
	kind, digest := b.Split()
	if kind == ToolchainBundle {
		return (&toolchain.Manager{Dir: dirs.Toolchains()}).Adopt(ctx, digest, unpack)
	}
	dir, _ := b.Find(ctx, dirs)
	arrived, err := KeepTree(filepath.Dir(dir), unpack)
	if err == nil && arrived != digest {
		return fmt.Errorf("%s arrived with different contents than expected", b)
	}
	return err
}

// ArchiveOf writes a folder as a bundle's object.
func ArchiveOf(dir string) func(io.Writer) error {
	return func(to io.Writer) error {
		packed := compress.Writer(to, compress.Fast)
		archive := tar.NewWriter(packed)
		return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packed.Close())
	}
}

// KeptFor is how long copies of folders and archives of bundles outlast their last use.
const KeptFor = 14 * 24 * time.Hour

// Prune removes from a folder what has not been used for long, and returns the names.
func Prune(dir string) (removed []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > KeptFor && os.RemoveAll(filepath.Join(dir, entry.Name())) == nil {
			removed = append(removed, entry.Name())
		}
	}
	return removed
}
