// Package compress sets up zstd to need little memory. Only bad options make zstd's constructors fail, so their errors are dropped.
package compress

import (
	"io"

	"github.com/klauspost/compress/zstd"
)

var (
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(Fast), zstd.WithEncoderConcurrency(2))
	decoder, _ = zstd.NewReader(nil)
)

// Pack compresses data, with a checksum by which Unpack detects damage.
func Pack(data []byte) []byte { return encoder.EncodeAll(data, nil) }

// Unpack reverses Pack.
func Unpack(packed []byte) ([]byte, error) { return decoder.DecodeAll(packed, nil) }

// Levels for Writer.
const (
	Fast  = zstd.SpeedFastest
	Small = zstd.SpeedDefault
)

// Writer compresses a stream, which Close completes.
func Writer(to io.Writer, level zstd.EncoderLevel) io.WriteCloser {
	writer, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return writer
}

// Reader decompresses a stream. It refuses one that needs more memory than the zstd command allows.
func Reader(packed io.Reader) io.ReadCloser {
	reader, _ := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	return reader.IOReadCloser()
}
