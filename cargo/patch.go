package cargo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// updatePatched moves the crates that a side patches to their newest releases, in the lockfile that both sides share.
// What has been published since the lockfile was made would otherwise be blamed on the patch.
func (l *locker) updatePatched(ctx context.Context) error {
	settled := l.options.Lockfile != nil && !l.options.UpdatePatched
	if l.chosen || settled || l.eitherSide(func(a answer) bool { return a.failed }) {
		return nil
	}
	set, err := readPatches(slices.Concat(l.options.Start.Patches, l.options.End.Patches), l.Lockfile)
	outdated := set.inTheWay(l.Lockfile)
	if err != nil || len(outdated) == 0 {
		return err
	}
	lockfile, start, end := l.Lockfile, l.start, l.end
	resolved, err := l.resolve(ctx, nil, l.resolver, unlocking(outdated))
	if err != nil {
		return err
	}
	for _, said := range []answer{resolved, l.start.fetched, l.end.fetched} {
		if said.says(networkTrouble) {
			return said.rejection()
		}
	}
	if !resolved.failed && !l.eitherSide(func(a answer) bool { return a.failed }) {
		return nil
	}
	l.log.Add("the newest releases of the patched crates cannot be used, so the locked ones stay", true, false)
	l.Lockfile, l.start, l.end = lockfile, start, end
	return l.writeLockfile(lockfile)
}

// inTheWay lists the locked releases that would outrank a patch: those of its own crate, and those too old for it.
func (s patchSet) inTheWay(lockfile []byte) []Package {
	return slices.DeleteFunc(Packages(lockfile), func(p Package) bool {
		_, patched := s.find(p.Name)
		tooOld := slices.ContainsFunc(s.crates, func(c patchedCrate) bool { return c.conflictWith(p) != nil })
		return !p.FromDefaultRegistry() || !patched && !tooOld
	})
}

// conflictWith finds the requirement for which the crate needs another release of a locked package's series.
func (c patchedCrate) conflictWith(locked Package) *dependency {
	for _, need := range c.needs {
		lowest, _, _ := strings.Cut(strings.TrimLeft(need.Requirement, "^~>= "), ",")
		if need.Name == locked.Name && sameSeries(lowest, locked.Version) && !need.allows(locked.Version) {
			return &need
		}
	}
	return nil
}

func unlocking(packages []Package) []string {
	args := []string{"update"}
	for _, p := range packages {
		args = append(args, "-p", p.spec())
	}
	return args
}

// patch derives a side's lockfile from the shared one, changing only what its patches must.
func (l *locker) patch(ctx context.Context, side *lockedSide) (err error) {
	shared := l.Lockfile
	defer func() {
		side.lockfile, l.Lockfile, l.patches = l.Lockfile, shared, patchSet{}
		err = errors.Join(err, l.writeLockfile(shared))
	}()
	side.patches, err = readPatches(side.toolchain.Patches, shared)
	if err != nil {
		return err
	}
	replaced := side.patches.replaces(shared)
	if err := l.resolvePatched(ctx, side); err != nil {
		return err
	}
	if side.toolchain.ForcePatches && !side.fetched.says(networkTrouble) {
		if err := l.force(ctx, side, shared, replaced); err != nil {
			return err
		}
	}
	return l.explainPatches(ctx, side, shared, replaced)
}

// force resolves again if a release has kept its place, with each patch under the version of the release that it is to
// replace. That meets every requirement on the release, also those in the registry's crates, which cannot be edited.
func (l *locker) force(ctx context.Context, side *lockedSide, shared []byte, replaced map[string]string) (err error) {
	versions, locked, stayed := map[string]string{}, Packages(l.Lockfile), false
	for _, name := range slices.Sorted(maps.Keys(replaced)) {
		if crate, _ := side.patches.find(name); crate.version != replaced[name] {
			versions[name] = replaced[name]
			stayed = stayed || releaseIn(locked, name, replaced[name]) != Package{}
		}
	}
	if !stayed {
		return nil
	}
	for _, crate := range side.patches.crates {
		if version, found := versions[crate.name]; found {
			side.forced = append(side.forced, fmt.Sprintf("%s %s in place of %s", crate.name, crate.version, version))
		}
	}
	l.log.Add("forcing "+strings.Join(side.forced, ", "), true, false)
	side.patches, err = side.patches.relabel(versions, l.scratch)
	if err != nil {
		return err
	}
	l.Lockfile, side.fetched = shared, answer{}
	if err := l.writeLockfile(shared); err != nil {
		return err
	}
	return l.resolvePatched(ctx, side)
}

// replaces maps each patched crate to the locked release that it is meant to replace. A lockfile may hold several series
// of a crate. The subject's own counts first, and then the one that a replaced release uses. A sibling that only
// other crates use replaces nothing of another series.
func (s patchSet) replaces(lockfile []byte) map[string]string {
	entries, replaced := lockEntries(lockfile), map[string]string{}
	// choose settles each crate that it can from the releases that pass a test, and returns those that it chose.
	choose := func(eligible func(lockEntry) bool) (chosen []lockEntry) {
		for _, crate := range s.crates {
			candidates := slices.DeleteFunc(slices.Clone(entries), func(e lockEntry) bool {
				return e.Name != crate.name || !e.FromDefaultRegistry() || !eligible(e)
			})
			if len(candidates) == 0 || replaced[crate.name] != "" {
				continue
			}
			best := slices.MaxFunc(candidates, func(a, b lockEntry) int { return compareReleases(a.Version, b.Version) })
			if at := slices.IndexFunc(candidates, func(e lockEntry) bool { return sameSeries(e.Version, crate.version) }); at >= 0 {
				best = candidates[at]
			}
			replaced[crate.name], chosen = best.Version, append(chosen, best)
		}
		return chosen
	}
	follow := func(users []lockEntry) {
		for len(users) > 0 {
			users = choose(func(e lockEntry) bool {
				return slices.ContainsFunc(users, func(user lockEntry) bool { return user.uses(e.Package) })
			})
		}
	}
	follow(slices.DeleteFunc(slices.Clone(entries), func(e lockEntry) bool { return e.Source != "" }))
	follow(choose(func(e lockEntry) bool {
		crate, _ := s.find(e.Name)
		return !crate.sibling || sameSeries(e.Version, crate.version)
	}))
	return replaced
}

// releaseIn finds a crate's release of the same series as a version.
func releaseIn(packages []Package, name, version string) Package {
	for _, p := range packages {
		if p.Name == name && p.FromDefaultRegistry() && sameSeries(p.Version, version) {
			return p
		}
	}
	return Package{}
}

func (l *locker) resolvePatched(ctx context.Context, side *lockedSide) error {
	l.patches = side.patches
	if err := l.resolveSide(ctx, side, l.resolver.smallestUpdate()); err != nil || side.fetched.failed {
		return err
	}
	// A locked release outranks a patch of another version until it is unlocked by name.
	if locked := side.patches.inTheWay(l.Lockfile); len(locked) > 0 {
		return l.resolveSide(ctx, side, unlocking(locked))
	}
	return nil
}

func (l *locker) resolveSide(ctx context.Context, side *lockedSide, args []string) error {
	var resolved answer
	steps := append([]step{{cargo: l.resolver, rustc: side.toolchain, args: args, answer: &resolved, needed: true}}, l.fetchSteps(side)...)
	if err := l.project.withoutRustVersion(l.root, func() error { return l.run(ctx, steps) }); err != nil {
		return err
	}
	if resolved.failed {
		side.fetched = resolved
		return nil
	}
	if lowered, err := l.readLockfile(); err != nil || !lowered {
		return err
	}
	return l.run(ctx, l.fetchSteps(side))
}
