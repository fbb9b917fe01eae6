package gitrepo

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"cratequake/internal/files/worktree"
)

// listedRefs are the branches and tags that the server listed last, kept so that an export needs no network.
type listedRefs struct {
	Default plumbing.ReferenceName
	// Commits gives the commit of each ref, and Annotated says which are annotated tags.
	Commits   map[plumbing.ReferenceName]string
	Annotated map[plumbing.ReferenceName]bool
}

func (r *mirror) refsFile() string { return filepath.Join(r.dir, "listed-refs.json") }

// saveRefs does nothing for a mirror into which nothing was ever fetched.
func (r *mirror) saveRefs(refs *packp.AdvRefs) error {
	listed := listedRefs{Commits: map[plumbing.ReferenceName]string{}, Annotated: map[plumbing.ReferenceName]bool{}}
	for _, link := range refs.Capabilities.Get(capability.SymRef) {
		if branch, ok := strings.CutPrefix(link, "HEAD:"); ok {
			listed.Default = plumbing.ReferenceName(branch)
		}
	}
	for text, hash := range refs.References {
		name := plumbing.ReferenceName(text)
		if peeled, annotated := refs.Peeled[text]; annotated {
			hash, listed.Annotated[name] = peeled, true
		}
		if isBranchOrTag(name) {
			listed.Commits[name] = hash.String()
		}
	}
	text, err := json.Marshal(listed)
	if err == nil {
		err = os.WriteFile(r.refsFile(), text, 0o644)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// headAt checks out a commit on a branch that ends there, the default one if it does.
func (r *mirror) headAt(commit plumbing.Hash) worktree.Head {
	// A mirror of an earlier release has no list, and a killed process may have left half of one.
	var listed listedRefs
	text, _ := os.ReadFile(r.refsFile())
	_ = json.Unmarshal(text, &listed)
	head := worktree.Head{Commit: commit}
	for _, name := range slices.Sorted(maps.Keys(listed.Commits)) {
		target := plumbing.NewHash(listed.Commits[name])
		switch {
		case name.IsTag():
			head.Tags = append(head.Tags, worktree.Tag{Name: name, Commit: target, Annotated: listed.Annotated[name]})
		case target == commit && (head.Branch == "" || name == listed.Default):
			head.Branch = name
		}
	}
	return head
}
