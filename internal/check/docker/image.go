package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"cratequake/images"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/fault"
	"cratequake/internal/home/caller"
	"cratequake/internal/text/redact"
	"cratequake/sandbox"
)

// Image returns the named image, once it is known that builds can run in it on this machine.
func (d *backend) Image(ctx context.Context, name string) (images.Image, error) {
	for _, warning := range d.engine.Warnings() {
		d.noticeOnce(warning)
	}
	image, err := d.obtainImage(ctx, name)
	if err != nil {
		return image, err
	}
	return image, d.verifyOnce(ctx, image)
}

// slimFailure is why the slim image could not be built, and when.
type slimFailure struct {
	Cause string
	Time  time.Time
}

// obtainImage takes no name to mean slim or, where that cannot be built, host.
func (d *backend) obtainImage(ctx context.Context, name string) (images.Image, error) {
	failures, engine := buildcache.Cache[string, slimFailure]{Dir: d.dirs.Probes()}, d.engine.Identity()
	if name != "" {
		image, err := images.Ensure(ctx, d.engine, name, d.notice)
		switch {
		case err != nil && ctx.Err() == nil:
			err = fault.Input("%w; check the name, the network and `docker login`, or use --image host", err)
		case err == nil && name == images.Slim:
			_ = failures.Put(engine, slimFailure{})
		}
		return image, err
	}
	// Failing to reach an image registry can take long, so it is not tried at every start.
	const retryAfter = time.Hour
	failure, _ := failures.Get(engine)
	if time.Since(failure.Time) > retryAfter {
		image, err := images.Ensure(ctx, d.engine, images.Slim, d.notice)
		if err == nil || ctx.Err() != nil {
			return image, err
		}
		failure = slimFailure{redact.Line(redact.Secrets(err.Error())), time.Now()}
		_ = failures.Put(engine, failure)
	}
	d.notice("using the host image, which uses this machine's /usr, because " + failure.Cause +
		"; slim is tried again after an hour, or at once with --image slim")
	return images.Ensure(ctx, d.engine, images.Host, d.notice)
}

const bootID = "/proc/sys/kernel/random/boot_id"

// fitness is all that decides whether builds can run. Mounts and cgroups can change at a boot.
type fitness struct {
	Engine, Image, Scratch, Boot, LoopbackServer string
	User                                         int
	Outside                                      []string
}

// verifyOnce keeps a machine on which builds cannot work from giving verdicts. It remembers only success.
func (d *backend) verifyOnce(ctx context.Context, image images.Image) error {
	boot, _ := os.ReadFile(bootID)
	key := fitness{d.engine.Identity(), image.ID, d.dirs.Scratch(), string(boot), d.config.LoopbackServer(), os.Geteuid(), d.outsideHome()}
	passed := buildcache.Cache[fitness, []string]{Dir: d.dirs.Probes()}
	unseen, known := passed.Get(key)
	if !known {
		var err error
		if unseen, err = d.verify(ctx, image); err != nil {
			return err
		}
		_ = passed.Put(key, unseen)
	}
	return d.mountCopies(unseen)
}

// outsideHome lists what containers mount beside the home, where it is in doubt whether the engine sees it.
// A launched command has no doubt: its program is in the home, and cargo's files are copies in its own container.
func (d *backend) outsideHome() []string {
	if caller.Remote != nil {
		return nil
	}
	paths := d.config.FetchPaths()
	if program, err := os.Executable(); err == nil {
		paths = append(paths, program)
	}
	return paths
}

// mountCopies lets containers have the program, certificates and local registries also where the engine lacks their paths.
func (d *backend) mountCopies(unseen []string) error {
	if caller.Remote != nil {
		unseen = d.config.FetchPaths()
	}
	for _, path := range unseen {
		if err := d.engine.MountCopy(path, d.area.Dir); err != nil {
			return err
		}
	}
	return nil
}

// verify returns the paths outside the home that the engine does not see.
func (d *backend) verify(ctx context.Context, image images.Image) (unseen []string, err error) {
	dir, err := os.MkdirTemp(d.area.Dir, "verify-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	command := sandbox.Command{Image: image.ID, Mounts: image.Mounts, Owner: d.area.Owner}
	unseen, err = d.engine.VerifyPaths(ctx, command, dir, d.outsideHome())
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, sandbox.ErrUnfit):
		return nil, fault.Input("%w", err)
	case err != nil:
		return nil, err
	}
	return unseen, d.verifyLoopback(ctx, image)
}

// verifyLoopback refuses an engine whose "host" network is a namespace of its own, as a rootless one's can be,
// if every fetch would then fail.
func (d *backend) verifyLoopback(ctx context.Context, image images.Image) error {
	server := d.config.LoopbackServer()
	ours, _ := os.Readlink("/proc/self/ns/net")
	if server == "" || ours == "" {
		return nil
	}
	var theirs strings.Builder
	exit, err := d.engine.Run(ctx, sandbox.Command{
		Image: image.ID, Mounts: image.Mounts, Owner: d.area.Owner, Network: true, Stdout: &theirs,
		Args: []string{"readlink", "/proc/self/ns/net"}, Env: []string{"PATH=/usr/bin:/bin"}, Limits: probeLimits,
	})
	// An image without readlink proves nothing.
	if err != nil || exit.Code != 0 || strings.TrimSpace(theirs.String()) == ours {
		return err
	}
	return fault.Input("%w: cargo is set to use %s, but this engine's containers cannot reach cratequake's localhost; "+
		"name that server by an address of this machine that is not on loopback", sandbox.ErrUnfit, server)
}

var probeLimits = sandbox.Limits{Memory: 512 << 20, Processes: 64, Timeout: time.Minute}

// TrySandbox verifies the engine afresh, and then does in a container what most builds need: it links a program and runs it.
func (d *backend) TrySandbox(ctx context.Context, image images.Image) error {
	if _, err := d.verify(ctx, image); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(d.area.Dir, "doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := sandbox.Grant(dir); err != nil {
		return err
	}
	var complaint strings.Builder
	exit, err := d.engine.Run(ctx, sandbox.Command{
		Image: image.ID, Dir: "/tmp", Owner: d.area.Owner, Stderr: &complaint, Limits: probeLimits,
		Args:   []string{"/bin/sh", "-c", "echo 'int main(void) { return 0; }' >probe.c && cc probe.c -o probe && ./probe"},
		Mounts: append(slices.Clone(image.Mounts), sandbox.Mount{Source: dir, Target: "/tmp", Writable: true}),
	})
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the %s image cannot link and run a program (%s); install gcc, or choose another --image", image.Name, redact.Line(complaint.String()))
	}
	return err
}
