package cargo

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"cratequake/results"
	"cratequake/sandbox"
)

// adjustments turns what results call adjustments into settings of cargo.
type adjustments []results.Adjustment

func (list adjustments) names(kind results.AdjustmentKind) (names []string) {
	for _, a := range list {
		if a.Kind == kind {
			names = append(names, a.Name)
		}
	}
	return names
}

// allUnstable tells whether cargo itself is to take unstable features.
func (list adjustments) allUnstable() bool {
	return slices.Contains(list.names(results.AllowFeatureGates), "")
}

// capLints is the cap that a build gets.
func (list adjustments) capLints(chosen string) string {
	if len(list.names(results.CapLints)) > 0 && chosen != "allow" {
		return "warn"
	}
	return chosen
}

// bootstrap is the value of RUSTC_BOOTSTRAP, if any: 1, or the crates that may have feature gates.
func (list adjustments) bootstrap(toolchain Toolchain) string {
	if toolchain.BuildStd || list.allUnstable() {
		return "1"
	}
	return strings.Join(list.names(results.AllowFeatureGates), ",")
}

// skipScripts gives each skipped build script an empty output, for which cargo neither builds nor runs it.
// Cargo takes this only under the name of a target.
func (list adjustments) skipScripts(settings table, targets []string) {
	for _, links := range list.names(results.SkipBuildScript) {
		for _, target := range targets {
			settings.ensure("target", strings.TrimSuffix(path.Base(target), ".json"), links)["rustc-link-lib"] = []any{}
		}
	}
}

// skipTests are libtest's arguments that leave out the skipped tests of the suites that a selector picks.
func (list adjustments) skipTests(picked string) (args []string) {
	for _, a := range list {
		if a.Kind == results.SkipTest && a.Suite != nil && selector(*a.Suite) == picked {
			args = append(args, "--skip="+a.Name)
		}
	}
	return args
}

var plainLinks = regexp.MustCompile(`^[\w.+-]+$`)

// linksOf finds the `links` key of each package whose build script failed. dirs has the packages' folders in the container.
func linksOf(failures []results.Failure, dirs map[results.Target]string, mounts []sandbox.Mount) map[string]string {
	found := map[string]string{}
	for _, failure := range failures {
		dir := dirs[results.Target{Package: failure.Target.Package, Version: failure.Target.Version}]
		if links := readLinks(dir, mounts); failure.Reason == results.ReasonBuildScript && plainLinks.MatchString(links) {
			found[failure.Target.Package] = links
		}
	}
	return found
}

func readLinks(dir string, mounts []sandbox.Mount) string {
	// A later mount lies over an earlier one.
	for _, mount := range slices.Backward(mounts) {
		inside, found := relativeTo(dir, mount.Target)
		if !found {
			continue
		}
		root, err := os.OpenRoot(mount.Source)
		if err != nil {
			return ""
		}
		defer func() { _ = root.Close() }()
		return layout{root.FS(), DefaultManifestSize}.manifest(inside).packageTable().text("links")
	}
	return ""
}

// dependencyTables gives the keys of a manifest's tables of one kind of dependency, in either spelling.
func (t table) dependencyTables(kind string) (found [][]string) {
	owners := [][]string{nil}
	for _, platform := range slices.Sorted(maps.Keys(t.table("target"))) {
		owners = append(owners, []string{"target", platform})
	}
	for _, owner := range owners {
		for _, key := range slices.Compact([]string{kind, strings.ReplaceAll(kind, "-", "_")}) {
			if keys := append(slices.Clone(owner), key); t.table(keys...) != nil {
				found = append(found, keys)
			}
		}
	}
	return found
}

// needs tells whether a package depends on a name other than for development.
func (t table) needs(name string) bool {
	return slices.ContainsFunc(slices.Concat(t.dependencyTables("dependencies"), t.dependencyTables("build-dependencies")),
		func(keys []string) bool { return t.table(keys...)[name] != nil })
}

// DevDependenciesIn lists the dev-dependencies that a complaint of cargo names, as the manifests name them.
// It leaves out what a package also needs for its library, and the project's own packages.
func (p *Project) DevDependenciesIn(complaint string) (names []string) {
	root, err := os.OpenRoot(p.tree)
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	packages := layout{root.FS(), p.manifestSize}
	inherited := packages.manifest(p.root).table("workspace", "dependencies")
	var needed []string
	for _, dir := range p.packages {
		manifest := packages.manifest(dir)
		needed = append(needed, manifest.packageTable().text("name"))
		for _, keys := range manifest.dependencyTables("dev-dependencies") {
			for name := range manifest.table(keys...) {
				spellings := []string{name, manifest.table(keys...).table(name).text("package"), inherited.table(name).text("package")}
				named := func(crate string) bool {
					return crate != "" && (strings.Contains(complaint, "`"+crate+"`") || strings.Contains(complaint, "`"+crate+" "))
				}
				if slices.ContainsFunc(spellings, named) && !manifest.needs(name) {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return slices.Contains(needed, name) })
}

// dropDevDependencies takes the named ones out of the project's manifests, with the mentions of their features.
func (l *locker) dropDevDependencies(names []string) error {
	packages := layout{l.root.FS(), l.project.manifestSize}
	for _, dir := range l.project.packages {
		changes := withoutDevDependencies(packages.manifest(dir), names)
		if len(changes) == 0 {
			continue
		}
		file := path.Join(dir, manifestName)
		text, err := fs.ReadFile(packages.files, file)
		if err != nil {
			return err
		}
		edited := manifestText(text)
		for _, change := range changes {
			edited, _ = change.apply(edited)
		}
		if err := l.root.WriteFile(file, []byte(edited), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func withoutDevDependencies(manifest table, names []string) (changes []keyChange) {
	names = slices.DeleteFunc(slices.Clone(names), manifest.needs)
	for _, keys := range manifest.dependencyTables("dev-dependencies") {
		kept := maps.Clone(manifest.table(keys...))
		maps.DeleteFunc(kept, func(name string, _ any) bool { return slices.Contains(names, name) })
		if len(kept) < len(manifest.table(keys...)) {
			changes = append(changes, keyChange{within: keys[:len(keys)-1], key: keys[len(keys)-1], entries: kept})
		}
	}
	features, mentioned := table{}, false
	for feature := range manifest.table("features") {
		all := manifest.table("features").texts(feature)
		kept := slices.DeleteFunc(slices.Clone(all), func(entry string) bool {
			dependency, _, isTheirs := strings.Cut(entry, "/")
			return isTheirs && slices.Contains(names, strings.TrimSuffix(dependency, "?"))
		})
		features[feature], mentioned = listOf(kept), mentioned || len(kept) < len(all)
	}
	if mentioned {
		changes = append(changes, keyChange{key: "features", entries: features})
	}
	return changes
}
