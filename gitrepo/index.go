package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"cratequake/internal/files/tree"
)

const (
	listingAllowance = 64 << 20  // for commits and trees, which are not part of the source's size
	bytesPerObject   = 256       // about what indexing keeps in memory for each
	historyExpansion = 32        // all versions of all files, against the limit for one version
	deltaMemory      = 512 << 20 // git makes no delta of a larger file
	longestChain     = 4095      // of deltas, as in git
)

// packLimit bounds what a pack may expand to.
type packLimit struct {
	object  int64 // also bounds the pack as it is sent
	total   int64
	memory  int64
	refusal error
}

func newPackLimit(maxBytes int64, history bool) packLimit {
	if maxBytes <= 0 || history && maxBytes < tree.DefaultMaxBytes {
		maxBytes = tree.DefaultMaxBytes
	}
	size := min(maxBytes, 1<<50) + listingAllowance
	limit := packLimit{object: size, total: size, memory: max(deltaMemory, size/4), refusal: tree.TooLarge(maxBytes)}
	if history {
		limit.total *= historyExpansion
	}
	return limit
}

// indexer names the objects of a pack. It stands in for go-git's parser, which has no limits and holds
// each object in memory: a pack of 2 MB would take gigabytes. Here only deltas and their bases are held.
type indexer struct {
	scanner  *packfile.Scanner
	limit    packLimit
	expanded int64
	index    idxfile.Writer
	// The deltas that wait for their base, which they name by its offset or by its hash.
	byOffset map[int64][]packedObject
	byHash   map[plumbing.Hash][]packedObject
}

type packedObject struct {
	offset, size int64
	crc          uint32
	kind         plumbing.ObjectType
	hash         plumbing.Hash
}

var errBadPack = errors.New("the server sent a damaged pack")

func indexPack(ctx context.Context, pack *os.File, limit packLimit) (*idxfile.MemoryIndex, error) {
	checksum, err := verifyPack(pack)
	if err != nil {
		return nil, err
	}
	x := &indexer{
		scanner: packfile.NewScanner(pack), limit: limit,
		byOffset: map[int64][]packedObject{}, byHash: map[plumbing.Hash][]packedObject{},
	}
	whole, err := x.scan(ctx)
	if err != nil {
		return nil, err
	}
	for _, object := range whole {
		if err := x.add(ctx, object, nil, 0, 0); err != nil {
			return nil, err
		}
	}
	if len(x.byOffset)+len(x.byHash) > 0 {
		return nil, errBadPack
	}
	if err := x.index.OnFooter(checksum); err != nil {
		return nil, err
	}
	return x.index.Index()
}

// verifyPack compares a pack with the checksum that ends it, and rewinds it.
func verifyPack(pack *os.File) (checksum plumbing.Hash, err error) {
	length, err := pack.Seek(-int64(len(checksum)), io.SeekEnd)
	if err != nil {
		return checksum, errBadPack
	}
	if _, err := io.ReadFull(pack, checksum[:]); err != nil {
		return checksum, err
	}
	actual := sha1.New()
	if _, err := io.Copy(actual, io.NewSectionReader(pack, 0, length)); err != nil {
		return checksum, err
	}
	if !bytes.Equal(actual.Sum(nil), checksum[:]) {
		return checksum, errBadPack
	}
	_, err = pack.Seek(0, io.SeekStart)
	return checksum, err
}

// scan reads the pack once. It hashes and returns the objects that are stored whole, and queues the deltas.
func (x *indexer) scan(ctx context.Context) (whole []packedObject, err error) {
	_, count, err := x.scanner.Header()
	if err != nil {
		return nil, err
	}
	if int64(count)*bytesPerObject > x.limit.object {
		return nil, x.limit.refusal
	}
	if err := x.index.OnHeader(count); err != nil {
		return nil, err
	}
	for range count {
		header, err := x.scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(ctx.Err(), x.count(header.Length)); err != nil {
			return nil, err
		}
		object := packedObject{offset: header.Offset, size: header.Length, kind: header.Type}
		hasher := plumbing.NewHasher(header.Type, header.Length)
		if _, object.crc, err = x.scanner.NextObject(hasher); err != nil {
			return nil, err
		}
		switch header.Type {
		case plumbing.OFSDeltaObject:
			x.byOffset[header.OffsetReference] = append(x.byOffset[header.OffsetReference], object)
		case plumbing.REFDeltaObject:
			x.byHash[header.Reference] = append(x.byHash[header.Reference], object)
		default:
			object.hash = hasher.Sum()
			whole = append(whole, object)
		}
	}
	return whole, nil
}

func (x *indexer) count(size int64) error {
	if size < 0 || size > min(x.limit.object, x.limit.total-x.expanded) {
		return x.limit.refusal
	}
	x.expanded += size
	return nil
}

// add indexes an object and the deltas that build on it. Content is nil for an object that is stored whole.
// Held is the memory that its bases still take.
func (x *indexer) add(ctx context.Context, base packedObject, content []byte, held int64, depth int) (err error) {
	x.index.Add(base.hash, uint64(base.offset), base.crc)
	deltas := append(x.byOffset[base.offset], x.byHash[base.hash]...)
	delete(x.byOffset, base.offset)
	delete(x.byHash, base.hash)
	if len(deltas) == 0 {
		return nil
	}
	if depth >= longestChain {
		return errBadPack
	}
	if content == nil {
		if content, err = x.inflate(base, held); err != nil {
			return err
		}
	}
	held += int64(len(content))
	for i, delta := range deltas {
		result, err := x.apply(delta, content, held)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if i == len(deltas)-1 { // a long chain needs only its last link in memory
			held, content = held-int64(len(content)), nil
		}
		delta.kind, delta.hash = base.kind, plumbing.ComputeHash(base.kind, result)
		if err := x.add(ctx, delta, result, held, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (x *indexer) inflate(object packedObject, held int64) ([]byte, error) {
	if object.size > x.limit.memory-held {
		return nil, x.limit.refusal
	}
	if _, err := x.scanner.SeekObjectHeader(object.offset); err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, object.size+bytes.MinRead))
	_, _, err := x.scanner.NextObject(content)
	return content.Bytes(), err
}

func (x *indexer) apply(delta packedObject, base []byte, held int64) ([]byte, error) {
	steps, err := x.inflate(delta, held)
	if err != nil {
		return nil, err
	}
	// A delta starts with the sizes of its base and of its result.
	sizes := bytes.NewReader(steps)
	_, baseErr := binary.ReadUvarint(sizes)
	size, err := binary.ReadUvarint(sizes)
	if baseErr != nil || err != nil {
		return nil, errBadPack
	}
	if size > uint64(x.limit.memory-held-delta.size) {
		return nil, x.limit.refusal
	}
	if err := x.count(int64(size)); err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, steps)
}
