package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"cratequake/internal/wait"
)

// The exit statuses by which the supervisor says that a limit made the command fail.
const (
	statusMemory    = 250
	statusProcesses = 251
)

// supervisor is the container's first process. It starts the command at a line on its input. That input closes when
// cratequake dies, even by SIGKILL, and it then ends the command. It also reads the cgroup's counters (v2, then v1),
// because Docker reports no hit of the process limit and its memory event can arrive after the exit. It uses builtins
// only: it may be unable to fork.
var supervisor = fmt.Sprintf(`
read -r _ || exit 137
exec 3<&0 0</dev/null
(read -r _ <&3; kill -9 -1) >/dev/null 2>&1 &
"$@" 3<&-
status=$?
[ $status = 0 ] && exit 0
counted() {
	[ -r "/sys/fs/cgroup/$1" ] || return 1
	while read -r name count; do [ "$name" = "$2" ] && [ "$count" != 0 ] && return 0; done <"/sys/fs/cgroup/$1"
	return 1
}
if counted memory.events oom_kill || counted memory/memory.oom_control oom_kill; then exit %[1]d; fi
if counted pids.events max || counted pids/pids.events max; then exit %[2]d; fi
case $status in %[1]d|%[2]d) exit 1;; esac
exit $status`, statusMemory, statusProcesses)

// Run runs the command to its end or to a limit. The container is gone when it returns.
func (e *Engine) Run(ctx context.Context, command Command) (exit Exit, err error) {
	command.Args = append([]string{"/bin/sh", "-c", supervisor, "sandbox"}, command.Args...)
	running, err := e.start(ctx, command, false)
	if err != nil {
		return Exit{}, err
	}
	defer func() { err = errors.Join(err, running.remove(ctx)) }()
	if command.Ready != nil {
		if err := command.Ready(); err != nil {
			return Exit{}, err
		}
	}
	if err := running.proceed(); err != nil {
		return Exit{}, err
	}

	watching, stopWatching := context.WithCancelCause(ctx)
	var exceeded Limit
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if exceeded = running.watch(watching, command); exceeded != "" {
			running.kill(watching)
			wait.For(watching, patience)
			stopWatching(fmt.Errorf("end the container at its %s limit: %w", exceeded, noAnswerWithin(patience)))
		}
	})
	context.AfterFunc(watching, running.disconnect)

	// The output ends when the container does, since its first process holds it open.
	err = running.copyOutput(cmp.Or(command.Stdout, io.Discard), cmp.Or(command.Stderr, io.Discard))
	if err != nil {
		err = cmp.Or(context.Cause(watching), err)
	}
	stopWatching(nil)
	watcher.Wait()
	var killedForMemory bool
	if err == nil {
		exit.Code, killedForMemory, err = running.ended(ctx)
	}
	switch {
	case err != nil:
		return Exit{}, cmp.Or(ctx.Err(), err)
	case exceeded != "":
		exit.Limit = exceeded
	case killedForMemory || exit.Code == statusMemory:
		exit.Limit = Memory
	case exit.Code == statusProcesses:
		exit.Limit = Processes
	case endedOverDisk(command.Limits):
		exit.Limit, exit.Code = Disk, cmp.Or(exit.Code, 1)
	}
	return exit, nil
}

// Terminal is the user's side of an interactive command.
type Terminal struct {
	Input io.Reader
	// Rows and Columns are zero when Input is no terminal.
	Rows, Columns uint
}

// Interact runs a command that reads the user's input, with no limit on time or disk, and returns its exit status.
func (e *Engine) Interact(ctx context.Context, command Command, terminal Terminal) (status int, err error) {
	running, err := e.start(ctx, command, terminal.Rows > 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, running.remove(ctx)) }()
	if terminal.Rows > 0 {
		running.resize(ctx, terminal.Rows, terminal.Columns)
	}
	go running.copyInput(terminal.Input)
	defer context.AfterFunc(ctx, running.disconnect)()
	if err := running.copyOutput(command.Stdout, command.Stderr); err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	status, _, err = running.ended(ctx)
	return status, err
}
