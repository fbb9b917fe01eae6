package sandbox

// This is the only file that imports Docker's client, which upstream is replacing by moby/moby/client.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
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
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/docker/docker/pkg/stdcopy"
	"golang.org/x/sys/unix"

	"cratequake/internal/wait"
)

const ownerLabel = "cratequake.owner"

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
	ctx, cancel := bound(ctx, patience)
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
		appArmor: slices.Contains(info.SecurityOptions, "name=apparmor"), crun: path.Base(info.DefaultRuntime) == "crun",
		snap:       strings.HasPrefix(info.DockerRootDir, "/var/snap/"),
		limitsSwap: info.SwapLimit, hasProxy: info.HTTPProxy != "" || info.HTTPSProxy != "",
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
	// What Podman says of its controllers does not hold for a container, so the kernel is asked, and Verify finds out the rest.
	if t.podman {
		t.unlimited = nil
	}
	if t.podman && t.cgroups == "2" {
		t.limitsSwap = accountsSwap()
		if t.rootless {
			t.unlimited = undelegated()
		}
	}
	return t
}

// Close ends the connection.
func (e *Engine) Close() error { return e.client.Close() }

// RemoveOwned removes every container, running or not, whose Command had this Owner.
func (e *Engine) RemoveOwned(ctx context.Context, owner string) error {
	listing, cancel := bound(ctx, patience)
	defer cancel()
	owned, err := e.client.ContainerList(listing, container.ListOptions{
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
	ctx, cancel := bound(ctx, patience)
	defer cancel()
	found, err := e.client.ImageInspect(ctx, reference)
	if errdefs.IsNotFound(err) {
		return "", nil
	}
	return found.ID, err
}

// RemoveImage removes a name of an image, and the image with its last name. It leaves one that a container uses.
func (e *Engine) RemoveImage(ctx context.Context, reference string) error {
	ctx, cancel := bound(ctx, patience)
	defer cancel()
	_, err := e.client.ImageRemove(ctx, reference, image.RemoveOptions{PruneChildren: true})
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return nil
	}
	return err
}

// PullImage downloads an image, with the credentials that `docker login` stored for its registry.
func (e *Engine) PullImage(ctx context.Context, reference string) error {
	var options image.PullOptions
	login, loginErr := loginFor(ctx, reference)
	if login.Username != "" || login.IdentityToken != "" || login.RegistryToken != "" {
		options.RegistryAuth, loginErr = registry.EncodeAuthConfig(registry.AuthConfig(login))
	}
	err := e.follow(ctx, io.Discard, func(ctx context.Context) (io.ReadCloser, error) {
		return e.client.ImagePull(ctx, reference, options)
	})
	return e.explainPull(err, loginErr)
}

// ImportImage makes an image of the file system in a tar stream.
func (e *Engine) ImportImage(ctx context.Context, tag string, files io.Reader) error {
	return e.follow(ctx, io.Discard, func(ctx context.Context) (io.ReadCloser, error) {
		return e.client.ImageImport(ctx, image.ImportSource{Source: files, SourceName: "-"}, tag, image.ImportOptions{})
	})
}

// BuildImage builds the Dockerfile in a tar stream, on the host's network where the engine allows that.
// It uses the user's registry credentials and ProxyEnv.
func (e *Engine) BuildImage(ctx context.Context, tag string, files io.Reader) error {
	options := build.ImageBuildOptions{
		Tags: []string{tag}, NetworkMode: "host", Remove: true, ForceRemove: true,
		AuthConfigs: map[string]registry.AuthConfig{},
		// Engines keep these arguments out of the image.
		BuildArgs: e.proxies(),
	}
	if e.traits.remapsUsers {
		options.NetworkMode = ""
	}
	logins, loginErr := allLogins(ctx)
	for server, login := range logins {
		options.AuthConfigs[server] = registry.AuthConfig(login)
	}
	var output strings.Builder
	err := e.follow(ctx, &output, func(ctx context.Context) (io.ReadCloser, error) {
		response, err := e.client.ImageBuild(ctx, files, options)
		return response.Body, err
	})
	var failure *jsonmessage.JSONError
	if errors.As(err, &failure) && failedCommand.MatchString(failure.Message) {
		// The engine's own message only repeats the command.
		return fmt.Errorf("a command of the build failed: %s", lastWords(output.String()))
	}
	return e.explainPull(err, loginErr)
}

// follow reads a progress stream to its end, because that is where the engine reports failure.
// A download may take any time, so only silence is bounded.
func (e *Engine) follow(ctx context.Context, output io.Writer, open func(context.Context) (io.ReadCloser, error)) error {
	ctx, heard, cancel := boundSilence(ctx, 10*patience)
	defer cancel()
	progress, err := open(ctx)
	if err == nil {
		err = jsonmessage.DisplayJSONMessagesStream(io.TeeReader(progress, heard), output, 0, false, nil)
		err = errors.Join(err, progress.Close())
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// process is a started container.
type process struct {
	client   *client.Client
	id       string
	terminal bool
	attached *types.HijackedResponse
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
	creating, cancel := bound(context.WithoutCancel(ctx), 5*patience)
	defer cancel()
	created, err := e.client.ContainerCreate(creating, config, e.hostConfig(command), nil, nil, "")
	if err != nil {
		return nil, fmt.Errorf("create a container: %w", err)
	}
	p := &process{client: e.client, id: created.ID, terminal: terminal}
	err = p.attach(ctx)
	if err == nil {
		err = e.client.ContainerStart(creating, p.id, container.StartOptions{})
	} else if e.traits.podman && ctx.Err() == nil && !errors.Is(err, errNoAnswer) {
		// Podman sets the container up when it is attached to, and the client drops the text of that refusal.
		err = cmp.Or(e.client.ContainerStart(creating, p.id, container.StartOptions{}), err)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a container: %w", err), p.remove(ctx))
	}
	return p, nil
}

func (p *process) attach(ctx context.Context) error {
	ctx, cancel := bound(ctx, 5*patience)
	defer cancel()
	// The client stops looking at the context once it has connected.
	attached, err := abandonable(ctx, func() (types.HijackedResponse, error) {
		return p.client.ContainerAttach(ctx, p.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	}, func(late types.HijackedResponse) { late.Close() })
	if err == nil {
		p.attached = &attached
	}
	return err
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
		// Red Hat's systems mount their subscription's keys here, unless something else is.
		config.Tmpfs = map[string]string{"/run/secrets": "ro,notmpcopyup"}
	}
	if e.traits.appArmorDeniesSignals() {
		config.SecurityOpt = append(config.SecurityOpt, "apparmor=unconfined")
	}
	if !e.traits.limitsCores() {
		config.NanoCPUs = 0
	}
	if !e.traits.limitsSwap && e.traits.cgroups == "1" {
		// The engine drops MemorySwap. This also keeps a build at its limit out of swap.
		config.MemorySwappiness = new(int64(0))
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
	ctx, cancel := bound(ctx, patience)
	defer cancel()
	_ = p.client.ContainerResize(ctx, p.id, container.ResizeOptions{Height: rows, Width: columns})
}

func (p *process) disconnect() {
	if p.attached != nil {
		p.attached.Close()
	}
}

// ended returns how the container ended, once its output has. It asks for the state, because an answer to /wait can get lost.
func (p *process) ended(ctx context.Context) (status int, killedForMemory bool, err error) {
	ctx, cancel := bound(ctx, patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		found, err := p.client.ContainerInspect(ctx, p.id)
		if err != nil {
			return 0, false, fmt.Errorf("inspect the container: %w", err)
		}
		if state := found.State; state != nil && !state.Running {
			return state.ExitCode, state.OOMKilled, nil
		}
		if !wait.For(ctx, pause) {
			return 0, false, fmt.Errorf("wait for the container: %w", context.Cause(ctx))
		}
	}
}

func (p *process) kill(ctx context.Context) {
	ctx, cancel := bound(ctx, patience)
	defer cancel()
	if p.client.ContainerKill(ctx, p.id, "KILL") != nil {
		_ = p.attached.CloseWrite()
	}
}

func (p *process) remove(ctx context.Context) error {
	p.disconnect()
	ctx, cancel := bound(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := p.client.ContainerRemove(ctx, p.id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return fmt.Errorf("remove the container: %w", err)
	}
	return nil
}
