package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// draft is a commit that is not pushed yet, with only the objects that its parent lacks.
type draft struct {
	base    *mirror
	objects *memory.Storage
	commit  plumbing.Hash
	changed []File
}

// newDraft lays files over the commit parent, which is zero for a new branch.
func newDraft(ctx context.Context, base *mirror, parent plumbing.Hash, message string, files []File) (*draft, error) {
	d := &draft{base: base, objects: memory.NewStorage()}
	author := object.Signature{
		Name:  identity(ctx, "GIT_AUTHOR_NAME", "user.name", "cratequake"),
		Email: identity(ctx, "GIT_AUTHOR_EMAIL", "user.email", "cratequake@localhost"),
		When:  time.Now(),
	}
	commit := &object.Commit{Author: author, Committer: author, Message: strings.TrimSpace(message) + "\n"}
	if !parent.IsZero() {
		previous, err := base.commit(parent)
		if err != nil {
			return nil, err
		}
		commit.TreeHash, commit.ParentHashes = previous.TreeHash, []plumbing.Hash{parent}
	}
	var err error
	if commit.TreeHash, err = d.overlay(ctx, commit.TreeHash, "", files); err != nil {
		return nil, err
	}
	d.commit, err = d.store(commit)
	return d, err
}

func identity(ctx context.Context, variable, setting, fallback string) string {
	return cmp.Or(os.Getenv(variable), strings.TrimSpace(askGit(ctx, "", "config", "--get", setting)), fallback)
}

// overlay returns the folder old with files written into it. All their names start with prefix.
func (d *draft) overlay(ctx context.Context, old plumbing.Hash, prefix string, files []File) (plumbing.Hash, error) {
	entries := map[string]object.TreeEntry{}
	if !old.IsZero() {
		listing, err := d.base.tree(old)
		if err != nil {
			return old, err
		}
		for _, entry := range listing.Entries {
			entries[entry.Name] = entry
		}
	}
	changedBefore := len(d.changed)
	below := map[string][]File{}
	for _, file := range files {
		name, _, nested := strings.Cut(file.Name[len(prefix):], "/")
		if entry, exists := entries[name]; exists && nested != (entry.Mode == filemode.Dir) {
			return old, fmt.Errorf("%q in the branch is in the way of %q; remove it, or name another branch", prefix+name, file.Name)
		}
		if nested {
			below[name] = append(below[name], file)
			continue
		}
		hash, err := d.file(file, entries[name])
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return old, err
		}
		if hash != entries[name].Hash {
			entries[name] = object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: hash}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(below)) {
		hash, err := d.overlay(ctx, entries[name].Hash, prefix+name+"/", below[name])
		if err != nil {
			return old, err
		}
		entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}
	}
	if len(d.changed) == changedBefore {
		return old, nil
	}
	sorted := slices.Collect(maps.Values(entries))
	sort.Sort(object.TreeEntrySorter(sorted))
	return d.store(&object.Tree{Entries: sorted})
}

func (d *draft) file(file File, old object.TreeEntry) (plumbing.Hash, error) {
	content, err := os.ReadFile(file.Source)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	blob := &plumbing.MemoryObject{}
	blob.SetType(plumbing.BlobObject)
	if _, err := blob.Write(content); err != nil || blob.Hash() == old.Hash {
		return old.Hash, err
	}
	d.changed = append(d.changed, file)
	return d.objects.SetEncodedObject(blob)
}

func (d *draft) store(decoded object.Object) (plumbing.Hash, error) {
	encoded := d.objects.NewEncodedObject()
	if err := decoded.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return d.objects.SetEncodedObject(encoded)
}

func (d *draft) hashes() []plumbing.Hash { return slices.Collect(maps.Keys(d.objects.Objects)) }
