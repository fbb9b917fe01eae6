package app

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check/docker"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/files/disk"
	"cratequake/internal/files/tree"
)

// GC clears leftovers, shrinks the caches to limit bytes, and returns what takes space. A dry run only measures.
// On a full disk it empties the caches.
func (a *App) GC(ctx context.Context, limit int64, dryRun bool) ([]diskbudget.Usage, error) {
	pinned, budget := a.pinnedSize(), &diskbudget.Budget{Dirs: a.Dirs}
	var usage []diskbudget.Usage
	var err error
	switch {
	case dryRun:
		usage, err = budget.Shrink(1 << 62)
	case disk.IsFull(a.Dirs.Cache):
		usage, err = a.freeFullDisk(ctx, budget)
	default:
		// What cannot be cleared must not keep the caches from shrinking.
		leftoversErr := a.clearLeftovers(ctx, limit == 0)
		usage, err = budget.Shrink(limit)
		err = errors.Join(leftoversErr, err)
	}
	roots := []string{a.Dirs.Data, a.Dirs.Cache}
	if full := slices.IndexFunc(roots, disk.IsFull); full >= 0 && !dryRun {
		a.Notice("the disk that holds " + roots[full] + " is still full; remove other files from it, " +
			"or `cratequake delete` experiments, after which their toolchains can be freed too")
	}
	kept := a.pinnedSize()
	return append(usage,
		diskbudget.Usage{Kind: "toolchains and patches", Bytes: kept, Freed: max(pinned-kept, 0)},
		diskbudget.Usage{Kind: "experiments", Bytes: tree.Size(a.Dirs.Database())}), err
}

// freeFullDisk begins with the caches, since clearing leftovers needs a little room.
func (a *App) freeFullDisk(ctx context.Context, budget *diskbudget.Budget) ([]diskbudget.Usage, error) {
	a.Notice("the disk is full, so everything that is not in use is removed from the caches")
	first, _ := budget.Shrink(0)
	leftoversErr := a.clearLeftovers(ctx, true)
	// What dead processes held is free only now.
	usage, err := budget.Shrink(0)
	for i := range min(len(first), len(usage)) {
		usage[i].Freed += first[i].Freed
	}
	return usage, errors.Join(leftoversErr, err)
}

// keepReserve makes the reserve where it is missing. Without one, a full disk with empty caches would keep the user
// from deleting the experiments whose toolchains fill it.
func (a *App) keepReserve() {
	const size = 1 << 20
	if _, err := os.Stat(a.Dirs.Reserve()); err != nil && disk.Fits(a.Dirs.Data, size) {
		// Zeros would take no room on a disk that compresses.
		filling := make([]byte, size)
		_, _ = rand.Read(filling)
		_ = os.WriteFile(a.Dirs.Reserve(), filling, 0o644)
	}
}

func (a *App) pinnedSize() int64 { return tree.Size(a.Dirs.Toolchains()) + tree.Size(a.Dirs.Patches()) }

// clearLeftovers removes what dead processes left, and the pinned copies that no experiment needs.
// With images, it also removes those that were built for missing packages.
func (a *App) clearLeftovers(ctx context.Context, images bool) error {
	if disk.IsFull(a.Dirs.Data) {
		_ = os.Remove(a.Dirs.Reserve())
	}
	machine, err := a.Machine(ctx)
	if fault.IsNoSpace(err) {
		a.Notice("only the caches are cleared: the disk has no room for a working folder")
		return nil
	} else if err != nil {
		a.Notice("only the caches are cleared: " + err.Error())
		return nil //nolint:nilerr // a full disk can be the very reason why Docker is down
	}
	store, err := a.Store(ctx)
	if err != nil && (fault.IsNoSpace(err) || disk.IsFull(a.Dirs.Data)) {
		a.Notice("only the caches are cleared: the database cannot be opened until there is room on the disk that holds " + a.Dirs.Data)
		return nil
	} else if err != nil {
		return err
	}
	// A running command may have pinned a toolchain that no experiment names yet.
	alone, err := machine.WhileAlone(func() error {
		toolchains, patches, err := experiment.Pinned(ctx, store)
		if err != nil {
			return err
		}
		entries, _ := os.ReadDir(a.Dirs.Patches())
		for _, entry := range entries {
			if !slices.Contains(patches, entry.Name()) {
				_ = tree.Remove(filepath.Join(a.Dirs.Patches(), entry.Name()))
			}
		}
		_, err = machine.Toolchains.Prune(toolchains)
		if images {
			err = errors.Join(err, docker.RemoveDerivedImages(ctx, a.engine, a.Dirs))
		}
		return err
	})
	if !alone && err == nil {
		a.Notice("toolchains are not removed while another cratequake is running")
	}
	return err
}
