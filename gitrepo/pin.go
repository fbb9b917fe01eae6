package gitrepo

import (
	"context"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// Pin fetches ref from the repository at url and returns the full SHA of its commit.
//
// The ref is empty for the default branch, or a branch, a tag, a full or short SHA, or a full name such as
// refs/pull/1/head. Path parts may follow it, as they do in the address of a folder on GitHub.
// A full SHA that is in the mirror already needs no network.
func (m Mirrors) Pin(ctx context.Context, url, ref string) (commit string, err error) {
	origin, err := parseAddress(url)
	if err != nil {
		return "", err
	}
	err = m.repairing(ctx, func() error {
		return m.withCommit(ctx, origin, ref, func(_ *mirror, hash, _ plumbing.Hash) error {
			commit = hash.String()
			return nil
		})
	})
	return commit, err
}

var errNotMirrored = errors.New("not in the mirror")

// withCommit runs work on the commit that ref names and its root tree, fetching them if need be.
func (m Mirrors) withCommit(ctx context.Context, origin address, ref string, work func(r *mirror, commit, root plumbing.Hash) error) error {
	run := func(r *mirror, hash plumbing.Hash) error {
		commit, err := r.commit(hash)
		if err != nil {
			return err
		}
		return work(r, commit.Hash, commit.TreeHash)
	}
	if sha := leadingSHA(ref); plumbing.IsHash(sha) {
		err := m.use(ctx, origin, reading, func(r *mirror) error {
			if found, err := r.has(plumbing.NewHash(sha)); err != nil {
				return err
			} else if !found {
				return errNotMirrored
			}
			return run(r, plumbing.NewHash(sha))
		})
		if !errors.Is(err, errNotMirrored) {
			return err
		}
	}
	return m.use(ctx, origin, writing, func(r *mirror) error {
		hash, err := r.resolve(ctx, ref)
		if err != nil {
			return err
		}
		return run(r, hash)
	})
}

var shaPattern = regexp.MustCompile(`^[0-9a-fA-F]{4,40}$`)

// leadingSHA is the first part of ref, if that could be a full or short SHA.
func leadingSHA(ref string) string {
	first, _, _ := strings.Cut(ref, "/")
	return strings.ToLower(shaPattern.FindString(first))
}

// resolve finds what ref names, and fetches as little as the server allows.
func (r *mirror) resolve(ctx context.Context, ref string) (plumbing.Hash, error) {
	sha := leadingSHA(ref)
	if !plumbing.IsHash(sha) {
		tip, err := r.fetchRef(ctx, func(refs *packp.AdvRefs) plumbing.Hash { return findRef(refs, ref) })
		switch {
		case err != nil || !tip.IsZero():
			return tip, err
		case ref == "":
			return tip, gone("%s has no default branch; name one with #BRANCH", r.origin)
		case sha == "":
			return tip, r.noSuchRef(ref)
		}
	}
	// The cheapest way comes first.
	for _, plan := range []func(*packp.AdvRefs, string) packRequest{commitAlone, branchHistory, otherHistory} {
		if hash, err := r.findCommit(sha); err != nil || !hash.IsZero() {
			return hash, err
		}
		if err := r.fetch(ctx, func(refs *packp.AdvRefs) packRequest { return plan(refs, sha) }); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	hash, err := r.findCommit(sha)
	if err == nil && hash.IsZero() {
		err = r.noSuchRef(ref)
	}
	return hash, err
}

func (r *mirror) noSuchRef(ref string) error {
	return gone("%s has no branch, tag or commit %q; see its refs with `git ls-remote`", r.origin, ref)
}

// fetchRef fetches the tip that choose picks, unless that is zero or in the mirror already.
func (r *mirror) fetchRef(ctx context.Context, choose func(*packp.AdvRefs) plumbing.Hash) (tip plumbing.Hash, err error) {
	err = r.fetch(ctx, func(refs *packp.AdvRefs) packRequest {
		if tip = choose(refs); tip.IsZero() {
			return packRequest{}
		}
		if found, _ := r.has(tip); found {
			return packRequest{}
		}
		return packRequest{tips: []plumbing.Hash{tip}}
	})
	return tip, err
}

// fetch downloads what plan picks from the server's refs.
func (r *mirror) fetch(ctx context.Context, plan func(*packp.AdvRefs) packRequest) error {
	return r.converse(ctx, func(e *exchange) error {
		session, refs, err := connect(e, e.transport().NewUploadPackSession)
		if err != nil {
			return err
		}
		defer hangUp(session)
		w := plan(refs)
		if len(w.tips) == 0 {
			return r.saveRefs(refs)
		}
		err = r.download(e, session, refs, w)
		if err != nil && w.unlisted && strings.Contains(err.Error(), "not our ref") {
			return nil
		}
		if err != nil {
			return err
		}
		return r.saveRefs(refs)
	})
}

// findRef looks for the longest leading part of ref that the server lists, in git's order of preference.
func findRef(refs *packp.AdvRefs, ref string) plumbing.Hash {
	for name := ref; ; {
		if (name == "HEAD" || ref == "") && refs.Head != nil {
			return *refs.Head
		}
		for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
			if hash, found := refs.References[prefix+name]; found {
				return hash
			}
		}
		cut := strings.LastIndex(name, "/")
		if cut < 0 {
			return plumbing.ZeroHash
		}
		name = name[:cut]
	}
}

// commitAlone asks for a commit without its history. A default server gives only those that a ref points at.
func commitAlone(refs *packp.AdvRefs, sha string) packRequest {
	var w packRequest
	for name, hash := range refs.References {
		peeled, isTag := refs.Peeled[name]
		if strings.HasPrefix(hash.String(), sha) || isTag && strings.HasPrefix(peeled.String(), sha) {
			w.tips = append(w.tips, hash)
		}
	}
	if w.tips == nil && plumbing.IsHash(sha) && refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return packRequest{tips: []plumbing.Hash{plumbing.NewHash(sha)}, unlisted: true}
	}
	return w
}

func branchHistory(refs *packp.AdvRefs, _ string) packRequest {
	w := historyOf(refs, isBranchOrTag)
	if refs.Head != nil {
		w.tips = append(w.tips, *refs.Head)
	}
	return w
}

// otherHistory covers pull requests, which are many and seldom needed.
func otherHistory(refs *packp.AdvRefs, sha string) packRequest {
	if plumbing.IsHash(sha) && refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return packRequest{} // the server has said already that no ref leads there
	}
	return historyOf(refs, func(name plumbing.ReferenceName) bool { return !isBranchOrTag(name) })
}

func isBranchOrTag(name plumbing.ReferenceName) bool { return name.IsBranch() || name.IsTag() }

func historyOf(refs *packp.AdvRefs, wanted func(plumbing.ReferenceName) bool) packRequest {
	w := packRequest{history: true}
	for name, hash := range refs.References {
		if wanted(plumbing.ReferenceName(name)) {
			w.tips = append(w.tips, hash)
		}
	}
	return w
}

// findCommit returns the mirrored commit whose SHA starts with sha, or zero.
func (r *mirror) findCommit(sha string) (plumbing.Hash, error) {
	prefix, _ := hex.DecodeString(sha[:len(sha)&^1])
	candidates, err := r.objects.HashesWithPrefix(prefix)
	if err != nil {
		return plumbing.ZeroHash, r.damaged(err)
	}
	var commits []plumbing.Hash
	for _, hash := range candidates {
		if !strings.HasPrefix(hash.String(), sha) {
			continue
		}
		commit, err := r.commit(hash)
		if errors.As(err, new(damageError)) {
			return plumbing.ZeroHash, err
		}
		if err == nil && !slices.Contains(commits, commit.Hash) {
			commits = append(commits, commit.Hash)
		}
	}
	switch len(commits) {
	case 0:
		return plumbing.ZeroHash, nil
	case 1:
		return commits[0], nil
	}
	return plumbing.ZeroHash, gone("several commits of %s start with %s; give more digits", r.origin, sha)
}
