package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"cratequake/internal/files/tree"
	"cratequake/internal/files/worktree"
)

// ExportOptions bounds an export, submodules included.
type ExportOptions struct {
	MaxBytes int64        // default Mirrors.MaxBytes
	MaxFiles int          // default 500,000
	Log      func(string) // gets one line for each link or submodule that is left out, and for files in Git LFS; may be nil
	// GitDir also gives the commit and each submodule a .git that tells build scripts the commit, its branch and its tags.
	// It holds no configuration, remotes, credentials or file contents, and does not count towards the limits.
	GitDir bool
}

const (
	deepestFolder = 2048 // no path can hold more
	longestTarget = 4096
	// A file that is kept in Git LFS is committed as a pointer to it.
	longestPointer = 1024
	pointerStart   = "version https://git-lfs.github.com/spec/"
)

// Export writes the files of a commit and of its submodules into the folder dst, fetching what the mirrors lack.
// Links that lead out of dst are dropped, and a submodule that is gone for good is left empty.
func (m Mirrors) Export(ctx context.Context, url, commit, dst string, o ExportOptions) error {
	origin, err := parseAddress(url)
	if err != nil {
		return err
	}
	m.MaxBytes = cmp.Or(o.MaxBytes, m.MaxBytes)
	return m.repairing(ctx, func() error {
		w, err := tree.NewWriter(dst, tree.Options{MaxBytes: m.MaxBytes, MaxFiles: o.MaxFiles, Log: o.Log})
		if err != nil {
			return err
		}
		defer func() { _ = w.Close() }()
		x := &export{mirrors: m, w: w, maxFiles: o.MaxFiles, dst: dst, gitDir: o.GitDir}
		if err := x.repository(ctx, origin, commit, "."); err != nil {
			return err
		}
		return w.Finish(ctx)
	})
}

type export struct {
	mirrors    Mirrors
	w          *tree.Writer
	maxFiles   int
	submodules int
	dst        string
	gitDir     bool
}

// repository writes one commit at the folder at. It holds one mirror at a time, so exports cannot deadlock.
func (x *export) repository(ctx context.Context, origin address, commit, at string) error {
	var c checkout
	err := x.mirrors.withCommit(ctx, origin, commit, func(r *mirror, hash, root plumbing.Hash) error {
		c = checkout{r: r, w: x.w, at: at, measured: map[plumbing.Hash]extent{}}
		if _, err := c.measure(ctx, root, 0); err != nil {
			return err
		}
		if err := c.folder(ctx, root, "."); err != nil || !x.gitDir {
			return err
		}
		// A mirror has a commit's history only by chance, so the stub takes none of it.
		_, err := worktree.Stub{Objects: r.objects, Head: r.headAt(hash), Depth: 1}.Write(ctx, x.dst, at)
		return err
	})
	if err != nil {
		return err
	}
	if len(c.pointers) > 0 {
		x.w.Logf("Git LFS is not supported, so %q and %d other files hold only pointers; clone the subject yourself and name the folder",
			c.pointers[0], len(c.pointers)-1)
	}
	declared := parseGitmodules(c.gitmodules)
	if err := x.admit(c.gitlinks, declared); err != nil {
		return err
	}
	for _, link := range c.gitlinks {
		if err := x.submodule(ctx, origin, declared[link.name], link.commit, path.Join(at, link.name)); err != nil {
			return err
		}
	}
	return nil
}

// checkout writes one repository's own files, and notes its submodules.
type checkout struct {
	r          *mirror
	w          *tree.Writer
	at         string
	measured   map[plumbing.Hash]extent
	gitlinks   []gitlink
	gitmodules []byte
	pointers   []string
}

type gitlink struct {
	name   string
	commit plumbing.Hash
}

type extent struct{ files, folders, bytes int64 }

// measure checks names and limits before anything is written. It visits each distinct folder once,
// so a few folders that repeat each other a billion times are refused in an instant.
func (c *checkout) measure(ctx context.Context, hash plumbing.Hash, depth int) (extent, error) {
	if sum, known := c.measured[hash]; known {
		return sum, nil
	}
	if depth > deepestFolder {
		return extent{}, fmt.Errorf("%s nests folders more than %d deep", c.r.origin, deepestFolder)
	}
	listing, err := c.r.tree(hash)
	if err != nil {
		return extent{}, err
	}
	var sum extent
	seen := make(map[string]bool, len(listing.Entries))
	for _, entry := range listing.Entries {
		name := entry.Name
		if seen[name] || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "/") {
			return extent{}, fmt.Errorf("%s holds a name that git itself would refuse: %.100q", c.r.origin, name)
		}
		seen[name] = true
		part, err := c.measureEntry(ctx, entry, depth)
		if err != nil {
			return extent{}, err
		}
		sum = extent{sum.files + part.files, sum.folders + part.folders, sum.bytes + part.bytes}
		if err := cmp.Or(ctx.Err(), c.w.Expect(sum.files, sum.folders, sum.bytes)); err != nil {
			return extent{}, err
		}
	}
	c.measured[hash] = sum
	return sum, nil
}

func (c *checkout) measureEntry(ctx context.Context, entry object.TreeEntry, depth int) (extent, error) {
	switch entry.Mode {
	case filemode.Submodule:
		return extent{folders: 1}, nil
	case filemode.Dir:
		part, err := c.measure(ctx, entry.Hash, depth+1)
		part.folders++
		return part, err
	}
	size, err := c.r.objects.EncodedObjectSize(entry.Hash)
	if err != nil {
		return extent{}, c.r.damaged(err)
	}
	return extent{files: 1, bytes: size}, nil
}

func (c *checkout) folder(ctx context.Context, hash plumbing.Hash, name string) error {
	listing, err := c.r.tree(hash)
	if err != nil {
		return err
	}
	if err := cmp.Or(ctx.Err(), c.w.Folder(path.Join(c.at, name))); err != nil {
		return err
	}
	for _, entry := range listing.Entries {
		child := path.Join(name, entry.Name)
		switch entry.Mode {
		case filemode.Dir:
			err = c.folder(ctx, entry.Hash, child)
		case filemode.Submodule:
			c.gitlinks = append(c.gitlinks, gitlink{child, entry.Hash})
			err = c.w.Folder(path.Join(c.at, child))
		default:
			err = c.file(ctx, entry, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checkout) file(ctx context.Context, entry object.TreeEntry, name string) error {
	blob, err := c.r.objects.EncodedObject(plumbing.BlobObject, entry.Hash)
	if err != nil {
		return c.r.damaged(err)
	}
	stream, err := blob.Reader()
	if err != nil {
		return c.r.damaged(err)
	}
	defer func() { _ = stream.Close() }()
	var content io.Reader = blobReader{stream, c.r}
	if entry.Mode == filemode.Symlink {
		target, err := io.ReadAll(io.LimitReader(content, longestTarget))
		if err != nil {
			return err
		}
		return c.w.Link(ctx, path.Join(c.at, name), string(target))
	}
	if isGitmodules := name == ".gitmodules"; blob.Size() <= longestPointer || isGitmodules && blob.Size() <= largeObject {
		text, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		if isGitmodules {
			c.gitmodules = text
		}
		if bytes.HasPrefix(text, []byte(pointerStart)) {
			c.pointers = append(c.pointers, path.Join(c.at, name))
		}
		content = bytes.NewReader(text)
	}
	return c.w.File(ctx, path.Join(c.at, name), entry.Mode == filemode.Executable, blob.Size(), content)
}

// blobReader tells a failure to read the mirror from a failure to write the copy.
type blobReader struct {
	stream io.Reader
	r      *mirror
}

func (b blobReader) Read(p []byte) (int, error) {
	n, err := b.stream.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.r.damaged(err)
	}
	return n, err
}
