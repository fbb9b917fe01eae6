package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
)

func baseComponents() []component {
	host := HostTriple()
	return []component{{"rustc", host}, {"rust-std", host}, {"cargo", host}}
}

func (m *Manager) installDir(pinned string) string { return m.at("installed", pinned) }

// installed returns an earlier download, if all of its base components arrived.
func (m *Manager) installed(pinned string) (source, bool) {
	from := source{pinned: pinned, released: true}
	for _, part := range baseComponents() {
		dir := filepath.Join(m.installDir(pinned), part.String())
		if !exists(dir) {
			return source{}, false
		}
		from.layers = append(from.layers, dir)
	}
	return from, true
}

// lastMeaning is the pinned name under which spec was last installed.
func (m *Manager) lastMeaning(spec Spec) string {
	if spec.Commit != "" {
		// The prefix is only a label: a commit has one build.
		for _, prefix := range []string{"try#", "master#"} {
			if exists(m.installDir(prefix + spec.Commit)) {
				return prefix + spec.Commit
			}
		}
		return spec.Base()
	}
	name := strings.TrimSuffix(spec.Name, "-"+HostTriple())
	if pinned, err := os.ReadFile(m.at("aliases", name)); err == nil && plainName.Match(pinned) {
		return string(pinned)
	}
	return name
}

func (m *Manager) aliasesOf(pinned string) []string {
	aliases, _ := names(m.at("aliases"))
	return slices.DeleteFunc(aliases, func(alias string) bool { return m.lastMeaning(Spec{Name: alias}) != pinned })
}

// download returns a release or a CI build, and fetches it unless it is installed and cannot have moved.
func (m *Manager) download(ctx context.Context, spec Spec) (source, error) {
	pinned := m.lastMeaning(spec)
	_, have := m.installed(pinned)
	var err error
	if spec.Commit == "" {
		pinned, err = m.installRelease(ctx, spec.Name, pinned, have)
	} else if !have {
		err = m.install(ctx, pinned, baseComponents(), ciBuild(spec.Commit))
	}
	if fault.IsTransient(err) && ctx.Err() == nil {
		return source{}, fmt.Errorf("toolchain %s could not be downloaded: %w; check the network, or use one that `cratequake toolchain list` shows", spec.Base(), err)
	} else if err != nil {
		return source{}, err
	}
	from, ok := m.installed(pinned)
	if !ok {
		return source{}, fault.Transient(fmt.Errorf("toolchain %s was removed while it was installed; try again", pinned))
	}
	if spec.Commit != "" {
		from.pinned = spec.Base()
	}
	from.rustc, err = askVersion(ctx, from.path("bin/rustc"))
	return from, err
}

// installRelease returns the pinned name of a release, given what its name last meant.
func (m *Manager) installRelease(ctx context.Context, name, last string, have bool) (string, error) {
	wanted, ok := parseRelease(name)
	if !ok {
		hint := "use a release such as stable, 1.80.0 or nightly-2026-05-20, or a name from `cratequake toolchain list`"
		if exists(filepath.Join(name, "bin/rustc")) {
			hint = "write ./" + name + " for the folder"
		}
		return "", fault.Input("unknown toolchain %s; %s", name, hint)
	}
	if have && !wanted.moves() {
		return last, nil
	}
	listing, err := fetchManifest(ctx, wanted)
	if have && fault.IsTransient(err) && ctx.Err() == nil {
		m.notice("using %s for %s, since the check for a newer one failed: %v", last, name, err)
		return last, nil
	} else if err != nil {
		return "", err
	}
	pinned := listing.pinned
	if err := m.install(ctx, pinned, baseComponents(), listing.locate); err != nil {
		return "", err
	}
	if wanted.String() == pinned {
		return pinned, nil
	}
	return pinned, atomicfile.Write(m.at("aliases", wanted.String()), atomicfile.Public, atomicfile.Bytes([]byte(pinned)))
}

// addComponents downloads parts of the same release or CI build, and lays them under the source.
func (m *Manager) addComponents(ctx context.Context, from *source, parts []component) error {
	spec, err := Parse(from.pinned)
	if err != nil {
		return err
	}
	locate := ciBuild(spec.Commit)
	if wanted, ok := parseRelease(spec.Name); ok {
		locate = sameRelease(wanted, from.rustc)
	}
	pinned := m.lastMeaning(spec)
	if err := m.install(ctx, pinned, parts, locate); fault.IsTransient(err) {
		return fmt.Errorf("toolchain %s has no %s, which could not be downloaded: %w; check the network, or add it with rustup", from.pinned, parts[0], err)
	} else if err != nil {
		return err
	}
	for _, part := range parts {
		from.layers = append(from.layers, filepath.Join(m.installDir(pinned), part.String()))
	}
	return nil
}

// locator says where the archives of components are, in their order.
type locator func(context.Context, []component) ([]archive, error)

// install fetches those of parts that are not there yet. Each appears whole or not at all.
func (m *Manager) install(ctx context.Context, pinned string, parts []component, locate locator) error {
	unlock, err := m.lock(ctx, "install-"+pinned)
	if err != nil {
		return err
	}
	defer unlock()
	dirOf := func(part component) string { return filepath.Join(m.installDir(pinned), part.String()) }
	parts = slices.DeleteFunc(slices.Clone(parts), func(part component) bool { return exists(dirOf(part)) })
	if len(parts) == 0 {
		return nil
	}
	archives, err := locate(ctx, parts)
	if err != nil {
		return err
	}
	for i, part := range parts {
		if err := m.installArchive(ctx, pinned, part, archives[i], dirOf(part)); err != nil {
			return err
		}
	}
	return nil
}
