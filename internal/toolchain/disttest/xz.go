package disttest

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
)

const largestChunk = 1 << 16

// storedXZ writes a valid xz stream of one block, in LZMA2's uncompressed chunks.
// Compressing a toolchain would take minutes, and no xz library offers to skip that.
type storedXZ struct {
	out          io.Writer
	size, packed uint64
}

var (
	xzFlags = []byte{0, 0} // as in Rust's own archives, blocks have no check
	// Its own size, one filter, which is LZMA2 with a 64 KiB dictionary, and padding.
	xzBlockHeader = withCRC([]byte{2, 0, 0x21, 1, 8, 0, 0, 0})
)

func withCRC(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
}

func padding(size uint64) []byte { return make([]byte, -size&3) }

func (x *storedXZ) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, largestChunk) {
		header := []byte{2}
		if x.size == 0 {
			// The first chunk resets the dictionary.
			header = slices.Concat([]byte("\xfd7zXZ\x00"), withCRC(xzFlags), xzBlockHeader, []byte{1})
		}
		for _, part := range [][]byte{binary.BigEndian.AppendUint16(header, uint16(len(chunk)-1)), chunk} {
			if _, err := x.out.Write(part); err != nil {
				return 0, err
			}
		}
		x.size += uint64(len(chunk))
		x.packed += uint64(len(chunk)) + 3
	}
	return len(data), nil
}

// Close ends a stream to which something was written.
func (x *storedXZ) Close() error {
	block := uint64(len(xzBlockHeader)) + x.packed + 1
	blockEnd := append([]byte{0}, padding(block)...)
	index := binary.AppendUvarint(binary.AppendUvarint([]byte{0, 1}, block), x.size)
	index = withCRC(append(index, padding(uint64(len(index)))...))
	footer := append(binary.LittleEndian.AppendUint32(nil, uint32(len(index)/4-1)), xzFlags...)
	footerCRC := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(footer))
	_, err := x.out.Write(slices.Concat(blockEnd, index, footerCRC, footer, []byte("YZ")))
	return err
}
