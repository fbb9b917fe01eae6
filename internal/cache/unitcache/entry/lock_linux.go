package entry

import "golang.org/x/sys/unix"

// lockOpenFile takes a lock that belongs to the open file, and not to the process.
const lockOpenFile = unix.F_OFD_SETLK
