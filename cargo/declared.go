package cargo

import (
	"slices"
	"strings"

	"cratequake/results"
)

// noteDeclared tells a comparison about the targets that cargo passed over in silence.
func noteDeclared(passes []pass, build *results.Build) {
	built := map[results.Target]bool{}
	for _, unit := range build.Built {
		built[unit.Target] = true
	}
	for _, p := range passes {
		for _, part := range p.parts {
			for _, m := range part.members() {
				for _, info := range m.Targets {
					p.declare(part.unitsOf(m, info), info, built[m.target(info)], build)
				}
			}
		}
	}
}

// declare notes the units of one target. built means that some pass made one.
func (p pass) declare(units []results.Unit, info targetInfo, built bool, build *results.Build) {
	optional := len(info.RequiredFeatures) > 0
	switch {
	case len(units) == 0 || optional && built:
	case p.kind == thoroughPass && built && !build.Compiled:
		build.Declared = append(build.Declared, labelled(units[0], p.label))
	case p.kind != firstPass:
	case !build.Compiled:
		build.Declared = append(build.Declared, units...)
	case optional:
		why := "requires the features " + strings.Join(info.RequiredFeatures, ", ")
		build.Uncompared = append(build.Uncompared, results.Uncompared{Kind: "target", Name: units[0].FullName(), Why: why})
	}
}

// unitsOf lists what the mode's compile command makes of a target.
func (c commands) unitsOf(m member, info targetInfo) []results.Unit {
	target := m.target(info)
	// Cargo does not document a program under its library's name.
	shadows := func(other targetInfo) bool {
		library := m.target(other)
		return target.Kind == kindBin && library.Kind == kindLib && library.Name == strings.ReplaceAll(target.Name, "-", "_")
	}
	switch {
	case target.Kind == results.BuildScript:
		return nil
	case c.mode == Doc && (!isProduct(target) || !enabled(info.Doc) || slices.ContainsFunc(m.Targets, shadows)):
		return nil
	case c.mode == Doc:
		return []results.Unit{{Target: target, Variant: results.Documentation}}
	case c.lacksHarnessFor(m, target):
		return nil
	case isProduct(target) && enabled(info.Test) && c.hasHarness():
		return []results.Unit{{Target: target}, suiteOf(target)}
	}
	return []results.Unit{{Target: target}}
}

// emptySuites lists the suites in which no test ran. Every library has suites of unit tests and doc tests, written or not,
// so an empty one of those counts only if it has ignored tests, or if no test of its package ran.
func (o *testOutput) emptySuites() []results.Uncompared {
	// A suite with a harness of its own prints no summary, and counts as one test.
	isEmpty := func(s *suiteRun) bool { return s.summed && len(s.tests) == 0 }
	tested := map[string]bool{}
	for _, s := range o.suites {
		tested[s.unit.Package] = tested[s.unit.Package] || !isEmpty(s)
	}
	var parts []results.Uncompared
	for _, s := range o.suites {
		part := results.Uncompared{Kind: "suite", Name: s.unit.FullName(), Why: "no test ran"}
		if s.ignored {
			part.Why = "no test ran, since all are ignored"
		}
		if isEmpty(s) && (s.ignored || s.unit.Kind == kindTest || !tested[s.unit.Package]) {
			parts = append(parts, part)
		}
	}
	return parts
}
