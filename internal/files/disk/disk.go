// Package disk tells how much room a file system has.
package disk

import "syscall"

// Space is a file system's room. Size and Files are 0 where it does not count them.
type Space struct {
	// Size, Available and Unused are bytes. Unused includes what only root may use.
	Size, Available, Unused int64
	Files, FreeFiles        uint64
}

// Of measures the file system that holds path. With an error the result is zero.
func Of(path string) (Space, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(path, &stat)
	blockSize := uint64(max(stat.Bsize, 1))
	bytes := func(blocks uint64) int64 { return int64(min(blocks, 1<<62/blockSize) * blockSize) }
	return Space{bytes(stat.Blocks), bytes(stat.Bavail), bytes(stat.Bfree), stat.Files, stat.Ffree}, err
}

// Lacks tells whether fewer bytes or files are left, of those that the file system counts.
func (s Space) Lacks(bytes int64, files uint64) bool {
	return s.Size > 0 && s.Available < bytes || s.Files > 0 && s.FreeFiles < files
}
