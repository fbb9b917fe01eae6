// Package docker is the check.Backend that runs cargo in containers.
package docker

import (
	"context"
	"errors"
	"sync"
	"time"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/home/scratch"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/results"
	"cratequake/sandbox"
)

type backend struct {
	engine             *sandbox.Engine
	dirs               home.Dirs
	config             *cargoconfig.Config
	area               *scratch.Area
	notice, noticeOnce func(string)
	// storeTries maps an image's id to a func() bool. See storeWorks.
	storeTries sync.Map
}

// OpenMachine connects to Docker, and clears away what dead processes of this home left. Closing the machine closes the engine.
func OpenMachine(ctx context.Context, pinner *pin.Pinner) (*check.Machine, *sandbox.Engine, error) {
	config, err := cargoconfig.Load()
	if err != nil {
		return nil, nil, err
	}
	engine, err := sandbox.Connect(ctx)
	if err != nil {
		return nil, nil, fault.Input("%w", err)
	}
	area, err := scratch.Open(ctx, pinner.Dirs.Scratch(), engine.RemoveOwned)
	if err != nil {
		return nil, nil, errors.Join(fault.Input("the home folder cannot be used (%w); choose another with --home", err), engine.Close())
	}
	containers := &backend{
		engine: engine, dirs: pinner.Dirs, config: config, area: area,
		notice: pinner.Notice, noticeOnce: check.WithoutRepeats(pinner.Notice),
	}
	return check.NewMachine(pinner, containers, config, area), engine, nil
}

func (d *backend) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(d.area.Close(ctx, d.engine.RemoveOwned), d.engine.Close())
}

func (d *backend) Capacity() (int, int64) { return d.engine.CPUs, d.engine.Memory }

func (d *backend) ImageID(ctx context.Context, name string) (string, error) {
	return d.engine.ImageID(ctx, name)
}

func (d *backend) runner(image images.Image) *cargo.Runner {
	return &cargo.Runner{
		Engine: d.engine, Image: image, Downloads: d.dirs.Dependencies(), Owner: d.area.Owner,
		Registries: cargo.Registries{
			FetchConfig: d.config.FetchTOML(), FetchEnv: d.config.FetchEnv(), FetchPaths: d.config.FetchPaths(),
			BuildConfig: d.config.BuildTOML(), BuildPaths: d.config.BuildPaths(), Vendor: d.config.HasURLCredentials(),
		},
	}
}

func (d *backend) Preflight(ctx context.Context, image images.Image, mode cargo.Mode, start, end cargo.Toolchain) error {
	return d.runner(image).Preflight(ctx, mode, start, end)
}

func (d *backend) Lock(
	ctx context.Context, image images.Image, project *cargo.Project, options cargo.LockOptions,
) (*cargo.Locked, []results.Line, error) {
	return d.runner(image).Lock(ctx, project, options)
}

func (d *backend) Sandbox(ctx context.Context, request check.BuildRequest) (sandbox.Command, error) {
	return d.runner(request.Image).Sandbox(ctx, request.Locked, request.BuildOptions)
}
