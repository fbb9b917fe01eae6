// Package check takes one subject through both sides. It is the only copy of that pipeline.
package check

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cratequake/gitrepo"
	"cratequake/images"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/home/scratch"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/toolchain"
	"cratequake/sandbox"
)

// Machine is what all checks of one process share.
type Machine struct {
	Dirs       home.Dirs
	Engine     *sandbox.Engine
	Toolchains *toolchain.Manager
	Registry   *registry.Client
	// Notice gets one-line remarks for the user.
	Notice func(string)

	config *cargoconfig.Config
	area   *scratch.Area
	budget *diskbudget.Budget
	said   sync.Map
}

// OpenMachine connects to Docker, and clears away what dead processes of this home left.
func OpenMachine(ctx context.Context, dirs home.Dirs, toolchains *toolchain.Manager, notice func(string)) (*Machine, error) {
	config, err := cargoconfig.Load()
	if err != nil {
		return nil, err
	}
	engine, err := sandbox.Connect(ctx)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	area, err := scratch.Open(ctx, dirs.Scratch(), engine.RemoveOwned)
	if err != nil {
		return nil, errors.Join(fault.Input("the home folder cannot be used (%w); choose another with --home", err), engine.Close())
	}
	return &Machine{
		Dirs: dirs, Engine: engine, Toolchains: toolchains, Registry: registry.New(config, dirs.Registry()),
		Notice: notice, config: config, area: area, budget: &diskbudget.Budget{Dirs: dirs},
	}, nil
}

// Close removes the process's containers and its scratch folder.
func (m *Machine) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(m.area.Close(ctx, m.Engine.RemoveOwned), m.Engine.Close())
}

// ScratchDir is a folder that is removed when the process ends, however it ends.
func (m *Machine) ScratchDir() string { return m.area.Dir }

// WhileAlone runs work if no other process is building in this home, and keeps any from starting meanwhile.
func (m *Machine) WhileAlone(work func() error) (alone bool, err error) {
	return m.area.WhileAlone(work)
}

func (m *Machine) noticeOnce(text string) {
	if _, said := m.said.LoadOrStore(text, true); !said {
		m.Notice(text)
	}
}

func (m *Machine) mirrors(maxBytes int64) gitrepo.Mirrors {
	return gitrepo.Mirrors{Dir: m.Dirs.Mirrors(), MaxBytes: maxBytes}
}

// Image returns the named image, once it is known that builds can run in it on this machine.
func (m *Machine) Image(ctx context.Context, name string) (images.Image, error) {
	image, err := m.obtainImage(ctx, name)
	if err != nil {
		return image, err
	}
	return image, m.verifyOnce(ctx, image)
}

// obtainImage takes no name to mean slim or, where that cannot be built, host.
func (m *Machine) obtainImage(ctx context.Context, name string) (images.Image, error) {
	if name != "" {
		image, err := images.Ensure(ctx, m.Engine, name, m.Notice)
		if err != nil && ctx.Err() == nil {
			err = fault.Input("%w; check the name and the network, or use --image host", err)
		}
		return image, err
	}
	// Failing to reach an image registry can take long, so it is not tried at every start.
	const retryAfter = time.Hour
	failures := buildcache.Cache[string, time.Time]{Dir: m.Dirs.Probes()}
	if failed, known := failures.Get(images.Slim); !known || time.Since(failed) > retryAfter {
		image, err := images.Ensure(ctx, m.Engine, images.Slim, m.Notice)
		if err == nil || ctx.Err() != nil {
			return image, err
		}
		_ = failures.Put(images.Slim, time.Now())
	}
	m.Notice("using the host image, which borrows this machine's /usr, because slim cannot be built; --image slim says why")
	return images.Ensure(ctx, m.Engine, images.Host, m.Notice)
}

// awaitEngine rides out a restart of Docker. Its error means that no further subject can be checked.
func (m *Machine) awaitEngine(ctx context.Context, image string) error {
	const patience = time.Minute
	for deadline := time.Now().Add(patience); ; {
		id, err := m.Engine.ImageID(ctx, image)
		switch {
		case err == nil && id == "":
			return errors.New("the build image has been removed; run the same command again to resume")
		case err == nil:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the Docker engine stopped answering (%w); start it and run the same command again to resume", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}
