package fault

import (
	"errors"
	"syscall"
)

// IsNoSpace tells whether a disk, or the user's quota on it, is full.
func IsNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// IsShortage tells whether the machine ran out of something other than space, or its disk failed.
func IsShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.ENOMEM || errno == syscall.EIO || errno == syscall.EROFS
}
