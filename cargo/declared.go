package cargo

import (
	"slices"
	"strings"

	"cratequake/results"
)

// noteDeclared tells a comparison about the targets that cargo passed over in silence.
func (c commands) noteDeclared(build *results.Build) {
	built := map[results.Target]bool{}
	for _, unit := range build.Built {
		built[unit.Target] = true
	}
	for _, m := range c.members() {
		for _, info := range m.Targets {
			units := c.unitsOf(m, info)
			switch {
			case !build.Compiled:
				build.Declared = append(build.Declared, units...)
			case len(units) > 0 && len(info.RequiredFeatures) > 0 && !built[units[0].Target]:
				why := "requires the features " + strings.Join(info.RequiredFeatures, ", ")
				build.Uncompared = append(build.Uncompared, results.Uncompared{Kind: "target", Name: units[0].FullName(), Why: why})
			}
		}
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
