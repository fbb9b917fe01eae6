package diskbudget

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cratequake/internal/cache/unitcache"
	"cratequake/internal/files/tree"
)

const (
	kindMirrors      = "git mirrors"
	kindCrates       = "crates"
	kindDependencies = "dependency sources"
	kindUnits        = "compiled dependencies"
	kindBuilds       = "reusable results"
	kindPackages     = "package indexes"
)

// kinds are in the order in which they are shown.
var kinds = []string{kindUnits, kindCrates, kindDependencies, kindMirrors, kindBuilds, kindPackages}

// entry is something that can be evicted whole.
type entry struct {
	kind string
	size int64
	used time.Time
	// lease is the name under which a subject may hold it or need it. For a compiled unit, that is its tag.
	lease  string
	remove func() bool
}

// glob takes the folder literally, since a home's name may hold any character.
func glob(dir string, parts ...string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), path.Join(parts...))
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}

// entryOf takes its time of use from the first path, and removes the paths from last to first.
func entryOf(kind, lease string, paths ...string) entry {
	e := entry{kind: kind, lease: lease}
	if info, err := os.Lstat(paths[0]); err == nil {
		e.used = info.ModTime()
	}
	for _, path := range paths {
		e.size += tree.Size(path)
	}
	e.remove = func() bool {
		var err error
		for _, path := range slices.Backward(paths) {
			// Cargo trusts a folder that has this file, so it must not outlast the others.
			_ = os.Remove(filepath.Join(path, ".cargo-ok"))
			err = errors.Join(err, tree.Remove(path))
		}
		return err == nil
	}
	return e
}

func (b *Budget) entries() []entry {
	mirrors, indexes := lockedFolders(kindMirrors, b.Dirs.Mirrors()), lockedFolders(kindPackages, b.Dirs.PackageIndexes())
	entries := slices.Concat(mirrors, indexes, b.dependencies())
	for _, archive := range glob(b.Dirs.Registry(), "crates", "*", "*.crate") {
		entries = append(entries, entryOf(kindCrates, "", archive, strings.TrimSuffix(archive, ".crate")+".json"))
	}
	for _, dump := range glob(b.Dirs.Registry(), "dumps", "[^.]*") {
		entries = append(entries, entryOf(kindCrates, "", dump))
	}
	for _, file := range slices.Concat(glob(b.Dirs.Builds(), "*", "*"), glob(b.Dirs.Lockfiles(), "*", "*")) {
		entries = append(entries, entryOf(kindBuilds, "", file))
	}
	units := &unitcache.Store{Dir: b.Dirs.Units()}
	for unit := range units.Entries() {
		entries = append(entries, entry{kind: kindUnits, size: unit.Size, used: unit.Used, lease: unit.Tag(), remove: func() bool {
			evicted, err := units.Evict(unit)
			return evicted && err == nil
		}})
	}
	return entries
}

// lockedFolders lists folders that are in use while a file of the same name plus ".lock" is locked.
func lockedFolders(kind, parent string) []entry {
	var entries []entry
	for _, dir := range glob(parent, "*") {
		if strings.HasSuffix(dir, ".lock") {
			continue
		}
		e := entryOf(kind, "", dir)
		remove := e.remove
		e.remove = func() bool {
			lock := flock.New(dir + ".lock")
			defer func() { _ = lock.Close() }()
			unused, _ := lock.TryLock()
			return unused && remove()
		}
		entries = append(entries, e)
	}
	return entries
}

// dependencies follows the layout of CARGO_HOME.
func (b *Budget) dependencies() []entry {
	var entries []entry
	for _, cargoHome := range glob(b.Dirs.Dependencies(), "*") {
		for _, archive := range glob(cargoHome, "registry", "cache", "*", "*.crate") {
			stem, registry := strings.TrimSuffix(filepath.Base(archive), ".crate"), filepath.Base(filepath.Dir(archive))
			entries = append(entries, entryOf(kindDependencies, crateLease(stem), archive, filepath.Join(cargoHome, "registry", "src", registry, stem)))
		}
		for _, index := range glob(cargoHome, "registry", "index", "*", ".cache") {
			_ = filepath.WalkDir(index, func(file string, found fs.DirEntry, err error) error {
				if err == nil && !found.IsDir() {
					entries = append(entries, entryOf(kindDependencies, indexLease(found.Name()), file))
				}
				return nil
			})
		}
		for _, database := range glob(cargoHome, "git", "db", "*-*") {
			name := filepath.Base(database)
			lease := gitLease(strings.TrimSuffix(name[:strings.LastIndex(name, "-")], ".git"))
			entries = append(entries, entryOf(kindDependencies, lease, database, filepath.Join(cargoHome, "git", "checkouts", name)))
		}
	}
	return entries
}
