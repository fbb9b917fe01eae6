package toolchain

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"

	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
)

// archive is a component on a server. A CI build has no checksum, and its xz stream has no check of the contents,
// so damage shows only where it breaks the decoding.
type archive struct{ url, sha256 string }

const (
	largestComponent = 4 << 30 // about ten times the largest real one
	largestPadding   = 1 << 20 // tar fills its last record with zeros
)

func (m *Manager) installArchive(ctx context.Context, pinned string, part component, from archive, dir string) error {
	staging, discard, err := m.stage()
	if err != nil {
		return err
	}
	defer discard()
	packed, unpacked := filepath.Join(staging, "packed"), filepath.Join(staging, "unpacked")
	err = fetch(ctx, web, http.MethodGet, from.url, func(response *http.Response) error {
		if err := m.save(response, pinned+" "+part.String(), from, packed); err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(unpacked), os.Mkdir(unpacked, 0o755)); err != nil {
			return err
		}
		err := unpack(ctx, packed, strings.HasSuffix(from.url, ".gz"), unpacked)
		if err == nil && !part.isIn(source{layers: []string{unpacked}}) {
			err = errors.New("its main files are missing")
		}
		if err == nil {
			return nil
		}
		err = fmt.Errorf("the archive of %s cannot be unpacked: %w", part, err)
		if _, local := errors.AsType[*fs.PathError](err); from.sha256 == "" && !local {
			return fault.Transient(err)
		}
		return err
	})
	if errors.Is(err, errNotFound) {
		return fault.Input("%s is %w for %s (try builds often have only rustc, cargo and the host's library); use another toolchain", part, ErrUnavailable, pinned)
	} else if err != nil {
		return err
	}
	return moveInto(unpacked, dir)
}

func (m *Manager) save(response *http.Response, label string, from archive, to string) error {
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	sum := sha256.New()
	meter := &meter{report: m.Progress, label: label, total: response.ContentLength}
	size, err := io.Copy(io.MultiWriter(out, sum, meter), io.LimitReader(response.Body, largestComponent))
	if closeErr := out.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return err
	}
	if from.sha256 != "" && !strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), from.sha256) {
		return wrongChecksum(from.url)
	}
	if m.Progress != nil {
		m.Progress(label, size, size)
	}
	return nil
}

// meter reports every byte count but the last, which waits for the checksum.
type meter struct {
	report      func(string, int64, int64)
	label       string
	done, total int64
}

func (m *meter) Write(p []byte) (int, error) {
	if m.done += int64(len(p)); m.report != nil && m.done != m.total {
		m.report(m.label, m.done, m.total)
	}
	return len(p), nil
}

func unpack(ctx context.Context, packed string, gzipped bool, dir string) error {
	in, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer in.Close()
	// The xz decoder reads byte by byte, and is ten times slower without a buffer.
	var plain io.Reader = bufio.NewReaderSize(in, 1<<18)
	if gzipped {
		plain, err = gzip.NewReader(plain)
	} else {
		plain, err = xz.NewReader(plain)
	}
	if err != nil {
		return err
	}
	// The installer wraps a sysroot's files in two folders. Links that lead out are
	// dropped, which matters because pinning would follow them to the host's files.
	if err := tree.Untar(ctx, plain, dir, tree.Options{Strip: 2, MaxBytes: largestComponent}); err != nil {
		return err
	}
	// The end of the compressed stream, which shows that it is whole, follows that of the tar stream.
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, largestPadding)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, "share"))
}
