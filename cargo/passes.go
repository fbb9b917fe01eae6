package cargo

import (
	"path"
	"slices"
	"strings"

	"cratequake/results"
)

// pass is a set of compile commands that share a target folder.
type pass struct {
	// label tells its units from those of the other passes. It is empty for the first, whose tests are the ones to run.
	label string
	// parts holds the whole selection, or each member by itself.
	parts []commands
	// forUsers builds only libraries and binaries, so that no dev-dependency turns a feature on.
	forUsers bool
}

const forUsersLabel = "without dev-dependencies"

func (p pass) lines() [][]string {
	var lines [][]string
	for _, part := range p.parts {
		if p.forUsers {
			lines = append(lines, part.onTargets(part.scope()...))
		} else {
			lines = append(lines, part.compile())
		}
	}
	return lines
}

// passes plans a side's build. The plan depends on no compiler's answer, so both sides get the same one.
func (l *Locked) passes(options BuildOptions) []pass {
	toolchain := l.side(options.Side).toolchain
	targets := l.prepared.targetsFor(toolchain)
	if len(targets) == 0 {
		targets = []string{""}
	}
	var passes []pass
	for i, target := range targets {
		var labels []string
		if i > 0 {
			labels = []string{"for " + path.Base(target)}
		}
		parts := commands{Locked: l, toolchain: toolchain, mode: options.Mode, target: target, adjusted: options.Adjustments}.split()
		passes = append(passes, pass{label: strings.Join(labels, ", "), parts: parts})
		differing := slices.DeleteFunc(slices.Clone(parts), func(part commands) bool { return !part.differsForUsers() })
		if len(differing) > 0 {
			passes = append(passes, pass{label: strings.Join(append(labels, forUsersLabel), ", "), parts: differing, forUsers: true})
		}
	}
	return passes
}

func (c commands) split() []commands {
	members := c.members()
	if len(c.adjusted.names(results.BuildApart)) == 0 || len(members) < 2 {
		return []commands{c}
	}
	parts := make([]commands, len(members))
	for i := range members {
		parts[i] = c
		parts[i].only = &members[i]
	}
	return parts
}

// differsForUsers tells whether a dev-dependency can turn on a feature of a package that the libraries and binaries use.
func (c commands) differsForUsers() bool {
	if c.mode == Doc || c.mode == Fix || !c.prepared.separatesDevFeatures {
		return false
	}
	var own, development []string
	for _, m := range c.members() {
		if slices.ContainsFunc(m.Targets, func(info targetInfo) bool { return isProduct(m.target(info)) }) {
			own = append(own, m.Name)
		}
		development = append(development, m.dependencyNames(true)...)
	}
	if len(development) == 0 {
		return false
	}
	needs := dependencyNames(c.Lockfile)
	for _, m := range c.metadata.Members {
		// The lockfile does not tell a member's dev-dependencies from its others.
		needs[m.Name] = m.dependencyNames(false)
	}
	used := reachable(needs, own)
	for name := range reachable(needs, development) {
		hasNoFeatures := func(m member) bool { return m.Name == name && len(m.Features) == 0 }
		if used[name] && !slices.ContainsFunc(c.metadata.Members, hasNoFeatures) {
			return true
		}
	}
	return false
}

func reachable(edges map[string][]string, from []string) map[string]bool {
	seen := map[string]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			seen[name] = true
			queue = append(queue, edges[name]...)
		}
	}
	return seen
}

// separatesDevFeatures tells whether a workspace's resolver leaves the features of dev-dependencies out of a plain build.
func separatesDevFeatures(root table) bool {
	for _, owner := range []table{root.table("workspace"), root.packageTable()} {
		if resolver := owner.text("resolver"); resolver != "" {
			return resolver != "1"
		}
	}
	edition := root.packageTable().text("edition")
	if root.packageTable().table("edition") != nil {
		edition = root.table("workspace", "package").text("edition")
	}
	return edition >= "2021"
}

// isProduct tells a library or binary from the targets that only its developers build.
func isProduct(target results.Target) bool { return target.Kind == kindLib || target.Kind == kindBin }

// mayBuildApart tells whether members were built together, and a library or binary of one did not build.
func (c commands) mayBuildApart(build results.Build) bool {
	members := c.members()
	if build.Compiled || len(members) < 2 {
		return false
	}
	for _, m := range members {
		for _, info := range m.Targets {
			target := m.target(info)
			isBuilt := func(u results.Unit) bool {
				return u.Target == target && (u.Variant == "" || u.Variant == results.Documentation)
			}
			if isProduct(target) && len(info.RequiredFeatures) == 0 && !slices.ContainsFunc(build.Built, isBuilt) {
				return true
			}
		}
	}
	return false
}
