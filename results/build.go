package results

import "slices"

// Build is all that one toolchain's run tells about a subject: the input of Compare.
type Build struct {
	Side
	// Compiled means that the compile command succeeded. Outcome also covers running tests.
	Compiled bool `json:"compiled"`
	// StoppedEarly means that cargo gave up at the first failure, so a missing unit may only have been unlucky.
	StoppedEarly bool `json:"stopped_early,omitempty"`
	// Limit is what ended the last try, if a limit did.
	Limit Reason `json:"limit,omitempty"`
	// Doubled means that the first try hit a limit, and this is the second.
	Doubled bool `json:"doubled,omitempty"`
	// WarningsCut means that there were more warnings than are kept, so the absence of one says nothing.
	WarningsCut bool `json:"warnings_cut,omitempty"`
	// LintsCapped means that an adjustment made warnings of denied lints, so a warning may stand for an error.
	LintsCapped bool         `json:"lints_capped,omitempty"`
	Built       []Unit       `json:"built,omitempty"`
	Diagnostics []Diagnostic `json:"diagnostics,omitempty"`
	Failures    []Failure    `json:"failures,omitempty"`
	Tests       []TestRun    `json:"tests,omitempty"`
	// Costs has each unit that was compiled, where that could be measured.
	Costs []Cost `json:"costs,omitempty"`
	// Declared lists the members' units that a failed compile command was asked for. Cargo names none that it does not reach.
	Declared []Unit `json:"declared,omitempty"`
	// Uncompared lists what the build was not asked to cover, such as features that are off.
	Uncompared []Uncompared `json:"uncompared,omitempty"`
}

// Target is a cargo target of any package, or that package's build script.
type Target struct {
	Package string `json:"package"`
	Version string `json:"version"`
	// Kind is "lib" for every sort of library, else "bin", "test", "example", "bench" or BuildScript.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Dependency means that the package is no member of the workspace.
	Dependency bool `json:"dependency,omitempty"`
}

// BuildScript is the Kind of a build script, which gets no verdict of its own.
const BuildScript = "build-script"

func (t Target) decidesVerdict() bool { return !t.Dependency && t.Kind != "" && t.Kind != BuildScript }

// owner is the target's package, as a Target with no Kind.
func (t Target) owner() Target {
	return Target{Package: t.Package, Version: t.Version, Dependency: t.Dependency}
}

// Variant tells apart the things that cargo makes from one target.
type Variant string

// The variants. The empty one is the target itself.
const (
	UnitTests     Variant = "unit tests"
	Documentation Variant = "documentation"
	DocsRS        Variant = "documentation for docs.rs"
	ScriptRun     Variant = "run"
)

// Unit is one thing that cargo made.
type Unit struct {
	Target
	Variant Variant `json:"variant,omitempty"`
}

// Label names the unit within its package.
func (u Unit) Label() string {
	if u.Variant == "" {
		return u.Kind + " " + u.Name
	}
	return u.Kind + " " + u.Name + " (" + string(u.Variant) + ")"
}

// FullName names the unit within its subject.
func (u Unit) FullName() string { return u.Label() + " of " + u.Package }

// Diagnostic is a message with the target that it came from. Cargo does not say which variant that was.
type Diagnostic struct {
	Message Message `json:"message"`
	Target  Target  `json:"target"`
}

// Failure is one that has no compiler message: a build script's, or cargo's own refusal.
type Failure struct {
	// Reason is ReasonBuildScript or ReasonCargo.
	Reason Reason `json:"reason"`
	Target Target `json:"target"`
	// Title is the first real error, and Text the output around it.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Seen is as in Message.
	Seen string `json:"seen,omitempty"`
	// Inferred means that cargo's refusal points to Target only indirectly. Earlier releases blamed no package for it.
	Inferred bool `json:"inferred,omitempty"`
}

// TestRun is the outcome of one test or, with no Name, whether its suite ran to the end.
type TestRun struct {
	Suite  Unit   `json:"suite"`
	Name   string `json:"name,omitempty"`
	Passed bool   `json:"passed"`
	Output string `json:"output,omitempty"`
	// Cut means that the suite's process ended early: during this test or, with no Name, at all.
	Cut bool `json:"cut,omitempty"`
	// Unrun marks a doctest that was only compiled. Error is then the first of its errors, if that could be read.
	Unrun bool     `json:"unrun,omitempty"`
	Error *Message `json:"error,omitempty"`
}

// Label is the test's name in a result.
func (t TestRun) Label() string {
	if t.Name == "" {
		return t.Suite.Label()
	}
	return t.Name
}

// survey indexes a build for the questions that a comparison asks.
type survey struct {
	Build
	built    map[Unit]bool
	variants map[Target][]Variant
	errors   map[Target][]Message
	crashed  bool
}

func surveyOf(build Build) *survey {
	s := &survey{Build: build, built: map[Unit]bool{}, variants: map[Target][]Variant{}, errors: map[Target][]Message{}}
	for _, unit := range build.Built {
		if !s.built[unit] {
			s.built[unit] = true
			s.variants[unit.Target] = append(s.variants[unit.Target], unit.Variant)
		}
	}
	s.Diagnostics = slices.SortedFunc(slices.Values(build.Diagnostics), compareDiagnostics)
	for _, d := range s.Diagnostics {
		if d.Message.Level != Warning {
			s.errors[d.Target] = append(s.errors[d.Target], d.Message)
			s.crashed = s.crashed || d.Message.Level == ICE
		}
	}
	return s
}

// builtMoreOf tells whether s made a variant of the target that other did not.
func (s *survey) builtMoreOf(target Target, other *survey) bool {
	return slices.ContainsFunc(s.variants[target], func(v Variant) bool { return !other.built[Unit{target, v}] })
}

func (s *survey) builtAnyTarget() bool {
	return s.Compiled || slices.ContainsFunc(s.Built, func(u Unit) bool { return u.decidesVerdict() })
}
