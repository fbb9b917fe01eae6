package compress

import (
	"bufio"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Format is a way of packing files.
type Format struct {
	// Name completes "the file is". Reader is a command that prints the contents.
	Name, Reader string

	at    int
	magic string
}

var (
	gzipFormat = Format{"compressed with gzip", "zcat", 0, "\x1f\x8b"}
	zstdFormat = Format{"compressed with zstd", "zstdcat", 0, "\x28\xb5\x2f\xfd"}

	formats = []Format{
		gzipFormat, zstdFormat,
		{"compressed with xz", "xzcat", 0, "\xfd7zXZ\x00"},
		{"compressed with lzma", "lzcat", 0, "\x5d\x00\x00"},
		{"compressed with bzip2", "bzcat", 4, "1AY&SY"},
		{"compressed with lz4", "lz4cat", 0, "\x04\x22\x4d\x18"},
		{"a zip archive", "`unzip -p`", 0, "PK\x03\x04"},
		{"a 7z archive", "`7z x -so`", 0, "7z\xbc\xaf\x27\x1c"},
		{"a tar archive", "`tar -xOf`", 257, "ustar\x00"},
		{"a tar archive", "`tar -xOf`", 257, "ustar  \x00"},
	}
)

// HeadSize is as much of a file as FormatOf needs.
const HeadSize = 512

// FormatOf recognises a packed file by its start.
func FormatOf(head string) (Format, bool) {
	for _, format := range formats {
		if len(head) > format.at && strings.HasPrefix(head[format.at:], format.magic) {
			return format, true
		}
	}
	return Format{}, false
}

// Unpacked undoes gzip and zstd, and passes on anything else. It goes by the content, since browsers unpack downloads
// without renaming them.
func Unpacked(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(len(zstdFormat.magic))
	switch format, _ := FormatOf(string(head)); {
	case format == gzipFormat:
		return gzip.NewReader(buffered)
	case format == zstdFormat:
		return Reader(buffered), nil
	case err != nil && err != io.EOF:
		return nil, err
	}
	return io.NopCloser(buffered), nil
}
