package publish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"cratequake/internal/fault"
)

func toFolder(ctx context.Context, r report, dir string) (Summary, error) {
	if source, err := filepath.Abs(r.dir); err == nil {
		if below, err := filepath.Rel(source, dir); err == nil && below != "." && filepath.IsLocal(below) {
			return Summary{}, fault.Input("%s lies inside the report; name another folder", dir)
		}
	}
	err := os.MkdirAll(dir, 0o755)
	root, openErr := os.OpenRoot(dir)
	if openErr != nil {
		return Summary{}, fault.Input("cannot publish to %s (%w); name a folder that you may write to", dir, cmp.Or(err, openErr))
	}
	defer func() { _ = root.Close() }()
	summary, err := r.sendAll(ctx, func(_ context.Context, f file) (bool, error) {
		if holdsSame(root, f) {
			return false, nil
		}
		if err := replace(root, f); err != nil {
			return false, fmt.Errorf("writing %s to %s: %w; check its free space and permissions", f.name, dir, err)
		}
		return true, nil
	})
	if err == nil {
		summary.URL = (&url.URL{Scheme: "file", Path: filepath.Join(dir, r.entry().name)}).String()
	}
	return summary, err
}

func holdsSame(root *os.Root, f file) bool {
	if info, err := root.Lstat(f.name); err != nil || !info.Mode().IsRegular() || info.Size() != f.size {
		return false
	}
	theirs, theirErr := checksum(root.Open(f.name))
	ours, ourErr := checksum(os.Open(f.source))
	return theirErr == nil && ourErr == nil && bytes.Equal(theirs, ours)
}

// checksum reads and closes a file that was just opened.
func checksum(content fs.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	hash := md5.New()
	_, err = io.Copy(hash, content)
	return hash.Sum(nil), err
}

// replace writes beside the file and renames, so a web server never serves half of one.
func replace(root *os.Root, f file) error {
	source, err := os.Open(f.source)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := root.MkdirAll(path.Dir(f.name), 0o755); err != nil {
		return err
	}
	partial := path.Join(path.Dir(f.name), ".partial-"+rand.Text())
	copied, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = cmp.Or(err, copied.Close()); err == nil {
		err = root.Rename(partial, f.name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}
