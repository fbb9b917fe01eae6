package tree

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Room in the stream for one entry's headers and padding, with the longest name and link target.
const entryOverhead = 16 << 10

// Untar unpacks a tar stream, already decompressed, into dst.
// It refuses the whole archive if a name is absolute or holds "..".
func Untar(ctx context.Context, r io.Reader, dst string, o Options) error {
	w, err := NewWriter(dst, o)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	// Headers can expand without end too, and never reach the Writer.
	stream := &boundedReader{ctx: ctx, source: r, left: min(w.options.MaxBytes, 1<<62) + entryOverhead, refuse: w.tooLarge}
	archive := tar.NewReader(stream)
	for entries := 0; ; entries++ {
		stream.left += entryOverhead
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return w.Finish(ctx)
		case errors.Is(err, ErrLimit):
			return err
		case err != nil:
			return fmt.Errorf("reading the archive: %w", err)
		case (entries-o.Strip)/2 > w.options.MaxFiles: // files and folders, however often repeated
			return w.tooMany("files")
		}
		if err := w.tarEntry(ctx, header, archive); err != nil {
			return err
		}
	}
}

func (w *Writer) tarEntry(ctx context.Context, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := stripped(header.Name, w.options.Strip)
	if err != nil || name == "." {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return w.Folder(name)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return w.File(ctx, name, header.Mode&0o111 != 0, header.Size, content)
	case tar.TypeSymlink:
		return w.Link(ctx, name, header.Linkname)
	case tar.TypeLink:
		return w.copyEarlier(ctx, name, header.Linkname)
	}
	w.Logf("left out %q: it is not a file, folder or link", name)
	return nil
}

// copyEarlier stands in for a hard link, so that the bytes count and a later edit changes one file.
func (w *Writer) copyEarlier(ctx context.Context, name, target string) error {
	earlier, err := stripped(target, w.options.Strip)
	if err != nil || earlier == name {
		return err
	}
	info, err := w.root.Lstat(earlier)
	if err != nil || !info.Mode().IsRegular() {
		w.Logf("dropped the hard link %q: the archive holds no file %q", name, target)
		return nil
	}
	file, err := w.root.Open(earlier)
	if err != nil {
		return writeError(name, err)
	}
	defer func() { _ = file.Close() }()
	return w.File(ctx, name, isExecutable(info), info.Size(), file)
}

func stripped(name string, folders int) (string, error) {
	name, err := cleanName(name)
	for range folders {
		_, name, _ = strings.Cut(name, "/")
	}
	return path.Clean(name), err
}
