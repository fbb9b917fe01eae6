package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/experiment"
	"cratequake/internal/files/tree"
)

// GC clears leftovers, shrinks the caches to limit bytes, and returns what takes space. A dry run only measures.
func (a *App) GC(ctx context.Context, limit int64, dryRun bool) ([]diskbudget.Usage, error) {
	pinned := a.pinnedSize()
	if dryRun {
		limit = 1 << 62
	} else if err := a.clearLeftovers(ctx); err != nil {
		return nil, err
	}
	usage, err := (&diskbudget.Budget{Dirs: a.Dirs}).Shrink(limit)
	kept := a.pinnedSize()
	return append(usage,
		diskbudget.Usage{Kind: "toolchains and patches", Bytes: kept, Freed: max(pinned-kept, 0)},
		diskbudget.Usage{Kind: "experiments", Bytes: tree.Size(a.Dirs.Database())}), err
}

func (a *App) pinnedSize() int64 { return tree.Size(a.Dirs.Toolchains()) + tree.Size(a.Dirs.Patches()) }

// clearLeftovers removes what dead processes left, and the pinned copies that no experiment needs.
func (a *App) clearLeftovers(ctx context.Context) error {
	machine, err := a.Machine(ctx)
	if err != nil {
		a.Notice("only the caches are cleared: " + err.Error())
		return nil //nolint:nilerr // a full disk can be the very reason why Docker is down
	}
	store, err := a.Store(ctx)
	if errors.Is(err, syscall.ENOSPC) {
		a.Notice("only the caches are cleared: " + err.Error())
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
		return err
	})
	if !alone && err == nil {
		a.Notice("toolchains are left alone while another cratequake is running")
	}
	return err
}
