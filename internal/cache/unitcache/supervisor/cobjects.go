//go:build linux

package supervisor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/cwrapper"
	"cratequake/internal/cache/unitcache/entry"
	"cratequake/internal/cache/unitcache/wrapper"
	"cratequake/internal/files/tree"
)

// namesCStandIn finds a script's instruction that would lead the plain pass to a program that it cannot run.
var namesCStandIn = regexp.MustCompile(`(?m)^cargo::?[\w-]+=.*` + cwrapper.Dir)

// runSharingC runs a build script whose C compilers ask the store. The supervisor compiles each object itself, from
// nothing but what its key covers, so no script can put a false one there.
func (s *supervisor) runSharingC(script *unit, command confine.Command) (confine.Result, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return confine.Result{}, err
	}
	theirs := os.NewFile(uintptr(ends[1]), "C compilers")
	command.Inherited = append(command.Inherited, theirs)
	command.Policy.Readable = append(command.Policy.Readable, cwrapper.Dir, wrapper.Executable)
	for i, setting := range command.Env {
		if search, found := strings.CutPrefix(setting, "PATH="); found {
			command.Env[i] = "PATH=" + cwrapper.Dir + ":" + search
		}
	}
	running, ended := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			fd, err := confine.ReceiveDescriptor(ends[0])
			if err != nil {
				// A compiler that asks from now on must not wait for an answer.
				_ = unix.Shutdown(ends[0], unix.SHUT_RDWR)
				return
			}
			serving.Go(func() { s.serveC(running, script, os.NewFile(uintptr(fd), "C compiler")) })
		}
	})
	result, err := confine.Run(command)
	ended()
	_ = unix.Shutdown(ends[0], unix.SHUT_RDWR)
	serving.Wait()
	return result, errors.Join(err, theirs.Close(), unix.Close(ends[0]))
}

// serveC answers one request. The descriptor is a stranger's choice, so nothing waits on it once the script has ended.
func (s *supervisor) serveC(running context.Context, script *unit, file *os.File) {
	connection, err := net.FileConn(file)
	_ = file.Close()
	if err != nil {
		return
	}
	defer func() { _ = connection.Close() }()
	defer context.AfterFunc(running, func() { _ = connection.Close() })()
	message, err := wrapper.Receive(connection)
	if err != nil {
		return
	}
	reply, err := s.object(script, cwrapper.DecodeRequest(message))
	if err != nil {
		reply = wrapper.Refused
	}
	_ = wrapper.Send(connection, reply.Encode())
}

const objectName = "object.o"

// object takes one from the store, or compiles and stores it. It runs in the slot of the script, which waits for it.
func (s *supervisor) object(script *unit, request cwrapper.Request) (wrapper.Reply, error) {
	if !slices.Contains(s.cCompilers, request.Compiler) {
		return wrapper.Refused, errNotShared
	}
	dir, err := os.MkdirTemp(privatePath, "c-")
	if err != nil {
		return wrapper.Refused, err
	}
	defer func() { _ = tree.Remove(dir) }()
	own, out := script.sources[0], filepath.Join(dir, "out")
	key := script.tagged(AnyToolchain, []string{s.Platform, own.dir, own.contents, fmt.Sprintf("%x", sha256.Sum256(request.Encode()))})
	if err := os.Mkdir(out, 0o755); err != nil {
		return wrapper.Refused, err
	}
	event := Event{Outcome: ReusedC, Key: key, Package: variable(script.env, "CARGO_PKG_NAME")}
	output, err := s.shelf.Get(key, out)
	if err != nil {
		event.Outcome = CompiledC
		if output, err = compileC(own, request, dir, out); err != nil {
			return wrapper.Refused, err
		}
		output.Key = key
		_ = s.shelf.Put(output, out)
	}
	s.note(event)
	object, err := os.ReadFile(filepath.Join(out, objectName))
	return wrapper.Reply{Stdout: object, Stderr: output.Stderr}, err
}

// compileC lets the compiler read the package's source, which it quotes in warnings.
func compileC(own source, request cwrapper.Request, dir, out string) (*entry.Unit, error) {
	text := filepath.Join(dir, "source.ii")
	if request.IsC {
		text = filepath.Join(dir, "source.i")
	}
	if err := errors.Join(starved(), empty(out), os.WriteFile(text, request.Text, 0o644)); err != nil {
		return nil, err
	}
	policy := basePolicy()
	policy.Own, policy.Readable = []string{dir}, []string{own.dir}
	result, err := confine.Run(confine.Command{
		Program: request.Compiler, Dir: own.dir, Env: []string{"PATH=" + systemPath, "TMPDIR=" + out}, Policy: policy, Incurious: true,
		Args: slices.Concat([]string{request.Compiler}, request.Flags, []string{"-c", text, "-o", filepath.Join(out, objectName)}),
	})
	files, listErr := entry.List(out)
	if err := errors.Join(err, listErr, starved()); err != nil {
		return nil, err
	}
	madeOnlyObject := len(files) == 1 && files[0].Name == objectName && files[0].Mode.IsRegular()
	if result.Status != 0 || result.Trespass != "" || len(result.Stdout) > 0 || !madeOnlyObject {
		return nil, errors.New("it is not a simple compilation")
	}
	return &entry.Unit{Files: files, Stderr: result.Stderr}, nil
}
