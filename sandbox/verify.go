package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

var verifyLimits = Limits{Memory: 256 << 20, Processes: 64, CPUs: 0.5, Timeout: 2 * time.Minute}

// inspection prints one word for each thing that is as it should be. It reads the cgroup's files (v2, then v1)
// because engines drop limits that they cannot set with at most a warning, and the supervisor needs the counters.
var inspection = fmt.Sprintf(`
holds() {
	[ -r "/sys/fs/cgroup/$1" ] || return 1
	while read -r word _; do [ "$word" = "$2" ] && return 0; done <"/sys/fs/cgroup/$1"
	return 1
}
[ -e /tmp/program ] && echo sees
[ -x /tmp ] || echo locked-out
(: >/tmp/written)
/tmp/program
{ holds memory.max %[1]d || holds memory/memory.limit_in_bytes %[1]d; } && echo memory
{ holds pids.max %[2]d && holds pids.events max || { holds pids/pids.max %[2]d && holds pids/pids.events max; }; } && echo pids
{ holds cpu.max %[3]d || holds cpu/cpu.cfs_quota_us %[3]d; } && echo cpu
[ -z "$1" ] || [ "$(stat -L -c %%Y /usr)" = "$1" ] && echo usr
shift
while [ $# != 0 ]; do
	[ "$(stat -L -c %%s.%%Y "$1")" = "$2" ] || echo differs
	shift 2
done
echo finished`, verifyLimits.Memory, verifyLimits.Processes, int(verifyLimits.CPUs*100_000))

// ErrUnfit marks what Verify found wrong with the engine, as opposed to a failure to find out.
var ErrUnfit = errors.New("builds cannot run here")

// Verify finds out in one container whether the engine shares this machine's files and enforces limits. One that did
// not would make builds fail for no fault of theirs. It uses the command's Image, Mounts and Owner, and an empty folder.
func (e *Engine) Verify(ctx context.Context, command Command, dir string) error {
	_, err := e.VerifyPaths(ctx, command, dir, nil)
	return err
}

// VerifyPaths is Verify, and also returns those of the paths at which the engine finds nothing, or something else.
// That happens when this process is itself in a container. Only then does it start more than one.
func (e *Engine) VerifyPaths(ctx context.Context, command Command, dir string, paths []string) (unseen []string, err error) {
	err = e.inspect(ctx, command, dir, paths)
	if len(paths) == 0 || !errors.Is(err, ErrNotShared) {
		return nil, err
	}
	if err := e.inspect(ctx, command, dir, nil); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := e.inspect(ctx, command, dir, []string{path}); errors.Is(err, ErrNotShared) {
			unseen = append(unseen, path)
		} else if err != nil {
			return nil, err
		}
	}
	return unseen, nil
}

func (e *Engine) inspect(ctx context.Context, command Command, dir string, paths []string) error {
	program := filepath.Join(dir, "program")
	if err := errors.Join(os.WriteFile(program, []byte("#!/bin/sh\necho runs\n"), 0o700), Grant(dir)); err != nil {
		return err
	}
	usrChanged := ""
	if info, err := os.Stat("/usr"); err == nil && slices.Contains(command.Mounts, Mount{Source: "/usr", Target: "/usr"}) {
		usrChanged = strconv.FormatInt(info.ModTime().Unix(), 10)
	}
	args := []string{"/bin/sh", "-c", inspection, "inspection", usrChanged}
	// The engine complains of the first mount that it lacks.
	mounts := append([]Mount{{Source: dir, Target: "/tmp", Writable: true}}, command.Mounts...)
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		target := "/outside/" + strconv.Itoa(i)
		args = append(args, target, fmt.Sprintf("%d.%d", info.Size(), info.ModTime().Unix()))
		mounts = append(mounts, Mount{Source: path, Target: target})
	}
	var stdout, stderr strings.Builder
	exit, err := e.Run(ctx, Command{
		Image: command.Image, Owner: command.Owner, Limits: verifyLimits, Stdout: &stdout, Stderr: &stderr,
		Args: args, Env: []string{"PATH=/usr/bin:/bin"}, Mounts: mounts,
	})
	switch {
	case err != nil && isUnknownPath(err) && namesAny(err, command.Mounts):
		return fmt.Errorf("%w: the engine at %s lacks a part of the host image (%w); choose another --image", ErrUnfit, e.endpoint, err)
	case err != nil && isUnknownPath(err):
		return fmt.Errorf("%w: %w", ErrUnfit, e.endpoint.elsewhere(fmt.Sprintf("cannot mount a folder of this machine (%v)", err)))
	case err != nil:
		return fmt.Errorf("the engine at %s cannot run a container (%w); see whether `docker run` works, and that the image has /bin/sh", e.endpoint, err)
	}
	found := strings.Fields(stdout.String())
	if !slices.Contains(found, "finished") {
		return fmt.Errorf("a shell in the image ended with status %d (%q); choose an --image for this machine's architecture", exit.Code, stderr.String())
	}
	if err := e.judge(found, dir); err != nil {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	return nil
}

// isUnknownPath knows the words of Docker, of Docker Desktop and of Podman. None has a type or a status of its own.
func isUnknownPath(err error) bool {
	return slices.ContainsFunc([]string{"bind source path does not exist", "ounts denied", "statfs "}, func(words string) bool {
		return strings.Contains(err.Error(), words)
	})
}

func namesAny(err error, mounts []Mount) bool {
	words := strings.Fields(strings.ReplaceAll(err.Error(), ":", " "))
	return slices.ContainsFunc(mounts, func(m Mount) bool { return slices.Contains(words, m.Source) })
}

func (e *Engine) judge(found []string, dir string) error {
	has := func(word string) bool { return slices.Contains(found, word) }
	_, unwritten := os.Stat(filepath.Join(dir, "written"))
	unlimited := slices.DeleteFunc(e.traits.neededControllers(), has)
	switch {
	case !has("sees") && !has("locked-out"):
		return e.endpoint.elsewhere("sees other files at " + dir)
	case unwritten != nil:
		return fmt.Errorf("a container of the engine at %s cannot write to %s; "+
			"run cratequake as the user who runs a rootless engine, with a --home on a local disk", e.endpoint, dir)
	case !has("runs"):
		return fmt.Errorf("programs in %s cannot be run, as on a file system mounted noexec; choose another --home", dir)
	case !has("usr"):
		return fmt.Errorf("the engine at %s and cratequake see different /usr folders, so the host image cannot be used; "+
			"choose another --image", e.endpoint)
	case len(unlimited) > 0:
		return e.cannotLimit(unlimited...)
	case has("differs"):
		return e.endpoint.elsewhere("sees other files outside " + dir)
	}
	return nil
}
