package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/hashicorp/yamux"
	"golang.org/x/term"

	"cratequake/images"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/sandbox"
)

// Options say what a container is made of.
type Options struct {
	// Dirs is the home on this machine. It holds the name of the volume, and what a new volume starts with.
	Dirs home.Dirs
	// Image is the one that the user chose for builds, if any. The command runs compilers, so it needs the same libraries.
	Image string
	// Version is this program's. The Linux program must have the same.
	Version string
	// NotShared has later commands of this home launched too, for as long as they use the same engine.
	NotShared bool
	Notice    func(string)
}

// Container has all that is needed to run a command.
type Container struct {
	options Options
	remote  *sandbox.Remote
	program string
	image   images.Image
	// folder is where the volume lies on the engine's machine.
	volume, folder string
}

// Prepare finds the engine and the Linux program, and makes the image and the volume unless they exist.
func Prepare(ctx context.Context, options Options) (*Container, error) {
	remote, err := sandbox.ConnectRemote(ctx)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	c := &Container{options: options, remote: remote}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Container) prepare(ctx context.Context) (err error) {
	if c.program, err = linuxProgram(c.remote.Architecture); err != nil {
		return err
	}
	known, err := updateRecord(c.options.Dirs.Data, func(*record) {})
	if err != nil {
		return err
	}
	if c.image, err = c.chooseImage(ctx, cmp.Or(c.options.Image, known.Image)); err != nil {
		return err
	}
	c.volume = known.Volume
	c.folder, err = c.remote.Volume(ctx, c.volume, map[string]string{"cratequake.home": c.options.Dirs.Data})
	return err
}

func (c *Container) chooseImage(ctx context.Context, name string) (images.Image, error) {
	onLinux := runtime.GOOS == "linux"
	if name == images.Host && !onLinux {
		return images.Image{}, fault.Input("the host image needs a Linux machine; leave out --image to use slim")
	}
	image, err := images.Ensure(ctx, c.remote.Engine, cmp.Or(name, images.Slim), c.options.Notice)
	switch {
	case err == nil || ctx.Err() != nil:
		return image, err
	case name != "" || !onLinux:
		return image, fault.Input("%w; check the name and the network, or choose another with --image or CRATEQUAKE_IMAGE", err)
	}
	c.options.Notice("running in the host image, because " + err.Error())
	return images.Ensure(ctx, c.remote.Engine, images.Host, c.options.Notice)
}

// String says where commands run, and where their home is.
func (c *Container) String() string {
	return fmt.Sprintf("in a linux/%s container of %s, with the home in the volume %s", c.remote.Architecture, c.remote.Engine, c.volume)
}

// Close ends the connection to the engine.
func (c *Container) Close() error { return c.remote.Engine.Close() }

// Run returns the command's exit status. When ctx ends, the command is interrupted, and Run waits for it to finish.
func (c *Container) Run(ctx context.Context, command Command) (status int, err error) {
	program, err := c.programFor(&command)
	if err != nil {
		return 0, err
	}
	files := newStreams(command)
	p, err := c.planFor(command, files)
	if err != nil {
		return 0, err
	}
	connection, err := c.remote.Launch(ctx, program)
	if err != nil {
		return 0, fmt.Errorf("cannot run cratequake on the engine: %w; see whether `docker run` works, and that the image has /bin/sh", err)
	}
	session, err := yamux.Client(connection, streamSettings())
	if err != nil {
		return 0, errors.Join(err, connection.Close())
	}
	// Closing the session removes the container.
	defer func() { _ = session.Close() }()
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	s := &server{container: c, command: command, agent: session.Open, streams: files}
	go acceptAll(session, func(conn net.Conn) { s.serve(serving, conn) })
	if files.interactive {
		state, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return 0, err
		}
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
	}
	return s.follow(ctx, p)
}

// programFor mounts a shard that is itself a launched home, in place of copying it.
func (c *Container) programFor(command *Command) (sandbox.Program, error) {
	program := sandbox.Program{
		Image: c.image.ID, Mounts: c.image.Mounts, Volumes: map[string]string{c.folder: c.volume},
		File: c.program, Folder: c.folder, Owner: c.volume, Stderr: os.Stderr,
	}
	var copied []string
	for _, shard := range command.Shards {
		other, _ := readRecord(shard)
		if dir, err := filepath.Abs(shard); err == nil && other.Volume != "" {
			program.Volumes[dir] = other.Volume
		} else {
			copied = append(copied, shard)
		}
	}
	command.Shards = copied
	var err error
	program.Path, err = pathInVolume(c.program)
	return program, err
}

// follow hands over the plan, and waits for the command's end.
func (s *server) follow(ctx context.Context, p plan) (status int, err error) {
	conn, err := s.agent()
	if err != nil {
		return 0, s.container.lost(err)
	}
	control := newChannel(conn)
	if err := control.encoder.Encode(p); err != nil {
		return 0, s.container.lost(err)
	}
	ended := make(chan struct{})
	defer close(ended)
	go passSignals(ctx, control, ended)
	var m message
	if err := control.decoder.Decode(&m); err != nil {
		return 0, s.container.lost(err)
	}
	if m.End.Failure != nil {
		return 0, m.End.Failure.err()
	}
	return m.End.Status, nil
}

// remember is called once the agent runs, which shows that the image will do.
func (c *Container) remember() error {
	_, err := updateRecord(c.options.Dirs.Data, func(known *record) {
		known.Image = c.image.Name
		if c.options.NotShared {
			known.NotShared = sandbox.Address()
		}
	})
	return err
}

func (c *Container) lost(cause error) error {
	return fmt.Errorf("the container that runs cratequake ended early (%w); check that the engine is running and that %s "+
		"was built for Linux with CGO_ENABLED=0, then run the same command again to resume", cause, c.program)
}

func passSignals(ctx context.Context, control *channel, ended <-chan struct{}) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for interrupted := ctx.Done(); ; {
		select {
		case <-interrupted:
			interrupted = nil
			_ = control.encoder.Encode(event{Interrupt: true})
		case <-resized:
			_ = control.encoder.Encode(event{Resize: cmp.Or(sizeOf(os.Stderr), sizeOf(os.Stdout))})
		case <-ended:
			return
		}
	}
}
