//go:build linux

// Package launcher is the process that confines itself and then becomes a unit's program.
//
// It starts for each unit that is compiled, so it takes over in init and imports next to nothing. With x/sys it
// would have to wait for the inits of most of the product's libraries.
package launcher

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// Name is the first argument that makes our executable a launcher. The second has one character for each
// inherited descriptor. Then come the variables, an empty argument, the program and its arguments.
//
// After the inherited descriptors come a Landlock ruleset and a socket. The socket holds a seccomp program, and
// gets that filter's listener.
const Name = "cratequake-confine"

// Package syscall is older than these.
const (
	sysLandlockRestrictSelf = 446
	setNoNewPrivileges      = 38
	setFilter               = 1
	// These ask for a listener; that a signal not fail a call which the listener has taken; and for no slow
	// defence against speculation, which the plain build has not either.
	filterFlags = 1<<3 | 1<<5 | 1<<2
)

func init() {
	if len(os.Args) < 2 || os.Args[0] != Name {
		return
	}
	step, err := launch(len(os.Args[1]), os.Args[2:])
	_, _ = os.Stderr.WriteString(step + ": " + err.Error() + "\n")
	syscall.Exit(127)
}

func launch(ruleset int, args []string) (step string, err error) {
	socket := ruleset + 1
	var steps [1024]syscall.SockFilter
	size, err := syscall.Read(socket, unsafe.Slice((*byte)(unsafe.Pointer(&steps)), unsafe.Sizeof(steps)))
	if err != nil {
		return "read the seccomp filter", err
	}
	if err := RestrictThread(uintptr(ruleset)); err != nil {
		return "enter the Landlock domain", err
	}
	program := syscall.SockFprog{Len: uint16(size / int(unsafe.Sizeof(steps[0]))), Filter: &steps[0]}
	listener, _, errno := syscall.Syscall(sysSeccomp, setFilter, filterFlags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return "install a seccomp filter", errno
	}
	if err := syscall.Sendmsg(socket, []byte{0}, syscall.UnixRights(int(listener)), nil, 0); err != nil {
		return "hand over the listener", err
	}
	syscall.CloseOnExec(ruleset)
	syscall.CloseOnExec(socket)
	variables := 0
	for args[variables] != "" {
		variables++
	}
	return args[variables+1], syscall.Exec(args[variables+1], args[variables+2:], args[:variables])
}

// RestrictThread binds the calling goroutine to its thread for good, and that thread to a Landlock ruleset.
func RestrictThread(ruleset uintptr) error {
	runtime.LockOSThread()
	if _, _, errno := syscall.Syscall6(syscall.SYS_PRCTL, setNoNewPrivileges, 1, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	if _, _, errno := syscall.Syscall(sysLandlockRestrictSelf, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
