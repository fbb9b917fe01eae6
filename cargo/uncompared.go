package cargo

import (
	"maps"
	"path"
	"slices"

	"cratequake/results"
)

// uncompared lists what a build left out by design: features that are off, and tests that the target cannot have.
// compiledWith holds, for each member of which something was compiled, the features that any of its units had.
func uncompared(passes []pass, compiledWith map[string]map[string]bool) []results.Uncompared {
	var left []results.Uncompared
	for _, part := range passes[0].parts {
		for _, m := range part.members() {
			left = append(left, m.featuresOff(compiledWith[m.Name])...)
		}
	}
	for i, p := range passes {
		part, why := p.parts[0], ""
		switch {
		case p.forUsers || part.mode == Doc:
			continue
		case !part.hasHarness():
			why = "the target has no test harness"
		case part.mode == Test && !part.runsTests():
			why = "they were built, but the sandbox cannot run the target's programs"
		case part.mode == Test && i > 0:
			why = "they were built, but run only for the first target"
		default:
			continue
		}
		left = append(left, results.Uncompared{Kind: "suite", Name: "tests for " + path.Base(part.target), Why: why})
	}
	return left
}

// featuresOff is empty for a member of which nothing was compiled, since more than features is missing then.
func (m member) featuresOff(on map[string]bool) []results.Uncompared {
	var off []results.Uncompared
	for _, feature := range slices.Sorted(maps.Keys(m.Features)) {
		if on != nil && !on[feature] && feature != "default" {
			off = append(off, results.Uncompared{Kind: "feature", Name: m.Name + "/" + feature, Why: "it is off"})
		}
	}
	return off
}
