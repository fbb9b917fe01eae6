package cargo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/BurntSushi/toml"
)

// vendored is a private copy of one side's dependencies, with the configuration that finds it.
type vendored struct {
	dir     string
	sources map[string]source
}

// vendors tells whether a side needs such a copy. Without it, a cargo that cannot read the sparse index
// would clone the registry's whole git index.
func (l *locker) vendors(toolchain Toolchain) bool {
	ownCopy := l.project.carried.sources[defaultRegistry] != source{}
	return !ownCopy && (l.runner.Registries.Vendor || (!toolchain.cargoSince(readsSparseIndex) && l.resolver.cargoSince(readsSparseIndex)))
}

func (l *locker) vendor(ctx context.Context, side *lockedSide) (err error) {
	if err := l.writeLockfile(side.lockfile); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.writeLockfile(l.Lockfile)) }()
	// Vendoring follows links in git dependencies, so it must not see the user's tokens.
	offline := l.fetcher
	offline.offline, offline.patches = true, side.patches
	var copied answer
	args := []string{"vendor", "--frozen", "--respect-source-config", "--versioned-dirs", workPath + vendorPath}
	if err := offline.run(ctx, []step{{cargo: l.resolver, rustc: l.resolver, args: args, answer: &copied}}); err != nil {
		return err
	}
	if copied.failed {
		return copied.rejection()
	}
	var printed struct {
		Source map[string]source `toml:"source"`
	}
	if _, err := toml.Decode(copied.stdout, &printed); err != nil {
		return fmt.Errorf("read the output of cargo vendor: %w", err)
	}
	parent, err := os.MkdirTemp(l.scratch, "vendor-")
	if err != nil {
		return err
	}
	side.vendor = &vendored{dir: filepath.Join(parent, "crates"), sources: map[string]source{}}
	maps.Copy(side.vendor.sources, l.project.carried.sources)
	for name, entry := range printed.Source {
		if entry.Directory != "" {
			entry.Directory = vendorPath
		}
		side.vendor.sources[name] = entry
	}
	if len(printed.Source) == 0 {
		return os.Mkdir(side.vendor.dir, 0o755)
	}
	return os.Rename(filepath.Join(l.scratch, "fetch", vendorPath), side.vendor.dir)
}
