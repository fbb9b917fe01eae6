package gitrepo

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ReadFile fetches ref as Pin does, and returns at most limit bytes of one file. It follows no link and enters no submodule.
func (m Mirrors) ReadFile(ctx context.Context, url, ref, name string, limit int64) (content []byte, err error) {
	origin, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	err = m.repairing(ctx, func() error {
		return m.withCommit(ctx, origin, ref, func(r *mirror, _, root plumbing.Hash) error {
			content, err = r.readFile(root, name, limit)
			return err
		})
	})
	return content, err
}

func (r *mirror) readFile(hash plumbing.Hash, name string, limit int64) ([]byte, error) {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		listing, err := r.tree(hash)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(listing.Entries, func(entry object.TreeEntry) bool {
			return entry.Name == part && (i < len(parts)-1 && entry.Mode == filemode.Dir || i == len(parts)-1 && entry.Mode.IsRegular())
		})
		if at < 0 {
			return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
		}
		hash = listing.Entries[at].Hash
	}
	blob, err := r.objects.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, r.damaged(err)
	}
	stream, err := blob.Reader()
	if err != nil {
		return nil, r.damaged(err)
	}
	defer func() { _ = stream.Close() }()
	return io.ReadAll(io.LimitReader(blobReader{stream, r}, limit))
}
