package check

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"cratequake/cargo"
	"cratequake/internal/cache/buildcache"
	"cratequake/results"
	"cratequake/sandbox"
)

func (c *Checker) reuses() bool { return !c.setup.Tuning.NoCache && buildcache.OwnVersion() != "" }

// sourceKey is what both a lockfile and a build depend on.
type sourceKey struct {
	Version, Tree, Base, Manifest, Registries string
}

func (t *Trial) sourceKey() sourceKey {
	return sourceKey{buildcache.OwnVersion(), t.digest, t.base, t.project.Manifest(), t.checker.config.Digest()}
}

type lockfileKey struct {
	Source sourceKey
	// The older side decides which versions are chosen, and in which format.
	OldestRust, OldestCargo string
	Adjustments             []results.Adjustment
	// Patched crates are at their newest releases, whatever the subject has locked.
	Patched []string
}

type resolved struct {
	Lockfile, Workspace []byte
	At                  time.Time
	// Archives is how many of the lockfile's downloads the home had.
	Archives int
}

// lockfileLife is how long a choice of dependencies stands. Without it, any new release of any of them would
// make the second run of a day build its start side again.
const lockfileLife = 24 * time.Hour

// settleLockfile decides what both sides build, without a container if that was decided lately.
func (t *Trial) settleLockfile(ctx context.Context) error {
	if t.lockfile != nil {
		return nil
	}
	cache := buildcache.Cache[lockfileKey, resolved]{Dir: t.checker.Dirs.Lockfiles()}
	anyRust := lockfileKey{Source: t.sourceKey(), Adjustments: t.recipe.Adjustments, Patched: t.patched()}
	key := anyRust
	key.OldestRust, key.OldestCargo = cargo.Oldest(t.toolchain(results.StartSide), t.toolchain(results.EndSide))
	if t.checker.reuses() {
		known, found := cache.Get(anyRust)
		if !found {
			known, found = cache.Get(key)
			found = found && time.Since(known.At) < lockfileLife
		}
		if found {
			t.lockfile = known.Lockfile
			// With the workspace the fetch is left out, which after an eviction would only cost a failed build.
			if t.archives() >= known.Archives {
				t.workspace = known.Workspace
			}
			return t.updatePatched(ctx)
		}
	}
	locked, err := t.fetchDependencies(ctx)
	if err != nil {
		return err
	}
	// Where no version was chosen, neither the day nor the toolchains make a difference.
	if locked.NothingChosen() && len(key.Patched) == 0 {
		key = anyRust
	}
	if t.checker.reuses() {
		_ = cache.Put(key, resolved{t.lockfile, locked.Workspace(), time.Now(), t.archives()})
	}
	return nil
}

func (t *Trial) archives() int { return t.checker.budget.Archives(cargo.Packages(t.lockfile)) }

// updatePatched follows a release of a patched crate that came after the lockfile was chosen.
func (t *Trial) updatePatched(ctx context.Context) error {
	if len(t.patched()) == 0 {
		return nil
	}
	t.updatingPatched = true
	_, err := t.fetchDependencies(ctx)
	t.updatingPatched = false
	return err
}

type buildKey struct {
	Source   sourceKey
	Lockfile [sha256.Size]byte
	// Toolchain names its folder and its patches' by their contents.
	Toolchain cargo.Toolchain
	Image     string
	Mode      cargo.Mode
	Thorough  bool
	// DeniesLints decides clippy's lint cap, and depends on the other side too.
	DeniesLints bool
	CapLints    string
	Recipe      recipe
	Limits      sandbox.Limits
	LogSize     int
}

func (t *Trial) buildKey(side string) buildKey {
	c := t.checker
	denies := t.toolchain(results.StartSide).DeniesLints() || t.toolchain(results.EndSide).DeniesLints()
	return buildKey{
		Source: t.sourceKey(), Lockfile: sha256.Sum256(t.lockfile), Toolchain: t.toolchain(side), Image: t.image.Contents,
		Mode: c.setup.Settings.Mode, Recipe: t.recipe, Limits: c.limitsFor(t.recipe.Options), LogSize: c.buildLogSize(),
		Thorough: c.setup.Settings.Thorough,
		CapLints: c.setup.Settings.CapLints, DeniesLints: denies && c.setup.Settings.Mode == cargo.Clippy,
	}
}

func (t *Trial) builds() buildcache.Cache[buildKey, cargo.Report] {
	return buildcache.Cache[buildKey, cargo.Report]{Dir: t.checker.Dirs.Builds()}
}

func (t *Trial) buildOrReuse(ctx context.Context, side string) (cargo.Report, error) {
	if !t.checker.reuses() {
		return t.Build(ctx, side, Rebuild{})
	}
	report, found := t.builds().Get(t.buildKey(side))
	if !found {
		return t.Build(ctx, side, Rebuild{})
	}
	report.Build.Reused = true
	now := time.Now()
	for _, stage := range report.Stages {
		stage.Side, stage.Message = side, "reused from "+stage.Started.UTC().Format(time.DateTime)
		stage.Started, stage.Ended = now, now
		t.stages = append(t.stages, stage)
	}
	return report, nil
}

// remember keeps the builds behind a settled verdict for later runs, and forgets those behind a doubtful one.
func (t *Trial) remember(verdict results.Verdict) {
	if !t.checker.reuses() || t.job.Provisional && (verdict == results.Regressed || verdict == results.Fixed) {
		return
	}
	if verdict == results.Flaky {
		t.searches().Forget(t.searchKey)
	}
	for side, report := range t.reports {
		switch {
		case verdict == results.Flaky:
			t.builds().Forget(t.buildKey(side))
		case verdict != results.Inconclusive && !report.Build.Reused && repeatable(report.Build):
			_ = t.builds().Put(t.buildKey(side), report)
		}
	}
}

// repeatable excludes failures of running code, which may be chance: a start side that once failed by chance
// would hide every later regression.
func repeatable(build results.Build) bool {
	// An error without a place is the linker's or the system's.
	crashed := slices.ContainsFunc(build.Diagnostics, func(d results.Diagnostic) bool {
		return d.Message.Level == results.ICE || (d.Message.Level == results.Error && d.Message.File == "")
	})
	failed := func(test results.TestRun) bool { return !test.Passed }
	testFailed := build.Outcome == results.Fail && (build.Compiled || slices.ContainsFunc(build.Tests, failed))
	return build.Outcome != results.NotRun && build.Limit == "" && len(build.Failures) == 0 && !crashed && !testFailed
}
