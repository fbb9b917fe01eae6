package gitrepo

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"cratequake/internal/files/tree"
)

// packBody holds the blob "base" and one delta of it, which must be shorter than 16 bytes.
func packBody(delta []byte) []byte {
	deflated := func(content []byte) []byte {
		var stream bytes.Buffer
		w := zlib.NewWriter(&stream)
		_, _ = w.Write(content)
		_ = w.Close()
		return stream.Bytes()
	}
	base := plumbing.ComputeHash(plumbing.BlobObject, []byte("base"))
	return slices.Concat([]byte("PACK\x00\x00\x00\x02\x00\x00\x00\x02"),
		[]byte{0x34}, deflated([]byte("base")), []byte{0x70 | byte(len(delta))}, base[:], deflated(delta))
}

func indexBody(t *testing.T, body []byte, limit packLimit) (objects int64, err error) {
	t.Helper()
	checksum, name := sha1.Sum(body), filepath.Join(t.TempDir(), "pack")
	must(t, os.WriteFile(name, slices.Concat(body, checksum[:]), 0o644))
	pack, err := os.Open(name)
	must(t, err)
	defer func() { _ = pack.Close() }()
	index, err := indexPack(t.Context(), pack, limit)
	if err != nil {
		return 0, err
	}
	return index.Count()
}

var appendOneByte = []byte{4, 5, 0x90, 4, 1, '!'}

func TestIndexRefusesADeltaThatExpandsHugely(t *testing.T) {
	limit := newPackLimit(0, false)
	if objects, err := indexBody(t, packBody(appendOneByte), limit); objects != 2 || err != nil {
		t.Errorf("got %d objects, %v", objects, err)
	}
	if _, err := indexBody(t, packBody(binary.AppendUvarint([]byte{4}, 1<<30)), limit); !errors.Is(err, tree.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func FuzzIndexPack(f *testing.F) {
	f.Add(packBody(appendOneByte))
	limit := packLimit{object: 1 << 16, total: 1 << 16, memory: 1 << 16, refusal: tree.ErrLimit}
	f.Fuzz(func(t *testing.T, body []byte) {
		if objects, err := indexBody(t, body, limit); err == nil && objects > int64(len(body)) {
			t.Errorf("found %d objects in %d bytes", objects, len(body))
		}
	})
}
