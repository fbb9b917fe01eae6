package cargo

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cratequake/sandbox"
)

// patchedCrate is a package that takes the place of a registry crate: one that a Patch names, or a sibling of it.
// Left in the registry, a sibling would be built twice, and its types would not match each other.
type patchedCrate struct {
	name, version string
	sibling       bool
	// tree is a folder of the host, which containers see at mount. dir is the package's folder within it.
	tree, mount, dir string
	// features include the optional dependencies.
	features []string
	// needs leaves out dev-dependencies.
	needs []dependency
}

func (c patchedCrate) folder() string { return path.Join(c.mount, c.dir) }

// patchSet is one side's patches as cargo gets them.
type patchSet struct {
	crates []patchedCrate
	// edits lay changed manifests over those of the trees.
	edits []sandbox.Mount
}

func (s patchSet) find(name string) (patchedCrate, bool) {
	at := slices.IndexFunc(s.crates, func(c patchedCrate) bool { return c.name == name })
	if at < 0 {
		return patchedCrate{}, false
	}
	return s.crates[at], true
}

func (s patchSet) mounts() (mounts []sandbox.Mount) {
	for _, crate := range s.crates {
		if mount := (sandbox.Mount{Source: crate.tree, Target: crate.mount}); !slices.Contains(mounts, mount) {
			mounts = append(mounts, mount)
		}
	}
	return append(mounts, s.edits...)
}

// readPatches finds the named crates, and those of their siblings that they need or that a lockfile takes from the registry.
// Cargo reads every patch that it is given, so a sibling that nobody asks for could only do harm.
func readPatches(patches []Patch, lockfile []byte) (patchSet, error) {
	var set, siblings patchSet
	for _, patch := range patches {
		// Two names for one tree must lead to one folder, or cargo would take each package in it for two.
		first := patches[slices.IndexFunc(patches, func(p Patch) bool { return p.Dir == patch.Dir })]
		crates, err := readWorkspace(patch, path.Join(patchesPath, first.Name))
		if err != nil {
			return patchSet{}, err
		}
		set.crates, siblings.crates = append(set.crates, crates[0]), append(siblings.crates, crates[1:]...)
	}
	locked := Packages(lockfile)
	add := func(name string) {
		_, known := set.find(name)
		isSubjects := slices.ContainsFunc(locked, func(p Package) bool { return p.Name == name && p.Source == "" })
		if sibling, found := siblings.find(name); found && !known && !isSubjects {
			set.crates = append(set.crates, sibling)
		}
	}
	for _, p := range locked {
		if p.FromDefaultRegistry() {
			add(p.Name)
		}
	}
	for i := 0; i < len(set.crates); i++ {
		for _, need := range set.crates[i].needs {
			add(need.Name)
		}
	}
	return set, nil
}

// readWorkspace lists a patch's own crate, and then the others of its workspace that can be published.
func readWorkspace(patch Patch, mount string) ([]patchedCrate, error) {
	root, err := os.OpenRoot(patch.Dir)
	if err != nil {
		return nil, err
	}
	packages, own := layout{root.FS(), DefaultManifestSize}, path.Clean(patch.Package)
	named, _ := packages.readCrate(own)
	named.name = patch.Name
	crates := []patchedCrate{named}
	for _, dir := range packages.packages(packages.workspaceRoot(own)) {
		if crate, published := packages.readCrate(dir); published && dir != own {
			crate.sibling = true
			crates = append(crates, crate)
		}
	}
	for i := range crates {
		crates[i].tree, crates[i].mount = patch.Dir, mount
	}
	return crates, root.Close()
}

func (l layout) readCrate(dir string) (crate patchedCrate, published bool) {
	manifest, workspace := l.manifest(dir), l.manifest(l.workspaceRoot(dir)).table("workspace")
	// A key that holds a table is inherited.
	ownerOf := func(key string) table {
		if manifest.packageTable().table(key) != nil {
			return workspace.table("package")
		}
		return manifest.packageTable()
	}
	crate = patchedCrate{name: manifest.packageTable().text("name"), version: ownerOf("version").text("version"), dir: dir}
	crate.features = slices.Sorted(maps.Keys(manifest.table("features")))
	for _, keys := range slices.Concat(manifest.dependencyTables("dependencies"), manifest.dependencyTables("build-dependencies")) {
		entries := manifest.table(keys...)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			need := entries.dependency(key)
			if entries.table(key)["workspace"] == true {
				need = workspace.table("dependencies").dependency(key)
			}
			if entries.table(key)["optional"] == true {
				crate.features = append(crate.features, key)
			}
			crate.needs = append(crate.needs, need)
		}
	}
	return crate, crate.version != "" && ownerOf("publish")["publish"] != false
}

// dependency reads the crate and the requirement of one entry in a table of dependencies.
func (t table) dependency(key string) dependency {
	found := dependency{Name: t.table(key).text("package"), Requirement: t.text(key) + t.table(key).text("version")}
	if found.Name == "" {
		found.Name = key
	}
	return found
}

// relabel gives crates other versions, in manifests that it writes below scratch. The trees stay as they are.
func (s patchSet) relabel(versions map[string]string, scratch string) (patchSet, error) {
	dir, err := os.MkdirTemp(scratch, "patches-")
	if err != nil {
		return patchSet{}, err
	}
	relabelled := patchSet{crates: slices.Clone(s.crates)}
	for i, crate := range s.crates {
		if version, found := versions[crate.name]; found {
			relabelled.crates[i].version = version
		}
		manifests, err := s.relabelledManifests(crate, versions)
		if err != nil {
			return patchSet{}, err
		}
		for name, manifest := range manifests {
			edit := sandbox.Mount{Source: filepath.Join(dir, crate.mount, name), Target: path.Join(crate.mount, name)}
			if slices.Contains(relabelled.edits, edit) {
				continue
			}
			text, err := manifest.encode()
			if err := errors.Join(err, makeFolders(filepath.Dir(edit.Source), "."), os.WriteFile(edit.Source, text, 0o644)); err != nil {
				return patchSet{}, err
			}
			relabelled.edits = append(relabelled.edits, edit)
		}
	}
	return relabelled, sandbox.Grant(dir)
}

// relabelledManifests maps the path of each manifest that must change in a crate's workspace to its new contents.
func (s patchSet) relabelledManifests(of patchedCrate, versions map[string]string) (map[string]table, error) {
	root, err := os.OpenRoot(of.tree)
	if err != nil {
		return nil, err
	}
	packages, edited := layout{root.FS(), DefaultManifestSize}, map[string]table{}
	for _, dir := range append(packages.packages(packages.workspaceRoot(of.dir)), of.dir) {
		manifest := packages.manifest(dir)
		changed := s.followVersions(manifest, versions)
		crate, _ := s.find(manifest.packageTable().text("name"))
		if version, found := versions[crate.name]; found && crate.folder() == path.Join(of.mount, dir) {
			manifest.packageTable()["version"], changed = version, true
		}
		if changed {
			edited[path.Join(dir, manifestName)] = manifest
		}
	}
	return edited, root.Close()
}

// followVersions makes what a manifest asked of a crate's real version fit the one that it is given.
func (s patchSet) followVersions(manifest table, versions map[string]string) (changed bool) {
	tables := slices.Concat(manifest.dependencyTables("dependencies"), manifest.dependencyTables("build-dependencies"))
	for _, keys := range append(tables, []string{"workspace", "dependencies"}) {
		entries := manifest.table(keys...)
		for key := range entries {
			need := entries.dependency(key)
			crate, _ := s.find(need.Name)
			version, found := versions[need.Name]
			if !found || need.Requirement == "" || !need.allows(crate.version) {
				continue
			}
			entries.ensure(key)["version"], changed = "="+version, true
		}
	}
	return changed
}

// allows tells whether a version meets the requirement. One that cannot be read is left to cargo.
func (d dependency) allows(version string) bool {
	requirement := d.Requirement
	if requirement != "" && '0' <= requirement[0] && requirement[0] <= '9' && !strings.Contains(requirement, "*") {
		requirement = "^" + requirement
	}
	constraint, constraintErr := semver.NewConstraint(requirement)
	parsed, versionErr := semver.NewVersion(version)
	return constraintErr != nil || versionErr != nil || constraint.Check(parsed)
}

// sameSeries tells whether cargo takes two versions for compatible, and so never locks both from one registry.
func sameSeries(a, b string) bool {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	if firstErr != nil || secondErr != nil || first.Major() != second.Major() {
		return false
	}
	return first.Major() > 0 || first.Minor() == second.Minor() && (first.Minor() > 0 || first.Patch() == second.Patch())
}
