package disk

import (
	"errors"
	"os"

	"cratequake/internal/fault"
)

// A disk with less than this left counts as full. A program that fails for want of space deletes its output,
// so a little is free again afterwards.
const (
	reserveBytes = 32 << 20
	reserveFiles = 100
)

// Fits tells whether the file system that holds dir could take this many bytes without being full.
func Fits(dir string, bytes int64) bool {
	space, _ := Of(dir)
	return !space.Lacks(reserveBytes+bytes, reserveFiles)
}

// IsFull measures the file system that holds dir. It also tries to take space there, which alone shows a spent quota.
func IsFull(dir string) bool {
	if !Fits(dir, 0) {
		return true
	}
	probe, err := os.CreateTemp(dir, ".probe-")
	if err == nil {
		err = errors.Join(os.Remove(probe.Name()), allocate(probe, reserveBytes/2), probe.Close())
	}
	return fault.IsNoSpace(err)
}
