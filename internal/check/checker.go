package check

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/cache/unitcache"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/results"
	"cratequake/sandbox"
)

// Settings are what decides results. Experiments store them as JSON.
type Settings struct {
	Start    Side       `json:"start"`
	End      Side       `json:"end"`
	Mode     cargo.Mode `json:"mode"`
	CapLints string     `json:"cap_lints"`
	// Limits.CPUs of zero is a fair share.
	Limits          sandbox.Limits `json:"limits"`
	RegressionsOnly bool           `json:"regressions_only,omitempty"`
}

// Tuning may change from one run of an experiment to the next. Zero values are the defaults.
type Tuning struct {
	// Jobs is how many subjects build at once.
	Jobs    int
	NoCache bool
	// CacheSize is the disk budget of the home's caches.
	CacheSize                 int64
	SourceBytes, ManifestSize int64
	SourceFiles, LogSize      int
}

// Job is one subject to check.
type Job struct {
	Subject subject.Subject
	// Revision and Lockfile, if set, are those of an earlier time.
	Revision string
	Lockfile []byte
	// Pinned, if set, hears of the revision as soon as it is known.
	Pinned func(revision string) error
	// Copy, if set, stands in for a folder of another machine.
	Copy *FolderCopy
	// Provisional means that a difference may yet prove flaky on another machine, so its builds are not kept for reuse.
	Provisional bool
}

// Checker checks subjects under one set of settings. It is safe for concurrent use.
type Checker struct {
	*Machine
	Settings Settings
	Slots    *Slots

	tuning Tuning
	runner *cargo.Runner
	// resolver is nil when a side's own cargo will do.
	resolver func() *cargo.Toolchain
	// units is nil without a dependency store.
	units func() *unitcache.Store
}

// NewChecker makes sure that both sides run in the image, before any subject is blamed for it.
func (m *Machine) NewChecker(ctx context.Context, settings Settings, image images.Image, tuning Tuning) (*Checker, error) {
	c := &Checker{Machine: m, Settings: settings, tuning: tuning}
	c.Slots = newSlots(tuning.Jobs, m.Engine, settings.Limits)
	c.runner = &cargo.Runner{
		Engine: m.Engine, Image: image, Downloads: m.Dirs.Dependencies(), Owner: m.area.Owner,
		Registries: cargo.Registries{
			FetchConfig: m.config.FetchTOML(), FetchEnv: m.config.FetchEnv(), FetchPaths: m.config.FetchPaths(),
			BuildConfig: m.config.BuildTOML(), BuildPaths: m.config.BuildPaths(), Vendor: m.config.HasURLCredentials(),
		},
	}
	for _, warning := range m.config.Warnings() {
		m.noticeOnce(warning)
	}
	m.Registry.Cargo = filepath.Join(settings.End.Toolchain.Dir, "bin", "cargo")
	m.Registry.MaxCrateSize = max(m.Registry.MaxCrateSize, tuning.SourceBytes)
	start, end := m.forCargo(settings.Start), m.forCargo(settings.End)
	c.resolver = sync.OnceValue(func() *cargo.Toolchain { return m.resolverFor(ctx, start, end) })
	c.units = sync.OnceValue(func() *unitcache.Store { return c.openUnits(ctx) })

	type pairing struct {
		Image      string
		Mode       cargo.Mode
		Toolchains []cargo.Toolchain
	}
	passed := buildcache.Cache[pairing, bool]{Dir: m.Dirs.Probes()}
	key := pairing{image.ID + image.Contents, settings.Mode, []cargo.Toolchain{start, end}}
	if _, known := passed.Get(key); !known {
		if err := c.runner.Preflight(ctx, settings.Mode, start, end); err != nil {
			return nil, err
		}
		_ = passed.Put(key, true)
	}
	return c, nil
}

// resolverFor borrows a cargo that can choose dependencies for an old compiler, if neither side has one.
func (m *Machine) resolverFor(ctx context.Context, start, end cargo.Toolchain) *cargo.Toolchain {
	if start.ResolvesForOldRust() || end.ResolvesForOldRust() {
		return nil
	}
	if newest, found, err := m.Toolchains.NewestCargo(ctx); err == nil && found {
		if resolver := m.forCargo(Side{Toolchain: newest}); resolver.ResolvesForOldRust() {
			return &resolver
		}
	}
	m.noticeOnce("a subject without a lockfile may get dependencies that are too new for both sides; `cratequake toolchain install stable` prevents that")
	return nil
}

// Image is the image that builds run in.
func (c *Checker) Image() images.Image { return c.runner.Image }

// Review may rebuild a subject, and revise its result, while its trial is still open.
type Review func(context.Context, *Trial, results.Result) (results.Result, error)

// ErrReviewUnfinished is how a Review says that its result stands, and that resuming should review the subject again.
var ErrReviewUnfinished = errors.New("the review could not finish")

// Check gives a subject its result, whatever is wrong with it. The error means that no subject can be checked.
func (c *Checker) Check(ctx context.Context, job Job, review Review) (results.Record, error) {
	if job.Subject.Options.Skip {
		result := results.Unbuilt(results.Skipped, "", "the list says so")
		result.Subject, result.Revision = job.Subject.String(), job.Subject.Version
		return results.Record{Result: result}, nil
	}
	const tries = 3
	for try := 1; ; try++ {
		record, err := c.attempt(ctx, &job, review)
		c.KeepBudget(false)
		if ctx.Err() != nil {
			return results.Record{}, ctx.Err()
		}
		if err == nil {
			return record, nil
		}
		if err := c.awaitEngine(ctx, c.runner.Image.ID); err != nil {
			return results.Record{}, err
		}
		if try == tries {
			return record, nil
		}
		time.Sleep(time.Duration(try) * 200 * time.Millisecond)
	}
}

// KeepBudget evicts from the caches what is over the disk budget. last marks the end of a run.
func (c *Checker) KeepBudget(last bool) {
	if c.tuning.CacheSize == 0 {
		return
	}
	if err := c.budget.Keep(c.tuning.CacheSize, last); err != nil {
		c.noticeOnce("the caches could not be shrunk: " + err.Error())
	}
}

// attempt always gives a record. Its error is a fault of the machine, which another attempt may not meet.
func (c *Checker) attempt(ctx context.Context, job *Job, review Review) (results.Record, error) {
	var result results.Result
	trial := c.NewTrial(*job)
	defer trial.Close()
	err := trial.Open(ctx)
	if err == nil {
		result, err = trial.Compare(ctx)
	}
	if err == nil && review != nil {
		result, err = review(ctx, trial, result)
	}
	job.Revision = trial.revision

	record := results.Record{Stages: trial.stages, Lockfile: trial.lockfile}
	if record.Retry = errors.Is(err, ErrReviewUnfinished); err == nil || record.Retry {
		err = nil
		trial.remember(result.Verdict)
	} else {
		result, record.Retry = unanswered(err)
	}
	result.Subject, result.Revision = job.Subject.String(), trial.revision
	record.Result = result
	if result.Verdict == results.Broken || !record.Retry {
		return record, nil
	}
	return record, err
}

// sourceError says that a subject's source could not be had.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// errUnfit says that the toolchains cannot build this subject as the list asks.
var errUnfit = errors.New("cannot be compared")

// unanswered turns an error into a result, and says whether resuming should try the subject again.
func unanswered(err error) (result results.Result, retry bool) {
	detail := redact.Secrets(err.Error())
	var rejection *cargo.Rejection
	switch {
	case isDiskFull(err):
		return results.Unbuilt(results.Inconclusive, results.ReasonDisk, detail), true
	case errors.As(err, &rejection):
		return results.Unbuilt(results.Broken, rejection.Reason, detail), fault.IsTransient(err)
	case errors.As(err, new(sourceError)):
		return results.Unbuilt(results.Broken, results.ReasonSource, detail), fault.IsTransient(err)
	default:
		return results.Unbuilt(results.Inconclusive, results.ReasonSandbox, detail), !errors.Is(err, errUnfit)
	}
}

func (c *Checker) limitsFor(options subject.Options) sandbox.Limits {
	limits := c.Settings.Limits
	limits.Memory, limits.Disk = cmp.Or(options.Memory, limits.Memory), cmp.Or(options.Disk, limits.Disk)
	limits.CPUs, limits.Timeout = cmp.Or(options.CPUs, limits.CPUs), cmp.Or(options.Timeout, limits.Timeout)
	return limits
}
