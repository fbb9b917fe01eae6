// Package app holds what every front end does: it runs comparisons, concludes, publishes and tidies a home.
// It never prints and knows no flags' syntax. Answers are values, and remarks go to App.Notice.
package app

import (
	"context"
	"errors"
	"sync"

	"cratequake/internal/check"
	"cratequake/internal/check/docker"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// App is one home. It opens the store and the machine at their first use, and is safe for concurrent use.
type App struct {
	Dirs home.Dirs
	// Notice gets remarks for the user, and must be set. Download, if set, follows each toolchain archive.
	Notice   func(text string)
	Download func(name string, done, total int64)
	// Step, if set, hears what a subject that is checked on this machine begins next. Set it before the machine is opened.
	Step func(subject, step string)

	opening sync.Mutex
	store   *results.Store
	machine *check.Machine
	engine  *sandbox.Engine
}

// Close releases what was opened. No other call may be under way.
func (a *App) Close(ctx context.Context) (err error) {
	if a.machine != nil {
		err = a.machine.Close(ctx)
	}
	if a.store != nil {
		err = errors.Join(err, a.store.Close())
	}
	return err
}

// Store returns the home's database.
func (a *App) Store(ctx context.Context) (_ *results.Store, err error) {
	a.opening.Lock()
	defer a.opening.Unlock()
	if a.store == nil {
		a.warnOfNetworkHome()
		if a.store, err = openStore(ctx, a.Dirs.Database()); err == nil {
			a.keepReserve()
		}
	}
	return a.store, err
}

func openStore(ctx context.Context, file string) (*results.Store, error) {
	store, err := results.Open(ctx, file)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return store, nil
}

// Experiment opens the store and finds a named experiment in it.
func (a *App) Experiment(ctx context.Context, name string) (*results.Store, results.Experiment, error) {
	store, err := a.Store(ctx)
	if err != nil {
		return nil, results.Experiment{}, err
	}
	found, err := experiment.Find(ctx, store, name)
	return store, found, err
}

// Toolchains returns the manager of the home's toolchains.
func (a *App) Toolchains() *toolchain.Manager {
	return &toolchain.Manager{Dir: a.Dirs.Toolchains(), Notice: a.Notice, Progress: a.Download}
}

func (a *App) pinner() *pin.Pinner {
	return &pin.Pinner{Dirs: a.Dirs, Toolchains: a.Toolchains(), Notice: a.Notice}
}

// Machine connects to the container engine.
func (a *App) Machine(ctx context.Context) (_ *check.Machine, err error) {
	a.opening.Lock()
	defer a.opening.Unlock()
	if a.machine != nil {
		return a.machine, nil
	}
	a.machine, a.engine, err = docker.OpenMachine(ctx, a.pinner())
	if err == nil {
		a.machine.Step = a.Step
	}
	return a.machine, err
}

// Engine is the connection to Docker, once Machine has succeeded.
func (a *App) Engine() *sandbox.Engine { return a.engine }

// Registry returns a client of the registry that the user's cargo is set up for.
func (a *App) Registry() (*registry.Client, error) {
	config, err := cargoconfig.Load()
	if err != nil {
		return nil, err
	}
	return registry.New(config, a.Dirs.Registry()), nil
}
