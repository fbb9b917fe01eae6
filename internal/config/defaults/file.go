// Package defaults finds and reads cratequake.toml files. It does not know what their keys mean.
package defaults

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/text/decode"
	"cratequake/internal/text/redact"
)

const (
	fileName = "cratequake.toml"
	largest  = 64 << 10
)

// File is one cratequake.toml. One that does not exist has no entries.
type File struct {
	Path    string
	Entries []Entry
}

// Refuse reports a fault at a line of the file, whose text may be a stranger's.
func (f File) Refuse(line int, format string, args ...any) error {
	return fault.Input("%s", redact.Line(fmt.Sprintf("%s, line %d: %s", f.Path, line, fmt.Sprintf(format, args...))))
}

// UserPath is where the user's own file belongs, or "" if there is no home folder.
func UserPath() string {
	dir, err := home.XDGFolder("XDG_CONFIG_HOME", ".config")
	if err != nil {
		return ""
	}
	return filepath.Join(dir, fileName)
}

// User reads the user's own file.
func User() (File, error) {
	path := UserPath()
	// A service's account often has a HOME that it cannot enter.
	if _, err := os.Lstat(path); err != nil {
		return File{}, nil //nolint:nilerr // there is no file to be seen
	}
	return read(path, os.OpenFile)
}

// Project reads the nearest file in the working folder or above.
func Project() (File, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, fileName)
		if _, err := os.Lstat(path); err == nil && path != UserPath() {
			return read(path, openInFolder)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return File{}, nil
}

// openInFolder follows no link out of the file's folder, since an error would quote what it leads to.
func openInFolder(path string, flag int, mode fs.FileMode) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return root.OpenFile(filepath.Base(path), flag, mode)
}

func read(path string, open func(string, int, fs.FileMode) (*os.File, error)) (File, error) {
	file := File{Path: path}
	content, err := contentOf(path, open)
	if errors.Is(err, decode.ErrNotText) {
		return file, fault.Input("%s is %w", redact.Line(path), err)
	}
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return file, fault.Input("%s cannot be read (%v); make it a small text file, or remove it", redact.Line(path), err)
	}
	return file, file.parse(content)
}

func contentOf(path string, open func(string, int, fs.FileMode) (*os.File, error)) (string, error) {
	// Opening a named pipe would otherwise wait for a writer.
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a file")
	} else if info.Size() > largest {
		return "", fmt.Errorf("it is larger than %d kB", largest>>10)
	}
	content, err := decode.Text(io.LimitReader(file, largest))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(content, "\x1a")), err
}
