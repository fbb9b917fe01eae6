package cargo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cratequake/results"
)

// ErrNoStd is wrapped by the error for a subject whose target has no standard library, and cannot be given one.
var ErrNoStd = errors.New("no standard library")

// hostTarget stands for the host in build.target.
const hostTarget = "host-tuple"

// targetSpec is a project's JSON description of a target.
type targetSpec struct {
	os string
	// inert is a copy without the keys by which rustc loads code, and inertPath is where the container that fetches has it.
	inert     []byte
	inertPath string
}

const inertSpecsPath = workPath + "/.cargo/targets"

func isSpecFile(target string) bool { return strings.HasSuffix(target, ".json") }

func (c *carriedConfig) readTargets(l layout, dir string) error {
	c.specs = map[string]targetSpec{}
	for _, entry := range c.settings.table("build").list("target") {
		target, _ := entry.(string)
		// Rustc looks in the working folder for a target that it does not know.
		if file := path.Join(dir, target+".json"); l.has(file) {
			target = path.Join(sourcePath, file)
		}
		if isSpecFile(target) {
			target = path.Clean(target)
			spec, err := l.readSpec(target)
			if err != nil {
				return rejectManifest("the target %s in the cargo configuration cannot be read: %s", shortenPaths(target), err)
			}
			spec.inertPath = path.Join(inertSpecsPath, strconv.Itoa(len(c.targets)), path.Base(target))
			c.specs[target] = spec
		}
		if target != "" && !slices.Contains(c.targets, target) {
			c.targets = append(c.targets, target)
		}
	}
	return nil
}

func (l layout) readSpec(target string) (spec targetSpec, err error) {
	name, err := l.inTree(target)
	if err != nil {
		return spec, err
	}
	if err := checkSize(l.files, name, l.manifestSize); err != nil {
		return spec, err
	}
	text, err := fs.ReadFile(l.files, name)
	if err != nil {
		return spec, err
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(text, &keys); err != nil {
		return spec, err
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool {
		return slices.Contains([]string{"default-codegen-backend", "llvm-args"}, strings.ReplaceAll(key, "_", "-"))
	})
	// Without the key, the target has no operating system.
	_ = json.Unmarshal(keys["os"], &spec.os)
	spec.inert, err = json.Marshal(keys)
	return spec, err
}

// Targets lists what a side builds the project for: its own target if it has one, or else those of the project's
// configuration. A JSON file is given by its path in the tree. The list is empty for a plain build for the host.
func (p *Project) Targets(side Toolchain) []string {
	targets := p.targetsFor(side)
	for i, target := range targets {
		targets[i] = shortenPaths(target)
	}
	return targets
}

// BuildsStd tells whether the project's configuration has cargo compile the standard library.
func (p *Project) BuildsStd() bool {
	return len(p.carried.settings.table("unstable").words("build-std")) > 0
}

func (p *Project) targetsFor(side Toolchain) []string {
	if side.Target != "" {
		return []string{side.Target}
	}
	if targets := side.flaggedTargets(); len(targets) > 0 {
		return targets
	}
	var targets []string
	for _, target := range p.carried.targets {
		if target == hostTarget {
			target = side.Host
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	// Cargo compiled a standard library only for a named target until 1.86.
	if _, compilesStd := p.stdCrates(side, nil); compilesStd && len(targets) == 0 {
		return []string{side.Host}
	}
	return targets
}

func (t Toolchain) flaggedTargets() []string {
	var targets []string
	for _, f := range parseFlags(t.ownCargoFlags()) {
		if f.name == "--target" {
			targets = append(targets, f.value)
		}
	}
	return targets
}

// stdCrates lists the crates of the standard library that a side compiles for these targets, if it does.
func (p *Project) stdCrates(side Toolchain, targets []string) (crates []string, compiles bool) {
	for _, f := range parseFlags(side.ownCargoFlags()) {
		option, value := f.option()
		switch {
		case f.name == "-Z" && option == "build-std" && value == "":
			return []string{"std"}, true
		case f.name == "-Z" && option == "build-std":
			return strings.Split(value, ","), true
		}
	}
	switch {
	case !side.BuildStd:
		return nil, false
	case p.BuildsStd():
		return strings.Split(strings.Join(p.carried.settings.table("unstable").words("build-std"), ","), ","), true
	case slices.ContainsFunc(targets, p.isBareMetal):
		return []string{"core", "alloc"}, true
	default:
		return []string{"std", "panic_abort"}, true
	}
}

func (p *Project) isBareMetal(target string) bool {
	if spec, isCustom := p.carried.specs[target]; isCustom {
		return spec.os == "" || spec.os == "none"
	}
	return strings.Contains(target, "-none") || strings.HasPrefix(target, "nvptx") || strings.HasPrefix(target, "amdgcn")
}

// takesUnstable tells whether the side's cargo heeds [unstable]. A release does so only where we have it compile the standard library.
func (t Toolchain) takesUnstable() bool {
	return t.BuildStd || t.unlocked || strings.Contains(t.CargoRelease, "nightly") || strings.Contains(t.CargoRelease, "dev")
}

// unstableFor is the table [unstable] of one side.
func (p *Project) unstableFor(side Toolchain) table {
	if !side.takesUnstable() {
		return nil
	}
	features, targets := p.carried.settings.table("unstable").clone(), p.targetsFor(side)
	delete(features, "build-std")
	if crates, _ := p.stdCrates(side, targets); side.BuildStd {
		features["build-std"] = listOf(crates)
	}
	if slices.ContainsFunc(targets, isSpecFile) {
		features["json-target-spec"] = true
	}
	return features
}

// fetchOptions are the flags that every cargo command of a side gets while locking and fetching.
func (p *Project) fetchOptions(side Toolchain) []string {
	var options []string
	features := p.unstableFor(side)
	for _, name := range resolvingFeatures {
		if value, set := features[name]; set && side.cargoSince(takesConfigFlag) {
			options = append(options, configOption([]string{"unstable", name}, value)...)
		}
	}
	return append(options, side.globalFlags()...)
}

// fetchTargets names a side's targets to the container that fetches, which takes no JSON file but our inert copies.
func (p *Project) fetchTargets(side Toolchain) []string {
	var flags []string
	for _, target := range p.targetsFor(side) {
		if spec, isCustom := p.carried.specs[target]; isCustom {
			target = spec.inertPath
		} else if isSpecFile(target) {
			target = side.Host
		}
		flags = append(flags, "--target", target)
	}
	return flags
}

// noStd is the error for a side that could not compile the standard library.
func (p *Project) noStd(side Toolchain, why string) error {
	return fmt.Errorf("%w for %s: Rust %s cannot compile one: %s", ErrNoStd, strings.Join(p.Targets(side), " and "), side.Release, why)
}

// hasHarness tells whether the target has the crate `test`, without which no ordinary test or bench compiles.
func (c commands) hasHarness() bool {
	if crates, compiles := c.prepared.stdCrates(c.toolchain, c.prepared.targetsFor(c.toolchain)); compiles {
		return slices.Contains(crates, "std") || slices.Contains(crates, "test")
	}
	if c.target == "" || c.target == c.toolchain.Host {
		return true
	}
	libraries, _ := filepath.Glob(filepath.Join(c.toolchain.Dir, "lib", "rustlib", c.target, "lib", "libtest-*"))
	return len(libraries) > 0
}

// lacksHarnessFor tells whether a test or bench cannot exist for the target.
func (c commands) lacksHarnessFor(m member, target results.Target) bool {
	return (target.Kind == kindTest || target.Kind == kindBench) && !c.prepared.hasOwnHarness(m, target) && !c.hasHarness()
}

// hasOwnHarness tells whether a test or bench is declared with `harness = false`.
func (p *Project) hasOwnHarness(m member, target results.Target) bool {
	return p.ownHarnesses[declaredTarget{m.dir(), target.Kind, target.Name}]
}

// declaredTarget is a target of the package in a folder of the container.
type declaredTarget struct{ dir, kind, name string }

// ownHarnesses reads what `cargo metadata` does not tell.
func (l layout) ownHarnesses(packages []string) map[declaredTarget]bool {
	found := map[declaredTarget]bool{}
	for _, dir := range packages {
		manifest := l.manifest(dir)
		for _, kind := range []string{kindTest, kindBench} {
			for _, target := range manifest.tables(kind) {
				found[declaredTarget{path.Join(sourcePath, dir), kind, target.text("name")}] = target["harness"] == false
			}
		}
	}
	return found
}

// runsTests tells whether the sandbox can run the target's programs, by itself or through the project's runner.
func (c commands) runsTests() bool {
	processor, _, _ := strings.Cut(c.target, "-")
	host, _, _ := strings.Cut(c.toolchain.Host, "-")
	sameFamily := processor == host || host == "x86_64" && (processor == "i686" || processor == "i586")
	if c.target == "" || sameFamily && strings.Contains(c.target, "-linux-") && !strings.Contains(c.target, "android") {
		return true
	}
	for platform := range c.settings.table("target") {
		mayApply := platform == strings.TrimSuffix(path.Base(c.target), ".json") || strings.HasPrefix(platform, "cfg(")
		if mayApply && len(c.settings.table("target", platform).words("runner")) > 0 {
			return c.hasHarness()
		}
	}
	return false
}
