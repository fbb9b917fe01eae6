package worker

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/sync/singleflight"

	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/files/disk"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/triage"
	"cratequake/results"
)

// MachineBuilder is the Builder that takes assignments through the same pipeline as a local run.
type MachineBuilder struct {
	Link    *wire.Link
	Machine *check.Machine
	Slots   *check.Slots
	// CacheSize is the disk budget of the home's caches, and MinFree the free space below which no job is taken.
	CacheSize, MinFree int64

	fetching singleflight.Group
	// preparing admits one experiment at a time, so that two do not build or test the same image.
	preparing sync.Mutex

	mutex    sync.Mutex
	checkers map[string]*preparation
	// suspectImage is the image of the last build that met a fault, until a container has run in it again.
	suspectImage *images.Image
}

// preparation is the checker for one run.
type preparation struct {
	checker func() (*check.Checker, error)
	used    time.Time
}

// Build compares a subject or, given its first result, confirms it.
func (b *MachineBuilder) Build(ctx context.Context, given *wire.Assignment) (results.Record, error) {
	// Several assignments share what is prepared and fetched, so the end of one must not stop that.
	shared := context.WithoutCancel(ctx)
	checker, err := b.checkerFor(shared, given.Run)
	if err != nil {
		return results.Record{}, err
	}
	job, err := given.Item.Job()
	if err != nil {
		return results.Record{}, err
	}
	job.Provisional = true
	// A path in a subject is the submitter's, so it is never looked up here.
	job.Copy = &check.FolderCopy{Problem: "the folder was not sent to the fleet"}
	if sent := given.Item.Folder; sent != nil {
		job.Copy.Base, job.Copy.Problem = sent.Base, sent.Problem
	}
	if job.Copy.Problem == "" {
		if job.Copy.Dir, err = b.obtain(shared, wire.BundleOf(wire.FolderBundle, given.Item.Folder.Digest)); err != nil {
			return results.Record{}, err
		}
	}
	var record results.Record
	if given.First != nil {
		record, err = checker.Recheck(ctx, job, *given.First, triage.Confirmation(triage.Plan{Vouched: given.Vouched, Cure: given.Cure}))
	} else {
		record, err = checker.Check(ctx, job, nil)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		// The image may be gone, and a new checker gets it again.
		b.suspectImage = nil
		delete(b.checkers, given.Run)
	case record.Retry && (record.Result.Reason == results.ReasonSandbox || given.First != nil):
		b.suspectImage = new(checker.Image())
	}
	return record, err
}

func (b *MachineBuilder) checkerFor(ctx context.Context, run string) (*check.Checker, error) {
	b.mutex.Lock()
	if b.checkers == nil {
		b.checkers = map[string]*preparation{}
	}
	p := b.checkers[run]
	if p == nil {
		maps.DeleteFunc(b.checkers, func(_ string, p *preparation) bool { return time.Since(p.used) > 24*time.Hour })
		p = &preparation{checker: sync.OnceValues(func() (*check.Checker, error) { return b.prepare(ctx, run) })}
		b.checkers[run] = p
	}
	p.used = time.Now()
	b.mutex.Unlock()
	checker, err := p.checker()
	if err != nil {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		delete(b.checkers, run)
	}
	return checker, err
}

func (b *MachineBuilder) prepare(ctx context.Context, run string) (*check.Checker, error) {
	spec, err := wire.Call[wire.RunSpec](ctx, b.Link, wire.OpSpec, run)
	if err != nil {
		return nil, err
	}
	wire.Prune(wire.FoldersDir(b.Link.Dirs))
	for _, p := range spec.Bundles {
		if _, err := b.obtain(ctx, p); err != nil {
			return nil, err
		}
	}
	spec.Tuning.Jobs, spec.Tuning.CacheSize = b.Slots.Jobs, b.CacheSize
	b.preparing.Lock()
	defer b.preparing.Unlock()
	setup := check.Setup{Tuning: spec.Tuning, Slots: b.Slots, FixedResolver: true}
	if spec.Resolver != nil {
		resolver, err := b.Machine.Toolchains.Reopen(ctx, *spec.Resolver, spec.Resolver.Needs)
		if err != nil {
			return nil, err
		}
		setup.Resolver = &resolver
	}
	return experiment.Reopen(ctx, b.Machine, spec.Experiment, setup)
}

// obtain returns a bundle's folder, which it fetches unless this home has it.
func (b *MachineBuilder) obtain(ctx context.Context, p wire.Bundle) (string, error) {
	if err := p.Check(); err != nil {
		return "", err
	}
	_, err, _ := b.fetching.Do(string(p), func() (any, error) {
		if _, found := p.Find(ctx, b.Link.Dirs); found {
			return nil, nil
		}
		if kind, _ := p.Split(); kind == wire.ToolchainBundle {
			b.Link.Log.Info("fetching " + string(p) + " from the fleet")
		}
		return nil, b.Link.Retry(ctx, func() error {
			if _, err := wire.CallOnce[wire.Empty](ctx, b.Link, wire.OpProvide, p); err != nil {
				return err
			}
			var networkErr error
			err := p.Receive(ctx, b.Link.Dirs, func(to io.Writer) error {
				err := b.Link.GetObject(ctx, string(p), to)
				if fault.IsTransient(err) {
					networkErr = err
				}
				return err
			})
			if err != nil && networkErr == nil {
				return fault.Input("%s cannot be kept: %w", p, err)
			}
			return err
		})
	})
	dir, _ := p.Find(ctx, b.Link.Dirs)
	return dir, err
}

// Health checks the disks and the engine.
func (b *MachineBuilder) Health(ctx context.Context) error {
	// The two roots may be on different disks.
	for _, dir := range []string{b.Machine.Dirs.Cache, b.Machine.Dirs.Data} {
		if space, _ := disk.Of(dir); space.Lacks(b.MinFree, 0) {
			return fmt.Errorf("the disk of %s has %s free, less than --min-free (%s); free some space, or lower --cache-size",
				dir, units.BytesSize(float64(space.Available)), units.BytesSize(float64(b.MinFree)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := b.Machine.ImageID(ctx, "cratequake-probe"); err != nil {
		return fmt.Errorf("the Docker engine does not answer (%w); start it", err)
	}
	b.mutex.Lock()
	suspect := b.suspectImage
	b.mutex.Unlock()
	if suspect == nil {
		return nil
	}
	// A missing image does not make the worker sick, because the next build gets it again.
	if id, _ := b.Machine.ImageID(ctx, suspect.ID); id != "" {
		if err := b.Machine.TrySandbox(ctx, *suspect); err != nil {
			return fmt.Errorf("the Docker engine cannot run a container: %w", err)
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.suspectImage = nil
	return nil
}
