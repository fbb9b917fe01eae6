package cargo

import (
	"maps"
	"path"
	"slices"
	"strings"

	"cratequake/results"
)

const (
	allFeaturesLabel = "with all features"
	codegenLabel     = "with code generation and linking"
	// mostFeatureSets bounds how many sets of features are built one by one. What is left stays listed as off.
	mostFeatureSets = 48
)

// thoroughPasses plans what a thorough build adds to the plain passes, of which first is the first.
// The cheapest pass that can show a break comes first, since a break is named after the first that shows it.
func thoroughPasses(first pass) []pass {
	passes := first.furtherSteps()
	if all := first.withAllFeatures(); len(all.parts) > 0 {
		passes = append(append(passes, all), all.furtherSteps()...)
	}
	sets := first.featureSets()
	sets = sets[:min(len(sets), mostFeatureSets)]
	for i := range sets {
		sets[i].continues = i > 0
	}
	passes = append(passes, sets...)
	for _, set := range sets {
		if !set.parts[0].mode.links() {
			passes = append(passes, set.withCodegen())
		}
	}
	return passes
}

// furtherSteps takes a pass's features through what its mode leaves out.
func (p pass) furtherSteps() []pass {
	var steps []pass
	mode, linked := p.parts[0].mode, p
	if mode != Doc {
		docs := p.in(Doc)
		docs.seen, docs.continues = joinLabels(p.label, "in the documentation"), true
		steps = append(steps, docs)
	}
	if !mode.links() {
		linked = p.withCodegen()
		linked.continues = false
		steps = append(steps, linked)
	}
	if (mode != Test || p.kind != firstPass) && p.parts[0].runsTests() {
		doctests := p.in(Build)
		doctests.kind, doctests.seen, doctests.continues = doctestPass, joinLabels(p.label, "in doctests"), true
		doctests.libraries = results.Variant(linked.label)
		steps = append(steps, doctests)
	}
	return steps
}

// in copies a pass into another mode.
func (p pass) in(mode Mode) pass {
	p.parts = slices.Clone(p.parts)
	for i := range p.parts {
		p.parts[i].mode = mode
	}
	if p.kind == firstPass {
		p.kind = thoroughPass
	}
	return p
}

func (p pass) withCodegen() pass {
	p = p.in(Build)
	p.label = joinLabels(p.label, codegenLabel)
	p.seen = p.label
	return p
}

// withAllFeatures has no parts if that would turn on nothing. It leaves out the members whose features clash.
func (p pass) withAllFeatures() pass {
	all := pass{kind: thoroughPass, label: allFeaturesLabel, seen: allFeaturesLabel}
	for _, part := range p.parts {
		part.chosen, part.excluded = []string{"--all-features"}, part.adjusted.names(results.FeaturesApart)
		hasMore := func(m member) bool { return len(part.featuresToAdd(m)) > 0 }
		if slices.ContainsFunc(part.members(), hasMore) {
			all.parts = append(all.parts, part)
		}
	}
	return all
}

// featuresToAdd lists a member's features that the subject's own flags may leave off.
func (c commands) featuresToAdd(m member) []string {
	if slices.Contains(c.prepared.features, "--all-features") {
		return nil
	}
	on := map[string]bool{"default": true}
	if !slices.Contains(c.prepared.features, "--no-default-features") {
		on = reachable(m.Features, []string{"default"})
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Features)), func(feature string) bool { return on[feature] })
}

// featureSets gives a pass to each set that "all features" does not cover: each feature of a member whose features
// clash, and what a target requires.
func (p pass) featureSets() []pass {
	var sets []pass
	for _, part := range p.parts {
		for _, m := range part.members() {
			clashes := slices.Contains(part.adjusted.names(results.FeaturesApart), m.Name)
			var lists []string
			if clashes {
				lists = part.featuresToAdd(m)
			}
			for _, info := range m.Targets {
				// --all-features turns on no feature of a dependency.
				list := strings.Join(info.RequiredFeatures, ",")
				if list != "" && (clashes || strings.Contains(list, "/")) && !slices.Contains(lists, list) {
					lists = append(lists, list)
				}
			}
			for _, list := range lists {
				sets = append(sets, part.withFeatures(m, list, "with the feature "))
				// A feature may clash with the default ones, or need them.
				if clashes && len(m.Features["default"]) > 0 {
					sets = append(sets, part.withFeatures(m, list, "with only the feature ", "--no-default-features"))
				}
			}
		}
	}
	return sets
}

func (c commands) withFeatures(m member, list, label string, flags ...string) pass {
	c.only, c.chosen = &m, flags
	for feature := range strings.SplitSeq(list, ",") {
		// Under the first resolver a bare name belongs to the package in the current folder, which takes no other.
		if m.dir() != path.Join(sourcePath, c.prepared.dir) && !strings.Contains(feature, "/") {
			feature = m.Name + "/" + feature
		}
		c.chosen = append(c.chosen, "--features="+feature)
	}
	label += m.Name + "/" + list
	return pass{kind: featurePass, label: label, seen: label, parts: []commands{c}}
}

// clashingMembers lists those with a library or binary that built as the subject is, and not with all features.
func clashingMembers(passes []pass, built []results.Unit) (names []string) {
	at := slices.IndexFunc(passes, func(p pass) bool { return p.label == allFeaturesLabel })
	if at < 0 {
		return nil
	}
	for _, part := range passes[at].parts {
		for _, m := range part.members() {
			lost := func(info targetInfo) bool {
				units := part.unitsOf(m, info)
				return len(units) > 0 && slices.Contains(built, units[0]) && !slices.Contains(built, labelled(units[0], allFeaturesLabel))
			}
			if len(part.featuresToAdd(m)) > 0 && slices.ContainsFunc(m.Targets, lost) {
				names = append(names, m.Name)
			}
		}
	}
	return names
}

func joinLabels(labels ...string) string {
	return strings.Join(slices.DeleteFunc(labels, func(label string) bool { return label == "" }), ", ")
}
