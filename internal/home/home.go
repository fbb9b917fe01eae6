// Package home says where cratequake keeps its database, toolchains and caches.
package home

import (
	"cmp"
	"os"
	"path/filepath"

	"cratequake/internal/fault"
)

// Dirs holds the two roots. Everything under Cache can be fetched or built again.
type Dirs struct {
	Data  string
	Cache string
}

// Find picks the folders: the given one, else $CRATEQUAKE_HOME, else the XDG folders. It creates nothing.
func Find(chosen string) (Dirs, error) {
	if chosen := cmp.Or(chosen, os.Getenv("CRATEQUAKE_HOME")); chosen != "" {
		root, err := filepath.Abs(chosen)
		return At(root), err
	}
	data, err := XDGFolder("XDG_DATA_HOME", ".local/share")
	if err != nil {
		return Dirs{}, err
	}
	cache, err := XDGFolder("XDG_CACHE_HOME", ".cache")
	return Dirs{Data: data, Cache: cache}, err
}

// At keeps everything under one absolute folder.
func At(root string) Dirs { return Dirs{Data: root, Cache: filepath.Join(root, "cache")} }

// XDGFolder is our own in the folder that the variable names, or else in the fallback below the user's home.
func XDGFolder(variable, fallback string) (string, error) {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "cratequake"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Input("no home folder is known (%w); pass --home DIR", err)
	}
	return filepath.Join(user, fallback, "cratequake"), nil
}

// Database is the SQLite file of all experiments.
func (d Dirs) Database() string { return filepath.Join(d.Data, "cratequake.db") }

// BotDatabase is the SQLite file of the bot's queue.
func (d Dirs) BotDatabase() string { return filepath.Join(d.Data, "bot.db") }

// Reserve is a file that only takes room, which gc gives up on a full disk so that the database can be opened.
func (d Dirs) Reserve() string { return filepath.Join(d.Data, "reserve") }

// Toolchains holds installed, linked and pinned toolchains.
func (d Dirs) Toolchains() string { return filepath.Join(d.Data, "toolchains") }

// Mirrors holds one bare git mirror per repository.
func (d Dirs) Mirrors() string { return filepath.Join(d.Cache, "mirrors") }

// Registry holds the archives of crates that are subjects, and the registry's database dump.
func (d Dirs) Registry() string { return filepath.Join(d.Cache, "registry") }

// Dependencies holds the CARGO_HOME folders that fetching fills.
func (d Dirs) Dependencies() string { return filepath.Join(d.Cache, "dependencies") }

// Scratch holds the working folders of running processes.
func (d Dirs) Scratch() string { return filepath.Join(d.Cache, "scratch") }

// Patches holds the pinned copies of crates named by +patch.
func (d Dirs) Patches() string { return filepath.Join(d.Data, "patches") }

// Running holds one lock file per experiment that is being run.
func (d Dirs) Running() string { return filepath.Join(d.Data, "running") }

// Units holds compiled dependencies.
func (d Dirs) Units() string { return filepath.Join(d.Cache, "units") }

// Builds holds whole results of one side's build.
func (d Dirs) Builds() string { return filepath.Join(d.Cache, "builds") }

// Lockfiles holds the lockfiles that were resolved for subjects.
func (d Dirs) Lockfiles() string { return filepath.Join(d.Cache, "locks") }

// PackageIndexes holds the distribution's lists of which package has which file, one folder per image name.
func (d Dirs) PackageIndexes() string { return filepath.Join(d.Cache, "packages") }

// Probes holds what was found out about images and toolchains, so that it is not asked at every start.
func (d Dirs) Probes() string { return filepath.Join(d.Cache, "probes") }
