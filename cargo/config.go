package cargo

import (
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// config is the cargo configuration that we write beside a project.
type config struct {
	Build struct {
		RustdocFlags []string `toml:"rustdocflags,omitempty"`
	} `toml:"build,omitempty"`
	Target map[string]targetConfig          `toml:"target,omitempty"`
	Env    map[string]variable              `toml:"env,omitempty"`
	Source map[string]source                `toml:"source,omitempty"`
	Patch  map[string]map[string]patchEntry `toml:"patch,omitempty"`
}

type targetConfig struct {
	RustFlags []string `toml:"rustflags"`
}

type variable struct {
	Value    string `toml:"value"`
	Force    bool   `toml:"force,omitempty"`
	Relative bool   `toml:"relative,omitempty"`
}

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

type patchEntry struct {
	Path string `toml:"path"`
}

const (
	defaultRegistry = "crates-io"
	// Flags under this key join those of every other matching target, where RUSTFLAGS would override them.
	everyTarget = "cfg(all())"
)

func (c config) encode() ([]byte, error) { return toml.Marshal(c) }

// rustFlagsOption adds flags to those of the configuration files.
func rustFlagsOption(flags []string) []string {
	// A list of strings always encodes, and is the same in JSON and TOML.
	list, _ := json.Marshal(flags)
	return []string{"--config", "target.'" + everyTarget + "'.rustflags=" + string(list)}
}

// carriedConfig is the part of a subject's own configuration that cannot run a program.
type carriedConfig struct {
	// cfgs holds --cfg flags by target.
	cfgs    map[string][]string
	docCfgs []string
	env     map[string]variable
	sources map[string]source
}

func (c *carriedConfig) read(e editor, dir string) {
	if c.cfgs == nil {
		c.cfgs, c.env, c.sources = map[string][]string{}, map[string]variable{}, map[string]source{}
	}
	// Cargo prefers the name without an extension.
	name := path.Join(dir, ".cargo/config")
	if !e.has(name) {
		name += ".toml"
	}
	settings, err := readTable(e.files, name, e.manifestSize)
	if err != nil {
		return
	}
	keep := func(what string) { e.logf("%s: kept %s", name, what) }
	keepCfgs := func(target string, owner table) {
		if flags := cfgFlags(owner, "rustflags"); len(flags) > 0 {
			c.cfgs[target] = append(c.cfgs[target], flags...)
			keep(strings.Join(flags, " "))
		}
	}
	keepCfgs(everyTarget, settings.table("build"))
	for _, target := range slices.Sorted(maps.Keys(settings.table("target"))) {
		keepCfgs(target, settings.table("target", target))
	}
	if flags := cfgFlags(settings.table("build"), "rustdocflags"); len(flags) > 0 {
		c.docCfgs = append(c.docCfgs, flags...)
		keep(strings.Join(flags, " ") + " for rustdoc")
	}
	for _, key := range slices.Sorted(maps.Keys(settings.table("env"))) {
		if value, ok := plainVariable(settings.table("env"), key, dir); ok {
			c.env[key] = value
			keep("the variable " + key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings.table("source"))) {
		if c.keepVendored(e, settings.table("source"), key, dir) {
			keep("the vendored copy of " + key)
		}
	}
}

func cfgFlags(owner table, key string) []string {
	words := append(owner.texts(key), strings.Fields(owner.text(key))...)
	var flags []string
	for i, word := range words {
		value, isCfg := strings.CutPrefix(word, "--cfg=")
		if word == "--cfg" && i+1 < len(words) {
			value, isCfg = words[i+1], true
		}
		// rustc reads more arguments from a file named after an @.
		if isCfg && !strings.HasPrefix(value, "@") {
			flags = append(flags, "--cfg", value)
		}
	}
	return flags
}

// namesProgram matches the variables by which cargo, the loader, shells and C builds find code to run.
var namesProgram = regexp.MustCompile(`^(LD_.*|RUSTUP_.*|PATH|CARGO|CARGO_HOME|RUSTC|RUSTDOC|BASH_ENV|ENV|(HOST_|TARGET_)?(CC|CXX|AR)(_.*)?|.*_(WRAPPER|LINKER|RUNNER))$`)

func plainVariable(env table, key, dir string) (variable, bool) {
	if namesProgram.MatchString(key) {
		return variable{}, false
	}
	if value, ok := env[key].(string); ok {
		return variable{Value: value}, true
	}
	detailed := env.table(key)
	value, ok := detailed["value"].(string)
	if relative, _ := detailed["relative"].(bool); relative {
		// Cargo joins without cleaning, and users rely on the slash that an empty value leaves.
		value = path.Join(sourcePath, dir) + "/" + value
	}
	force, _ := detailed["force"].(bool)
	return variable{Value: value, Force: force}, ok
}

// keepVendored carries over a source whose chain of replacements ends in a folder inside the tree.
func (c *carriedConfig) keepVendored(e editor, sources table, key, dir string) bool {
	entry := sources.table(key)
	last := key
	// A chain may be a circle.
	const longestChain = 16
	for range longestChain {
		if next := sources.table(last).text("replace-with"); next != "" {
			last = next
		}
	}
	inside := func(kind string) string {
		given := sources.table(last).text(kind)
		if folder := path.Join(dir, given); given != "" && !path.IsAbs(given) && fs.ValidPath(folder) && e.has(folder) {
			return path.Join(sourcePath, folder)
		}
		return ""
	}
	copied := source{Directory: inside("directory"), LocalRegistry: inside("local-registry")}
	if last == key || copied == (source{}) {
		return false
	}
	// The prefix keeps the subject from redefining one of the user's sources.
	const prefix = "subject-"
	c.sources[prefix+last] = copied
	if key == defaultRegistry {
		c.sources[key] = source{ReplaceWith: prefix + last}
		return true
	}
	original := source{
		Registry: entry.text("registry"), Git: entry.text("git"),
		Branch: entry.text("branch"), Tag: entry.text("tag"), Rev: entry.text("rev"), ReplaceWith: prefix + last,
	}
	if original.Registry == "" && original.Git == "" {
		return false
	}
	c.sources[prefix+key] = original
	return true
}

func (c carriedConfig) hasLocalRegistry() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.sources)), func(s source) bool { return s.LocalRegistry != "" })
}

// sourcesConfig says where packages come from.
func sourcesConfig(sources map[string]source, patches []Patch) config {
	c := config{Source: sources}
	if len(patches) > 0 {
		entries := map[string]patchEntry{}
		for _, patch := range patches {
			entries[patch.Name] = patchEntry{Path: patch.folder()}
		}
		c.Patch = map[string]map[string]patchEntry{defaultRegistry: entries}
	}
	return c
}

func (p Patch) mountPoint() string { return path.Join(patchesPath, p.Name) }
func (p Patch) folder() string     { return path.Join(p.mountPoint(), p.Package) }

// addTo completes a build's configuration with the carried settings and a side's own flags.
func (c carriedConfig) addTo(build *config, rustFlags, rustdocFlags []string) {
	build.Env = c.env
	build.Build.RustdocFlags = slices.Concat(c.docCfgs, rustdocFlags)
	build.Target = map[string]targetConfig{}
	for target, flags := range c.cfgs {
		build.Target[target] = targetConfig{flags}
	}
	build.Target[everyTarget] = targetConfig{slices.Concat(c.cfgs[everyTarget], rustFlags)}
}

// portable is the carried configuration for the root of a copy of the tree, or nil if nothing was carried.
func (c carriedConfig) portable() ([]byte, error) {
	if len(c.cfgs)+len(c.docCfgs)+len(c.env)+len(c.sources) == 0 {
		return nil, nil
	}
	portable := config{Source: map[string]source{}}
	c.addTo(&portable, nil, nil)
	portable.Env = map[string]variable{}
	for key, v := range c.env {
		v.Value, v.Relative = strings.CutPrefix(v.Value, sourcePath+"/")
		portable.Env[key] = v
	}
	for name, s := range c.sources {
		s.Directory, s.LocalRegistry = strings.TrimPrefix(s.Directory, sourcePath+"/"), strings.TrimPrefix(s.LocalRegistry, sourcePath+"/")
		portable.Source[name] = s
	}
	return portable.encode()
}
