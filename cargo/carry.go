package cargo

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// carryConfig reads the configuration that applies in dir, and logs what it leaves out.
func (e editor) carryConfig(dir string) (carriedConfig, error) {
	settings, err := e.readConfig(dir)
	if err != nil {
		return carriedConfig{}, err
	}
	carried := carriedConfig{settings: settings, sources: e.vendoredSources(settings.table("source")), indexes: registryIndexes(settings)}
	if err := carried.readTargets(e.layout, dir); err != nil {
		return carriedConfig{}, err
	}
	delete(settings, "source")
	delete(settings, "registries")
	delete(settings.table("build"), "target")
	for _, name := range restrict(settings) {
		e.logf("cargo configuration: left out %s", name)
	}
	return carried, nil
}

var (
	// The other sections are about the user's machine and network, or, as [alias] can, replace a command of the toolchain.
	carriedSections = []string{"build", "env", "host", "patch", "paths", "profile", "resolver", "target", "target-applies-to-host", "unstable"}
	// The other keys of [build] replace the toolchain, or move or share out what the sandbox lays out.
	carriedBuildKeys = []string{rustFlags, rustdocFlags, "warnings"}
	// These change the downloads that all subjects share, or the paths in messages, or would forbid our own flags.
	machineFeatures = []string{"allow-features", "gc", "git", "gitoxide", "root-dir"}
	// toolchainVariable matches those that replace the toolchain, or get code into it and into the dependency store's programs.
	toolchainVariable = regexp.MustCompile(`^(LD_.*|RUSTUP_.*|CARGO|CARGO_HOME|RUSTC|RUSTDOC|RUSTC_(WORKSPACE_)?WRAPPER|BASH_ENV|ENV|.*=.*)$`)
)

// restrict removes from a configuration what a build must not get, and names it.
func restrict(settings table) (removed []string) {
	remove := func(unwanted func(key string) bool, keys ...string) {
		section := settings.table(keys...)
		for _, key := range slices.Sorted(maps.Keys(section)) {
			if unwanted(key) {
				delete(section, key)
				removed = append(removed, strings.Join(append(slices.Clone(keys), key), "."))
			}
		}
	}
	oneOf := func(names ...string) func(string) bool {
		return func(key string) bool { return slices.Contains(names, key) }
	}
	allBut := func(names ...string) func(string) bool {
		return func(key string) bool { return !slices.Contains(names, key) }
	}
	remove(allBut(carriedSections...))
	remove(allBut(carriedBuildKeys...), "build")
	remove(allBut("feature-unification"), "resolver")
	remove(oneOf(machineFeatures...), "unstable")
	remove(toolchainVariable.MatchString, "env")
	// A runner of build scripts would run beside the dependency store, unconfined.
	remove(oneOf("runner"), "host")
	for _, triple := range slices.Sorted(maps.Keys(settings.table("host"))) {
		remove(oneOf("runner"), "host", triple)
	}
	// Cargo looks for rustc along a forced PATH.
	settings.table("env", "PATH").mapTexts("value", func(value string) string { return buildPath + ":" + value })
	delete(settings.table("env", "PATH"), "relative")

	for _, name := range []string{rustFlags, rustdocFlags} {
		for _, keys := range settings.flagLists(name) {
			owner := settings.table(keys...)
			kept, dropped := partitionFlags(owner.words(name), replacesToolchain)
			owner.setFlags(name, kept)
			removed = append(removed, dropped...)
		}
	}
	return removed
}

// overridesScripts tells whether a configuration gives the output of a `links` build script itself.
func (t table) overridesScripts() bool {
	return slices.ContainsFunc(t.platforms(), func(platform table) bool { return len(platform.children()) > 0 })
}

var (
	registryName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	remoteIndex  = regexp.MustCompile(`^(sparse\+)?https?://`)
)

// registryIndexes leaves out an index in a folder, whose downloads would pass for those of another subject's.
func registryIndexes(settings table) map[string]string {
	indexes := map[string]string{}
	for name := range settings.table("registries") {
		index := settings.table("registries", name).text("index")
		if name != defaultRegistry && registryName.MatchString(name) && remoteIndex.MatchString(index) {
			indexes[name] = index
		}
	}
	return indexes
}

// vendoredSources keeps the sources whose chain of replacements ends in a folder inside the tree.
// For the others, the user's own mirrors apply.
func (e editor) vendoredSources(sources table) map[string]source {
	// The prefix keeps the subject from redefining one of the user's sources.
	const prefix = "subject-"
	kept := map[string]source{}
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		entry, last := sources.table(key), lastReplacement(sources, key)
		if last == key {
			continue
		}
		folder := func(kind string) string {
			relative, err := e.inTree(sources.table(last).text(kind))
			if err != nil {
				return ""
			}
			return path.Join(sourcePath, relative)
		}
		copied := source{Directory: folder("directory"), LocalRegistry: folder("local-registry")}
		original := source{
			Registry: entry.text("registry"), Git: entry.text("git"),
			Branch: entry.text("branch"), Tag: entry.text("tag"), Rev: entry.text("rev"), ReplaceWith: prefix + last,
		}
		switch {
		case copied == source{}:
			e.logf("cargo configuration: left out source.%s", key)
		case key == defaultRegistry:
			kept[key], kept[prefix+last] = source{ReplaceWith: prefix + last}, copied
		case original.Registry != "" || original.Git != "":
			kept[prefix+key], kept[prefix+last] = original, copied
		}
	}
	return kept
}

func lastReplacement(sources table, key string) string {
	// A chain may be a circle.
	const longestChain = 16
	for range longestChain {
		if next := sources.table(key).text("replace-with"); next != "" {
			key = next
		}
	}
	return key
}
