// Package launch runs a command in a container, for a Mac and for any engine that cannot see this machine's files.
//
// Three processes take part. The launcher is the program that the user started. The agent is the container's first process,
// and starts the command: the Linux program with the user's arguments. The command's home is a volume, mounted at the path
// that the volume has on the engine's machine, so the engine can mount any part of it for a build.
//
// Nothing of the user's machine is mounted. The container's standard input and output carry many streams, each of which
// begins with a request: for the engine's API, the terminal, a file, or work that only the user's machine can do.
package launch

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"net"
	"os"

	"github.com/hashicorp/yamux"

	"cratequake/cargo"
	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
)

// Places in the container.
const (
	runFolder         = "/run/cratequake"
	launcherSocket    = runFolder + "/launcher.sock"
	engineSocket      = runFolder + "/engine.sock"
	sshSocket         = runFolder + "/ssh.sock"
	programsFolder    = runFolder + "/bin"
	descriptorsFolder = runFolder + "/fd"
	cargoHome         = runFolder + "/cargo"

	agentName = "cratequake-agent"
	// volumeVariable tells the command that it was launched, and where the volume is.
	volumeVariable  = "CRATEQUAKE_LAUNCHED_IN"
	versionVariable = "CRATEQUAKE_LAUNCHED_BY"
)

// plan is what the launcher tells the agent.
type plan struct {
	Volume string
	// Args begins with the program's name.
	Args, Env []string
	Dir       string
	Streams   []stream
	// Files and Folders are brought before the command starts, the latter whole. What it changes in Outputs goes back.
	Files, Folders, Outputs []string
	CargoConfig             []byte
	// Rustups are the folders of rustup's toolchains.
	Rustups []string
	// Network tells the launcher's from others. In another, the agent stands in for the servers of Loopback.
	Network  string
	Loopback []string
}

// stream connects some of the command's descriptors to one file of the launcher, or to its terminal.
type stream struct {
	Descriptors   []int
	Input, Output bool
	// Size is set for a terminal.
	Size *size
}

type size struct{ Rows, Columns uint16 }

// event follows the plan on the first stream.
type event struct {
	Interrupt bool
	Resize    *size
}

type operation int

const (
	// These turn the stream into a plain connection.
	dialEngine operation = iota + 1
	dialSSHAgent
	dialAddress
	openStream

	bringPath
	bringFolder
	bringToolchain
	bringHome
	copySubject
	copyPatch
	publishReport
	findDefaultIndex
	runGit
	// announceAgent says that the agent runs, and names its network.
	announceAgent
	returnOutput
)

// request begins a stream. Each operation uses a few of the fields.
type request struct {
	Operation operation
	// Name is a path, an address or a program.
	Name      string
	Args, Env []string
	// Number is a stream's index.
	Number                 int
	MaxBytes, ManifestSize int64
	MaxFiles               int
}

// message is one step of an answer, or of the files that follow a request. Exactly one field is set.
type message struct {
	Entry          *entry
	Data           []byte
	Stdout, Stderr []byte
	End            *reply
}

type reply struct {
	Text            string
	Lines           []string
	Sent, Unchanged int
	Status          int
	Failure         *failure
}

// failure is an error with the marks that decide exit codes and retries.
type failure struct {
	Message                 string
	Input, Transient, Limit bool
	// Rejection gives a subject's verdict its reason.
	Rejection *cargo.Rejection
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	transient := fault.IsTransient(err) || fault.IsNoSpace(err) || fault.IsShortage(err)
	rejection, _ := errors.AsType[*cargo.Rejection](err)
	return &failure{err.Error(), fault.IsInput(err), transient, errors.Is(err, tree.ErrLimit), rejection}
}

func (f *failure) Error() string        { return f.Message }
func (f *failure) Is(target error) bool { return f.Limit && target == tree.ErrLimit }

func (f *failure) Unwrap() error {
	if f.Rejection == nil {
		return nil
	}
	return f.Rejection
}

func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.Input:
		return fault.Input("%w", f)
	case f.Transient:
		return fault.Transient(f)
	}
	return f
}

// channel is one stream. Messages and plain bytes share its buffer, so either may follow the other.
type channel struct {
	*bufio.Reader
	conn    net.Conn
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newChannel(conn net.Conn) *channel {
	reader := bufio.NewReader(conn)
	return &channel{reader, conn, gob.NewEncoder(conn), gob.NewDecoder(reader)}
}

func (c *channel) Write(data []byte) (int, error) { return c.conn.Write(data) }
func (c *channel) Close() error                   { return c.conn.Close() }
func (c *channel) CloseWrite() error              { return closeWrite(c.conn) }

func (c *channel) end(answer reply, err error) error {
	answer.Failure = failureOf(err)
	return c.encoder.Encode(message{End: &answer})
}

// dialer opens a stream to the other side.
type dialer func() (net.Conn, error)

func (dial dialer) open(r request) (*channel, error) {
	conn, err := dial()
	if err != nil {
		return nil, fault.Transient(err)
	}
	c := newChannel(conn)
	if err := c.encoder.Encode(r); err != nil {
		return nil, errors.Join(fault.Transient(err), c.Close())
	}
	return c, nil
}

// ask sends a request, and then the files that send gives, if it is set. The files of the answer go into the folder dst.
func (dial dialer) ask(ctx context.Context, r request, send func(*channel) error, dst string) (reply, error) {
	c, err := dial.open(r)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	if send != nil {
		if err := c.end(reply{}, send(c)); err != nil {
			return reply{}, fault.Transient(err)
		}
	}
	answer, err := c.receive(dst)
	if ctx.Err() != nil {
		return answer, ctx.Err()
	}
	return answer, err
}

// forward passes each connection to the other side, until the listener is closed.
func (dial dialer) forward(listener net.Listener, r request) {
	acceptAll(listener, func(conn net.Conn) {
		if other, err := dial.open(r); err == nil {
			join(conn, other)
		}
	})
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = conn.Close() }()
			serve(conn)
		}()
	}
}

// join copies both ways, and passes on the end of each direction by itself, as attaching to a container needs.
func join(a, b io.ReadWriteCloser) {
	pour := func(to, from io.ReadWriteCloser) {
		_, _ = io.Copy(to, from)
		_ = closeWrite(to)
		// A stream whose data nobody takes would hold its writer for ever.
		_, _ = io.Copy(io.Discard, from)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pour(a, b)
	}()
	pour(b, a)
	<-done
	_, _ = a.Close(), b.Close()
}

// closeWrite relies on Close for a yamux stream, which can still be read afterwards.
func closeWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// streamSettings has no time limits, because a laptop sleeps and a user presses Ctrl-Z. The connection's end shows a death.
func streamSettings() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive, config.LogOutput = false, io.Discard
	config.StreamOpenTimeout, config.StreamCloseTimeout, config.ConnectionWriteTimeout = 0, 0, math.MaxInt64/2
	config.MaxStreamWindowSize = 4 << 20
	return config
}

// networkID is the same for two processes only if they have the same loopback.
func networkID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return string(boot) + namespace
}
