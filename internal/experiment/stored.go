package experiment

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

// Find looks up an experiment that the user named.
func Find(ctx context.Context, store *results.Store, name string) (results.Experiment, error) {
	found, err := store.Experiment(ctx, name)
	if errors.Is(err, results.ErrNotFound) {
		return found, fault.Input("there is no experiment %q; `cratequake list` lists the existing ones", name)
	}
	return found, err
}

// FindEntry looks up a subject that the user named, in any of its spellings or without its version or ref.
func FindEntry(ctx context.Context, store *results.Store, experiment, typed string) (results.Entry, error) {
	if _, err := Find(ctx, store, experiment); err != nil {
		return results.Entry{}, err
	}
	if entry, err := store.Entry(ctx, experiment, typed); !errors.Is(err, results.ErrNotFound) {
		return entry, err
	}
	wanted, parseErr := subject.Parse(typed, "")
	var near []results.Entry
	var guess string
	for entry, err := range store.Entries(ctx, experiment) {
		var listed subject.Subject
		if err == nil {
			err = json.Unmarshal(entry.Spec, &listed)
		}
		if err != nil {
			return entry, err
		}
		if parseErr == nil && listed.Key() == wanted.Key() {
			return entry, nil
		}
		pinned := subject.Subject{Kind: listed.Kind, URL: listed.URL, Name: listed.Name, Path: listed.Path}
		bare := pinned.Key()
		pinned.Version, pinned.Ref = entry.Revision, entry.Revision
		if (parseErr == nil && (bare == wanted.Key() || pinned.Key() == wanted.Key())) || (listed.Path != "" && filepath.Base(listed.Path) == typed) {
			near = append(near, entry)
		} else if guess == "" && strings.Contains(entry.Subject, typed) {
			guess = "perhaps you meant " + entry.Subject + "; "
		}
	}
	switch len(near) {
	case 0:
		return results.Entry{}, fault.Input("experiment %q has no subject %s; %s`cratequake results %s` lists its subjects",
			experiment, typed, guess, shell.Line(experiment))
	case 1:
		return near[0], nil
	default:
		return results.Entry{}, fault.Input("%s could be %s or %s; type the whole name", typed, near[0].Subject, near[1].Subject)
	}
}

func planOf(stored results.Experiment) (plan, error) {
	var p plan
	if stored.Imported {
		return p, fault.Input("experiment %q was imported from crater, so it has no toolchains to build with; start a new one with --crates retry:%[1]s", stored.Name)
	}
	return p, json.Unmarshal(stored.Plan, &p)
}

// Claim keeps other processes from running or deleting an experiment, until it is closed or this process dies.
func Claim(dirs home.Dirs, name string) (*flock.Flock, error) {
	if err := os.MkdirAll(dirs.Running(), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dirs.Running(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(name)))))
	if free, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, fault.Input("experiment %q is being run by another process; wait for it, or follow it with `cratequake results %[1]s`", name)
	}
	return lock, nil
}

// Delete removes an experiment that nobody is running.
func Delete(ctx context.Context, store *results.Store, dirs home.Dirs, name string) error {
	if _, err := Find(ctx, store, name); err != nil {
		return err
	}
	lock, err := Claim(dirs, name)
	if err != nil {
		return err
	}
	return errors.Join(store.Delete(ctx, name), os.Remove(lock.Path()), lock.Close())
}

// keptChecks is how many records of `check` stay, for `log` and `report`.
const keptChecks = 20

func pruneChecks(ctx context.Context, store *results.Store, dirs home.Dirs) error {
	all, err := store.Experiments(ctx)
	kept := 0
	for i := len(all) - 1; i >= 0 && err == nil; i-- {
		if !all[i].Temporary {
			continue
		}
		if kept++; kept > keptChecks {
			if err = Delete(ctx, store, dirs, all[i].Name); fault.IsInput(err) {
				err = nil
			}
		}
	}
	return err
}

// Pinned lists the ids of the toolchains and the digests of the patches that stored experiments need.
func Pinned(ctx context.Context, store *results.Store) (toolchains, patches []string, err error) {
	all, err := store.Experiments(ctx)
	for _, stored := range all {
		if stored.Imported {
			continue
		}
		p, err := planOf(stored)
		if err != nil {
			return nil, nil, err
		}
		for _, side := range p.Settings.Sides() {
			toolchains = append(toolchains, side.Toolchain.ID)
			for _, patch := range side.Patches {
				patches = append(patches, patch.Digest)
			}
		}
	}
	return toolchains, patches, err
}

func refuseDifferences(name string, differences []string) error {
	if len(differences) == 0 {
		return nil
	}
	return fault.Input("experiment %q has other settings: %s; use another name, or `cratequake delete %[1]s`", name, strings.Join(differences, ", "))
}

// SettingsOf returns what an experiment pinned.
func SettingsOf(stored results.Experiment) (check.Settings, error) {
	p, err := planOf(stored)
	return p.Settings, err
}
