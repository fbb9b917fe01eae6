package cargo

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/results"
)

// Mode is what cargo is asked to do.
type Mode string

// The modes.
const (
	Check  Mode = "check"
	Build  Mode = "build"
	Test   Mode = "test"
	Clippy Mode = "clippy"
	Doc    Mode = "doc"
	Fix    Mode = "fix"
)

var modeNames = map[string]Mode{
	"check": Check, "build": Build, "test": Test, "clippy": Clippy, "doc": Doc, "fix": Fix,
	"check-only": Check, "build-only": Build, "build-and-test": Test, "rustdoc": Doc,
}

// ParseMode reads a mode's name, or crater's name for it.
func ParseMode(name string) (Mode, error) {
	if mode, known := modeNames[name]; known {
		return mode, nil
	}
	return "", fault.Input("there is no mode %q; use check, build, test, clippy, doc or fix", name)
}

// subcommand is the one of cargo's own whose flags the mode takes.
func (m Mode) subcommand() string {
	switch m {
	case Test:
		return string(Build)
	case Clippy:
		return string(Check)
	default:
		return string(m)
	}
}

// lintCap keeps clippy's denied lints from failing a build, which would hide the hits in the targets behind it.
// Where a side's flags deny lints, failing is what the comparison is about.
func (l *Locked) lintCap(options BuildOptions) string {
	chosen := adjustments(options.Adjustments).capLints(cmp.Or(options.CapLints, noLintCap))
	if options.Mode == Clippy && chosen != "allow" && !l.start.toolchain.DeniesLints() && !l.end.toolchain.DeniesLints() {
		return "warn"
	}
	return chosen
}

// commands composes one side's cargo command lines for one target.
type commands struct {
	*Locked
	toolchain Toolchain
	mode      Mode
	// target is empty for a plain build for the host.
	target string
	// only, if set, is the one member to build.
	only     *member
	adjusted adjustments
}

// scope selects the packages.
func (c commands) scope() []string {
	if c.only != nil {
		return []string{"-p", c.only.spec()}
	}
	return c.prepared.scope()
}

// features are the subject's flags for features. Cargo refuses those that a member built alone does not have.
func (c commands) features() []string {
	if c.only == nil {
		return c.prepared.features
	}
	var flags []string
	for _, flag := range c.prepared.features {
		list, isList := strings.CutPrefix(flag, "--features=")
		if !isList {
			flags = append(flags, flag)
			continue
		}
		for feature := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
			owner, _, qualified := strings.Cut(feature, "/")
			_, declared := c.only.Features[feature]
			if declared || qualified && (owner == c.only.Name || slices.Contains(c.only.dependencyNames(false), owner)) {
				flags = append(flags, "--features="+feature)
			}
		}
	}
	return flags
}

// cargo completes a subcommand with the flags that all of them take.
func (c commands) cargo(subcommand string, flags ...string) []string {
	args := slices.Concat([]string{"cargo", subcommand, "--frozen"}, flags, []string{"--message-format=json"})
	if c.toolchain.cargoSince(keepsGoing) && subcommand != "test" {
		args = append(args, "--keep-going")
	}
	if c.toolchain.cargoSince(ignoresRustVersion) {
		args = append(args, "--ignore-rust-version")
	}
	if c.target != "" {
		args = append(args, "--target", c.target)
	}
	own := c.toolchain.ownCargoFlags()
	added := keepFlags(own, func(f flag) bool { return f.name != "--target" })
	// Cargo refuses a switch that is given twice, which would fail every subject on one side.
	added = slices.DeleteFunc(added, func(flag string) bool { return slices.Contains(switches, flag) && slices.Contains(args, flag) })
	return slices.Concat(args, added, c.toolchain.CargoFlags[len(own):])
}

var switches = []string{
	"--frozen", "--all", "--all-targets", "--keep-going", "--ignore-rust-version", "--all-features", "--no-default-features",
	"--no-deps", "--document-private-items", "--allow-no-vcs", "--allow-dirty", "--no-fail-fast",
}

// onTargets runs the mode's compile command on a selection of targets.
func (c commands) onTargets(selection ...string) []string {
	flags := slices.Concat(selection, c.features())
	switch c.mode {
	case Test:
		return c.cargo(string(Build), flags...)
	case Doc:
		return c.cargo("doc", append(flags, "--no-deps", "--document-private-items")...)
	case Fix:
		return c.cargo("fix", append(flags, "--allow-no-vcs", "--allow-dirty")...)
	default:
		return c.cargo(string(c.mode), flags...)
	}
}

func (c commands) compile() []string {
	switch {
	case c.mode == Doc:
		return c.onTargets(c.scope()...)
	case c.hasHarness():
		return c.onTargets(append(c.scope(), "--all-targets")...)
	default:
		return c.onTargets(append(c.scope(), c.withoutHarness()...)...)
	}
}

// withoutHarness selects every target that does not need the crate `test`.
func (c commands) withoutHarness() []string {
	selection := []string{"--bins", "--examples"}
	for _, m := range c.members() {
		for _, info := range m.Targets {
			target := m.target(info)
			flag := selector(results.Unit{Target: target})
			wanted := target.Kind == kindLib || len(info.RequiredFeatures) == 0 && c.prepared.hasOwnHarness(m, target)
			if wanted && !slices.Contains(selection, flag) {
				selection = append(selection, flag)
			}
		}
	}
	return selection
}

// members are those that the subject covers.
func (c commands) members() []member {
	if c.only != nil {
		return []member{*c.only}
	}
	if len(c.prepared.scope()) > 0 {
		return c.metadata.Members
	}
	dir := path.Join(sourcePath, c.prepared.dir)
	return slices.DeleteFunc(slices.Clone(c.metadata.Members), func(m member) bool { return m.dir() != dir })
}

// selecting names one target. It keeps the whole workspace selected where it can, since that decides the features.
func (c commands) selecting(target results.Target) []string {
	if target.Kind != kindLib {
		return append(c.scope(), "--"+target.Kind, target.Name)
	}
	if len(c.members()) == 1 {
		return append(c.scope(), "--lib")
	}
	return []string{"-p", target.Package + ":" + target.Version, "--lib"}
}

// leftovers build one by one what a cargo without --keep-going never got to.
func (c commands) leftovers(build results.Build) [][]string {
	var lines [][]string
	for _, m := range c.members() {
		for _, info := range m.Targets {
			target := m.target(info)
			hasUnitTests := isProduct(target)
			if c.lacksHarnessFor(m, target) {
				continue
			}
			if target.Kind == results.BuildScript || c.mode == Fix || (c.mode == Doc && !hasUnitTests) {
				continue
			}
			if c.mode == Doc || !slices.Contains(build.Built, results.Unit{Target: target}) {
				lines = append(lines, c.onTargets(c.selecting(target)...))
			}
			if !hasUnitTests || c.mode == Doc || !enabled(info.Test) || !c.hasHarness() ||
				slices.Contains(build.Built, results.Unit{Target: target, Variant: results.UnitTests}) {
				continue
			}
			if c.mode == Build || c.mode == Test {
				lines = append(lines, c.cargo("test", slices.Concat(c.selecting(target), c.features(), []string{"--no-run"})...))
			} else {
				lines = append(lines, c.onTargets(append(c.selecting(target), "--profile", "test")...))
			}
		}
	}
	return lines
}

// asOnDocsRS documents libraries once more with the settings that they give docs.rs, as crater does.
func (c commands) asOnDocsRS(built []results.Unit) [][]string {
	var lines [][]string
	for _, m := range c.members() {
		settings := m.docsRS()
		documented := func(u results.Unit) bool {
			return u.Package == m.Name && u.Kind == kindLib && u.Variant == results.Documentation
		}
		if settings == nil || !slices.ContainsFunc(built, documented) {
			continue
		}
		flags := append([]string{"-p", m.spec(), "--lib"}, featureFlags(PrepareOptions{
			Features: settings.Features, AllFeatures: settings.AllFeatures, NoDefaultFeatures: settings.NoDefaultFeatures,
		})...)
		if c.toolchain.cargoSince(takesConfigFlag) {
			flags = append(flags, c.settings.rustFlagsOptions(settings.RustcArgs)...)
		}
		lines = append(lines, slices.Concat([]string{"env", "RUSTC_BOOTSTRAP=1", "DOCS_RS=1"}, c.cargo("rustdoc", flags...),
			[]string{"--", "-Zunstable-options", "--cfg", "docsrs"}, settings.RustdocArgs))
	}
	return lines
}
