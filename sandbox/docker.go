package sandbox

// This file and launch.go alone import Docker's client, which upstream is replacing by moby/moby/client.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/docker/pkg/stdcopy"
	"golang.org/x/sys/unix"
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

	client   *client.Client
	endpoint endpoint
	traits   traits
	// copies maps the source of a mount to what MountCopy made of it.
	copies sync.Map
}

// Connect finds the engine that the docker command would use, and refuses one that says it cannot run builds.
// What only a container can show is left to Verify.
func Connect(ctx context.Context) (*Engine, error) {
	engine, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := engine.refusal(); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return engine, nil
}

func connect(ctx context.Context) (*Engine, error) {
	at, err := findEndpoint()
	if err == nil {
		err = at.usable()
	}
	if err != nil {
		return nil, err
	}
	options := []client.Opt{client.FromEnv, client.WithHost(at.host), client.WithAPIVersionNegotiation()}
	if authority, certificate := at.tlsFile("ca.pem"), at.tlsFile("cert.pem"); authority != "" || certificate != "" {
		options = append(options, client.WithTLSClientConfig(authority, certificate, at.tlsFile("key.pem")))
	}
	docker, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used (%w); correct or unset DOCKER_HOST and DOCKER_CERT_PATH", at, err)
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	info, err := docker.Info(ctx)
	if err != nil {
		answered := ctx.Err() == nil && (!client.IsErrConnectionFailed(err) || strings.Contains(strings.ToLower(err.Error()), "tls"))
		return nil, errors.Join(at.unreachable(err, answered), docker.Close())
	}
	engine := &Engine{
		Version: info.ServerVersion, Kernel: info.KernelVersion, CPUs: info.NCPU, Memory: info.MemTotal,
		client: docker, endpoint: at, traits: traitsOf(info),
	}
	return engine, nil
}

func traitsOf(info system.Info) traits {
	t := traits{
		id: info.ID, system: info.OSType, kernel: info.KernelVersion, cgroups: cmp.Or(info.CgroupVersion, "1"),
		// Docker's editions put their names here.
		podman:   info.ProductLicense == "Apache-2.0",
		rootless: slices.Contains(info.SecurityOptions, "name=rootless"), remapsUsers: slices.Contains(info.SecurityOptions, "name=userns"),
	}
	if t.podman {
		// It makes up an id for each answer.
		t.id = info.DockerRootDir
	}
	for controller, works := range map[string]bool{"memory": info.MemoryLimit, "pids": info.PidsLimit, "cpu": info.CPUCfsQuota} {
		if !works {
			t.unlimited = append(t.unlimited, controller)
		}
	}
	slices.Sort(t.unlimited)
	return t
}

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
	// An engine that is shutting down still answers on old connections, and would be taken for one that is back.
	_ = e.client.Close()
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

// BuildImage builds the Dockerfile in a tar stream, on the host's network where the engine allows that.
func (e *Engine) BuildImage(ctx context.Context, tag string, files io.Reader) error {
	options := build.ImageBuildOptions{Tags: []string{tag}, NetworkMode: "host", Remove: true, ForceRemove: true}
	if e.traits.remapsUsers {
		options.NetworkMode = ""
	}
	response, err := e.client.ImageBuild(ctx, files, options)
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
	for _, m := range command.Mounts {
		// Podman would make an empty folder, and the build would be blamed for what is not in it.
		if _, err := os.Stat(m.Source); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("create a container: %w", err)
		}
	}
	uid, gid := e.user()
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
	if uid == 0 {
		// Root's tar restores owners, which fails without capabilities.
		config.Env = append(slices.Clone(config.Env), "TAR_OPTIONS=--no-same-owner")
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
	} else if e.traits.podman && ctx.Err() == nil {
		// Podman sets the container up when it is attached to, and the client drops the text of that refusal.
		err = cmp.Or(e.client.ContainerStart(creating, p.id, container.StartOptions{}), err)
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
			// Engines allow from 1,024 open files (Docker 29) to a billion, and programs fail at both ends.
			Ulimits: []*container.Ulimit{{Name: "core"}, ulimit("nofile", unix.RLIMIT_NOFILE, 1<<16)},
		},
	}
	if e.traits.podman {
		// Its default can be more than the machine allows, and then no container starts.
		config.Ulimits = append(config.Ulimits, ulimit("nproc", unix.RLIMIT_NPROC, 1<<15))
	}
	if command.Network {
		config.NetworkMode = "host"
	}
	if e.traits.remapsUsers {
		// A remapped user could not write to our folders, nor we remove what it wrote.
		config.UsernsMode = "host"
	}
	if e.traits.cgroups == "2" {
		// This is only the default. Without it the supervisor would read the whole machine's counters.
		config.CgroupnsMode = container.CgroupnsModePrivate
	}
	for _, m := range e.withCopies(command.Mounts) {
		config.Mounts = append(config.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable})
	}
	return config
}

// ulimit stays within this process's hard limit, which an engine without privileges could not raise either.
func ulimit(name string, resource int, wanted uint64) *container.Ulimit {
	var own unix.Rlimit
	if unix.Getrlimit(resource, &own) == nil {
		wanted = min(wanted, own.Max)
	}
	return &container.Ulimit{Name: name, Soft: int64(wanted), Hard: int64(wanted)}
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

func (p *process) proceed() error {
	if _, err := io.WriteString(p.attached.Conn, "\n"); err != nil {
		return fmt.Errorf("start the container's command: %w", err)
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
