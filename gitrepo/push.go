package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
)

// File is one file for Push.
type File struct {
	Name   string // its path in the branch, with slashes
	Source string // the local file that holds its content
}

// Each lost race means that another push got through, so this many can run at once.
const mostRaces = 10

var errMoved = errors.New("the branch moved")

// Push commits files on top of a branch, which it creates if need be, and returns those that differed.
// Other files stay as they are. Where nothing differs there is no commit.
// It never overwrites a commit: when someone else pushes first, it starts again from theirs.
func Push(ctx context.Context, url, branch, message string, files []File) (changed []File, err error) {
	origin, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	ref := plumbing.NewBranchReferenceName(branch)
	if ref.Validate() != nil {
		return nil, fmt.Errorf("%q cannot be the name of a branch", branch)
	}
	for _, file := range files {
		if !fs.ValidPath(file.Name) || file.Name == "." {
			return nil, fmt.Errorf("%q cannot be the name of a file in a branch", file.Name)
		}
	}
	scratch, remove, err := atomicfile.TemporaryFolder(os.TempDir())
	if err != nil {
		return nil, fault.Transient(err)
	}
	defer remove()
	// The branch is the user's own, so the limit on a subject's size does not apply.
	err = Mirrors{Dir: scratch, MaxBytes: 1 << 40}.use(ctx, origin, writing, func(r *mirror) error {
		changed, err = r.push(ctx, ref, message, files)
		return err
	})
	return changed, err
}

func (r *mirror) push(ctx context.Context, ref plumbing.ReferenceName, message string, files []File) ([]File, error) {
	for range mostRaces {
		tip, err := r.branchTip(ctx, ref)
		if err != nil {
			return nil, err
		}
		d, err := newDraft(ctx, r, tip, message, files)
		if err != nil || len(d.changed) == 0 {
			return nil, err
		}
		update := &packp.Command{Name: ref, Old: tip, New: d.commit}
		err = r.converse(ctx, func(e *exchange) error { return send(e, update, d) })
		if err == nil {
			return d.changed, nil
		}
		if !errors.As(err, new(finalError)) {
			return nil, err
		}
		// Servers word a lost race in many ways, so look at the branch instead.
		if now, tipErr := r.branchTip(ctx, ref); tipErr != nil || now == tip && !errors.Is(err, errMoved) {
			return nil, err
		}
		if !wait.For(ctx, spread(firstPause/4)) {
			return nil, ctx.Err()
		}
	}
	return nil, fault.Transient(fmt.Errorf("the branch %s of %s keeps changing during the push; try again", ref.Short(), r.origin))
}

// branchTip fetches a branch. The tip of one that does not exist is zero.
func (r *mirror) branchTip(ctx context.Context, ref plumbing.ReferenceName) (plumbing.Hash, error) {
	tip, err := r.fetchRef(ctx, func(refs *packp.AdvRefs) plumbing.Hash { return refs.References[ref.String()] })
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return plumbing.ZeroHash, nil
	}
	return tip, err
}

// send asks for the update, which the server makes only while the branch is still at update.Old.
func send(e *exchange, update *packp.Command, d *draft) error {
	session, refs, err := connect(e, e.transport().NewReceivePackSession)
	if err != nil {
		return err
	}
	defer hangUp(session)
	switch refs.References[update.Name.String()] {
	case update.New: // an earlier try arrived, and only its answer was lost
		return nil
	case update.Old:
	default:
		return finalError{errMoved}
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(refs.Capabilities)
	request.Commands = []*packp.Command{update}
	if refs.Capabilities.Supports(capability.Sideband64k) { // keeps a slow hook from looking like a stall
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
	}
	pack, encoded := io.Pipe()
	defer func() { _ = pack.Close() }()
	go func() {
		_, err := packfile.NewEncoder(encoded, d.objects, false).Encode(d.hashes(), 0)
		_ = encoded.CloseWithError(err)
	}()
	request.Packfile = e.watch(pack)
	report, err := session.ReceivePack(e.ctx, request)
	if report != nil && report.Error() != nil {
		return finalError{fmt.Errorf("%s refused the push (%s); check the branch's protection, or name another branch",
			e.address, redact.Message(report.Error().Error()))}
	}
	return err
}
