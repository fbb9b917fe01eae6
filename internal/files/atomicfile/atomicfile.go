// Package atomicfile makes files and folders appear whole or not at all, however their writer ends.
package atomicfile

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// DraftPrefix begins the name of all that is not yet in its place.
const DraftPrefix = ".cratequake-"

// Access says who may read a file, and the folders that are made for it.
type Access fs.FileMode

const (
	// Public suits a report, which a web server reads as another user.
	Public Access = 0o755
	// Private is for the owner alone.
	Private Access = 0o700
)

// Write replaces the file at path with what fill writes. If fill fails, the old file stays and the error is fill's own.
func Write(path string, access Access, fill func(io.Writer) error) error {
	return write(path, access, fill, func(*os.File) error { return nil })
}

// WriteDurably also waits for the disk, for a file that cannot be made again after a power cut.
func WriteDurably(path string, access Access, fill func(io.Writer) error) error {
	return write(path, access, fill, (*os.File).Sync)
}

// WriteIn is Write for a name below root. It follows no link out of root.
func WriteIn(root *os.Root, name string, access Access, fill func(io.Writer) error) error {
	if err := root.MkdirAll(filepath.Dir(name), fs.FileMode(access)); err != nil {
		return err
	}
	dir, err := root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	err = Write(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(name)), access, fill)
	if cause, ok := errors.AsType[unix.Errno](err); ok {
		// The descriptor's path would mean nothing to the reader.
		return &fs.PathError{Op: "write", Path: name, Err: cause}
	}
	return err
}

// Bytes fills a file with contents that are at hand.
func Bytes(contents []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	}
}

// JSON fills a file with a value, as one line.
func JSON[T any](value T) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }
}

func write(path string, access Access, fill func(io.Writer) error, settle func(*os.File) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, fs.FileMode(access)); err != nil {
		return err
	}
	// A file without a name goes with its process. Not every file system has them.
	publish := link
	file, err := openNameless(dir)
	if err != nil {
		if file, err = os.CreateTemp(dir, DraftPrefix); err != nil {
			return err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		publish = rename
	}
	defer func() { _ = file.Close() }()
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), file.Chmod(fs.FileMode(access)&^0o111), settle(file)); err != nil {
		return err
	}
	return publish(file, path)
}

func rename(file *os.File, path string) error {
	// NFS reports a full disk only here.
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// link names a nameless file. A link cannot replace a file, so that takes a draft's name for an instant. All
// writers of a path share that name, and each completes the rename that it finds undone, so no draft stays.
func link(file *os.File, path string) error {
	as := func(name string) error {
		if err := unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return &fs.PathError{Op: "create", Path: path, Err: err}
		}
		return nil
	}
	if err := as(path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	for draft := draftOf(path); ; {
		linkErr := as(draft)
		if linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
			return linkErr
		}
		if err := os.Rename(draft, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(draft)
			return err
		}
		if linkErr == nil {
			return nil
		}
	}
}

func draftOf(path string) string {
	return filepath.Join(filepath.Dir(path), fmt.Sprintf("%s%.8x", DraftPrefix, sha256.Sum256([]byte(filepath.Base(path)))))
}
