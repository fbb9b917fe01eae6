package toolchain

import (
	"archive/tar"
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
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"

	"cratequake/internal/fault"
)

// archive is a component on a server. Without a checksum, only the compression's own check guards it.
type archive struct{ url, sha256 string }

// About ten times the largest real component.
const (
	largestComponent = 4 << 30
	mostEntries      = 100_000
)

func (m *Manager) installArchive(ctx context.Context, pinned string, part component, from archive, dir string) error {
	staging, discard, err := m.stage(ctx)
	if err != nil {
		return err
	}
	defer discard()
	packed, unpacked := filepath.Join(staging, "packed"), filepath.Join(staging, "unpacked")
	err = retry(ctx, func() error {
		if err := m.save(ctx, pinned+" "+part.String(), from, packed); err != nil {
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
			return retryable{error: err}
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

func (m *Manager) save(ctx context.Context, label string, from archive, to string) error {
	return request(ctx, http.MethodGet, from.url, func(response *http.Response) error {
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
	})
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

type interruptible struct {
	io.Reader
	stopped func() error
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.stopped(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

func unpack(ctx context.Context, packed string, gzipped bool, dir string) error {
	in, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer in.Close()
	// The xz decoder reads byte by byte, and is ten times slower without a buffer.
	var plain io.Reader = bufio.NewReaderSize(interruptible{in, ctx.Err}, 1<<18)
	if gzipped {
		plain, err = gzip.NewReader(plain)
	} else {
		plain, err = xz.NewReader(plain)
	}
	if err != nil {
		return err
	}
	bounded := &io.LimitedReader{R: plain, N: largestComponent}
	if err = untar(tar.NewReader(bounded), dir); err == nil {
		// The compression's checksum follows the end of the tar stream.
		_, err = io.Copy(io.Discard, bounded)
	}
	if bounded.N == 0 {
		return fmt.Errorf("it holds more than %d GiB", largestComponent>>30)
	}
	return err
}

// sysrootPath drops the installer's two outer folders. It is empty for the installer's own files and for manuals.
func sysrootPath(name string) string {
	parts := strings.SplitN(path.Clean(name), "/", 3)
	if len(parts) < 3 || parts[2] == "manifest.in" || strings.HasPrefix(parts[2]+"/", "share/") {
		return ""
	}
	return parts[2]
}

func untar(entries *tar.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var symlinks []string
	for count := 0; ; count++ {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return checkSymlinks(root, symlinks)
		case err != nil:
			return err
		case count == mostEntries:
			return fmt.Errorf("it holds more than %d files", mostEntries)
		case !filepath.IsLocal(header.Name):
			return fmt.Errorf("%q leads out of it", header.Name)
		}
		name := sysrootPath(header.Name)
		if name == "" {
			continue
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeReg:
			err = writeEntry(root, name, header, entries)
		case tar.TypeLink:
			err = root.Link(sysrootPath(header.Linkname), name)
		case tar.TypeSymlink:
			symlinks = append(symlinks, name)
			err = root.Symlink(header.Linkname, name)
		}
		if err != nil {
			return err
		}
	}
}

// checkSymlinks refuses links that lead out, since pinning would follow them to the host's files.
func checkSymlinks(root *os.Root, symlinks []string) error {
	for _, name := range symlinks {
		_, err := root.Stat(name)
		if errors.Is(err, fs.ErrNotExist) {
			err = root.Remove(name)
		}
		if err != nil {
			return fmt.Errorf("the link %q leads out of it: %w", name, err)
		}
	}
	return nil
}

func writeEntry(root *os.Root, name string, header *tar.Header, body io.Reader) error {
	mode := fs.FileMode(0o644)
	if header.Mode&0o111 != 0 {
		mode = 0o755
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, body)
	return errors.Join(err, out.Chmod(mode), out.Close())
}
