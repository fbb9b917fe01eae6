package tree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Clone makes an exact copy of a tree that this package wrote, with its modes and modification times.
// The copy shares no file with the original, because cargo rewrites files in place.
func Clone(ctx context.Context, src, dst string) error {
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return machineFault(err)
	}
	return machineFault(cloneFolder(ctx, os.OpenRoot, os.OpenRoot, src, dst))
}

// opener is os.OpenRoot for the top of a tree, and the parent's OpenRoot below it.
type opener func(name string) (*os.Root, error)

func cloneFolder(ctx context.Context, openSource, openCopy opener, src, dst string) error {
	from, err := openSource(src)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := openCopy(dst)
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()
	entries, err := fs.ReadDir(from.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch name := entry.Name(); {
		case entry.IsDir():
			if err = to.Mkdir(name, 0o755); err == nil {
				err = cloneFolder(ctx, from.OpenRoot, to.OpenRoot, name, name)
			}
		case entry.Type().IsRegular():
			err = cloneFile(from, to, name)
		case entry.Type()&fs.ModeSymlink != 0:
			var target string
			if target, err = from.Readlink(name); err == nil {
				err = to.Symlink(target, name)
			}
		}
		if err != nil {
			return err
		}
	}
	return cloneAttributes(from, to, ".")
}

func cloneFile(from, to *os.Root, name string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	file, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source) // between two files, the kernel does the copying
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return cloneAttributes(from, to, name)
}

func cloneAttributes(from, to *os.Root, name string) error {
	info, err := from.Lstat(name)
	if err != nil {
		return err
	}
	if err := to.Chtimes(name, time.Time{}, info.ModTime()); err != nil {
		return err
	}
	return to.Chmod(name, info.Mode().Perm())
}
