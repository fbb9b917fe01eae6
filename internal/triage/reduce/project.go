package reduce

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// project is a parsed snapshot.
type project struct {
	snapshot     snapshot
	manifestPath string
	manifests    []*manifest
	roots        map[string]*node // by file
	nodes        []*node          // of all files, parents first
	depth        int
	definitions  map[string][]*node // items that a path can name
	members      map[string][]*node // of traits and impls
	users        map[string][]*node
	runsCode     bool
}

func parseProject(s snapshot, o Options) *project {
	p := &project{
		snapshot: s, manifestPath: o.ManifestPath, roots: map[string]*node{}, runsCode: o.RunsCode,
		definitions: map[string][]*node{}, members: map[string][]*node{}, users: map[string][]*node{},
	}
	for _, name := range s.names() {
		if s.isRust(name) {
			p.roots[name] = parseFile(name, s[name].text)
			p.roots[name].walk(p.index)
		} else if path.Base(name) == manifestName && !s[name].isLink() {
			m := parseManifest(name, s[name].text)
			p.manifests = append(p.manifests, m)
			p.runsCode = p.runsCode || m.runsCode() || s[path.Join(m.dir, "build.rs")] != nil
		}
	}
	for _, n := range p.nodes {
		if n.keyword == "mod" && n.contents == (span{}) {
			if n.module = p.moduleFile(n); n.module != nil {
				n.module.owners = append(n.module.owners, n)
			}
		}
	}
	for _, n := range p.nodes {
		if slices.ContainsFunc(s[n.file].focus, func(at int) bool { return n.start <= at && at < n.end }) {
			n.focus()
		}
	}
	return p
}

func (p *project) index(n *node) {
	p.nodes = append(p.nodes, n)
	p.depth = max(p.depth, n.depth)
	for _, m := range n.mentions {
		if users := p.users[m.name]; len(users) == 0 || users[len(users)-1] != n {
			p.users[m.name] = append(users, n)
		}
	}
	switch {
	case n.kind != item || n.name == "" || n.keyword == "impl":
	case n.isMember():
		p.members[n.name] = append(p.members[n.name], n)
	case n.keyword != "use":
		p.definitions[n.name] = append(p.definitions[n.name], n)
	}
}

func (n *node) isMember() bool {
	return n.kind == item && (n.parent.keyword == "impl" || n.parent.keyword == "trait")
}

func (n *node) focus() {
	if n == nil || n.focused {
		return
	}
	n.focused = true
	n.parent.focus()
	if len(n.owners) == 1 {
		n.owners[0].focus()
	}
}

func (p *project) moduleFile(n *node) *node {
	nested := ""
	for outer := n.parent; outer != nil; outer = outer.parent {
		if outer.keyword == "mod" {
			nested = path.Join(outer.name, nested)
		}
	}
	name := strings.TrimPrefix(n.name, "r#")
	files := []string{name + ".rs", name + "/mod.rs"}
	for _, attribute := range n.children {
		if attribute.path != "" {
			files = []string{attribute.path}
		}
	}
	// Only a crate's root and mod.rs keep their modules beside them, but the roots are not known here.
	for _, dir := range []string{strings.TrimSuffix(n.file, ".rs"), path.Dir(n.file)} {
		for _, f := range files {
			if root := p.roots[path.Join(dir, nested, f)]; root != nil && root.file != n.file {
				return root
			}
		}
	}
	return nil
}

// cut is one change to try.
type cut struct {
	node *node // to remove
	// cascade also removes whatever mentions a name that is no longer defined.
	cascade bool
	edits   []edit
	files   []string // to remove
}

// apply makes the cuts. It reports false for a state that is not worth a question, as the focus would not compile.
func (p *project) apply(cuts []cut) (snapshot, bool) {
	r := removal{project: p, gone: map[*node]bool{}}
	next, edits := maps.Clone(p.snapshot), map[string][]edit{}
	for _, c := range cuts {
		if c.node != nil {
			r.remove(c.node, c.cascade)
		}
		for _, e := range c.edits {
			edits[e.file] = append(edits[e.file], e)
		}
		for _, name := range c.files {
			delete(next, name)
			if root := p.roots[name]; root != nil {
				r.remove(root, false)
			}
		}
	}
	if r.breaksFocus {
		return nil, false
	}
	for n := range r.gone {
		if n.kind == wholeFile {
			delete(next, n.file)
		} else if !r.gone[n.parent] {
			edits[n.file] = append(edits[n.file], p.deletion(n.file, n.span))
		}
	}
	for _, m := range p.manifests {
		for _, s := range m.dangling(p.snapshot, next) {
			edits[m.name] = append(edits[m.name], p.deletion(m.name, s))
		}
	}
	for name, list := range edits {
		switch {
		case next[name] == nil:
		case next.isRust(name):
			next[name] = next[name].edited(list).tidied()
		default:
			next[name] = tidyManifest(next[name].edited(list))
		}
	}
	return next, true
}
