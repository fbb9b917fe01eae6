package publish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
)

func toFolder(ctx context.Context, r report, dir string) (Summary, error) {
	if source, err := filepath.Abs(r.dir); err == nil {
		if below, err := filepath.Rel(source, dir); err == nil && below != "." && filepath.IsLocal(below) {
			return Summary{}, fault.Input("%s is inside the report; name another folder", dir)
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
		// A web server must never serve half of a file.
		err := atomicfile.WriteIn(root, f.name, atomicfile.Public, func(to io.Writer) error { return fileio.CopyTo(to, f.source) })
		if err != nil {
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
