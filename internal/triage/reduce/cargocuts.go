package reduce

import (
	"path"
	"slices"
	"strings"
)

func inside(dir, name string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

// packageOf is the nearest manifest above a file, if any.
func (p *project) packageOf(name string) (nearest *manifest) {
	for _, m := range p.manifests {
		if inside(m.dir, name) && (nearest == nil || len(m.name) > len(nearest.name)) {
			nearest = m
		}
	}
	return nearest
}

func (p *project) packages() []cut { return p.packagesBut(nil) }

// unusedPackages spares those that the focus's package names, directly or through others.
func (p *project) unusedPackages() []cut {
	used := map[*manifest]bool{}
	for name, f := range p.snapshot {
		if len(f.focus) > 0 || name == p.manifestPath {
			used[p.packageOf(name)] = true
		}
	}
	for count := 0; count != len(used); {
		count = len(used)
		for _, m := range p.manifests {
			users := p.users[identifier(m.get("package.name"))]
			if !used[m] && slices.ContainsFunc(users, func(n *node) bool { return used[p.packageOf(n.file)] }) {
				used[m] = true
			}
		}
	}
	return p.packagesBut(used)
}

func (p *project) packagesBut(spared map[*manifest]bool) (cuts []cut) {
	names := p.snapshot.names()
	for _, m := range p.manifests {
		if spared[m] || inside(m.dir, p.manifestPath) {
			continue
		}
		var c cut
		for _, name := range names {
			if inside(m.dir, name) && !spared[p.packageOf(name)] {
				c.files = append(c.files, name)
			}
		}
		c.edits = p.dependencyEdits(m.get("package.name"))
		cuts = append(cuts, c)
	}
	return cuts
}

// targets lists the Rust files that are no module, each of which takes its modules along.
// A package's library goes only with the package.
func (p *project) targets() (cuts []cut) {
	for _, n := range p.nodes {
		if n.kind == wholeFile && len(n.owners) == 0 && !n.focused && path.Base(n.file) != "lib.rs" {
			cuts = append(cuts, cut{files: []string{n.file}})
		}
	}
	return cuts
}

// folders groups the other files by a package's top-level entries, so that a vendored tree is one question.
// Lockfiles stay until the end: without one the oracle would build other dependencies.
func (p *project) folders() (cuts []cut) {
	previous := ""
	for _, name := range p.snapshot.names() {
		if base := path.Base(name); p.snapshot.isRust(name) || base == manifestName || base == "Cargo.lock" {
			continue
		}
		top := name
		for m := p.packageOf(name); path.Dir(top) != "." && (m == nil || path.Dir(top) != m.dir); {
			top = path.Dir(top)
		}
		if top != previous {
			cuts, previous = append(cuts, cut{}), top
		}
		cuts[len(cuts)-1].files = append(cuts[len(cuts)-1].files, name)
	}
	return cuts
}

func (p *project) files() (cuts []cut) {
	pinned := slices.ContainsFunc(p.manifests, func(m *manifest) bool {
		return slices.ContainsFunc(m.settings(), func(s setting) bool { return dependency(s.key) != "" })
	})
	for _, name := range p.snapshot.names() {
		root, base := p.roots[name], path.Base(name)
		if base != manifestName && (base != "Cargo.lock" || !pinned) && (root == nil || len(root.owners) == 0 && !root.focused) {
			cuts = append(cuts, cut{files: []string{name}})
		}
	}
	return cuts
}

// dependencyEdits remove a dependency and what the features say of it. A workspace's entry and those that inherit it go together.
func (p *project) dependencyEdits(name string) (edits []edit) {
	for _, m := range p.manifests {
		for _, t := range m.tables {
			if name != "" && dependency(t.key) == name {
				edits = append(edits, p.deletion(m.name, t.span))
			}
			for _, s := range t.settings {
				if name != "" && dependency(s.key) == name {
					edits = append(edits, p.deletion(m.name, s.span))
				}
				for _, e := range s.elements {
					feature, _, _ := strings.Cut(strings.TrimPrefix(e.value, "dep:"), "/")
					if s.key[0] == "features" && strings.TrimSuffix(feature, "?") == name {
						edits = append(edits, p.deletion(m.name, e.span))
					}
				}
			}
		}
	}
	return edits
}

// unusedDependencies lists the dependencies that the code does not name.
func (p *project) unusedDependencies() []cut {
	return p.dependencies(func(name string) bool { return p.users[identifier(name)] == nil })
}

func (p *project) dependencies(match func(name string) bool) (cuts []cut) {
	seen := map[string]bool{"": true}
	for _, m := range p.manifests {
		for _, s := range m.settings() {
			if name := dependency(s.key); !seen[name] && match(name) {
				seen[name] = true
				cuts = append(cuts, cut{edits: p.dependencyEdits(name)})
			}
		}
	}
	return cuts
}

// Without these a manifest is refused by some releases, or means something else.
var essentialKeys = []string{"package.name", "package.version", "package.edition", "workspace.resolver", "workspace.members"}

// settings lists all that a manifest could lose: dependencies, comments, tables, keys and array elements.
func (p *project) settings() []cut {
	cuts := p.dependencies(func(string) bool { return true })
	for _, m := range p.manifests {
		remove := func(s span) { cuts = append(cuts, cut{edits: []edit{p.deletion(m.name, s)}}) }
		for _, s := range m.comments {
			remove(s)
		}
		for _, t := range m.tables {
			if key := t.key.String(); key != "" && key != "package" && key != "workspace" {
				remove(t.span)
			}
			for _, s := range t.settings {
				if slices.Contains(essentialKeys, s.key.String()) {
					continue
				}
				remove(s.span)
				for _, e := range s.elements {
					remove(e.span)
				}
			}
		}
	}
	return cuts
}
