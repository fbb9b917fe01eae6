package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/index"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/memory"

	"cratequake/internal/files/tree"
)

// Head is what is checked out.
type Head struct {
	// Commit is zero before the first one, and Branch is empty for a detached head.
	Commit plumbing.Hash
	Branch plumbing.ReferenceName
	// Tags are all that the repository has.
	Tags []Tag
}

// Tag is a tag with the commit that it leads to.
type Tag struct {
	Name      plumbing.ReferenceName
	Commit    plumbing.Hash
	Annotated bool
}

// Stub is a .git that answers what build scripts ask: rev-parse, describe, log, status and ls-files.
// It is made anew from commits, tag names and file names, so it holds no configuration, remotes, hooks or file contents.
// The same inputs give the same bytes, because a tree's digest is the key to its cached builds.
type Stub struct {
	Objects storer.EncodedObjectStorer
	Head    Head
	// Depth is the largest number of commits to take.
	Depth int
}

// mostEntries bounds the files and folders that a stub lists. Beyond it, only `git status` and its like fail.
const mostEntries = 100_000

// Write makes the .git in the folder at of the tree dst, and returns the paths of the commit's submodules.
func (s Stub) Write(ctx context.Context, dst, at string) (submodules []string, err error) {
	b := &stubBuilder{from: s.Objects, kept: memory.NewStorage(), files: map[string][]byte{}}
	b.addHead(s.Head)
	history := b.addHistory(s.Head.Commit, s.Depth)
	if len(history) > 0 {
		err = errors.Join(b.addTags(s.Head.Tags, history), b.addIndex(ctx, history[0].TreeHash), b.addPack())
	}
	if err != nil {
		return nil, err
	}
	return b.submodules, b.save(ctx, dst, path.Join(at, ".git"))
}

type stubBuilder struct {
	from storer.EncodedObjectStorer
	kept *memory.Storage
	// files are named relative to .git.
	files      map[string][]byte
	entries    []*index.Entry
	listed     int
	submodules []string
}

func (b *stubBuilder) addHead(head Head) {
	commit := []byte(head.Commit.String() + "\n")
	if !head.Branch.IsBranch() || head.Branch.Validate() != nil {
		b.files["HEAD"] = commit
		return
	}
	b.files["HEAD"] = []byte("ref: " + head.Branch + "\n")
	if !head.Commit.IsZero() {
		b.files[head.Branch.String()] = commit
	}
}

// keep copies an object into the stub byte for byte, so that its hash stays.
func (b *stubBuilder) keep(kind plumbing.ObjectType, hash plumbing.Hash, decoded object.Object) error {
	encoded, err := b.from.EncodedObject(kind, hash)
	if err != nil {
		return err
	}
	if err := decoded.Decode(encoded); err != nil {
		return err
	}
	_, err = b.kept.SetEncodedObject(encoded)
	return err
}

// addHistory takes the commits nearest to tip, in that order. A shallow or partial clone may have fewer.
func (b *stubBuilder) addHistory(tip plumbing.Hash, depth int) (history []*object.Commit) {
	taken := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{tip}; len(queue) > 0 && len(history) < depth; queue = queue[1:] {
		commit := &object.Commit{}
		if taken[queue[0]] || b.keep(plumbing.CommitObject, queue[0], commit) != nil {
			continue
		}
		taken[queue[0]] = true
		history = append(history, commit)
		queue = append(queue, commit.ParentHashes...)
	}
	for _, commit := range history {
		if slices.ContainsFunc(commit.ParentHashes, func(parent plumbing.Hash) bool { return !taken[parent] }) {
			b.files["shallow"] = fmt.Appendln(b.files["shallow"], commit.Hash)
		}
	}
	return history
}

// addTags takes the tags of the commits in history. Where the history is cut before any tag, the highest version
// is put on its oldest commit: many build scripts stop if `git describe` finds no name.
func (b *stubBuilder) addTags(all []Tag, history []*object.Commit) error {
	all = slices.DeleteFunc(slices.Clone(all), func(tag Tag) bool { return !tag.Name.IsTag() || tag.Name.Validate() != nil })
	commits := map[plumbing.Hash]*object.Commit{}
	for _, commit := range history {
		commits[commit.Hash] = commit
	}
	tags := slices.DeleteFunc(slices.Clone(all), func(tag Tag) bool { return commits[tag.Commit] == nil })
	if len(tags) == 0 && len(all) > 0 && b.files["shallow"] != nil {
		moved := slices.MaxFunc(all, compareVersions)
		moved.Commit = history[len(history)-1].Hash
		tags = []Tag{moved}
	}
	slices.SortFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Name, b.Name) })
	for _, tag := range tags {
		target, err := b.annotate(tag, commits[tag.Commit])
		if err != nil {
			return err
		}
		b.files["packed-refs"] = fmt.Appendln(b.files["packed-refs"], target, tag.Name)
	}
	return nil
}

func compareVersions(a, b Tag) int {
	version := func(tag Tag) *semver.Version {
		parsed, err := semver.NewVersion(tag.Name.Short())
		if err != nil {
			return semver.New(0, 0, 0, "", "")
		}
		return parsed
	}
	return cmp.Or(version(a).Compare(version(b)), cmp.Compare(a.Name, b.Name))
}

// annotate returns what a tag's ref points at. A mirror lacks the tags' own objects, and plain `git describe` needs one.
func (b *stubBuilder) annotate(tag Tag, commit *object.Commit) (plumbing.Hash, error) {
	if !tag.Annotated {
		return commit.Hash, nil
	}
	name := strings.TrimPrefix(tag.Name.String(), "refs/tags/")
	annotation := object.Tag{Name: name, Tagger: commit.Committer, Message: name + "\n", TargetType: plumbing.CommitObject, Target: commit.Hash}
	encoded := b.kept.NewEncodedObject()
	if err := annotation.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return b.kept.SetEncodedObject(encoded)
}

// addIndex lists the commit's files. They are marked so that git takes them to be unchanged and never asks for their contents.
func (b *stubBuilder) addIndex(ctx context.Context, root plumbing.Hash) error {
	if !b.listFolder(ctx, root, "") {
		return ctx.Err()
	}
	var encoded bytes.Buffer
	err := index.NewEncoder(&encoded).Encode(&index.Index{Version: 3, Entries: b.entries})
	b.files["index"] = encoded.Bytes()
	return err
}

// listFolder tells whether all of a folder could be listed.
func (b *stubBuilder) listFolder(ctx context.Context, hash plumbing.Hash, dir string) bool {
	const longestPath = 4095
	var listing object.Tree
	if ctx.Err() != nil || len(dir) > longestPath || b.keep(plumbing.TreeObject, hash, &listing) != nil {
		return false
	}
	b.listed += len(listing.Entries)
	if b.listed > mostEntries {
		return false
	}
	for _, entry := range listing.Entries {
		if entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
			return false
		}
		name := path.Join(dir, entry.Name)
		if entry.Mode == filemode.Dir {
			if !b.listFolder(ctx, entry.Hash, name) {
				return false
			}
			continue
		}
		if entry.Mode == filemode.Submodule {
			b.submodules = append(b.submodules, name)
		}
		b.entries = append(b.entries, &index.Entry{Name: name, Hash: entry.Hash, Mode: entry.Mode, SkipWorktree: true})
	}
	return true
}

// addPack puts the objects into one file, since each build copies the tree again.
func (b *stubBuilder) addPack() error {
	hashes := slices.Collect(maps.Keys(b.kept.Objects))
	plumbing.HashesSort(hashes)
	var pack, encodedIndex bytes.Buffer
	checksum, err := packfile.NewEncoder(&pack, b.kept, false).Encode(hashes, 0)
	if err != nil {
		return err
	}
	var offsets idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(bytes.NewReader(pack.Bytes())), &offsets)
	if err != nil {
		return err
	}
	if _, err := parser.Parse(); err != nil {
		return err
	}
	packIndex, err := offsets.Index()
	if err != nil {
		return err
	}
	_, err = idxfile.NewEncoder(&encodedIndex).Encode(packIndex)
	name := "objects/pack/pack-" + checksum.String()
	b.files[name+".pack"], b.files[name+".idx"] = pack.Bytes(), encodedIndex.Bytes()
	return err
}

func (b *stubBuilder) save(ctx context.Context, dst, gitDir string) error {
	w, err := tree.NewWriter(dst, tree.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	for _, folder := range []string{"objects", "refs/heads", "refs/tags"} {
		if err := w.Folder(path.Join(gitDir, folder)); err != nil {
			return err
		}
	}
	for name, content := range b.files {
		if err := w.File(ctx, path.Join(gitDir, name), false, int64(len(content)), bytes.NewReader(content)); err != nil {
			return err
		}
	}
	return nil
}
