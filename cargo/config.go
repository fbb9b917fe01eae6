package cargo

import (
	"maps"
	"slices"
	"strings"
)

// source is an entry of a configuration's [source] table.
type source struct {
	ReplaceWith   string `toml:"replace-with,omitempty"`
	Directory     string `toml:"directory,omitempty"`
	LocalRegistry string `toml:"local-registry,omitempty"`
	Registry      string `toml:"registry,omitempty"`
	Git           string `toml:"git,omitempty"`
	Branch        string `toml:"branch,omitempty"`
	Tag           string `toml:"tag,omitempty"`
	Rev           string `toml:"rev,omitempty"`
}

const defaultRegistry = "crates-io"

// carriedConfig is the part of a project's cargo configuration that applies in the sandbox.
// Its paths are those of the container.
type carriedConfig struct {
	// settings is for builds. Fetching gets only forFetching of it.
	settings table
	sources  map[string]source
	// indexes maps the names of the project's own registries to their addresses.
	indexes map[string]string
	// targets is build.target: names, and paths of JSON files. specs holds those files.
	targets []string
	specs   map[string]targetSpec
}

func (c carriedConfig) hasLocalRegistry() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.sources)), func(s source) bool { return s.LocalRegistry != "" })
}

// addSources says where packages come from. A side's patch replaces the project's own for the same crate.
func addSources(settings table, sources map[string]source, patches []patchedCrate) {
	if len(sources) > 0 {
		settings["source"] = sources
	}
	for _, patch := range patches {
		settings.ensure("patch", defaultRegistry)[patch.name] = map[string]any{"path": patch.folder()}
	}
}

// addRegistries adds the project's registries, but none to which cargo could send one of the user's tokens.
func (c carriedConfig) addRegistries(settings table, users Registries) {
	spell := strings.NewReplacer("_", "-")
	known := spell.Replace(strings.ToLower(string(users.FetchConfig) + strings.Join(users.FetchEnv, "\n")))
	if strings.Contains(known, "global-credential-providers") {
		return
	}
	for name, index := range c.indexes {
		if !strings.Contains(known, spell.Replace(strings.ToLower(name))) {
			settings.ensure("registries", name)["index"] = index
		}
	}
}

// resolvingFeatures are the keys of [unstable] that decide what is locked or downloaded. They run nothing.
var resolvingFeatures = []string{
	"avoid-dev-deps", "bindeps", "build-std", "build-std-features", "direct-minimal-versions", "feature-unification", "features",
	"json-target-spec", "minimal-versions", "public-dependency", "target-applies-to-host",
}

// forFetching keeps only what decides the downloads. The container that fetches has a network and the user's tokens,
// so it gets no program, no variable and no flag that could load or write a file.
func (c carriedConfig) forFetching() table {
	settings := table{}
	for _, key := range []string{"patch", "paths", "resolver", "target-applies-to-host"} {
		if value, set := c.settings[key]; set {
			settings[key] = value
		}
	}
	settings = settings.clone()
	for _, keys := range c.settings.flagLists(rustFlags) {
		settings.ensure(keys...).setFlags(rustFlags, cfgFlags(c.settings.table(keys...).texts(rustFlags)))
	}
	return settings
}

// buildSettings is the configuration of one side's build.
func (l *Locked) buildSettings(side *lockedSide, users Registries, lintCap string) table {
	settings, carried, toolchain := l.settings.clone(), l.prepared.carried, side.toolchain
	sources := carried.sources
	if side.vendor != nil {
		sources = side.vendor.sources
	}
	addSources(settings, sources, side.patches.crates)
	carried.addRegistries(settings, users)
	settings.joinFlags(rustFlags, lintCap, toolchain.RustFlags)
	settings.joinFlags(rustdocFlags, lintCap, toolchain.RustdocFlags)
	delete(settings, "unstable")
	if features := l.prepared.unstableFor(toolchain); len(features) > 0 {
		settings["unstable"] = map[string]any(features)
	}
	// Our own commands name their target. This is for those typed in a shell.
	if targets := l.prepared.targetsFor(toolchain); len(targets) > 0 {
		settings.ensure("build")["target"] = targets[0]
	}
	return settings
}

// portable is the carried configuration for the root of a copy of the tree, or nil if nothing was carried.
func (c carriedConfig) portable() ([]byte, error) {
	relative := func(name string) string {
		if within(name, sourcePath) {
			return "." + strings.TrimPrefix(name, sourcePath)
		}
		return name
	}
	settings := c.settings.clone()
	if len(c.targets) > 0 {
		settings.ensure("build")["target"] = listOf(c.targets)
	}
	for name, index := range c.indexes {
		settings.ensure("registries", name)["index"] = index
	}
	settings.mapPaths(relative)
	sources := map[string]source{}
	for name, s := range c.sources {
		s.Directory, s.LocalRegistry = relative(s.Directory), relative(s.LocalRegistry)
		sources[name] = s
	}
	addSources(settings, sources, nil)
	if len(settings) == 0 {
		return nil, nil
	}
	return settings.encode()
}
