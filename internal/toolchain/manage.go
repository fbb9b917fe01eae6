package toolchain

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/home/caller"
)

// Origin says who provides a toolchain.
type Origin string

// The origins, in the order in which a name is looked up.
const (
	Linked     Origin = "link"
	Rustup     Origin = "rustup"
	Downloaded Origin = "download"
)

// Entry is a toolchain on this machine.
type Entry struct {
	Name    string `json:"name"`
	Origin  Origin `json:"origin"`
	Dir     string `json:"dir"`
	Version string `json:"version,omitempty"`
	// Aliases are other names, such as beta, that last meant this download.
	Aliases []string `json:"aliases,omitempty"`
	// Problem says why it cannot be used.
	Problem string `json:"problem,omitempty"`
}

type knownSource struct {
	Entry
	from source
}

func (k knownSource) open(ctx context.Context) (from source, err error) {
	if k.Origin != Downloaded {
		return openFolder(ctx, k.Dir)
	}
	k.from.rustc, err = askVersion(ctx, k.from.path("bin/rustc"))
	return k.from, err
}

func (m *Manager) linkPath(name string) string { return m.at("links", name) }

// known lists links, rustup's toolchains and downloads without running any of them.
func (m *Manager) known() ([]knownSource, error) {
	links, linksErr := names(m.at("links"))
	downloads, downloadsErr := names(m.at("installed"))
	if err := errors.Join(linksErr, downloadsErr); err != nil {
		return nil, err
	}
	var all []knownSource
	addFolder := func(name string, origin Origin, dir string) {
		all = append(all, knownSource{Entry{Name: name, Origin: origin, Dir: dir}, source{layers: []string{dir}}})
	}
	for _, name := range links {
		if dir, err := os.Readlink(m.linkPath(name)); err == nil {
			addFolder(name, Linked, dir)
		}
	}
	// Rustup's folder is not ours to complain about.
	rustups, _ := names(rustupToolchains())
	if caller.Remote != nil {
		// To look at one is to copy it into the container, so they are used there only by name.
		rustups = nil
	}
	for _, name := range rustups {
		addFolder(strings.TrimSuffix(name, "-"+HostTriple()), Rustup, rustupFolder(name))
	}
	for _, name := range downloads {
		if from, ok := m.installed(name); ok {
			all = append(all, knownSource{Entry{Name: name, Origin: Downloaded, Dir: m.installDir(name), Aliases: m.aliasesOf(name)}, from})
		}
	}
	return all, nil
}

// List returns the toolchains that need no download, in the order of look-up.
func (m *Manager) List(ctx context.Context) ([]Entry, error) {
	known, err := m.known()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, candidate := range known {
		if from, err := candidate.open(ctx); err != nil {
			candidate.Problem = err.Error()
		} else {
			candidate.Version = from.rustc.Line
		}
		entries = append(entries, candidate.Entry)
	}
	return entries, ctx.Err()
}

// Install downloads a release or a CI build, even one that rustup or a link also provides.
func (m *Manager) Install(ctx context.Context, spec Spec, needs Needs) (Resolved, error) {
	if spec.Folder != "" {
		return Resolved{}, fault.Input("a folder needs no install; name it with `cratequake toolchain link NAME %s`", spec.Folder)
	}
	installed, err := m.resolve(ctx, spec, needs, m.download)
	if err == nil && spec.Name != "" && (exists(m.linkPath(spec.Name)) || rustupFolder(spec.Name) != "") {
		m.notice("installed %s, but the name %s still means the toolchain of that name that is linked or in rustup", installed.Pinned, spec.Name)
	}
	return installed, err
}

// Link gives a toolchain's folder a name, replacing an earlier link of that name.
func (m *Manager) Link(ctx context.Context, name, dir string) error {
	if !plainName.MatchString(name) || commitHash.MatchString(name) {
		return fault.Input("%q is not a valid toolchain name; use letters, digits, dots, dashes and underscores, and no commit hash", name)
	}
	dir, err := absolute(dir)
	if err != nil {
		return err
	}
	if _, err := openFolder(ctx, dir); err != nil {
		return err
	}
	draft := m.linkPath("." + rand.Text())
	if err := errors.Join(os.MkdirAll(m.at("links"), 0o755), os.Symlink(dir, draft)); err != nil {
		return err
	}
	return os.Rename(draft, m.linkPath(name))
}

// Remove drops a link or, if there is none of that name, a download.
// Experiments keep their pinned copies.
func (m *Manager) Remove(ctx context.Context, name string) error {
	spec, err := Parse(name)
	if err != nil {
		return err
	}
	if spec.Folder != "" {
		return fault.Input("%s is a folder; give a name that `cratequake toolchain list` shows", name)
	}
	if _, err := os.Readlink(m.linkPath(spec.Name)); err == nil {
		return os.Remove(m.linkPath(spec.Name))
	}
	pinned := m.lastMeaning(spec)
	if !exists(m.installDir(pinned)) {
		if spec.Name != "" && rustupFolder(spec.Name) != "" {
			return fault.Input("%s belongs to rustup; run `rustup toolchain uninstall %[1]s`", spec.Name)
		}
		return fault.Input("%s is neither linked nor installed; see `cratequake toolchain list`", name)
	}
	unlock, err := m.lock(ctx, "install-"+pinned)
	if err != nil {
		return err
	}
	defer unlock()
	for _, alias := range m.aliasesOf(pinned) {
		if err := os.Remove(m.at("aliases", alias)); err != nil {
			return err
		}
	}
	return m.removeAtomically(m.installDir(pinned))
}

// Prune deletes the pinned copies whose IDs are not in keep and says how many went.
// The caller makes sure that no build is using them.
func (m *Manager) Prune(keep []string) (removed int, err error) {
	atomicfile.Sweep(m.at("staging"))
	// Only earlier releases left folders here whose names do not start with a dot.
	abandoned, _ := names(m.at("staging"))
	for _, name := range abandoned {
		_ = os.RemoveAll(m.at("staging", name))
	}
	pinned, err := names(m.at("pinned"))
	if err != nil {
		return 0, err
	}
	for _, id := range pinned {
		if !validID.MatchString(id) || slices.Contains(keep, id) {
			continue
		}
		if err := errors.Join(os.RemoveAll(m.snapshotDir(id)+".json"), m.removeAtomically(m.snapshotDir(id))); err != nil {
			return removed, err
		}
		removed++
	}
	return removed, nil
}
