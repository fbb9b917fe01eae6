package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
)

// entry is a file, a folder or a link. A file's contents follow as data.
type entry struct {
	Name     string
	Mode     fs.FileMode
	Size     int64
	Modified time.Time
	Link     string
	// Removed says that the file is gone.
	Removed bool
}

// sendEntry passes over what is no file, folder or link.
func (c *channel) sendEntry(name, path string, info fs.FileInfo) (err error) {
	e := &entry{Name: name, Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime()}
	switch {
	case info.Mode().IsRegular():
		return c.sendFile(e, path)
	case info.Mode().Type() == fs.ModeSymlink:
		if e.Link, err = os.Readlink(path); err != nil {
			return err
		}
	case !info.IsDir():
		return nil
	}
	return c.encoder.Encode(message{Entry: e})
}

func (c *channel) sendFile(e *entry, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := c.encoder.Encode(message{Entry: e}); err != nil {
		return err
	}
	data := writerFunc(func(data []byte) error { return c.encoder.Encode(message{Data: data}) })
	_, err = io.CopyN(data, file, e.Size)
	if errors.Is(err, io.EOF) {
		return fault.Transient(fmt.Errorf("%s changed while it was read; try again", path))
	}
	return err
}

type writerFunc func([]byte) error

func (write writerFunc) Write(data []byte) (int, error) {
	if err := write(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// sendTree sends a folder under the name as. With followLinks, a link to a file is sent as that file.
func (c *channel) sendTree(ctx context.Context, dir, as string, followLinks bool) error {
	// The slash lets dir itself be a link.
	return filepath.WalkDir(dir+"/", func(path string, found fs.DirEntry, err error) error {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		if followLinks {
			if target, err := os.Stat(path); err == nil && !target.IsDir() {
				info = target
			}
		}
		return c.sendEntry(filepath.Join(as, name), path, info)
	})
}

// receive writes entries into dir up to the reply. It makes dir at the first entry, and follows no link out of it.
func (c *channel) receive(dir string) (reply, error) {
	to := receiver{dir: dir}
	defer to.close()
	var failed error
	for {
		var m message
		if err := c.decoder.Decode(&m); err != nil {
			return reply{}, fault.Transient(fmt.Errorf("the connection between cratequake and its container ended: %w", err))
		}
		if m.End != nil {
			return *m.End, cmp.Or(failed, m.End.Failure.err())
		}
		// After a failure the rest is still read, so that the sender can finish and hear of it.
		if failed == nil {
			failed = to.take(m)
		}
	}
}

type receiver struct {
	dir  string
	root *os.Root
	// draft takes the data of current, of which left bytes are still to come. It is nil for a file that is here already.
	current   *entry
	draft     *os.File
	draftName string
	left      int64
}

func (r *receiver) take(m message) (err error) {
	if m.Entry != nil {
		err = r.begin(m.Entry)
	} else if r.draft != nil {
		r.left -= int64(len(m.Data))
		_, err = r.draft.Write(m.Data)
	}
	if err != nil || r.draft == nil || r.left > 0 {
		return err
	}
	err = errors.Join(r.draft.Chmod(r.current.Mode.Perm()), r.draft.Close())
	if err == nil {
		err = r.root.Chtimes(r.draftName, time.Time{}, r.current.Modified)
	}
	if err == nil {
		err = r.root.Rename(r.draftName, r.current.Name)
	}
	if err == nil {
		r.draft = nil
	}
	return err
}

func (r *receiver) begin(e *entry) (err error) {
	if r.root == nil {
		if err := os.MkdirAll(filepath.Dir(r.dir), 0o755); err != nil {
			return err
		}
		if err := os.MkdirAll(r.dir, folderMode(e, ".")); err != nil {
			return err
		}
		if r.root, err = os.OpenRoot(r.dir); err != nil {
			return err
		}
	}
	if e.Removed {
		return r.root.Remove(e.Name)
	}
	if err := r.root.MkdirAll(filepath.Dir(e.Name), 0o755); err != nil {
		return err
	}
	if e.Mode.IsDir() {
		return r.root.MkdirAll(e.Name, folderMode(e, e.Name))
	}
	if e.Link != "" {
		_ = r.root.Remove(e.Name)
		return r.root.Symlink(e.Link, e.Name)
	}
	// The host image has this machine's /usr already, and read-only.
	if info, err := r.root.Stat(e.Name); err == nil && info.Size() == e.Size && info.ModTime().Equal(e.Modified) {
		return nil
	}
	r.current, r.left, r.draftName = e, e.Size, filepath.Join(filepath.Dir(e.Name), atomicfile.DraftPrefix+rand.Text())
	r.draft, err = r.root.OpenFile(r.draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

// folderMode keeps a private folder private, if the entry is that folder.
func folderMode(e *entry, name string) fs.FileMode {
	if e.Name == name {
		return e.Mode.Perm() | 0o700
	}
	return 0o755
}

func (r *receiver) close() {
	if r.draft != nil {
		_, _ = r.draft.Close(), r.root.Remove(r.draftName)
	}
	if r.root != nil {
		_ = r.root.Close()
	}
}
