//go:build linux

package confine

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_X86_64
	sysStatAt = unix.SYS_NEWFSTATAT
)

var olderWatchedCalls = map[uint32]watched{
	unix.SYS_OPEN:    {opens, none, 0, 1, none},
	unix.SYS_STAT:    {looks, none, 0, none, none},
	unix.SYS_LSTAT:   {looks, none, 0, none, none},
	unix.SYS_ACCESS:  {looks, none, 0, none, none},
	unix.SYS_MKDIR:   {makesDir, none, 0, none, none},
	unix.SYS_CREAT:   {writes, none, 0, none, none},
	unix.SYS_UNLINK:  {writes, none, 0, none, none},
	unix.SYS_RMDIR:   {writes, none, 0, none, none},
	unix.SYS_SYMLINK: {writes, none, 1, none, none},
	unix.SYS_LINK:    {writes, none, 1, none, none},
	unix.SYS_RENAME:  {writes, none, 1, none, none},
	unix.SYS_CHMOD:   {setsMode, none, 0, 1, none},
}

var olderTimeCalls = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
