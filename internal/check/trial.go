package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/cargo"
	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/files/tree"
	"cratequake/internal/registry"
	"cratequake/internal/text/redact"
	"cratequake/results"
	"cratequake/sandbox"
)

// Trial is one subject's working state, from its source to its builds. It serves one goroutine.
type Trial struct {
	checker *Checker
	job     Job
	dir     string
	// base is the subject's own folder within its tree, and digest that of the tree before any edit.
	base, digest, revision string
	project                *cargo.Project
	lockfile               []byte
	// locked is nil until a build needs the dependencies.
	locked *cargo.Locked
	// presuming lets the fetch leave out what a build will show to be needless. workspace is from an earlier run.
	presuming bool
	workspace []byte
	limits    sandbox.Limits
	stages    []results.Stage
	reports   map[string]cargo.Report
}

// NewTrial starts a trial, which the caller opens and then closes.
func (c *Checker) NewTrial(job Job) *Trial {
	return &Trial{
		checker: c, job: job, revision: job.Revision, lockfile: job.Lockfile,
		limits: c.limitsFor(job.Subject.Options), reports: map[string]cargo.Report{},
	}
}

// Close frees the trial's files. What cannot be removed goes with the process's scratch folder.
func (t *Trial) Close() {
	if t.dir != "" {
		_ = tree.Remove(t.dir)
	}
}

// Tree is the folder of the prepared source.
func (t *Trial) Tree() string { return filepath.Join(t.dir, "source") }

// Base is the subject's own folder, relative to Tree.
func (t *Trial) Base() string { return filepath.Join(".", t.base) }

// Project is the prepared source, once the trial is open.
func (t *Trial) Project() *cargo.Project { return t.project }

// Patches tells whether either side patches the named crate.
func (t *Trial) Patches(name string) bool {
	settings := t.checker.Settings
	return slices.ContainsFunc(slices.Concat(settings.Start.Patches, settings.End.Patches), func(p Patch) bool { return p.Name == name })
}

// Revision is known once the trial is open.
func (t *Trial) Revision() string { return t.revision }

// Lockfile is what both sides build. It is known after Compare.
func (t *Trial) Lockfile() []byte { return t.lockfile }

// Checker is the checker that the trial belongs to.
func (t *Trial) Checker() *Checker { return t.checker }

// Open fetches the source and prepares it.
func (t *Trial) Open(ctx context.Context) (err error) {
	if t.dir, err = os.MkdirTemp(t.checker.area.Dir, "subject-"); err != nil {
		return err
	}
	if err := t.noteStage("source", func(log func(string)) error { return t.fetchSource(ctx, log) }); err != nil {
		return err
	}
	t.stages[len(t.stages)-1].Message = t.revision
	return t.noteStage("prepare", func(log func(string)) (err error) {
		if err := t.checkTarget(); err != nil {
			return err
		}
		t.project, err = t.Prepare(t.Tree(), log)
		return err
	})
}

// Prepare readies a throwaway tree with this subject's options.
func (t *Trial) Prepare(dir string, log func(string)) (*cargo.Project, error) {
	options := t.job.Subject.Options
	return cargo.Prepare(dir, cargo.PrepareOptions{
		Base: t.base, ManifestPath: options.ManifestPath, ManifestSize: t.checker.tuning.ManifestSize, Log: log,
		Features: options.Features, AllFeatures: options.AllFeatures, NoDefaultFeatures: options.NoDefaultFeatures,
	})
}

// checkTarget keeps a standard library that only one side has from looking like a regression.
func (t *Trial) checkTarget() error {
	target := t.job.Subject.Options.Target
	for _, side := range []Side{t.checker.Settings.Start, t.checker.Settings.End} {
		if _, err := os.Stat(filepath.Join(side.Toolchain.Dir, "lib", "rustlib", target, "lib")); target != "" && err != nil {
			return fmt.Errorf("%w: %s has no standard library for %s", errUnfit, side.Toolchain.Name, target)
		}
	}
	return nil
}

func (t *Trial) noteStage(name string, work func(log func(string)) error) error {
	started, log := time.Now(), logcap.New(64<<10)
	err := work(func(line string) { log.Add(line, true, false) })
	t.addStage(name, started, log.Lines(), err)
	return err
}

func (t *Trial) addStage(name string, started time.Time, output []results.Line, err error) {
	stage := results.Stage{Name: name, Started: started, Ended: time.Now(), Complete: true, Output: output}
	if err != nil {
		_, retry := unanswered(err)
		stage.Complete, stage.Failed, stage.Message = !retry, true, redact.Line(redact.Secrets(err.Error()))
	}
	t.stages = append(t.stages, stage)
}

func (t *Trial) side(name string) Side {
	if name == results.StartSide {
		return t.checker.Settings.Start
	}
	return t.checker.Settings.End
}

func (t *Trial) toolchain(side string) cargo.Toolchain {
	converted := t.checker.forCargo(t.side(side))
	if target := t.job.Subject.Options.Target; target != "" {
		converted.Target = target
	}
	return converted
}

// Locked returns the project with its dependencies fetched, which it fetches at the first call.
func (t *Trial) Locked(ctx context.Context) (*cargo.Locked, error) {
	if t.locked == nil || t.locked.Presumed() && !t.presuming {
		locked, err := t.Lock(ctx, "fetch", t.project, t.lockfile, nil)
		if err != nil {
			return nil, err
		}
		t.locked, t.lockfile = locked, locked.Lockfile
	}
	return t.locked, nil
}

// Lock locks a project for this trial's toolchains, as a stage of the given name. With no name it is not recorded.
func (t *Trial) Lock(ctx context.Context, stage string, project *cargo.Project, lockfile []byte, move *cargo.Move) (*cargo.Locked, error) {
	started := time.Now()
	options := cargo.LockOptions{
		Start: t.toolchain(results.StartSide), End: t.toolchain(results.EndSide), Resolver: t.checker.resolver(),
		Mode: t.checker.Settings.Mode, Lockfile: lockfile, Move: move, OlderReleases: t.olderReleases, Scratch: t.dir, Limits: t.limits,
		Presume: t.presuming, Workspace: t.workspace,
	}
	options.Checksums = t.checker.Registry.Checksums
	var locked *cargo.Locked
	var output []results.Line
	err := t.checker.budget.Downloading(func() (err error) {
		if locked, output, err = t.checker.runner.Lock(ctx, project, options); err != nil {
			return err
		}
		return t.checker.budget.Lease(t.dir, slices.Concat(locked.Downloads(results.StartSide), locked.Downloads(results.EndSide)))
	})
	if stage != "" {
		t.addStage(stage, started, output, err)
	}
	return locked, err
}

func (t *Trial) olderReleases(ctx context.Context, locked cargo.Package) ([]string, error) {
	older, _, err := t.checker.CompatibleReleases(ctx, locked)
	slices.Reverse(older)
	return older, err
}

// CompatibleReleases lists, in ascending order, the releases to which `cargo update` could move a locked package.
func (m *Machine) CompatibleReleases(ctx context.Context, locked cargo.Package) (older, newer []string, err error) {
	releases, err := m.Registry.Releases(ctx, locked.Name)
	passed := false
	for _, release := range releases {
		switch {
		case release.Version == locked.Version:
			passed = true
		case release.Yanked || isPrerelease(release.Version) || !registry.Compatible(release.Version, locked.Version):
		case passed:
			newer = append(newer, release.Version)
		default:
			older = append(older, release.Version)
		}
	}
	return older, newer, err
}

func isPrerelease(version string) bool {
	parsed, err := semver.NewVersion(version)
	return err != nil || parsed.Prerelease() != ""
}
