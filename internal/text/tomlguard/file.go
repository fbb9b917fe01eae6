package tomlguard

import (
	"fmt"

	"github.com/BurntSushi/toml"

	"cratequake/internal/files/fileio"
)

// DecodeFile is the decoder's function of that name, for a file of at most 8 MiB that passes Check.
func DecodeFile[T any](path string, into *T) error {
	text, err := fileio.ReadAtMost(path, 8<<20)
	if err != nil {
		return err
	}
	if err := Check(string(text)); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	return toml.Unmarshal(text, into)
}
