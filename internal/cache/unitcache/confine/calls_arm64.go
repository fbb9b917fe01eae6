//go:build linux

package confine

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_AARCH64
	sysStatAt = unix.SYS_FSTATAT
)

// This architecture never had the calls that take no folder descriptor.
var (
	olderWatchedCalls map[uint32]watched
	olderTimeCalls    []uint32
)
