package wire

import (
	"io"
	"os"

	"cratequake/internal/files/atomicfile"
)

// ReadJSON reads a file of JSON, which may be compressed.
func ReadJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	return unpack[T](data)
}

// WriteFile is FillFile for contents that are at hand.
func WriteFile(path string, data []byte) error { return FillFile(path, atomicfile.Bytes(data)) }

// FillFile replaces a private file, whole and durably.
func FillFile(path string, fill func(io.Writer) error) error {
	return atomicfile.WriteDurably(path, atomicfile.Private, fill)
}
