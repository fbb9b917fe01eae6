package cargo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// unusedPatch is what Lock knows of a patch that a build may not compile.
type unusedPatch struct {
	name, why string
	// misleading means that the side differs from the other in a way that no release of the patch would bring about.
	misleading bool
}

// twoCopies is how cargo refuses to have a crate from the registry or the subject beside the same one from a patch.
var twoCopies = regexp.MustCompile("package collision in the lockfile.*|package `.*` links to the native library `[^`]*`")

// explainPatches notes, for each of a side's patches, the one reason that would keep it from being compiled.
func (l *locker) explainPatches(ctx context.Context, side *lockedSide, shared []byte, replaced map[string]string) error {
	if side.fetched.says(twoCopies) {
		why := "it conflicts with the subject's crates: " + twoCopies.FindString(side.fetched.readable())
		side.unused = []unusedPatch{{name: side.patches.crates[0].name, why: why, misleading: true}}
		return nil
	}
	if side.fetched.refused() || side.fetched.says(networkTrouble) {
		return nil
	}
	before, after := Packages(shared), Packages(l.Lockfile)
	isLocked := func(c patchedCrate) bool { return slices.Contains(after, Package{Name: c.name, Version: c.version}) }
	for _, crate := range side.patches.crates {
		kept := releaseIn(after, crate.name, replaced[crate.name])
		twin := releaseIn(after, crate.name, crate.version)
		found := unusedPatch{name: crate.name}
		switch {
		case isLocked(crate) && twin != Package{}:
			kept, found.misleading = twin, true
		case crate.sibling:
			continue
		case kept != Package{}:
			found.misleading = !slices.Contains(before, kept) || slices.ContainsFunc(side.patches.crates, isLocked)
		case isLocked(crate):
			found.why = whyNotBuilt(crate.name, l.metadata.Members, l.Lockfile)
		default:
			found.why = whyNotLocked(crate.name, after)
		}
		if kept != (Package{}) {
			users, err := l.usersOf(ctx, kept)
			if err != nil {
				return err
			}
			found.why = crate.whyRefused(kept, users, after)
		}
		side.unused = append(side.unused, found)
	}
	return nil
}

// usersOf describes the packages that depend on a release. Cargo is asked only about those outside the workspace.
func (l *locker) usersOf(ctx context.Context, release Package) ([]member, error) {
	users := slices.DeleteFunc(lockEntries(l.Lockfile), func(e lockEntry) bool { return !e.uses(release) })
	among := func(packages []member) []member {
		return slices.DeleteFunc(slices.Clone(packages), func(m member) bool {
			return !slices.ContainsFunc(users, func(e lockEntry) bool { return e.Name == m.Name && e.Version == m.Version })
		})
	}
	members := among(l.metadata.Members)
	crate, _ := l.patches.find(release.Name)
	if len(members) == len(users) || crate.objection(release, members) != "" {
		return members, nil
	}
	var described answer
	args := []string{"metadata", "--locked", "--all-features", "--format-version=1"}
	if err := l.run(ctx, []step{{cargo: l.resolver, rustc: l.resolver, args: args, answer: &described}}); err != nil {
		return nil, err
	}
	if described.says(networkTrouble) {
		return nil, described.rejection()
	}
	// Without an answer, the reason is less exact.
	var all metadata
	_ = json.Unmarshal([]byte(described.stdout), &all)
	return among(all.Members), nil
}

// whyRefused says why cargo kept a release in spite of the patch.
func (c patchedCrate) whyRefused(kept Package, users []member, locked []Package) string {
	if why := c.objection(kept, users); why != "" {
		return why
	}
	for _, p := range locked {
		if need := c.conflictWith(p); need != nil && p.FromDefaultRegistry() {
			return fmt.Sprintf("it needs %s %s, and the subject cannot move from %s", p.Name, need.Requirement, p.Version)
		}
	}
	return fmt.Sprintf("cargo keeps %s %s, since the dependencies cannot be resolved with the patch's %s", c.name, kept.Version, c.version)
}

// objection finds what a user of a release asks for and the patch does not have: first a version, then a feature.
func (c patchedCrate) objection(kept Package, users []member) (why string) {
	for _, user := range users {
		for _, d := range user.Dependencies {
			if d.Name != c.name || !d.allows(kept.Version) || d.Kind == "dev" && !within(user.dir(), sourcePath) {
				continue
			}
			if !d.allows(c.version) {
				const text = "%s %s asks for version %s, and the patch is %s; add --force-patch to try it anyway"
				return fmt.Sprintf(text, user.Name, user.Version, d.Requirement, c.version)
			}
			for _, feature := range user.featuresAskedOf(d) {
				if why == "" && feature != "default" && !slices.Contains(c.features, feature) {
					why = fmt.Sprintf("%s %s asks for the feature %s, which the patch lacks", user.Name, user.Version, feature)
				}
			}
		}
	}
	return why
}

// featuresAskedOf lists the features of a dependency that the package turns on, always or by one of its own.
func (m member) featuresAskedOf(d dependency) []string {
	asked := slices.Clone(d.Features)
	for _, own := range slices.Sorted(maps.Keys(m.Features)) {
		for _, entry := range m.Features[own] {
			if owner, feature, found := strings.Cut(entry, "/"); found && strings.TrimSuffix(owner, "?") == d.key() {
				asked = append(asked, feature)
			}
		}
	}
	return asked
}

// featureFor finds a feature that turns an optional dependency on.
func (m member) featureFor(d dependency) string {
	for _, feature := range slices.Sorted(maps.Keys(m.Features)) {
		if slices.Contains(m.Features[feature], "dep:"+d.key()) {
			return feature
		}
	}
	return d.key()
}

// whyNotLocked explains a patch for a crate that the subject does not take from the default registry.
func whyNotLocked(name string, locked []Package) string {
	at := slices.IndexFunc(locked, func(p Package) bool { return p.Name == name })
	switch {
	case at < 0:
		return "the subject does not depend on it"
	case locked[at].Source == "":
		return "the subject has a copy of its own"
	case strings.HasPrefix(locked[at].Source, "git+"):
		return "the subject takes it from a git repository"
	}
	return "the subject takes it from another registry"
}

// whyNotBuilt explains a patch that is in the lockfile.
func whyNotBuilt(name string, members []member, lockfile []byte) (why string) {
	for _, m := range members {
		for _, d := range m.Dependencies {
			switch {
			case d.Name != name:
			case d.Optional:
				why = fmt.Sprintf("%s needs it only with the feature %s, which is off; add [features=%[2]s] to the subject", m.Name, m.featureFor(d))
			case d.Target != "":
				why = fmt.Sprintf("%s needs it only on %s", m.Name, d.Target)
			case d.Kind == "dev":
				why = fmt.Sprintf("%s needs it only for tests, examples or benchmarks, and none was built", m.Name)
			default:
				return fmt.Sprintf("the build did not reach %s, which needs it", m.Name)
			}
		}
	}
	if why != "" {
		return why
	}
	for _, e := range lockEntries(lockfile) {
		if slices.Contains(e.dependencyNames(), name) {
			return fmt.Sprintf("the subject has it only through %s, in a part that this build leaves out", e.Name)
		}
	}
	return "the subject has a copy of its own"
}

// notePatches adds to a report what came of a side's patches. compiled has the folders of the packages that cargo reached.
func (side *lockedSide) notePatches(report *Report, compiled map[string]bool) {
	var reasons []string
	for _, patch := range side.unused {
		if crate, _ := side.patches.find(patch.name); patch.misleading || !compiled[crate.folder()] {
			report.UnusedPatches = append(report.UnusedPatches, patch.name)
			report.Misleading = report.Misleading || patch.misleading
			reasons = append(reasons, fmt.Sprintf("the patch for %s was not used: %s", patch.name, patch.why))
		}
	}
	switch {
	case len(reasons) > 0:
		report.PatchNote = strings.Join(reasons, "; ")
	case len(side.forced) > 0:
		report.PatchNote = "forced " + strings.Join(side.forced, ", ")
	}
}
