package tree

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// unlockFolder lets a folder's owner look into it. It works on the open folder, since the build
// may put a link to a file of the host in its place at any moment.
func unlockFolder(parent int, name string) (restore func()) {
	fd, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	const modeBits = 0o7777
	opened := "/proc/self/fd/" + strconv.Itoa(fd)
	var before, after unix.Stat_t
	unlocked := unix.Fstat(fd, &before) == nil && unix.Chmod(opened, before.Mode&modeBits|ownerLooks) == nil
	return func() {
		if unlocked && unix.Fstat(fd, &after) == nil && after.Mode == before.Mode|ownerLooks {
			_ = unix.Chmod(opened, before.Mode&modeBits)
		}
		_ = unix.Close(fd)
	}
}
