//go:build linux

package confine

import (
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// use is what a system call does with the path or process that it names.
type use int

const (
	looks    use = iota // learns whether a path exists
	reads               // reads or runs a file
	opens               // reads or writes, as its flags say
	makesDir            // fails harmlessly if the folder is there
	writes
	setsMode
	setsTimes
	aimsAtProcess // its first argument is a process
)

// none stands for an argument that a system call lacks.
const none = -1

// watched says which arguments hold a call's folder descriptor, its path, its value (open's flags, a mode,
// times) and its AT_ flags.
type watched struct {
	use                     use
	dir, path, value, flags int
}

// watchedCalls go to the watcher. Landlock covers neither modes, times nor, before Linux 6.12, signals.
var watchedCalls = func() map[uint32]watched {
	process := watched{aimsAtProcess, none, none, none, none}
	calls := map[uint32]watched{
		unix.SYS_OPENAT:     {opens, 0, 1, 2, none},
		unix.SYS_EXECVE:     {reads, none, 0, none, none},
		unix.SYS_CHDIR:      {looks, none, 0, none, none},
		unix.SYS_STATX:      {looks, 0, 1, none, 2},
		sysStatAt:           {looks, 0, 1, none, 3},
		unix.SYS_FACCESSAT:  {looks, 0, 1, none, none},
		unix.SYS_FACCESSAT2: {looks, 0, 1, none, 3},
		unix.SYS_MKDIRAT:    {makesDir, 0, 1, none, none},
		unix.SYS_UNLINKAT:   {writes, 0, 1, none, none},
		unix.SYS_SYMLINKAT:  {writes, 1, 2, none, none},
		unix.SYS_LINKAT:     {writes, 2, 3, none, none},
		unix.SYS_RENAMEAT:   {writes, 2, 3, none, none},
		unix.SYS_RENAMEAT2:  {writes, 2, 3, none, none},
		unix.SYS_FCHMOD:     {setsMode, 0, none, 1, none},
		unix.SYS_FCHMODAT:   {setsMode, 0, 1, 2, none},
		unix.SYS_UTIMENSAT:  {setsTimes, 0, 1, 2, 3},

		unix.SYS_KILL: process, unix.SYS_TKILL: process, unix.SYS_TGKILL: process, unix.SYS_PRLIMIT64: process,
		unix.SYS_RT_SIGQUEUEINFO: process, unix.SYS_RT_TGSIGQUEUEINFO: process, unix.SYS_SCHED_SETAFFINITY: process,
	}
	maps.Copy(calls, olderWatchedCalls)
	return calls
}()

// answeredCalls get a fixed answer, chosen so that programs carry on or fall back to a watched call.
var answeredCalls = func() map[uint32]unix.Errno {
	calls := map[uint32]unix.Errno{
		// Every process stays in one group, which one signal ends.
		unix.SYS_SETPGID: 0, unix.SYS_SETSID: unix.EPERM,
		// The supervisor and other units listen on sockets.
		unix.SYS_SOCKET: unix.EACCES,
		// An access list changes a mode.
		unix.SYS_SETXATTR: unix.ENOTSUP, unix.SYS_LSETXATTR: unix.ENOTSUP, unix.SYS_FSETXATTR: unix.ENOTSUP,
		// It could fill the disk and free it again between two looks.
		unix.SYS_FALLOCATE: unix.ENOTSUP,

		unix.SYS_IO_URING_SETUP: unix.ENOSYS, unix.SYS_OPENAT2: unix.ENOSYS, unix.SYS_PIDFD_SEND_SIGNAL: unix.ENOSYS,
	}
	for _, call := range olderTimeCalls {
		calls[call] = unix.ENOSYS
	}
	return calls
}()

// firstUnknownCall and all later ones look absent, as on Linux 6.5. Some of them set modes and attributes.
const firstUnknownCall = unix.SYS_FCHMODAT2

// The requests of ioctl that, like fcntl's F_SETOWN, have the kernel signal any process.
const (
	setFileOwner   = 0x8901
	setSocketOwner = 0x8902
)

// filter is the seccomp program. Jumps count the instructions that they skip.
func filter(watchLooks bool) []unix.SockFilter {
	const numberAt, archAt, argumentsAt = 0, 4, 16
	load := func(offset int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
	}
	argument := func(i int) unix.SockFilter { return load(argumentsAt + 8*i) }
	answer := func(action uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: action} }
	fail := func(errno unix.Errno) unix.SockFilter { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	when := func(test uint16, value uint32, then ...unix.SockFilter) []unix.SockFilter {
		return append([]unix.SockFilter{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(then))}}, then...)
	}
	allow, notify := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)
	// byArgument gives one answer if an argument passes the test for any of the values, and else another.
	byArgument := func(i int, test uint16, values []uint32, then, otherwise unix.SockFilter) []unix.SockFilter {
		steps := []unix.SockFilter{argument(i)}
		for _, value := range values {
			steps = append(steps, when(test, value, then)...)
		}
		return append(steps, otherwise)
	}

	program := []unix.SockFilter{
		load(archAt), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: auditArch, Jt: 1}, answer(unix.SECCOMP_RET_KILL_PROCESS), load(numberAt),
	}
	program = append(program, when(unix.BPF_JGE, firstUnknownCall, fail(unix.ENOSYS))...)
	for number, call := range watchedCalls {
		if call.use == looks && !watchLooks {
			continue
		}
		steps := []unix.SockFilter{notify}
		if call.use == aimsAtProcess {
			steps = byArgument(0, unix.BPF_JEQ, []uint32{0}, allow, notify)
		} else if call.use == looks && call.flags != none {
			steps = byArgument(call.flags, unix.BPF_JSET, []uint32{unix.AT_EMPTY_PATH}, allow, notify)
		}
		program = append(program, when(unix.BPF_JEQ, number, steps...)...)
	}
	for number, errno := range answeredCalls {
		program = append(program, when(unix.BPF_JEQ, number, fail(errno))...)
	}
	return slices.Concat(program,
		when(unix.BPF_JEQ, unix.SYS_FCNTL,
			byArgument(1, unix.BPF_JEQ, []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE}, fail(unix.EINVAL), allow)...),
		when(unix.BPF_JEQ, unix.SYS_IOCTL,
			byArgument(1, unix.BPF_JEQ, []uint32{setFileOwner, setSocketOwner}, fail(unix.EINVAL), allow)...),
		[]unix.SockFilter{allow})
}

// encodedFilter is the program as the kernel reads it.
func encodedFilter(watchLooks bool) []byte {
	steps := filter(watchLooks)
	return unsafe.Slice((*byte)(unsafe.Pointer(&steps[0])), len(steps)*unix.SizeofSockFilter)
}
