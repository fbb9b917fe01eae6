package fleet

import (
	"encoding/json"
	"io"
	"os"

	"cratequake/internal/files/atomicfile"
)

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	return unpack[T](data)
}

func writeJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(path, append(text, '\n'))
}

func writeFile(path string, data []byte) error { return fillFile(path, atomicfile.Bytes(data)) }

func fillFile(path string, fill func(io.Writer) error) error {
	return atomicfile.WriteDurably(path, atomicfile.Private, fill)
}
