package tree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
)

// CopyFolder copies a user's folder as it is now, and never writes to it. It leaves out .git, cargo's
// build folders, special files, what the user may not read, o.Exclude and dst itself.
func CopyFolder(ctx context.Context, src, dst string, o Options) error {
	src, err := filepath.Abs(src)
	if err == nil {
		src, err = filepath.EvalSymlinks(src)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(src)
	if err != nil {
		return machineFault(err)
	}
	defer func() { _ = root.Close() }()
	w, err := NewWriter(dst, o)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	c := folderCopy{w: w, src: src}
	for _, dir := range append([]string{dst}, o.Exclude...) {
		if info, err := os.Stat(dir); err == nil {
			c.excluded = append(c.excluded, info)
		}
	}
	if err := c.contents(ctx, root, "."); err != nil {
		return machineFault(err)
	}
	return w.Finish(ctx)
}

type folderCopy struct {
	w        *Writer
	src      string // absolute, with no link in it
	excluded []fs.FileInfo
}

func (c *folderCopy) contents(ctx context.Context, folder *os.Root, name string) error {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		child := path.Join(name, entry.Name())
		switch {
		case entry.Name() == ".git":
		case c.w.options.Select != nil && !c.w.options.Select(child, entry.IsDir()):
		case entry.IsDir():
			err = c.subfolder(ctx, folder, child)
		case entry.Type().IsRegular():
			err = c.file(ctx, folder, child)
		case entry.Type()&fs.ModeSymlink != 0:
			err = c.link(ctx, folder, child)
		default:
			c.w.Logf("left out %q: it is not a file, folder or link", child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unreadable forgives what an editor has just removed, and what belongs to another user.
func (c *folderCopy) unreadable(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		c.w.Logf("left out %q: permission denied", name)
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("reading %q: %w", name, err)
	}
	return nil
}

func (c *folderCopy) subfolder(ctx context.Context, parent *os.Root, name string) error {
	folder, err := parent.OpenRoot(path.Base(name))
	if err != nil {
		return c.unreadable(name, err)
	}
	defer func() { _ = folder.Close() }()
	info, err := folder.Stat(".")
	if err != nil {
		return c.unreadable(name, err)
	}
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	if slices.ContainsFunc(c.excluded, same) || isBuildFolder(parent, folder, path.Base(name)) {
		return nil
	}
	if err := c.w.Folder(name); err != nil {
		return err
	}
	return c.contents(ctx, folder, name)
}

// IsBuildFolder tells whether CopyFolder takes a folder to be cargo's output.
func IsBuildFolder(dir string) bool {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return false
	}
	defer func() { _ = parent.Close() }()
	folder, err := parent.OpenRoot(filepath.Base(dir))
	if err != nil {
		return false
	}
	defer func() { _ = folder.Close() }()
	return isBuildFolder(parent, folder, filepath.Base(dir))
}

// isBuildFolder tells cargo's output from a module or a workspace member that is called "target".
func isBuildFolder(parent, folder *os.Root, base string) bool {
	if tag, err := openWithoutWaiting(folder, "CACHEDIR.TAG"); err == nil {
		defer func() { _ = tag.Close() }()
		if text, _ := io.ReadAll(io.LimitReader(tag, 512)); bytes.Contains(text, []byte("created by cargo")) {
			return true
		}
	}
	return base == "target" && holds(parent, "Cargo.toml") && !holds(parent, "target.rs") &&
		!holds(folder, "Cargo.toml") && !holds(folder, "mod.rs")
}

func holds(folder *os.Root, name string) bool {
	_, err := folder.Lstat(name)
	return err == nil
}

// openWithoutWaiting opens a regular file. A plain open would wait for ever on a FIFO.
func openWithoutWaiting(folder *os.Root, name string) (*os.File, error) {
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, fs.ErrNotExist
	}
	return file, nil
}

func (c *folderCopy) file(ctx context.Context, folder *os.Root, name string) error {
	file, err := openWithoutWaiting(folder, path.Base(name))
	if err != nil {
		return c.unreadable(name, err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return c.w.File(ctx, name, isExecutable(info), info.Size(), file)
}

func (c *folderCopy) link(ctx context.Context, folder *os.Root, name string) error {
	target, err := folder.Readlink(path.Base(name))
	if err != nil {
		return c.unreadable(name, err)
	}
	// A link that reaches the folder from outside would miss the copy, which lies elsewhere.
	if filepath.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		reached, err := filepath.EvalSymlinks(filepath.Join(c.src, name))
		if err != nil {
			reached = target
		}
		if inside, err := filepath.Rel(c.src, reached); err == nil && filepath.IsLocal(inside) {
			if target, err = filepath.Rel(path.Dir(name), inside); err != nil {
				return err
			}
		}
	}
	return c.w.Link(ctx, name, target)
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o111 != 0 }
