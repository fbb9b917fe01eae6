package fleet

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

// parcel is a tree of files that travels by its digest. It is also the name of its object.
type parcel string

// The kinds of parcel.
const (
	toolchainParcel = "toolchain"
	patchParcel     = "patch"
	folderParcel    = "folder"
)

func parcelOf(kind, digest string) parcel { return parcel(kind + "-" + digest) }

func (p parcel) split() (kind, digest string) {
	kind, digest, _ = strings.Cut(string(p), "-")
	return kind, digest
}

// check keeps a name from another machine from leading to any other file.
func (p parcel) check() error {
	kind, digest := p.split()
	if kind != toolchainParcel && kind != patchParcel && kind != folderParcel || len(digest) < 32 || strings.Trim(digest, "0123456789abcdef") != "" {
		return fault.Input("%q names no toolchain, patch or folder", p)
	}
	return nil
}

// foldersDir is where a home keeps its copies of folder subjects.
func foldersDir(dirs home.Dirs) string { return filepath.Join(fleetDir(dirs), "folders") }

// find returns a parcel's folder in a home. That of a patch or a folder subject is where it belongs, even if it is not found.
func (p parcel) find(ctx context.Context, dirs home.Dirs) (dir string, found bool) {
	switch kind, digest := p.split(); kind {
	case toolchainParcel:
		return (&toolchain.Manager{Dir: dirs.Toolchains()}).Folder(ctx, digest)
	case patchParcel:
		dir = filepath.Join(dirs.Patches(), digest)
	default:
		dir = filepath.Join(foldersDir(dirs), digest)
	}
	return dir, touch(dir)
}

// touch marks a file as used, and tells whether it is there.
func touch(path string) bool { return os.Chtimes(path, time.Now(), time.Now()) == nil }

// keepTree names by its digest what fill puts into a new folder.
func keepTree(parent string, fill func(dir string) error) (digest string, err error) {
	return atomicfile.Folder(parent, func(draft string) (string, error) {
		if err := fill(draft); err != nil {
			return "", err
		}
		return tree.Digest(draft)
	})
}

// receive unpacks into a home the archive that download writes, and checks that it is the parcel.
func (p parcel) receive(ctx context.Context, dirs home.Dirs, download func(io.Writer) error) error {
	unpack := func(dir string) error {
		return piped(download, func(archive io.Reader) error {
			plain := compress.Reader(archive)
			defer func() { _ = plain.Close() }()
			// The submitter has applied the experiment's limits.
			return tree.Untar(ctx, plain, dir, tree.Options{MaxBytes: 1 << 40, MaxFiles: 1 << 30})
		})
	}
	kind, digest := p.split()
	if kind == toolchainParcel {
		return (&toolchain.Manager{Dir: dirs.Toolchains()}).Adopt(ctx, digest, unpack)
	}
	dir, _ := p.find(ctx, dirs)
	arrived, err := keepTree(filepath.Dir(dir), unpack)
	if err == nil && arrived != digest {
		return fmt.Errorf("%s arrived with other contents", p)
	}
	return err
}

// archiveOf writes a folder as a parcel's object.
func archiveOf(dir string) func(io.Writer) error {
	return func(to io.Writer) error {
		packed := compress.Writer(to, compress.Fast)
		archive := tar.NewWriter(packed)
		return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packed.Close())
	}
}

// keptFor is how long copies of folders and archives of parcels outlast their last use.
const keptFor = 14 * 24 * time.Hour

// prune removes from a folder what has not been used for long, and returns the names.
func prune(dir string) (removed []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor && os.RemoveAll(filepath.Join(dir, entry.Name())) == nil {
			removed = append(removed, entry.Name())
		}
	}
	return removed
}
