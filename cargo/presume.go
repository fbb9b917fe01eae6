package cargo

import (
	"encoding/json"
	"errors"
	"slices"

	"cratequake/results"
)

// Cargo downloads all that a build needs before it compiles anything. So a build that gets as far as compiling
// proves that fetching for it would have done nothing, and Lock may leave out a fetch that is unlikely to be needed.

// ErrPresumed is Build's error for a side whose fetch Lock left out, and whose cargo stopped before compiling.
// Lock the project again without LockOptions.Presume.
var ErrPresumed = errors.New("cargo stopped before compiling, on a side whose dependencies were not fetched")

// Presumed tells whether a side has been neither fetched for nor built.
func (l *Locked) Presumed() bool { return l.start.presumed || l.end.presumed }

// NothingChosen tells whether Lockfile is the one that the project came with, or names no download.
func (l *Locked) NothingChosen() bool { return l.unchosen }

// Workspace is for LockOptions.Workspace.
func (l *Locked) Workspace() []byte {
	// It was decoded from JSON.
	encoded, _ := json.Marshal(l.metadata)
	return encoded
}

// fetchAlike tells whether both sides nearly always need the same downloads, and look for them in the same folders.
func (l *locker) fetchAlike() bool {
	isPlain := func(t Toolchain) bool {
		return t.cargoSince(keepsGoing) && !l.vendors(t) && len(t.Patches)+len(t.CargoFlags) == 0 && !t.BuildStd
	}
	sameFolders := l.older.CargoRelease == l.newer.CargoRelease || l.older.cargoSince(keepsDownloadFolders)
	// A thorough build, or documenting as on docs.rs, needs more downloads after the first command has compiled.
	return isPlain(l.older) && isPlain(l.newer) && sameFolders && l.older.Target == l.newer.Target &&
		l.options.Mode != Doc && !l.options.Thorough && !l.project.carried.hasLocalRegistry()
}

// presume marks the sides to fetch nothing for, and tells whether no container is needed at all.
func (l *locker) presume() (done bool) {
	if !l.options.Presume || !l.fetchAlike() {
		return false
	}
	if l.options.Lockfile != nil && json.Unmarshal(l.options.Workspace, &l.metadata) == nil {
		l.log.Add("the dependencies were fetched for an earlier run", true, false)
		l.start.presumed, l.end.presumed = true, true
		return true
	}
	// The older cargo is the one that may be unable to read a dependency.
	older, newer := l.sidesByAge()
	older.presumed, newer.presumed = l.project.standalone, true
	return false
}

// reachedCompiler ignores warnings, which may be cargo's own.
func reachedCompiler(build results.Build) bool {
	return len(build.Built) > 0 || slices.ContainsFunc(build.Diagnostics, func(d results.Diagnostic) bool { return d.Message.Level != results.Warning })
}
