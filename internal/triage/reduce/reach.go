package reduce

import (
	"slices"
	"strings"
)

// reach is how much, beyond what it names, the focus is guessed to need.
type reach int

const (
	namesOnly      reach = iota
	withImpls            // and trait impls between live names, and imports that may bring methods into scope
	withMacroCalls       // and every macro call, which may define anything
	piecemeal            // as withImpls, for cuts that are made one batch at a time
)

// liveness follows names from the focus. It knows no scopes, beyond preferring a definition in the same file.
type liveness struct {
	*project
	reach   reach
	live    map[*node]bool
	named   map[string]bool            // anywhere
	inFile  map[string]map[string]bool // by file
	pending []*node
}

// unreached lists the outermost items that the focus does not need.
func (p *project) unreached(r reach) (cuts []cut) {
	l := liveness{project: p, reach: r, live: map[*node]bool{}, named: map[string]bool{}, inFile: map[string]map[string]bool{}}
	for name := range p.roots {
		l.inFile[name] = map[string]bool{}
	}
	for _, n := range p.nodes {
		if n.focused || n.kind == wholeFile && len(n.owners) == 0 || n.isEntryPoint() {
			l.mark(n)
		}
	}
	for len(l.pending) > 0 {
		for i := 0; i < len(l.pending); i++ { // The list grows on the way.
			l.follow(l.pending[i])
		}
		l.pending = nil
		for _, n := range p.nodes {
			if !l.live[n] && n.kind == item && l.needed(n) {
				l.mark(n)
			}
		}
	}
	for _, n := range p.nodes {
		if !l.live[n] && l.live[n.parent] {
			cuts = append(cuts, cut{node: n, cascade: r == piecemeal})
		}
	}
	return cuts
}

func (n *node) isEntryPoint() bool {
	return n.keyword == "fn" && n.name == "main" && n.depth == 1 ||
		n.keyword == "#" && (strings.HasPrefix(n.name, "proc_macro") || n.name == "panic_handler")
}

func (l *liveness) mark(n *node) {
	if n != nil && !l.live[n] {
		l.live[n] = true
		l.pending = append(l.pending, n)
	}
}

func (l *liveness) follow(n *node) {
	l.mark(n.parent)
	l.mark(n.module)
	for _, owner := range n.owners {
		l.mark(owner)
	}
	for _, child := range n.children {
		// Inside an expression or a macro, what looks like a free item may well be a member of an impl.
		if child.kind != item || n.kind == statement || n.keyword == "!" {
			l.mark(child)
		}
	}
	if n.isMember() {
		l.named[n.name] = true // The trait and all its impls must agree.
	}
	for _, m := range n.mentions {
		l.named[m.name], l.inFile[n.file][m.name] = true, true
		for _, d := range l.resolve(n, m) {
			l.mark(d)
		}
	}
}

// resolve lists the items that a mention may stand for.
func (p *project) resolve(n *node, m mention) []*node {
	all := p.definitions[m.name]
	var local []*node
	for _, d := range all {
		if d.file == n.file {
			local = append(local, d)
		}
	}
	if len(local) > 0 && !m.qualified && n.keyword != "use" {
		return local
	}
	return all
}

// needed decides on the items that are not reached by their own name.
func (l *liveness) needed(n *node) bool {
	switch {
	case n.keyword == "use":
		return l.importNeeded(n)
	case n.keyword == "impl":
		return l.implNeeded(n)
	case !l.live[n.parent]:
		return false
	case n.isMember():
		ofForeignTrait := n.parent.keyword == "impl" && n.parent.name != "" && l.definitions[n.parent.name] == nil
		return l.named[n.name] || ofForeignTrait || n.keyword == "!" && l.reach == withMacroCalls
	case n.keyword == "trait":
		return l.reach >= withImpls && l.lendsMethod(n, n.file)
	case n.keyword == "crate":
		return l.reach >= withImpls // It may be there for its macros.
	}
	return n.keyword == "!" && l.reach == withMacroCalls
}

func (l *liveness) implNeeded(n *node) bool {
	anyLive := false
	for _, m := range n.mentions {
		if targets := l.resolve(n, m); len(targets) > 0 {
			if !l.anyLive(targets) {
				return false
			}
			anyLive = true
		}
	}
	if n.name != "" {
		return anyLive && l.reach >= withImpls
	}
	return anyLive && slices.ContainsFunc(n.children, func(m *node) bool { return m.kind == item && l.named[m.name] })
}

func (l *liveness) importNeeded(n *node) bool {
	scope, source := n, ""
	for ; scope.keyword == "use"; scope = scope.parent {
		if last := len(scope.mentions) - 1; source == "" && last >= 0 {
			source = scope.mentions[last].name
		}
	}
	targets := l.definitions[source]
	switch {
	case n.name == "":
		return false // A list lives through its leaves.
	case l.inFile[n.file][n.name], l.named[n.name] && n.name != source,
		l.reach >= withImpls && slices.ContainsFunc(targets, func(t *node) bool { return l.lendsMethod(t, n.file) }):
		return l.live[scope]
	case n.name == "*":
		return l.live[scope] && (len(targets) == 0 || l.anyLive(targets))
	case l.named[n.name] && l.anyLive(targets):
		return l.live[scope] || l.reach >= withImpls // Another file may reach the name through here.
	}
	mayBeForeignTrait := len(targets) == 0 && strings.ToLower(n.name) != n.name || n.name == "_"
	return l.live[scope] && l.reach >= withImpls && (mayBeForeignTrait || l.named[n.name])
}

// lendsMethod tells a trait that a file may use without naming it.
func (l *liveness) lendsMethod(n *node, file string) bool {
	return n.keyword == "trait" && slices.ContainsFunc(n.children, func(m *node) bool { return m.keyword == "fn" && l.inFile[file][m.name] })
}

func (l *liveness) anyLive(nodes []*node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return l.live[n] })
}

// removal works out what else must go with a node.
type removal struct {
	*project
	gone        map[*node]bool
	breaksFocus bool
}

func (r *removal) remove(n *node, cascade bool) {
	if r.gone[n] {
		return
	}
	r.gone[n] = true
	r.breaksFocus = r.breaksFocus || cascade && n.focused
	for _, child := range n.children {
		r.remove(child, cascade)
	}
	if n.module != nil && r.allGone(n.module.owners) {
		r.remove(n.module, cascade)
	}
	if n.parent != nil && n.parent.keyword == "use" && n.kind == item && r.allGone(n.parent.children) {
		r.remove(n.parent, cascade)
	}
	if n.kind != item {
		return
	}
	if n.parent.keyword == "trait" {
		for _, m := range r.members[n.name] {
			if m.parent.keyword == "impl" && m.parent.name == n.parent.name {
				r.remove(m, cascade)
			}
		}
	}
	if cascade && slices.Contains(r.definitions[n.name], n) {
		r.removeUsers(n)
	}
}

func (r *removal) removeUsers(n *node) {
	for _, user := range r.users[n.name] {
		// Words in lower case are too often variables or methods to be taken for this item, except in an import.
		if r.gone[user] || strings.ToLower(n.name) == n.name && user.keyword != "use" {
			continue
		}
		if r.allGone(r.resolve(user, mention{name: n.name})) {
			r.remove(user, true)
		}
	}
}

func (r *removal) allGone(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !r.gone[n] })
}
