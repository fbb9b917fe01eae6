package results

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Uncompared is a part of a subject about which its verdict says nothing.
type Uncompared struct {
	// Kind is "member", "target", "suite", "feature" or "project".
	Kind string `json:"kind"`
	Name string `json:"name"`
	Why  string `json:"why"`
}

// uncompared lists what the builds say that they left out, and then what they show was not compared. It is never nil.
func uncompared(start, end *survey, lost []Unit) []Uncompared {
	parts := []Uncompared{}
	seen := map[[2]string]bool{}
	for _, part := range slices.Concat(leftOut(start, end), leftOut(end, start), unbuilt(start, end, lost), crashedSuites(start, end), unmatchedTests(start, end)) {
		if key := [2]string{part.Kind, part.Name}; !seen[key] {
			seen[key] = true
			parts = append(parts, part)
		}
	}
	return parts
}

// leftOut is what a build says that it left out. A side that fails with a feature cannot tell it from one that is off,
// but the other side, which built the member with it, can.
func leftOut(build, other *survey) []Uncompared {
	return slices.DeleteFunc(slices.Clone(build.Uncompared), func(part Uncompared) bool {
		member, _, _ := strings.Cut(part.Name, "/")
		ofMember := func(unit Unit) bool { return unit.Package == member && !unit.Dependency }
		return part.Kind == "feature" && !slices.Contains(other.Uncompared, part) && slices.ContainsFunc(other.Built, ofMember)
	})
}

// unbuilt finds the members of which nothing was compared, and the units that were not in the others.
// lost are the units that one side built and the other failed to.
func unbuilt(start, end *survey, lost []Unit) []Uncompared {
	units := map[Unit]bool{}
	for _, unit := range memberUnits(start, end) {
		units[unit] = true
	}
	compared := map[Unit]bool{}
	for _, unit := range lost {
		compared[unit] = true
	}
	comparedMembers := map[string]bool{}
	for unit := range units {
		// A passing cargo built all that it was asked for, and a start side that was not run was not needed.
		onStart := start.built[unit] || end.built[unit] && (start.Compiled || start.Outcome == NotRun)
		onEnd := end.built[unit] || start.built[unit] && end.Compiled
		if compared[unit] || onStart && onEnd {
			comparedMembers[unit.Package] = true
			delete(units, unit)
		}
	}
	explainer := newExplainer(start, end)
	var parts []Uncompared
	for _, unit := range slices.SortedFunc(maps.Keys(units), compareUnits) {
		if comparedMembers[unit.Package] {
			parts = append(parts, Uncompared{"target", unit.FullName(), explainer.why(unit)})
		} else if len(parts) == 0 || parts[len(parts)-1].Name != unit.Package {
			parts = append(parts, Uncompared{"member", unit.Package, explainer.why(unit)})
		}
	}
	return parts
}

// compareUnits puts a package's library first, since its other targets need it.
func compareUnits(a, b Unit) int {
	kinds := []string{"lib", "bin", "test", "example", "bench"}
	return cmp.Or(
		cmp.Compare(a.Package, b.Package), slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind),
		cmp.Compare(a.Label(), b.Label()), cmp.Compare(a.Version, b.Version),
	)
}

// explainer says why a unit was not compared.
type explainer struct {
	start, end *survey
	// own has the first failure of each target, and of each package's library or build script under a Target with no Kind.
	own map[Target]string
	// elsewhere is the first failure of something that other packages can need.
	elsewhere string
}

func newExplainer(start, end *survey) explainer {
	e := explainer{start: start, end: end, own: map[Target]string{}}
	for _, f := range slices.Concat(start.faults(), end.faults()) {
		title := f.title()
		e.own[f.target] = cmp.Or(e.own[f.target], title)
		if f.target.decidesVerdict() && f.target.Kind != "lib" {
			continue
		}
		whole := f.target.owner()
		e.own[whole] = cmp.Or(e.own[whole], title)
		if e.elsewhere == "" && whole.Package != "" {
			e.elsewhere = whole.Package + " " + whole.Version + ": " + title
		} else if e.elsewhere == "" {
			e.elsewhere = title
		}
	}
	return e
}

func (e explainer) why(unit Unit) string {
	own := cmp.Or(e.own[unit.Target], e.own[unit.owner()])
	switch {
	case e.start.built[unit] || e.end.built[unit]:
		return "one side's cargo stopped before it"
	case own != "" && e.start.Outcome == NotRun:
		return "fails on the end side, and the start side was not built: " + own
	case own != "":
		return "builds on neither side: " + own
	case e.elsewhere != "":
		return "neither side reached it, and this fails: " + e.elsewhere
	}
	return "neither side built it"
}

// crashedSuites finds those that ran to their end on neither side, and the doctests that neither compiled.
func crashedSuites(start, end *survey) []Uncompared {
	var parts []Uncompared
	onStart := testOutcomes(start)
	for _, test := range end.Tests {
		passed, ran := onStart[testKey{test.Suite, test.Name}]
		if test.Name == "" && !test.Passed && ran && !passed {
			parts = append(parts, Uncompared{"suite", test.Suite.FullName(), "ends early on both sides, so some tests may not have run"})
		} else if test.Unrun && !test.Passed && ran && !passed {
			parts = append(parts, Uncompared{"target", "doctest " + test.Name, "compiles on neither side"})
		}
	}
	return parts
}

// unmatchedTests finds the suites with tests that fail where there is no start side to compare them with.
func unmatchedTests(start, end *survey) []Uncompared {
	var parts []Uncompared
	for _, test := range end.Tests {
		if start.Outcome == NotRun && !test.Passed {
			parts = append(parts, Uncompared{"suite", test.Suite.FullName(), "fails on the end side, and the start side was not built: " + test.Label()})
		}
	}
	return parts
}
