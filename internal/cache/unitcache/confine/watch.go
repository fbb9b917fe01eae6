//go:build linux

package confine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, flags uint32
	number     uint32
	_          uint32
	_          uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// watcher answers a confined program's watched calls.
//
// A program can change a path after the watcher has read it. That gains it nothing: Landlock decides what is
// opened, and modes and times are set by the watcher itself, on a file that it holds.
type watcher struct {
	Policy
	readable map[string]bool
	group    int
	trespass string
	buffer   [unix.PathMax]byte
}

func newWatcher(policy Policy, group int) *watcher {
	w := &watcher{Policy: policy, group: group, readable: map[string]bool{}}
	for _, path := range policy.Readable {
		w.readable[path] = true
	}
	return w
}

// watch returns when the last process of the program has gone.
func (w *watcher) watch(socket int) error {
	listener, err := ReceiveDescriptor(socket)
	if err != nil {
		_ = unix.Kill(-w.group, unix.SIGKILL)
		return err
	}
	defer closeFD(listener)
	// From Linux 6.6 the program and the watcher can take turns on one core, which is several times faster.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			_ = unix.Kill(-w.group, unix.SIGKILL)
			return err
		}
		if ready[0].Revents&unix.POLLHUP != 0 {
			return nil
		}
		// Receiving and sending fail when the caller was interrupted or has died meanwhile.
		var call notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call)) != nil {
			continue
		}
		answer, trespass := w.answer(&call)
		if trespass != "" && w.trespass == "" && ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&call.id)) == nil {
			w.trespass = trespass
			_ = unix.Kill(-w.group, unix.SIGKILL)
		}
		answer.id = call.id
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
}

// ioctl is for requests that do not block, so Go's scheduler need not hear of them.
func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	for {
		if _, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != unix.EINTR {
			return asError(errno)
		}
	}
}

// ReceiveDescriptor waits for a message that hands over one descriptor.
func ReceiveDescriptor(socket int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("the program could not be confined")
}

var proceed = response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func outcome(err error) response {
	if err == nil {
		return response{}
	}
	errno := unix.EPERM
	errors.As(err, &errno)
	return response{errno: -int32(errno)}
}

func (w *watcher) answer(call *notification) (answer response, trespass string) {
	shape := watchedCalls[call.number]
	if shape.use == aimsAtProcess {
		return w.aim(int(int32(call.args[0])))
	}
	name, err := w.pathIn(call, shape)
	switch {
	case errors.Is(err, unix.EFAULT) && shape.use < setsMode:
		// Rust's library passes a null path to learn whether statx exists.
		return proceed, ""
	case err != nil:
		return outcome(err), "hid a path: " + err.Error()
	case shape.use == setsMode || shape.use == setsTimes:
		return w.setAttribute(call, shape, name)
	case shape.use == opens:
		if shape.use = reads; call.args[shape.value]&unix.O_PATH != 0 {
			shape.use = looks
		} else if call.args[shape.value]&(unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC) != 0 {
			shape.use = writes
		}
	}
	if resolved, allowed := w.allows(shape.use, name); !allowed {
		return outcome(unix.EACCES), "used " + resolved
	}
	return proceed, ""
}

func (w *watcher) aim(pid int) (response, string) {
	group, err := -pid, error(nil)
	if pid > 0 {
		group, err = unix.Getpgid(pid)
	}
	switch {
	case err != nil:
		return outcome(err), ""
	case group != w.group:
		return outcome(unix.EPERM), "tried to access another process"
	}
	return proceed, ""
}

// pathIn returns a path by which the watcher reaches what the call names.
func (w *watcher) pathIn(call *notification, shape watched) (string, error) {
	process, name := "/proc/"+strconv.Itoa(int(call.pid)), ""
	if shape.path != none && (call.args[shape.path] != 0 || shape.use != setsTimes) {
		text, err := w.text(int(call.pid), call.args[shape.path])
		if err != nil {
			return "", err
		}
		if rest, ok := strings.CutPrefix(text, "/proc/self/"); ok {
			return process + "/" + rest, nil
		} else if strings.HasPrefix(text, "/") {
			return text, nil
		}
		name = "/" + text
	}
	if shape.dir == none || int32(call.args[shape.dir]) == unix.AT_FDCWD {
		return process + "/cwd" + name, nil
	}
	return process + "/fd/" + strconv.Itoa(int(int32(call.args[shape.dir]))) + name, nil
}

// text reads a C string from a process. Few are long, and the page after a short one may not exist.
func (w *watcher) text(pid int, address uint64) (string, error) {
	for _, size := range []int{256, len(w.buffer)} {
		n, err := readMemory(pid, address, w.buffer[:size])
		if err != nil {
			return "", err
		}
		if text, _, found := bytes.Cut(w.buffer[:n], []byte{0}); found {
			return string(text), nil
		}
	}
	return "", unix.ENAMETOOLONG
}

func readMemory(pid int, address uint64, into []byte) (int, error) {
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.ENOSYS) {
		return n, err
	}
	// Older engines forbid that call.
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/mem", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer closeFD(fd)
	if n, err = unix.Pread(fd, into, int64(address)); err != nil {
		return 0, unix.EFAULT
	}
	return n, nil
}

// allows tells whether a call will go as it would unconfined, whoever the subject is.
func (w *watcher) allows(what use, name string) (resolved string, allowed bool) {
	plain := !strings.HasPrefix(name, "/proc/") && !strings.Contains(name, "..")
	if plain && !under(name, w.Guarded) && !under(name, w.Writable) {
		return name, true
	}
	// Most opens are the loader's and the linker's searches, which find nothing.
	if plain && (what == looks || what == reads && errors.Is(unix.Access(name, unix.F_OK), unix.ENOENT)) {
		return name, !w.isSecret(name)
	}
	resolved, exists := resolve(name, what != writes)
	switch {
	case w.isSecret(resolved):
		return resolved, false
	case what == looks || what == makesDir && exists:
		return resolved, true
	case what == reads:
		return resolved, !exists || resolved != "/" && !under(resolved, w.Guarded) || w.mayRead(resolved)
	}
	return resolved, under(path.Dir(resolved), w.Own) || !under(resolved, w.Writable)
}

// isSecret spares the secret folders themselves: every shell looks at the one in PWD as it starts.
func (w *watcher) isSecret(name string) bool {
	return under(name, w.Secret) && !slices.Contains(w.Secret, strings.TrimRight(name, "/"))
}

func (w *watcher) mayRead(name string) bool {
	for above := name; len(above) > 1; above = path.Dir(above) {
		if w.readable[above] {
			return true
		}
	}
	return under(name, w.Own) || slices.Contains(w.Listable, name)
}

// resolve follows the links in as much of a path as exists.
func resolve(name string, followLast bool) (resolved string, exists bool) {
	flags := unix.O_NOFOLLOW
	if followLast {
		flags = 0
	}
	if fd, resolved, err := hold(name, flags); err == nil {
		closeFD(fd)
		return resolved, true
	}
	dir, last := path.Split(strings.TrimRight(name, "/"))
	if dir == "" {
		return name, false
	}
	resolved, _ = resolve(dir, true)
	return path.Join(resolved, last), false
}

// hold opens a file without reading it, and says where it really is.
func hold(name string, flags int) (fd int, resolved string, err error) {
	if fd, err = unix.Open(name, unix.O_PATH|unix.O_CLOEXEC|flags, 0); err != nil {
		return 0, "", err
	}
	if resolved, err = os.Readlink(held(fd)); err != nil {
		closeFD(fd)
	}
	return fd, resolved, err
}

func held(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// setAttribute sets a mode or times on the program's behalf, if the file is its own.
func (w *watcher) setAttribute(call *notification, shape watched, name string) (response, string) {
	flags := 0
	if shape.flags != none && call.args[shape.path] != 0 && call.args[shape.flags]&unix.AT_SYMLINK_NOFOLLOW != 0 {
		flags = unix.O_NOFOLLOW
	}
	fd, resolved, err := hold(name, flags)
	if err != nil {
		return outcome(err), ""
	}
	defer closeFD(fd)
	if !under(resolved, w.Own) {
		var disk unix.Statfs_t
		if unix.Fstatfs(fd, &disk) == nil && disk.Flags&unix.ST_RDONLY != 0 {
			return outcome(unix.EROFS), ""
		}
		return outcome(unix.EPERM), "changed " + resolved
	}
	value := call.args[shape.value]
	if shape.use == setsMode {
		return outcome(unix.Chmod(held(fd), uint32(value))), ""
	}
	times := [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if value != 0 {
		if _, err := readMemory(int(call.pid), value, unsafe.Slice((*byte)(unsafe.Pointer(&times)), unsafe.Sizeof(times))); err != nil {
			return outcome(err), ""
		}
	}
	return outcome(unix.UtimesNanoAt(unix.AT_FDCWD, held(fd), times[:], 0)), ""
}

// under tells whether a path is one of the folders or lies in one.
func under(name string, folders []string) bool {
	for _, folder := range folders {
		if rest, ok := strings.CutPrefix(name, folder); ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	return false
}
