//go:build linux

// Package confine runs a program so that it can change nothing but its own folders, and notices when that made a
// difference to it. It needs no privilege: Landlock guards the files, and seccomp what Landlock leaves open.
package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cratequake/internal/cache/unitcache/confine/launcher"
)

// Policy says what a program may use. It may read whatever is not under Guarded.
type Policy struct {
	// Guarded are top-level folders, closed but for Own, Readable and Listable.
	Guarded []string
	// Writable are the folders that an unconfined program could write to.
	Writable []string
	// Secret are folders in which even looking for a file is a trespass.
	Secret                  []string
	Own, Readable, Listable []string
}

// Command is a program to run with no input.
type Command struct {
	Program, Dir string
	Args, Env    []string
	// Inherited become the descriptors from FirstInherited on.
	Inherited []*os.File
	Policy    Policy
	// Incurious means that the program acts on no file without opening it. That halves the calls to watch.
	Incurious bool
}

// FirstInherited is the number that the program knows Command.Inherited[0] by.
const FirstInherited = 3

// Result is how a program ended. All its processes are gone.
type Result struct {
	// Status is 128 plus the number of a signal that ended it.
	Status         int
	Stdout, Stderr []byte
	// Trespass, if set, is why the program might have done otherwise unconfined. It was ended at once.
	Trespass string
	// CPU and PeakMemory, in bytes, include the children that it waited for.
	CPU        time.Duration
	PeakMemory int64
}

const longestOutput = 16 << 20

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty"}

// Run runs the command to its end. It makes the calling process the parent of all orphans.
func Run(command Command) (result Result, err error) {
	system, err := topLevel(command.Policy.Guarded)
	if err != nil {
		return Result{}, err
	}
	policy := command.Policy
	ruleset, err := newRuleset(map[uint64][]string{
		mayRead: slices.Concat(system, policy.Readable), mayList: policy.Listable, mayAll: slices.Concat(policy.Own, devices),
	})
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = ruleset.Close() }()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return Result{}, err
	}
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Result{}, err
	}
	defer closeFD(sockets[0])

	var reading sync.WaitGroup
	stdout, outErr := capture(&reading, &result.Stdout)
	stderr, errErr := capture(&reading, &result.Stderr)
	group, err := 0, errors.Join(outErr, errErr, unix.Send(sockets[0], encodedFilter(!command.Incurious), 0))
	if err == nil {
		group, err = start(command, stdout.Fd(), stderr.Fd(), ruleset.Fd(), uintptr(sockets[1]))
	}
	_, _ = stdout.Close(), stderr.Close()
	closeFD(sockets[1])
	if err != nil {
		reading.Wait()
		return Result{}, err
	}
	watcher := newWatcher(policy, group)
	var watching sync.WaitGroup
	var watchErr error
	watching.Go(func() { watchErr = watcher.watch(sockets[0]) })
	status, usage, leftovers := reap(group)
	watching.Wait()
	reading.Wait()

	result.Status, result.Trespass = status, watcher.trespass
	result.CPU, result.PeakMemory = time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), usage.Maxrss<<10
	switch {
	case watchErr != nil:
		return result, fmt.Errorf("%w: %s", watchErr, result.Stderr)
	case result.Trespass != "":
	case leftovers:
		result.Trespass = "left a process running"
	case max(len(result.Stdout), len(result.Stderr)) >= longestOutput:
		result.Trespass = "printed too much"
	}
	return result, nil
}

func start(command Command, stdout, stderr, ruleset, socket uintptr) (int, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer func() { _ = null.Close() }()
	files := []uintptr{null.Fd(), stdout, stderr}
	for _, file := range command.Inherited {
		files = append(files, file.Fd())
	}
	// The variables travel as arguments, so that none can act on the launcher before it is confined.
	args := slices.Concat([]string{launcher.Name, strings.Repeat("-", len(files))},
		command.Env, []string{"", command.Program}, command.Args)
	return syscall.ForkExec("/proc/self/exe", args, &syscall.ProcAttr{
		Dir: command.Dir, Env: []string{"GOMAXPROCS=1"}, Files: append(files, ruleset, socket), Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

// capture returns a pipe whose contents end up in into.
func capture(reading *sync.WaitGroup, into *[]byte) (*os.File, error) {
	from, to, err := os.Pipe()
	if err == nil {
		reading.Go(func() {
			*into, _ = io.ReadAll(io.LimitReader(from, longestOutput))
			_ = from.Close()
		})
	}
	return to, err
}

// reap waits for a group's leader, and then ends the rest.
func reap(group int) (status int, usage unix.Rusage, leftovers bool) {
	wait := func(pid, options int, usage *unix.Rusage) (int, unix.WaitStatus, error) {
		for {
			var status unix.WaitStatus
			if found, err := unix.Wait4(pid, &status, options|unix.WALL, usage); !errors.Is(err, unix.EINTR) {
				return found, status, err
			}
		}
	}
	_, ended, err := wait(group, 0, &usage)
	if status = ended.ExitStatus(); err != nil || ended.Signaled() {
		status = 128 + int(ended.Signal())
	}
	for options := unix.WNOHANG; ; {
		found, _, err := wait(-group, options, nil)
		if err != nil {
			return status, usage, leftovers
		}
		if found == 0 {
			leftovers, options = true, 0
			_ = unix.Kill(-group, unix.SIGKILL)
		}
	}
}
