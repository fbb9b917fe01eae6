package sandbox

// This is the only file that imports Docker's client, which upstream is replacing by moby/moby/client.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/docker/pkg/stdcopy"
)

const ownerLabel = "cratequake.owner"

// patience bounds the calls that must go on after the caller has given up.
const patience = time.Minute

// Engine is a connection to Docker.
type Engine struct {
	// These describe the engine and its machine.
	Version, Kernel string
	CPUs            int
	Memory          int64

	client *client.Client
}

// Connect finds the engine that DOCKER_HOST names, or the default one, and checks that it can enforce limits.
func Connect(ctx context.Context) (*Engine, error) {
	docker, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, fmt.Errorf("DOCKER_HOST cannot be used (%w); correct or unset it", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	info, err := docker.Info(ctx)
	switch {
	case err != nil && strings.Contains(err.Error(), "permission denied"):
		err = fmt.Errorf("you may not use Docker at %s; join the docker group and log in again", docker.DaemonHost())
	case err != nil:
		err = fmt.Errorf("no Docker engine answers at %s; start Docker, or set DOCKER_HOST to a running one", docker.DaemonHost())
	case !info.MemoryLimit || !info.PidsLimit:
		err = errors.New("this Docker engine cannot limit memory and processes; enable the memory and pids cgroup controllers")
	case slices.ContainsFunc(info.SecurityOptions, remapsUsers):
		err = errors.New("this engine is rootless or remaps users, so builds could not write to their folders; set DOCKER_HOST to one that does neither")
	}
	if err != nil {
		return nil, errors.Join(err, docker.Close())
	}
	return &Engine{Version: info.ServerVersion, Kernel: info.KernelVersion, CPUs: info.NCPU, Memory: info.MemTotal, client: docker}, nil
}

func remapsUsers(option string) bool { return option == "name=rootless" || option == "name=userns" }

// Close ends the connection.
func (e *Engine) Close() error { return e.client.Close() }

// RemoveOwned removes every container, running or not, whose Command had this Owner.
func (e *Engine) RemoveOwned(ctx context.Context, owner string) error {
	owned, err := e.client.ContainerList(ctx, container.ListOptions{
		All: true, Filters: filters.NewArgs(filters.Arg("label", ownerLabel+"="+owner)),
	})
	for _, found := range owned {
		err = errors.Join(err, (&process{client: e.client, id: found.ID}).remove(ctx))
	}
	return err
}

// ImageID returns the id of an image that the engine has, or nothing.
func (e *Engine) ImageID(ctx context.Context, reference string) (string, error) {
	found, err := e.client.ImageInspect(ctx, reference)
	if errdefs.IsNotFound(err) {
		return "", nil
	}
	return found.ID, err
}

// PullImage downloads an image.
func (e *Engine) PullImage(ctx context.Context, reference string) error {
	return drain(e.client.ImagePull(ctx, reference, image.PullOptions{}))
}

// ImportImage makes an image of the file system in a tar stream.
func (e *Engine) ImportImage(ctx context.Context, tag string, files io.Reader) error {
	return drain(e.client.ImageImport(ctx, image.ImportSource{Source: files, SourceName: "-"}, tag, image.ImportOptions{}))
}

// BuildImage builds the Dockerfile in a tar stream, on the host's network.
func (e *Engine) BuildImage(ctx context.Context, tag string, files io.Reader) error {
	response, err := e.client.ImageBuild(ctx, files, build.ImageBuildOptions{
		Tags: []string{tag}, NetworkMode: "host", Remove: true, ForceRemove: true,
	})
	return drain(response.Body, err)
}

// drain reads a progress stream to its end, because that is where the engine reports failure.
func drain(progress io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(jsonmessage.DisplayJSONMessagesStream(progress, io.Discard, 0, false, nil), progress.Close())
}

// process is a started container.
type process struct {
	client   *client.Client
	id       string
	terminal bool
	attached *types.HijackedResponse
	exited   <-chan container.WaitResponse
	failed   <-chan error
}

func (e *Engine) start(ctx context.Context, command Command, terminal bool) (*process, error) {
	uid, gid := user()
	config := &container.Config{
		Image: command.Image, Entrypoint: command.Args[:1], Cmd: command.Args[1:], Env: command.Env, WorkingDir: command.Dir,
		User: fmt.Sprintf("%d:%d", uid, gid), Hostname: "cratequake", Labels: map[string]string{ownerLabel: command.Owner},
		Tty: terminal, OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// Beside the mode "none", this spares the engine a tenth of a second. It leaves /etc/hosts empty.
		NetworkDisabled: !command.Network,
		Healthcheck:     &container.HealthConfig{Test: []string{"NONE"}},
	}
	if command.Network {
		config.Hostname = ""
	}
	// A create that is cancelled half way would leave a container whose id nobody knows.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*patience)
	defer cancel()
	created, err := e.client.ContainerCreate(creating, config, e.hostConfig(command), nil, nil, "")
	if err != nil {
		return nil, fmt.Errorf("create a container: %w", err)
	}
	p := &process{client: e.client, id: created.ID, terminal: terminal}
	attached, err := e.client.ContainerAttach(ctx, p.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err == nil {
		p.attached = &attached
		p.exited, p.failed = e.client.ContainerWait(ctx, p.id, container.WaitConditionNextExit)
		err = e.client.ContainerStart(creating, p.id, container.StartOptions{})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a container: %w", err), p.remove(ctx))
	}
	return p, nil
}

func (e *Engine) hostConfig(command Command) *container.HostConfig {
	limits := command.Limits
	config := &container.HostConfig{
		NetworkMode: "none", ReadonlyRootfs: true, CapDrop: []string{"ALL"},
		// Relabelling the mounts for SELinux would write to the host's /usr and the user's toolchains.
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		LogConfig:   container.LogConfig{Type: "none"},
		Resources: container.Resources{
			Memory: limits.Memory, MemorySwap: limits.Memory, PidsLimit: &limits.Processes,
			NanoCPUs: int64(min(limits.CPUs, float64(e.CPUs)) * 1e9),
			Ulimits:  []*container.Ulimit{{Name: "core"}},
		},
	}
	if command.Network {
		config.NetworkMode = "host"
	}
	for _, m := range command.Mounts {
		config.Mounts = append(config.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable})
	}
	return config
}

func (p *process) copyOutput(stdout, stderr io.Writer) (err error) {
	if p.terminal {
		_, err = io.Copy(stdout, p.attached.Reader)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, p.attached.Reader)
	}
	if err != nil {
		// Closing the input has the supervisor end a command that nobody listens to any more.
		p.disconnect()
		return fmt.Errorf("read the container's output: %w", err)
	}
	return nil
}

func (p *process) copyInput(input io.Reader) {
	_, _ = io.Copy(p.attached.Conn, input)
	_ = p.attached.CloseWrite()
}

func (p *process) resize(ctx context.Context, rows, columns uint) {
	_ = p.client.ContainerResize(ctx, p.id, container.ResizeOptions{Height: rows, Width: columns})
}

func (p *process) disconnect() {
	if p.attached != nil {
		p.attached.Close()
	}
}

func (p *process) wait(ctx context.Context) (int, error) {
	select {
	case response := <-p.exited:
		if response.Error != nil {
			return 0, fmt.Errorf("wait for the container: %s", response.Error.Message)
		}
		return int(response.StatusCode), nil
	case err := <-p.failed:
		return 0, fmt.Errorf("wait for the container: %w", err)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (p *process) kill(ctx context.Context) {
	if p.client.ContainerKill(ctx, p.id, "KILL") != nil {
		_ = p.attached.CloseWrite()
	}
}

func (p *process) killedForMemory(ctx context.Context) (bool, error) {
	found, err := p.client.ContainerInspect(ctx, p.id)
	if err != nil {
		return false, fmt.Errorf("inspect the container: %w", err)
	}
	return found.State.OOMKilled, nil
}

func (p *process) remove(ctx context.Context) error {
	p.disconnect()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := p.client.ContainerRemove(ctx, p.id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return fmt.Errorf("remove the container: %w", err)
	}
	return nil
}
