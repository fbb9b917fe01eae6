package disk

import (
	"os"
	"syscall"
)

func allocate(file *os.File, bytes int64) error {
	return syscall.Fallocate(int(file.Fd()), 0, 0, bytes)
}
