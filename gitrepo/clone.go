package gitrepo

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// CloneOptions say for whom a dependency is cloned.
type CloneOptions struct {
	// Dependent is the address or the absolute path of the project that needs it. The dependency gets the user's credentials
	// only where a submodule of that project would, and never if this is empty.
	Dependent string
	// Revisions are further commits or refs to bring, where the server has them.
	Revisions []string
	// Log is as in Mirrors.
	Log *slog.Logger
}

// CloneDependency makes the new folder dst a bare repository with all branches and tags of the remote one at url.
// It holds no configuration, so a program that must not see credentials can fetch from there instead.
func CloneDependency(ctx context.Context, url, dst string, o CloneOptions) error {
	origin, err := parseAddress(url)
	if err != nil {
		return err
	}
	if origin.isLocal() {
		return fmt.Errorf("a git dependency may not name a path on this machine (%s); use a path dependency inside the project", origin)
	}
	dependent, err := parseAddress(o.Dependent)
	origin.anonymous = err != nil || !dependent.vouchesFor(origin)
	for _, way := range origin.alternatives() {
		// The other program has usually tried already.
		r := &mirror{dir: dst, origin: way, log: o.Log, attempts: 2}
		r.reopen()
		err = r.cloneHistory(ctx, o.Revisions)
		if _ = r.objects.Close(); !isGone(err) {
			break
		}
	}
	return err
}

func (r *mirror) cloneHistory(ctx context.Context, revisions []string) error {
	var listed *packp.AdvRefs
	kept := map[string]plumbing.Hash{}
	err := r.fetch(ctx, func(refs *packp.AdvRefs) packRequest {
		listed, kept = refs, maps.Clone(refs.References)
		maps.DeleteFunc(kept, func(name string, _ plumbing.Hash) bool {
			ref := plumbing.ReferenceName(name)
			return ref.Validate() != nil || !strings.HasPrefix(name, "refs/") || !isBranchOrTag(ref) && !slices.Contains(revisions, name)
		})
		if refs.Head != nil {
			kept[plumbing.HEAD.String()] = *refs.Head
		}
		return packRequest{tips: slices.Collect(maps.Values(kept)), history: true}
	})
	if err != nil {
		return err
	}
	if len(kept) == 0 {
		return gone("%s has no branch or tag; push one first", r.origin)
	}
	// A locked commit may have been on a branch that is gone, or in a pull request.
	for _, sha := range revisions {
		hash := plumbing.NewHash(sha)
		if found, _ := r.has(hash); found || !plumbing.IsHash(sha) {
			continue
		}
		isTip := slices.Contains(slices.Collect(maps.Values(listed.References)), hash)
		if !isTip && !listed.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
			continue
		}
		alone := packRequest{tips: []plumbing.Hash{hash}, history: true, unlisted: true}
		if err := r.fetch(ctx, func(*packp.AdvRefs) packRequest { return alone }); err != nil {
			return err
		}
		if found, _ := r.has(hash); found {
			kept["refs/cratequake/"+sha] = hash
		}
	}
	return r.writeRefs(kept)
}

// writeRefs uses one file, so that no name from the server becomes a path.
func (r *mirror) writeRefs(refs map[string]plumbing.Hash) error {
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if name != plumbing.HEAD.String() {
			fmt.Fprintf(&packed, "%s %s\n", refs[name], name)
		} else if err := os.WriteFile(filepath.Join(r.dir, name), []byte(refs[name].String()+"\n"), 0o644); err != nil {
			return err
		}
	}
	// Even an empty list of commits without parents marks a repository as shallow.
	if err := os.RemoveAll(filepath.Join(r.dir, "shallow")); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, "packed-refs"), []byte(packed.String()), 0o644)
}
