package app

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet/submitter"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/text/plainlog"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

// Comparison is an experiment to create or resume, and to work through.
type Comparison struct {
	experiment.Options
	Policy Policy
	// Fleet, if set, does the building, so that this machine needs no engine.
	Fleet *Fleet
	// Started is called once before any subject, and Finished for each stored result, one at a time. Both must be set.
	Started  func(Start)
	Finished func(results.Result)
}

// Fleet says where a comparison is submitted. Without a Priority, it keeps the one that it has.
type Fleet struct {
	Access   wire.Access
	Priority *int
}

// Start describes an experiment as work on it begins.
type Start struct {
	Experiment results.Experiment
	Tally      results.Tally
	Unfinished int
	// DroppedCredentials counts the subjects whose URLs go to a fleet without the credentials in them.
	DroppedCredentials int
}

// Check returns the options of a temporary experiment with a new name.
func Check(subjects experiment.Subjects) experiment.Options {
	return experiment.Options{Name: "check-" + strings.ToLower(rand.Text()[:6]), Subjects: subjects, Temporary: true}
}

// Compare checks every subject that has no final result. It returns an error for bad input, an interruption, and work that could not
// begin. A fault that ends the work later is in the outcome.
func (a *App) Compare(ctx context.Context, c Comparison) (Outcome, error) {
	store, err := a.Store(ctx)
	if err != nil {
		return Outcome{}, err
	}
	host := experiment.Host{Dirs: a.Dirs, Store: store, Registry: a.Registry, Pinner: a.pinner()}
	if c.Fleet != nil {
		return a.submit(ctx, host, c)
	}
	host.Machine = func() (*check.Machine, error) { return a.Machine(ctx) }
	run, err := experiment.Open(ctx, host, c.Options)
	if err != nil {
		return Outcome{}, err
	}
	err = c.begin(ctx, store, run)
	if err == nil {
		err = run.Work(ctx, c.Finished)
	}
	err = errors.Join(err, run.Close())
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	return conclude(ctx, store, run.Experiment, c.Policy, err)
}

func (c Comparison) begin(ctx context.Context, store *results.Store, run *experiment.Run) (err error) {
	start := Start{Experiment: run.Experiment}
	if c.Fleet != nil {
		start.DroppedCredentials = run.DroppedCredentials()
	}
	if start.Tally, err = store.Tally(ctx, c.Name); err != nil {
		return err
	}
	if start.Unfinished, err = run.Unfinished(ctx); err != nil {
		return err
	}
	c.Started(start)
	return nil
}

// Dial connects to a fleet. One that does not answer is bad input, since nothing was started.
func (a *App) Dial(access wire.Access, role wire.Role) (*wire.Link, error) {
	access.Log = plainlog.New(a.Notice)
	link, err := wire.Dial(a.Dirs, access, role)
	if fault.IsTransient(err) {
		err = fault.Input("%w", err)
	}
	return link, err
}

func (a *App) submit(ctx context.Context, host experiment.Host, c Comparison) (Outcome, error) {
	link, err := a.Dial(c.Fleet.Access, wire.Submitter)
	if err != nil {
		return Outcome{}, err
	}
	defer link.Close()
	c.Elsewhere = true
	run, err := experiment.Open(ctx, host, c.Options)
	if err != nil {
		return Outcome{}, err
	}
	known := sync.OnceValue(func() func(string) []string {
		crates, err := a.Registry()
		if err != nil {
			return func(string) []string { return nil }
		}
		return crates.KnownDependencies(ctx, c.Subjects.SelectOptions)
	})
	submission := submitter.Submission{
		Store: host.Store, Experiment: run.Experiment, Pinner: host.Pinner, Tuning: c.Tuning, Priority: c.Fleet.Priority,
		Earlier: run.Earlier, Budget: c.Budget,
	}
	unfinished, err := run.Unfinished(ctx)
	if err == nil {
		submission.Survey, err = run.Survey(ctx, unfinished)
	}
	submission.Survey.Named = func(crate string) []string { return known()(crate) }
	if err == nil {
		err = c.begin(ctx, host.Store, run)
	}
	if err == nil {
		err = submitter.Work(ctx, link, submission, c.Finished)
	}
	switch {
	case ctx.Err() != nil:
		a.Notice("the submitted experiment continues; the same command shows its progress again, " +
			"and `cratequake fleet cancel " + shell.Line(c.Name) + "` stops it")
		return Outcome{}, ctx.Err()
	case fault.IsInput(err):
		return Outcome{}, err
	}
	return conclude(ctx, host.Store, run.Experiment, c.Policy, err)
}
