package cargo

import (
	"context"
	"errors"
	"slices"
)

// patch derives a side's lockfile from the shared one, changing only what its patches must.
func (l *locker) patch(ctx context.Context, side *lockedSide) (err error) {
	shared := l.Lockfile
	defer func() {
		side.lockfile, l.Lockfile, l.patches = l.Lockfile, shared, nil
		err = errors.Join(err, l.writeLockfile(shared))
	}()
	l.patches = side.toolchain.Patches
	if err := l.resolveSide(ctx, side, l.resolver.smallestUpdate()); err != nil {
		return err
	}
	// A locked release outranks a patch of another version until it is unlocked by name.
	locked := Packages(l.Lockfile)
	unlock := []string{"update"}
	for _, patch := range l.patches {
		if slices.ContainsFunc(locked, func(p Package) bool { return p.Name == patch.Name && p.Source == "" }) {
			continue
		}
		for _, p := range locked {
			if p.Name == patch.Name && p.FromDefaultRegistry() {
				unlock = append(unlock, "-p", p.spec())
			}
		}
	}
	if len(unlock) == 1 || side.fetched.failed {
		return nil
	}
	return l.resolveSide(ctx, side, unlock)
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
