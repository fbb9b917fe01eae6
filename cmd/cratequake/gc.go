package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/experiment"
	"cratequake/internal/files/tree"
)

func (a *app) gcCommand() *cobra.Command {
	command := &cobra.Command{Use: "gc", Short: "Show what takes disk space, and free what is over the budget or no longer needed", Args: takes()}
	budget := sizeFlag(command.Flags(), "cache-size", defaultCacheSize, "shrink the caches to this size")
	all := command.Flags().Bool("all", false, "empty the caches of all that is not in use")
	dryRun := command.Flags().Bool("dry-run", false, "only show the sizes")
	command.RunE = a.action(func([]string) error {
		limit := budget.bytes
		if *dryRun {
			limit = 1 << 62
		} else if *all {
			limit = 0
		}
		pinned := a.pinnedSize()
		if !*dryRun {
			if err := a.clearLeftovers(); err != nil {
				return err
			}
		}
		usage, err := (&diskbudget.Budget{Dirs: a.dirs}).Shrink(limit)
		if err != nil {
			return err
		}
		kept := a.pinnedSize()
		return a.printUsage(append(usage,
			diskbudget.Usage{Kind: "toolchains and patches", Bytes: kept, Freed: max(pinned-kept, 0)},
			diskbudget.Usage{Kind: "experiments", Bytes: tree.Size(a.dirs.Database())}))
	})
	return command
}

func (a *app) pinnedSize() int64 { return tree.Size(a.dirs.Toolchains()) + tree.Size(a.dirs.Patches()) }

// clearLeftovers removes what dead processes left, and the pinned copies that no experiment needs.
func (a *app) clearLeftovers() error {
	machine, err := a.machine()
	if err != nil {
		a.notice("only the caches are cleared: " + err.Error())
		return nil //nolint:nilerr // a full disk can be the very reason why Docker is down
	}
	store, err := a.store()
	if errors.Is(err, syscall.ENOSPC) {
		a.notice("only the caches are cleared: " + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	// A running command may have pinned a toolchain that no experiment names yet.
	alone, err := machine.WhileAlone(func() error {
		toolchains, patches, err := experiment.Pinned(a.ctx, store)
		if err != nil {
			return err
		}
		entries, _ := os.ReadDir(a.dirs.Patches())
		for _, entry := range entries {
			if !slices.Contains(patches, entry.Name()) {
				_ = tree.Remove(filepath.Join(a.dirs.Patches(), entry.Name()))
			}
		}
		_, err = machine.Toolchains.Prune(a.ctx, toolchains)
		return err
	})
	if !alone && err == nil {
		a.notice("toolchains are left alone while another cratequake is running")
	}
	return err
}

func (a *app) printUsage(usage []diskbudget.Usage) error {
	rows := []string{"KIND\tSIZE\tFREED"}
	for _, kind := range usage {
		if a.json {
			if err := emit(a, kind); err != nil {
				return err
			}
		}
		rows = append(rows, strings.Join([]string{kind.Kind, units.BytesSize(float64(kind.Bytes)), units.BytesSize(float64(kind.Freed))}, "\t"))
	}
	if !a.json {
		a.printTable(rows)
	}
	return nil
}
