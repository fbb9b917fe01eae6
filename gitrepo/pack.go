package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// packRequest is what to ask a server for.
type packRequest struct {
	tips     []plumbing.Hash
	history  bool
	unlisted bool // the tip is a guess, which the server may turn down
}

// download adds one pack to the mirror. It offers the server no commit of ours to build on:
// that would save little on a single commit, and make packs depend on each other.
func (r *mirror) download(e *exchange, session transport.UploadPackSession, refs *packp.AdvRefs, w packRequest) error {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Wants = w.tips
	if !w.history && refs.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	// Azure DevOps insists on this, and go-git hides whether a server offers it. With no commits to offer, it changes nothing else.
	// Only go-git's own server lacks it.
	if agent := strings.Join(refs.Capabilities.Get(capability.Agent), ""); !strings.HasPrefix(agent, "go-git") {
		if err := request.Capabilities.Set(capability.MultiACKDetailed); err != nil {
			return err
		}
	}
	transfer, abandon := context.WithCancel(e.ctx)
	defer abandon()
	response, err := session.UploadPack(transfer, request)
	if err != nil {
		return err
	}
	defer func() {
		// Only a failed read makes go-git end a local git process that has more to say.
		abandon()
		_, _ = io.Copy(io.Discard, response)
		if e.address.isHTTP() { // elsewhere the response is the session, which our caller ends
			_ = response.Close()
		}
	}()
	var stream io.Reader = e.watch(response)
	switch {
	case request.Capabilities.Supports(capability.Sideband64k):
		stream = sideband.NewDemuxer(sideband.Sideband64k, stream)
	case request.Capabilities.Supports(capability.Sideband):
		stream = sideband.NewDemuxer(sideband.Sideband, stream)
	}
	pack, err := r.incomingPack()
	if err != nil {
		return err
	}
	defer func() { _ = pack.Close(); _ = os.Remove(pack.Name()) }()
	limit := newPackLimit(r.maxBytes, request.Depth.IsZero())
	if size, err := io.Copy(pack, io.LimitReader(stream, limit.object+1)); err != nil {
		return err
	} else if size > limit.object {
		return limit.refusal
	}
	e.watchdog.Stop()
	index, err := indexPack(e.ctx, pack, limit)
	if err != nil {
		return err
	}
	if err := r.adopt(pack, index, response.Shallows); err != nil {
		return err
	}
	for _, tip := range w.tips {
		if found, err := r.has(tip); err == nil && !found {
			return fmt.Errorf("the server left %s out of its answer", tip)
		}
	}
	return nil
}

// incomingPack lays out the repository, and writes over whatever a killed download left.
func (r *mirror) incomingPack() (*os.File, error) {
	for _, folder := range []string{"objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(r.dir, folder), 0o755); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(filepath.Join(r.dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o644); err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(r.dir, "incoming.pack"))
}

// adopt moves a pack into place. The pack goes last, since readers look for packs.
func (r *mirror) adopt(pack *os.File, index *idxfile.MemoryIndex, withoutParents []plumbing.Hash) error {
	var encoded bytes.Buffer
	if _, err := idxfile.NewEncoder(&encoded).Encode(index); err != nil {
		return err
	}
	// Only git itself reads this list, should someone look into the mirror.
	shallow, _ := r.objects.Shallow()
	shallow = append(shallow, withoutParents...)
	plumbing.HashesSort(shallow)
	if err := r.objects.SetShallow(slices.Compact(shallow)); err != nil {
		return err
	}
	name := filepath.Join(r.dir, "objects", "pack", "pack-"+plumbing.Hash(index.PackfileChecksum).String())
	if err := os.WriteFile(name+".idx", encoded.Bytes(), 0o644); err != nil {
		return err
	}
	defer r.reopen()
	return os.Rename(pack.Name(), name+".pack")
}
