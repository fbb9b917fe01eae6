package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func openNameless(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func renameIfAbsent(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }
