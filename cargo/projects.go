package cargo

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Projects lists the projects in a tree, as paths from options.Base to their manifests. main has the one at the root
// or, with none there, each one that lies in no other. nested has those inside a main one that its build leaves out.
// With options.ManifestPath, that project is the only one.
func Projects(tree string, options PrepareOptions) (main, nested []string, err error) {
	if options.ManifestPath != "" {
		return []string{options.ManifestPath}, nil, nil
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = root.Close() }()
	packages, base := options.layout(root), cmp.Or(options.Base, ".")
	manifestOf := func(dir string) string {
		relative, _ := filepath.Rel(base, dir)
		return path.Join(relative, manifestName)
	}
	outermost, err := packages.outermost(base)
	if err != nil {
		return nil, nil, err
	}
	covered := map[string]bool{}
	for _, dir := range outermost {
		main = append(main, manifestOf(dir))
		for _, built := range packages.packagesAndPatches(dir) {
			covered[built] = true
		}
	}
	// A folder that cannot be searched is no reason not to build the main projects.
	_ = packages.walkManifests(base, func(dir string) bool {
		if !covered[dir] {
			nested = append(nested, manifestOf(dir))
			for _, built := range packages.packages(dir) {
				covered[built] = true
			}
		}
		return true
	})
	return main, nested, nil
}

// Surroundings says what cargo reads outside an absolute folder to build the projects in it. needed has the folders of
// path dependencies and patches, and the manifests of their workspaces. rivals has the manifests of workspaces above
// the folder that do not list a project in it, beside which cargo would refuse to build that project.
func Surroundings(folder string) (needed, rivals []string) { return Reader{}.Surroundings(folder) }

// Surroundings is the function of that name.
func (r Reader) Surroundings(folder string) (needed, rivals []string) {
	host := r.layout(os.DirFS("/"))
	own := path.Join(".", filepath.ToSlash(folder))
	// An unreadable folder is for the copy to report.
	projects, _ := host.outermost(own)
	for _, project := range projects {
		root := host.workspaceRoot(project)
		if !slices.Contains(host.packages(root), project) {
			rivals = append(rivals, filepath.Join("/", root, manifestName))
			root = project
		}
		for _, dir := range host.packagesAndPatches(root) {
			workspace := host.workspaceRoot(dir)
			switch {
			case within(dir, own):
			case within(own, dir):
				// A package above the folder may fill the repository, so only its usual places are sure to be copied.
				for _, name := range []string{manifestName, lockfileName, "build.rs", "src"} {
					needed = append(needed, filepath.Join("/", dir, name))
				}
			default:
				needed = append(needed, filepath.Join("/", dir))
			}
			if !within(dir, own) && !slices.Contains(rivals, filepath.Join("/", workspace, manifestName)) {
				needed = append(needed, filepath.Join("/", workspace, manifestName))
			}
		}
	}
	return needed, rivals
}

// packagesAndPatches also lists the folders that the manifest at root or its configuration patches in, with their path dependencies.
func (l layout) packagesAndPatches(root string) []string {
	found, manifest := l.packages(root), l.manifest(root)
	replacements := []table{manifest.table("replace")}
	for registry := range manifest.table("patch") {
		replacements = append(replacements, manifest.table("patch", registry))
	}
	for _, crates := range replacements {
		for name := range crates {
			if folder := crates.table(name).text("path"); folder != "" && l.has(path.Join(root, folder, manifestName)) {
				found = append(found, l.packages(path.Join(root, folder))...)
			}
		}
	}
	for _, folder := range l.configuredPatches(root) {
		found = append(found, l.packages(folder)...)
	}
	return found
}

// configuredPatches lists the folders of the tree that [patch] names in the configuration which applies in dir.
func (l layout) configuredPatches(dir string) (folders []string) {
	// A configuration that cannot be read is for Prepare to report.
	settings, _ := l.readConfig(dir)
	for _, registry := range settings.table("patch").children() {
		for _, patch := range registry.children() {
			if folder, err := l.inTree(patch.text("path")); err == nil && l.has(path.Join(folder, manifestName)) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
