package cargo

import (
	"bytes"
	"cmp"
	"context"

	"cratequake/internal/fault"
)

// repair mends a lockfile that a side cannot use, by the smallest change that works.
func (l *locker) repair(ctx context.Context) error {
	isStale := func(a answer) bool { return a.says(staleLockfile) }
	for _, cargo := range []Toolchain{l.resolver, l.older} {
		if l.eitherSide(isStale) {
			l.log.Add("the lockfile is stale, and gets the smallest update", true, false)
			if resolved, err := l.resolve(ctx, nil, cargo, cargo.smallestUpdate()); err != nil {
				return err
			} else if resolved.says(networkTrouble) {
				return resolved.rejection()
			}
		}
	}
	canUse := func(a answer) bool { return !a.refused() || a.says(badManifest) && !a.says(badLockfile) }
	// After a fetch that was left out, the project's own lockfile comes back as a given one.
	isOwn := l.options.Lockfile == nil || bytes.Equal(l.options.Lockfile, readableBy(l.project.ownLockfile, l.older))
	if !l.chosen && isOwn && !l.eitherSide(canUse) {
		l.log.Add("neither side can use the lockfile, so a new one is generated", true, false)
		if err := l.root.Remove(l.lockfilePath()); err != nil {
			return err
		}
		own := l.Lockfile
		l.chosen, l.Lockfile = true, nil
		if resolved, err := l.resolve(ctx, nil, l.resolver, l.resolver.smallestUpdate()); err != nil {
			return err
		} else if resolved.failed {
			// An adjustment may yet make the subject's own lockfile usable.
			return cmp.Or(l.writeLockfile(own), resolved.rejection())
		}
	}
	return l.retreat(ctx)
}

// retreat steps back from releases that the older cargo cannot read. The resolver picks those when they declare no
// rust-version. One that only the newer cargo refuses stays, since that is a regression.
func (l *locker) retreat(ctx context.Context) error {
	const mostSteps = 16
	olderSide, _ := l.sidesByAge()
	for steps := 0; ; steps++ {
		culprit, found := olderSide.fetched.culprit(l.Lockfile)
		if !found || !l.chosen || l.options.OlderReleases == nil || !culprit.FromDefaultRegistry() {
			return nil
		}
		// The side's refusal stands only where the subject leaves no other choice.
		releases, err := l.options.OlderReleases(ctx, culprit)
		switch {
		case err != nil:
			return fault.Transient(rejectResolve(err.Error()))
		case len(releases) == 0:
			return nil
		case steps == mostSteps:
			return rejectResolve("no release of " + culprit.Name + " was found that both sides can read; give the subject a lockfile")
		}
		resolved, err := l.resolve(ctx, nil, l.resolver, Move{culprit, releases[0]}.args())
		if resolved.says(networkTrouble) {
			return resolved.rejection()
		} else if err != nil || resolved.failed {
			return err
		}
	}
}
