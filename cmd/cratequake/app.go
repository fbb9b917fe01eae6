package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// app holds what commands share. It opens each thing at its first use.
type app struct {
	ctx      context.Context
	homeFlag string
	json     bool
	// started is set once the command line has been understood.
	started bool
	// defaulted names the flags that took their values from the environment or a cratequake.toml.
	defaulted []string
	dirs      home.Dirs
	screen    *screen

	openedStore   *results.Store
	openedMachine *check.Machine
}

func newApp(ctx context.Context) *app { return &app{ctx: ctx, screen: newScreen(os.Stdout, os.Stderr)} }

// action adapts a command's body to cobra.
func (a *app) action(body func(args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		a.started = true
		if err := a.applyDefaults(command, args); err != nil {
			return err
		}
		if a.dirs, err = home.Find(a.homeFlag); err != nil {
			return err
		}
		return body(args)
	}
}

func (a *app) close() error {
	a.screen.endBars()
	var err error
	if a.openedMachine != nil {
		err = a.openedMachine.Close(a.ctx)
	}
	if a.openedStore != nil {
		err = errors.Join(err, a.openedStore.Close())
	}
	return err
}

func (a *app) store() (*results.Store, error) {
	if a.openedStore == nil {
		store, err := results.Open(a.ctx, a.dirs.Database())
		if err != nil {
			return nil, fault.Input("%w", err)
		}
		a.openedStore = store
	}
	return a.openedStore, nil
}

// experiment opens the store and finds a named experiment in it.
func (a *app) experiment(name string) (*results.Store, results.Experiment, error) {
	store, err := a.store()
	if err != nil {
		return nil, results.Experiment{}, err
	}
	found, err := experiment.Find(a.ctx, store, name)
	return store, found, err
}

func (a *app) toolchains() *toolchain.Manager {
	return &toolchain.Manager{Dir: a.dirs.Toolchains(), Notice: a.notice, Progress: a.screen.download}
}

func (a *app) machine() (machine *check.Machine, err error) {
	if a.openedMachine == nil {
		a.openedMachine, err = check.OpenMachine(a.ctx, a.dirs, a.toolchains(), a.notice)
	}
	return a.openedMachine, err
}

func (a *app) registry() (*registry.Client, error) {
	config, err := cargoconfig.Load()
	if err != nil {
		return nil, err
	}
	return registry.New(config, a.dirs.Registry()), nil
}

func (a *app) notice(text string) {
	a.screen.remark("cratequake: " + redact.Secrets(text))
}

// printf writes for people. Under --json that goes to stderr, to keep stdout clean.
func (a *app) printf(format string, args ...any) {
	a.screen.write(fmt.Sprintf(format, args...), a.json)
}

// emit writes one JSON line.
func emit[T any](a *app, value T) error {
	encoder := json.NewEncoder(a.screen.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// answer writes a value as JSON or, without --json, the text that says the same.
func answer[T any](a *app, value T, format string, args ...any) error {
	if a.json {
		return emit(a, value)
	}
	a.printf(format, args...)
	return nil
}
