// Package tree writes a stranger's file tree safely: within limits, and with no way out of its folder.
package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/docker/go-units"

	"cratequake/internal/fault"
)

// The limits that apply where Options names none.
const (
	DefaultMaxBytes = 2 << 30
	DefaultMaxFiles = 500_000
)

const (
	longestPath = 4095 // Linux opens no longer one
	mostNotes   = 100  // a tree of nothing but bad links must not fill the log
)

// ErrLimit is wrapped by the refusal of a tree that is too large.
var ErrLimit = errors.New("the source is over the limit")

// Options bounds a tree and says where to report what was left out of it.
type Options struct {
	MaxBytes int64        // default DefaultMaxBytes
	MaxFiles int          // default DefaultMaxFiles; folders are counted apart, against the same number
	Log      func(string) // gets one line for each entry that is dropped; may be nil
	Strip    int          // Untar only: how many leading folders to take off each name
	Exclude  []string     // CopyFolder only: folders to leave out if they lie inside the source
	// Select, for CopyFolder only, says which files and folders to copy. The default is all.
	Select func(name string, isDir bool) bool
}

// Writer fills one folder. Names are relative and separated by slashes.
// Links are made only by Finish, so nothing is ever written through one.
type Writer struct {
	root    *os.Root
	options Options
	bytes   int64
	files   int
	notes   int
	folders map[string]bool
	links   map[string]string
	buffer  []byte

	// Neighbours come one after another, and os.Root walks the whole path for each call.
	current     *os.Root
	currentName string
}

// NewWriter creates dst if it is missing. The caller ends with Finish, and calls Close in any case.
func NewWriter(dst string, o Options) (*Writer, error) {
	o.MaxBytes = cmp.Or(max(o.MaxBytes, 0), DefaultMaxBytes)
	o.MaxFiles = cmp.Or(max(o.MaxFiles, 0), DefaultMaxFiles)
	if err := os.MkdirAll(dst, 0o755); err != nil {
		return nil, machineFault(err)
	}
	if err := os.Chmod(dst, 0o755); err != nil {
		return nil, machineFault(err)
	}
	root, err := os.OpenRoot(dst)
	if err != nil {
		return nil, machineFault(err)
	}
	return &Writer{
		root: root, options: o, buffer: make([]byte, 64<<10),
		folders: map[string]bool{".": true}, links: map[string]string{},
	}, nil
}

// Close releases the folder and leaves what was written.
func (w *Writer) Close() error {
	w.leaveFolder()
	return w.root.Close()
}

// Logf reports something that was left out.
func (w *Writer) Logf(format string, args ...any) {
	if w.notes++; w.options.Log != nil && w.notes <= mostNotes {
		w.options.Log(fmt.Sprintf(format, args...))
	}
}

// Folder makes a folder and its parents.
func (w *Writer) Folder(name string) error {
	name, err := cleanName(name)
	if err != nil {
		return err
	}
	return w.makeFolder(name)
}

func (w *Writer) makeFolder(name string) error {
	if w.folders[name] {
		return nil
	}
	parent, err := w.enterFolder(path.Dir(name))
	if err != nil {
		return err
	}
	if len(w.folders) > w.options.MaxFiles {
		return w.tooMany("folders")
	}
	w.folders[name] = true
	base := path.Base(name)
	if err := parent.Mkdir(base, 0o755); err != nil {
		if info, statErr := parent.Lstat(base); statErr != nil || !info.IsDir() {
			return writeError(name, err)
		}
	}
	// The build runs as another user, whatever our umask is.
	return writeError(name, parent.Chmod(base, 0o755))
}

func (w *Writer) enterFolder(name string) (*os.Root, error) {
	if w.current != nil && w.currentName == name {
		return w.current, nil
	}
	if err := w.makeFolder(name); err != nil {
		return nil, err
	}
	folder, err := w.root.OpenRoot(name)
	if err != nil {
		return nil, writeError(name, err)
	}
	w.leaveFolder()
	w.current, w.currentName = folder, name
	return folder, nil
}

func (w *Writer) leaveFolder() {
	if w.current != nil {
		_ = w.current.Close()
		w.current = nil
	}
}

// File writes content, which should have the given size. A later entry of the same name replaces it.
func (w *Writer) File(ctx context.Context, name string, executable bool, size int64, content io.Reader) error {
	name, err := cleanName(name)
	if err != nil {
		return err
	}
	if err := w.admit(ctx, size); err != nil {
		return err
	}
	folder, err := w.enterFolder(path.Dir(name))
	if err != nil {
		return err
	}
	delete(w.links, name)
	file, err := folder.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return writeError(name, err)
	}
	defer func() { _ = file.Close() }()
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	if err := file.Chmod(mode); err != nil {
		return writeError(name, err)
	}
	// The stated size only makes the refusal quick: what arrives is what counts.
	source := &boundedReader{ctx: ctx, source: content, left: w.options.MaxBytes - w.bytes, refuse: w.tooLarge}
	written, err := io.CopyBuffer(struct{ io.Writer }{file}, source, w.buffer)
	w.bytes += written
	if errors.Is(err, ErrLimit) {
		return err
	}
	if err != nil {
		return writeError(name, err)
	}
	return writeError(name, file.Close())
}

// admit counts one more file, and checks that size more bytes would fit.
func (w *Writer) admit(ctx context.Context, size int64) error {
	if w.files++; w.files > w.options.MaxFiles {
		return w.tooMany("files")
	}
	if size > w.options.MaxBytes-w.bytes {
		return w.tooLarge()
	}
	return ctx.Err()
}

// Expect refuses at once, before anything is written, what would not fit.
func (w *Writer) Expect(files, folders, bytes int64) error {
	switch {
	case files > int64(w.options.MaxFiles-w.files):
		return w.tooMany("files")
	case folders > int64(w.options.MaxFiles-(len(w.folders)-1)):
		return w.tooMany("folders")
	case bytes > w.options.MaxBytes-w.bytes:
		return w.tooLarge()
	}
	return nil
}

// TooLarge is the refusal of a source that holds more than maxBytes.
func TooLarge(maxBytes int64) error {
	return fmt.Errorf("%w of %s unpacked; raise it with --max-source-size", ErrLimit, units.BytesSize(float64(maxBytes)))
}

func (w *Writer) tooLarge() error { return TooLarge(w.options.MaxBytes) }

func (w *Writer) tooMany(what string) error {
	return fmt.Errorf("%w of %d %s; raise it with --max-source-files", ErrLimit, w.options.MaxFiles, what)
}

func cleanName(name string) (string, error) {
	switch {
	case len(name) > longestPath:
		return "", fmt.Errorf("the source holds a path longer than %d bytes: %.60q", longestPath, name)
	case path.IsAbs(name), strings.Contains("/"+name+"/", "/../"):
		return "", fmt.Errorf("the source holds a name that leads out of its folder: %q", name)
	}
	return path.Clean(name), nil
}

// writeError quotes the name, which a stranger chose, in place of the one that package os prints.
func writeError(name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has a story of its own
		err = pathErr.Err
	}
	return machineFault(fmt.Errorf("writing %q: %w", name, err))
}

// machineFault marks the errors that say nothing about the tree.
func machineFault(err error) error {
	if fault.IsNoSpace(err) || fault.IsShortage(err) {
		return fault.Transient(err)
	}
	return err
}

// boundedReader fails once its source has given too much, or its context has ended.
type boundedReader struct {
	ctx    context.Context
	source io.Reader
	left   int64
	refuse func() error
}

func (r *boundedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.source.Read(p)
	if r.left -= int64(n); r.left < 0 {
		return 0, r.refuse()
	}
	return n, err
}
