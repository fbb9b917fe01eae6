package check

import (
	"context"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/cargo"
	"cratequake/internal/registry"
	"cratequake/results"
)

// Lockfile is what both sides build. It is known after Compare.
func (t *Trial) Lockfile() []byte { return t.lockfile }

// fetchDependencies returns the project with its dependencies fetched, which it fetches at the first call.
func (t *Trial) fetchDependencies(ctx context.Context) (*cargo.Locked, error) {
	if t.locked == nil || t.locked.Presumed() && !t.presuming {
		t.announce("fetching dependencies")
		locked, err := t.lock(ctx, "fetch", t.project, t.lockfile, nil)
		if err != nil {
			return nil, err
		}
		t.locked, t.lockfile = locked, locked.Lockfile
	}
	return t.locked, nil
}

// Move puts one package of a lockfile at another version, and fetches the result. The trial's own lockfile stays.
func (t *Trial) Move(ctx context.Context, purpose string, lockfile []byte, move cargo.Move) (*cargo.Locked, error) {
	locked, err := t.lock(ctx, purpose+" fetch", t.project, lockfile, &move)
	if purpose == CurePurpose(move) {
		// Only the end side builds a cure, so the start side's log leaves it out.
		t.stages[len(t.stages)-1].Side = results.EndSide
	}
	return locked, err
}

// CurePurpose names the stages that try a move as a cure, such as "cure (time 0.3.35)".
func CurePurpose(move cargo.Move) string { return "cure (" + move.Package.Name + " " + move.To + ")" }

// LockCopy prepares and locks a changed copy of the subject's tree, for Rebuild.Source. It records no stage.
func (t *Trial) LockCopy(ctx context.Context, dir string) (*cargo.Locked, error) {
	project, err := t.prepare(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	return t.lock(ctx, "", project, nil, nil)
}

// lock locks a project for this trial's toolchains, as a stage of the given name. With no name it is not recorded.
func (t *Trial) lock(ctx context.Context, stage string, project *cargo.Project, lockfile []byte, move *cargo.Move) (*cargo.Locked, error) {
	c, started := t.checker, time.Now()
	options := cargo.LockOptions{
		Start: t.toolchain(results.StartSide), End: t.toolchain(results.EndSide), Resolver: c.resolver(), Mode: c.setup.Settings.Mode,
		Lockfile: lockfile, UpdatePatched: t.updatingPatched, Move: move,
		OlderReleases: c.olderReleases, Checksums: c.registry.Checksums, CloneGit: t.cloneGit,
		Scratch: t.dir, Limits: t.limits, Presume: t.presuming, Workspace: t.workspace, Adjustments: t.recipe.Adjustments,
		Thorough: c.setup.Settings.Thorough,
	}
	var locked *cargo.Locked
	var output []results.Line
	err := c.budget.Downloading(func() (err error) {
		locked, output, err = c.Lock(ctx, t.image, project, options)
		if err != nil {
			return err
		}
		downloads := slices.Concat(locked.Downloads(results.StartSide), locked.Downloads(results.EndSide))
		return c.budget.Lease(t.dir, downloads, t.side(results.StartSide).Toolchain.ID, t.side(results.EndSide).Toolchain.ID)
	})
	if stage != "" {
		t.addStage(stage, started, output, err)
	}
	return locked, err
}

// NewerReleases lists, in ascending order, the later releases to which `cargo update` could move a locked package.
// A package that a side patches, or that is not from the default registry, is not movable.
func (t *Trial) NewerReleases(ctx context.Context, locked cargo.Package) (versions []string, movable bool, err error) {
	inFolder := func(p cargo.Package) bool { return p.Name == locked.Name && p.Source == "" }
	isSibling := len(t.patched()) > 0 && t.locked != nil && slices.ContainsFunc(cargo.Packages(t.locked.LockfileOf(results.EndSide)), inFolder)
	if !locked.FromDefaultRegistry() || slices.Contains(t.patched(), locked.Name) || isSibling {
		return nil, false, nil
	}
	_, versions, err = t.checker.compatibleReleases(ctx, locked)
	return versions, true, err
}

// patched names the crates that either side has a patch for.
func (t *Trial) patched() (names []string) {
	for _, patch := range slices.Concat(t.side(results.StartSide).Patches, t.side(results.EndSide).Patches) {
		names = append(names, patch.Name)
	}
	return names
}

func (c *Checker) olderReleases(ctx context.Context, locked cargo.Package) ([]string, error) {
	older, _, err := c.compatibleReleases(ctx, locked)
	slices.Reverse(older)
	return older, err
}

func (c *Checker) compatibleReleases(ctx context.Context, locked cargo.Package) (older, newer []string, err error) {
	releases, err := c.registry.Releases(ctx, locked.Name)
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
