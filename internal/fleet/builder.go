package fleet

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
	"cratequake/internal/triage"
	"cratequake/results"
)

// WorkerOptions describe a worker.
type WorkerOptions struct {
	Machine *check.Machine
	Slots   *check.Slots
	// Name tells apart workers with the same credentials. It may be empty.
	Name    string
	Version string
	// CacheSize is the disk budget of the home's caches, and MinFree the free space below which no job is taken.
	CacheSize, MinFree int64
	// Finished hears of each result that the coordinator has taken.
	Finished func(results.Result)
}

// TakeJobs works for the fleet until the context ends, and then finishes the subjects in hand.
func (l *Link) TakeJobs(ctx context.Context, options WorkerOptions) error {
	if options.Name != "" && !validName(options.Name) {
		return fault.Input("--name cannot be %q; use up to 64 letters, digits, - and _", options.Name)
	}
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	b := &builder{WorkerOptions: options, link: l, lasting: lasting, checkers: map[string]*preparation{}}
	w := &worker{
		link: l, sender: sender{Instance: options.Name}, version: options.Version, slots: options.Slots.Jobs,
		build: b.build, health: b.health, finished: options.Finished,
	}
	return w.run(ctx)
}

// builder takes assignments through the same pipeline as a local run.
type builder struct {
	WorkerOptions
	link *Link
	// lasting is the context of what several assignments share.
	lasting  context.Context
	fetching singleflight.Group
	// reopening admits one experiment at a time, because each sets up the machine that they share.
	reopening sync.Mutex

	mutex    sync.Mutex
	checkers map[string]*preparation
	// doubted is the image in which a container last failed to run, until one runs in it again.
	doubted *images.Image
}

// preparation is the checker for one run.
type preparation struct {
	checker func() (*check.Checker, error)
	used    time.Time
}

func (b *builder) build(ctx context.Context, given *assignment) (results.Record, error) {
	checker, err := b.checkerFor(given.Run)
	if err != nil {
		return results.Record{}, err
	}
	job, err := given.Order.Job()
	if err != nil {
		return results.Record{}, err
	}
	job.Provisional = true
	// A path in a subject is the submitter's, so it is never looked up here.
	job.Copy = &check.FolderCopy{Problem: "the folder was not sent to the fleet"}
	if sent := given.Order.Folder; sent != nil {
		if job.Copy.Base, job.Copy.Problem = sent.Base, sent.Problem; sent.Problem == "" {
			if job.Copy.Dir, err = b.obtain(parcelOf(folderParcel, sent.Digest)); err != nil {
				return results.Record{}, err
			}
		}
	}
	var record results.Record
	if given.First != nil {
		record, err = checker.Recheck(ctx, job, *given.First, triage.Confirmation(given.Cure))
	} else {
		record, err = checker.Check(ctx, job, nil)
	}
	if ctx.Err() == nil && (err != nil || record.Retry && record.Result.Reason == results.ReasonSandbox) {
		image := checker.Image()
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.doubted = &image; err != nil {
			// The image may be gone, and a new checker gets it again.
			b.doubted = nil
			delete(b.checkers, given.Run)
		}
	}
	return record, err
}

func (b *builder) checkerFor(run string) (*check.Checker, error) {
	b.mutex.Lock()
	p := b.checkers[run]
	if p == nil {
		maps.DeleteFunc(b.checkers, func(_ string, p *preparation) bool { return time.Since(p.used) > 24*time.Hour })
		p = &preparation{checker: sync.OnceValues(func() (*check.Checker, error) { return b.prepare(run) })}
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

func (b *builder) prepare(run string) (*check.Checker, error) {
	ctx := b.lasting
	told, err := insist[brief](ctx, b.link, opBrief, run)
	if err != nil {
		return nil, err
	}
	prune(shelf{b.link.dirs}.folders())
	for _, p := range told.Parcels {
		if _, err := b.obtain(p); err != nil {
			return nil, err
		}
	}
	told.Tuning.Jobs, told.Tuning.CacheSize = b.Slots.Jobs, b.CacheSize
	b.reopening.Lock()
	defer b.reopening.Unlock()
	setup := check.Setup{Tuning: told.Tuning, Slots: b.Slots, FixedResolver: true}
	if told.Resolver != nil {
		resolver, err := b.Machine.Toolchains.Reopen(ctx, *told.Resolver, told.Resolver.Needs)
		if err != nil {
			return nil, err
		}
		setup.Resolver = &resolver
	}
	return experiment.Reopen(ctx, b.Machine, told.Experiment, setup)
}

// obtain returns a parcel's folder, which it fetches unless this home has it.
func (b *builder) obtain(p parcel) (string, error) {
	if err := p.check(); err != nil {
		return "", err
	}
	ctx, kept := b.lasting, shelf{b.link.dirs}
	_, err, _ := b.fetching.Do(string(p), func() (any, error) {
		if _, found := kept.find(ctx, p); found {
			return nil, nil
		}
		if kind, _ := p.split(); kind == toolchainParcel {
			b.link.notice("fetching " + string(p) + " from the fleet")
		}
		return nil, b.link.persist(ctx, func() error {
			if _, err := ask[nothing](ctx, b.link, opProvide, p); err != nil {
				return err
			}
			var lineErr error
			err := kept.receive(ctx, p, func(to io.Writer) error {
				err := b.link.getObject(ctx, string(p), to)
				if fault.IsTransient(err) {
					lineErr = err
				}
				return err
			})
			if err != nil && lineErr == nil {
				return fault.Input("%s cannot be kept: %w", p, err)
			}
			return err
		})
	})
	dir, _ := kept.find(ctx, p)
	return dir, err
}

func (b *builder) health(ctx context.Context) error {
	// The two roots may be on different disks.
	for _, dir := range []string{b.Machine.Dirs.Cache, b.Machine.Dirs.Data} {
		space, err := disk.Of(dir)
		if err == nil && space.Available < b.MinFree {
			return fmt.Errorf("the disk of %s has %s free, less than --min-free (%s); make room, or lower --cache-size",
				dir, units.BytesSize(float64(space.Available)), units.BytesSize(float64(b.MinFree)))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := b.Machine.ImageID(ctx, "cratequake-probe"); err != nil {
		return fmt.Errorf("the Docker engine does not answer (%w); start it", err)
	}
	b.mutex.Lock()
	doubted := b.doubted
	b.mutex.Unlock()
	if doubted == nil {
		return nil
	}
	// An image that was removed is no sickness: the next build finds that out, and gets it again.
	if id, _ := b.Machine.ImageID(ctx, doubted.ID); id != "" {
		if err := b.Machine.TrySandbox(ctx, *doubted); err != nil {
			return fmt.Errorf("the Docker engine cannot run a container: %w", err)
		}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.doubted = nil
	return nil
}
