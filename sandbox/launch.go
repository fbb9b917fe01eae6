package sandbox

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"
)

// ErrNotShared marks the refusal of an engine that does not see this machine's files.
var ErrNotShared = errors.New("the engine does not share this machine's files")

type notSharedError struct{ error }

func (notSharedError) Is(target error) bool { return target == ErrNotShared }

// Remote is an engine that need not see this machine's files. A program runs beside it, and uses it from there.
type Remote struct {
	// Engine serves for images. It cannot run a Command that mounts a folder of this machine.
	Engine *Engine
	// Architecture is that of the engine's machine, in Go's words.
	Architecture string
}

// Address is that of the engine which Connect would use, or "" if there is none.
func Address() string {
	at, _ := findEndpoint()
	return at.host
}

// ConnectRemote finds the same engine as Connect. Whether builds can run there is for the launched program to find out.
func ConnectRemote(ctx context.Context) (*Remote, error) {
	engine, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	version, err := engine.client.ServerVersion(ctx)
	if err != nil {
		return nil, errors.Join(engine.endpoint.unreachable(err, true), engine.Close())
	}
	if engine.traits.system != "linux" {
		return nil, errors.Join(engine.refusal(), engine.Close())
	}
	return &Remote{Engine: engine, Architecture: version.Arch}, nil
}

// Dial opens a plain connection to the engine's API.
func (r *Remote) Dial(ctx context.Context) (net.Conn, error) { return r.Engine.client.Dialer()(ctx) }

// Volume makes a volume unless it exists, and returns its folder on the engine's machine.
func (r *Remote) Volume(ctx context.Context, name string, labels map[string]string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found, err := r.Engine.client.VolumeInspect(ctx, name)
	if err != nil {
		found, err = r.Engine.client.VolumeCreate(ctx, volume.CreateOptions{Name: name, Labels: labels})
	}
	if err != nil {
		return "", fmt.Errorf("make the volume %s: %w", name, err)
	}
	return found.Mountpoint, nil
}

// Program is a trusted program of this machine. It runs as root, without limits, on the network of the engine's machine.
type Program struct {
	Image  string
	Mounts []Mount
	// Volumes maps folders in the container to the names of volumes.
	Volumes map[string]string
	// File is copied to Path within the volume at Folder, unless something has that path already.
	File, Folder, Path string
	Owner              string
	Stderr             io.Writer
}

// install moves an uploaded program into place, so that no other container sees a part of it.
const install = `[ ! -e "$1" ] || mv "$1" "$0" || exit; exec "$0"`

// Launch starts a program, and returns its standard input and output. Closing those removes the container.
// If this process dies instead, the program's input ends, and the engine removes the container once the program has exited.
func (r *Remote) Launch(ctx context.Context, program Program) (io.ReadWriteCloser, error) {
	docker := r.Engine.client
	upload := path.Join(path.Dir(program.Path), rand.Text())
	config := &container.Config{
		Image: program.Image, User: "0:0", WorkingDir: "/", Labels: map[string]string{ownerLabel: program.Owner},
		Entrypoint: []string{"/bin/sh", "-c", install, path.Join(program.Folder, program.Path), path.Join(program.Folder, upload)},
		Env:        []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		OpenStdin:  true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	// A create that is cancelled half way would leave a container whose id nobody knows.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	created, err := docker.ContainerCreate(starting, config, r.hostConfig(program), nil, nil, "")
	if err != nil {
		return nil, fmt.Errorf("create a container: %w", err)
	}
	running := &process{client: docker, id: created.ID}
	defer context.AfterFunc(ctx, cancel)()
	if err := r.begin(starting, running, program, upload); err != nil {
		return nil, errors.Join(fmt.Errorf("start a container: %w", err), running.remove(ctx))
	}
	output, writer := io.Pipe()
	go func() { writer.CloseWithError(running.copyOutput(writer, program.Stderr)) }()
	return launched{output, running}, nil
}

func (r *Remote) hostConfig(program Program) *container.HostConfig {
	config := &container.HostConfig{
		NetworkMode: "host", AutoRemove: true, SecurityOpt: []string{"label=disable"}, LogConfig: container.LogConfig{Type: "none"},
	}
	if r.Engine.traits.remapsUsers {
		config.UsernsMode = "host"
	}
	for _, m := range program.Mounts {
		config.Mounts = append(config.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable})
	}
	for target, name := range program.Volumes {
		config.Mounts = append(config.Mounts, mount.Mount{Type: mount.TypeVolume, Source: name, Target: target})
	}
	return config
}

func (r *Remote) begin(ctx context.Context, running *process, program Program, upload string) error {
	docker := r.Engine.client
	if _, err := docker.ContainerStatPath(ctx, running.id, path.Join(program.Folder, program.Path)); err != nil {
		archive, writer := io.Pipe()
		defer func() { _ = archive.Close() }()
		go func() { writer.CloseWithError(archiveProgram(writer, program.File, upload)) }()
		if err := docker.CopyToContainer(ctx, running.id, program.Folder, archive, container.CopyToContainerOptions{}); err != nil {
			return fmt.Errorf("copy %s into it: %w", program.File, err)
		}
	}
	if err := running.attach(ctx); err != nil {
		return err
	}
	return docker.ContainerStart(ctx, running.id, container.StartOptions{})
}

func archiveProgram(to io.Writer, file, name string) error {
	program, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	info, err := program.Stat()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, program)
	return errors.Join(err, archive.Close())
}

// launched is a program's standard input and output.
type launched struct {
	*io.PipeReader
	process *process
}

func (l launched) Write(data []byte) (int, error) { return l.process.attached.Conn.Write(data) }

func (l launched) Close() error {
	return errors.Join(l.PipeReader.Close(), l.process.remove(context.Background()))
}
