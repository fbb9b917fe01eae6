package check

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
	"cratequake/internal/text/redact"
	"cratequake/sandbox"
)

const bootID = "/proc/sys/kernel/random/boot_id"

// fitness is all that decides whether builds can run. Mounts and cgroups can change at a boot.
type fitness struct {
	Engine, Image, Scratch, Boot, LoopbackServer string
	User                                         int
}

// verifyOnce keeps a machine on which builds cannot work from giving verdicts. It remembers only success.
func (m *Machine) verifyOnce(ctx context.Context, image images.Image) error {
	boot, _ := os.ReadFile(bootID)
	key := fitness{m.Engine.Identity(), image.ID, m.Dirs.Scratch(), string(boot), m.config.LoopbackServer(), os.Geteuid()}
	passed := buildcache.Cache[fitness, bool]{Dir: m.Dirs.Probes()}
	if _, known := passed.Get(key); known {
		return nil
	}
	if err := m.verify(ctx, image); err != nil {
		return err
	}
	_ = passed.Put(key, true)
	return nil
}

func (m *Machine) verify(ctx context.Context, image images.Image) error {
	dir, err := os.MkdirTemp(m.area.Dir, "verify-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	err = m.Engine.Verify(ctx, sandbox.Command{Image: image.ID, Mounts: image.Mounts, Owner: m.area.Owner}, dir)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, sandbox.ErrUnfit):
		return fault.Input("%w", err)
	case err != nil:
		return err
	}
	return m.verifyLoopback(ctx, image)
}

// verifyLoopback refuses an engine whose "host" network is a namespace of its own, as a rootless one's can be,
// if every fetch would then fail.
func (m *Machine) verifyLoopback(ctx context.Context, image images.Image) error {
	server := m.config.LoopbackServer()
	ours, _ := os.Readlink("/proc/self/ns/net")
	if server == "" || ours == "" {
		return nil
	}
	var theirs strings.Builder
	exit, err := m.Engine.Run(ctx, sandbox.Command{
		Image: image.ID, Mounts: image.Mounts, Owner: m.area.Owner, Network: true, Stdout: &theirs,
		Args: []string{"readlink", "/proc/self/ns/net"}, Env: []string{"PATH=/usr/bin:/bin"}, Limits: probeLimits,
	})
	// An image without readlink proves nothing.
	if err != nil || exit.Code != 0 || strings.TrimSpace(theirs.String()) == ours {
		return err
	}
	return fault.Input("%w: cargo is set to use %s, but this engine's containers have another loopback than cratequake; "+
		"name that server by an address of this machine that is not on loopback", sandbox.ErrUnfit, server)
}

var probeLimits = sandbox.Limits{Memory: 512 << 20, Processes: 64, Timeout: time.Minute}

// TrySandbox verifies the engine afresh, and then does in a container what most builds need: it links a program and runs it.
func (m *Machine) TrySandbox(ctx context.Context, image images.Image) error {
	if err := m.verify(ctx, image); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(m.area.Dir, "doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := sandbox.Grant(dir); err != nil {
		return err
	}
	var complaint strings.Builder
	exit, err := m.Engine.Run(ctx, sandbox.Command{
		Image: image.ID, Dir: "/tmp", Owner: m.area.Owner, Stderr: &complaint, Limits: probeLimits,
		Args:   []string{"/bin/sh", "-c", "echo 'int main(void) { return 0; }' >probe.c && cc probe.c -o probe && ./probe"},
		Mounts: append(slices.Clone(image.Mounts), sandbox.Mount{Source: dir, Target: "/tmp", Writable: true}),
	})
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the %s image cannot link and run a program (%s); install gcc, or choose another --image", image.Name, redact.Line(complaint.String()))
	}
	return err
}
