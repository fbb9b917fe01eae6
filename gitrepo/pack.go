package gitrepo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"cratequake/internal/tree"
)

const (
	listingAllowance = 64 << 20 // for commits and trees, which are not part of the source's size
	bytesPerObject   = 256      // about what indexing keeps in memory for each
	historyExpansion = 32       // all versions of all files, against the limit for one version
)

// wish is what to ask a server for.
type wish struct {
	tips     []plumbing.Hash
	history  bool
	unlisted bool // the tip is a guess, which the server may turn down
}

// download adds one pack to the mirror. It offers the server no commit of ours to build on:
// that would save little on a single commit, and make packs depend on each other.
func (r *mirror) download(e *exchange, session transport.UploadPackSession, refs *packp.AdvRefs, w wish) error {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Wants = w.tips
	if !w.history && refs.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	response, err := session.UploadPack(e.ctx, request)
	if err != nil {
		return err
	}
	if e.address.isHTTP() { // elsewhere the response is the session, which our caller ends
		defer func() { _ = response.Close() }()
	}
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
	if err := limit.check(e.ctx, pack); err != nil {
		return err
	}
	if err := r.adopt(pack, response.Shallows); err != nil {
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

// adopt indexes a pack and moves it into place. The pack goes last, since readers look for packs.
func (r *mirror) adopt(pack *os.File, withoutParents []plumbing.Hash) error {
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var indexer idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(pack), &indexer)
	if err != nil {
		return err
	}
	checksum, err := parser.Parse()
	if err != nil {
		return err
	}
	index, err := indexer.Index()
	if err != nil {
		return err
	}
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
	name := filepath.Join(r.dir, "objects", "pack", "pack-"+checksum.String())
	if err := os.WriteFile(name+".idx", encoded.Bytes(), 0o644); err != nil {
		return err
	}
	defer r.reopen()
	return os.Rename(pack.Name(), name+".pack")
}

// packLimit refuses a pack that expands hugely before go-git, which indexes in memory, sees it.
type packLimit struct {
	object  int64 // also bounds the pack as it is sent
	total   int64
	refusal error
}

func newPackLimit(maxBytes int64, history bool) packLimit {
	if maxBytes <= 0 || history && maxBytes < tree.DefaultMaxBytes {
		maxBytes = tree.DefaultMaxBytes
	}
	limit := packLimit{object: min(maxBytes, 1<<50) + listingAllowance, refusal: tree.TooLarge(maxBytes)}
	limit.total = limit.object
	if history {
		limit.total *= historyExpansion
	}
	return limit
}

func (l packLimit) check(ctx context.Context, pack *os.File) error {
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if int64(count)*bytesPerObject > l.object {
		return l.refusal
	}
	var total int64
	for range count {
		header, err := scanner.NextObjectHeader()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if header.Length > min(l.object, l.total-total) {
			return l.refusal
		}
		var start deltaStart
		if _, _, err := scanner.NextObject(&start); err != nil {
			return err
		}
		size := uint64(header.Length)
		if header.Type.IsDelta() {
			size = max(size, start.resultSize())
		}
		if size > uint64(min(l.object, l.total-total)) {
			return l.refusal
		}
		total += int64(size)
	}
	return nil
}

// deltaStart keeps the first bytes of an object. In a delta they give the sizes of its base and its result.
type deltaStart []byte

func (d *deltaStart) Write(p []byte) (int, error) {
	*d = append(*d, p[:min(len(p), 2*binary.MaxVarintLen64-len(*d))]...)
	return len(p), nil
}

func (d *deltaStart) resultSize() uint64 {
	sizes := bytes.NewReader(*d)
	_, baseErr := binary.ReadUvarint(sizes)
	size, err := binary.ReadUvarint(sizes)
	if baseErr != nil || err != nil {
		return 1 << 63
	}
	return size
}
