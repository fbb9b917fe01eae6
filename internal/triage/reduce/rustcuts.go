package reduce

import (
	"slices"
	"strings"
)

// removals lists matching nodes last first, because code tends to use what stands above it.
func (p *project) removals(cascade bool, match func(*node) bool) (cuts []cut) {
	for _, n := range slices.Backward(p.nodes) {
		if n.kind != wholeFile && n.kind != body && match(n) {
			cuts = append(cuts, cut{node: n, cascade: cascade})
		}
	}
	return cuts
}

func (p *project) nodesAt(k kind, depth int) []cut {
	return p.removals(true, func(n *node) bool {
		ofTraitImpl := n.isMember() && n.parent.keyword == "impl" && n.parent.name != ""
		return n.kind == k && n.depth == depth && !n.focused && !ofTraitImpl && !n.isEntryPoint() && !p.inStub(n)
	})
}

func (p *project) modules() []cut {
	return p.removals(true, func(n *node) bool { return n.keyword == "mod" && !n.focused })
}

// besideFocus lists the statements of the failing function, which decide what else it reaches.
func (p *project) besideFocus() []cut {
	return p.removals(false, func(n *node) bool { return n.kind == statement && n.parent.focused && !n.focused && !p.inStub(n) })
}

// largeItems lists the items that are worth a question of their own before the fine work starts.
func (p *project) largeItems() []cut {
	const fewestLines = 10
	return p.removals(true, func(n *node) bool {
		return n.kind == item && n.depth == 1 && !n.focused && !n.isEntryPoint() && strings.Count(p.text(n), "\n") >= fewestLines
	})
}

func (p *project) anyNodes() []cut {
	return p.removals(false, func(n *node) bool { return n.kind != clause && !p.inStub(n) })
}

func (p *project) clauses() []cut {
	return p.removals(false, func(n *node) bool { return n.kind == clause })
}

func (p *project) lintLevels() []cut {
	return p.removals(false, func(n *node) bool {
		return n.keyword == "#" && slices.ContainsFunc(n.mentions, func(m mention) bool {
			return m.name == "deny" || m.name == "forbid" || m.name == "warn" || m.name == "doc"
		})
	})
}

func (p *project) text(n *node) string { return p.snapshot[n.file].text[n.start:n.end] }

// diverge is an expression of any type. A loop would hang the build wherever it is run.
func (p *project) diverge(n *node) string {
	if p.runsCode || n.constant {
		return "panic!()"
	}
	return "loop {}"
}

func (p *project) inStub(n *node) bool {
	return n.keyword == "tail" && (p.text(n) == "loop {}" || p.text(n) == "panic!()")
}

func (p *project) comments() (cuts []cut) {
	for _, name := range p.snapshot.names() {
		if !p.snapshot.isRust(name) {
			continue
		}
		var edits []edit
		for _, t := range lex(p.snapshot[name].text) {
			if t.class == comment {
				e := p.deletion(name, span{t.start, t.end})
				if text := p.snapshot[name].text; e.start > 0 && wordLength(text[e.start-1:e.start]) > 0 && wordLength(text[e.end:]) > 0 {
					e.text = " "
				}
				edits = append(edits, e)
			}
		}
		if edits != nil {
			cuts = append(cuts, cut{edits: edits})
		}
	}
	return cuts
}

// plainBodies can nearly all be emptied together; opaqueBodies decide a type or a constant, so they often cannot.
func (p *project) plainBodies() []cut  { return p.bodies(false) }
func (p *project) opaqueBodies() []cut { return p.bodies(true) }

func (p *project) bodies(opaque bool) (cuts []cut) {
	for _, n := range p.nodes {
		if n.kind != body || n.focused || (n.result == "impl" || n.constant) != opaque {
			continue
		}
		if len(n.children) == 0 || len(n.children) == 1 && p.inStub(n.children[0]) {
			continue
		}
		stub := "{}"
		if n.result != "" {
			stub = "{ " + p.diverge(n) + " }"
		}
		cuts = append(cuts, cut{edits: []edit{{span: n.span, file: n.file, text: stub}}})
	}
	return cuts
}

// tails replaces the value of a block, where removing it would change the block's type.
func (p *project) tails() (cuts []cut) {
	for _, n := range p.nodes {
		if n.keyword == "tail" && !p.inStub(n) && len(p.text(n)) > len(p.diverge(n)) {
			cuts = append(cuts, cut{edits: []edit{{span: n.span, file: n.file, text: p.diverge(n)}}})
		}
	}
	return cuts
}

// inlinings move the innermost module files into the files that declare them.
func (p *project) inlinings() (cuts []cut) {
	hasFiles := map[string]bool{}
	for _, n := range p.nodes {
		hasFiles[n.file] = hasFiles[n.file] || n.module != nil
	}
	for _, n := range p.nodes {
		if n.module == nil || len(n.module.owners) > 1 || hasFiles[n.module.file] {
			continue
		}
		const opening = " {\n"
		inner := p.snapshot[n.module.file].tidied().shifted(true)
		e := edit{span: span{n.end - 1, n.end}, file: n.file, text: opening + inner.text + "}"}
		for _, at := range inner.focus {
			e.focus = append(e.focus, len(opening)+at)
		}
		cuts = append(cuts, cut{edits: []edit{e}, files: []string{n.module.file}})
	}
	return cuts
}

// flattenings dissolve an outermost inline module, with the imports and path segments that led in and out of it.
func (p *project) flattenings() (cuts []cut) {
	for _, n := range p.nodes {
		if n.keyword != "mod" || n.contents == (span{}) || n.depth != 1 {
			continue
		}
		var inside, outside []edit
		note := func(e edit) {
			if n.contents.start < e.start && e.end < n.end {
				e.start, e.end = e.start-n.contents.start-1, e.end-n.contents.start-1
				inside = append(inside, e)
			} else if e.end <= n.start || e.start >= n.end {
				outside = append(outside, e)
			}
		}
		within := func(at int) bool { return n.start <= at && at < n.end }
		f := p.snapshot[n.file]
		p.roots[n.file].walk(func(use *node) {
			if use.keyword == "use" && (use.parent == n && p.importsLocal(use) || use.depth == 1 && use.names(n.name)) {
				note(p.deletion(n.file, use.span))
			}
		})
		tokens := lex(f.text)
		for i := 1; i < len(tokens); i++ {
			if t := tokens[i-1]; tokens[i].text == "::" && (t.text == n.name || t.text == "super" && within(t.start)) {
				note(edit{span: span{t.start, tokens[i].end}, file: n.file})
			}
		}
		var focus []int
		for _, at := range f.focus {
			focus = append(focus, at-n.contents.start-1)
		}
		inner := newFile(f.text[n.contents.start+1:max(n.end-1, n.contents.start+1)], f.mode, focus).edited(inside).shifted(false)
		cuts = append(cuts, cut{edits: append(outside, edit{n.span, n.file, inner.text, inner.focus})})
	}
	return cuts
}

func (n *node) names(name string) bool {
	return slices.ContainsFunc(n.mentions, func(m mention) bool { return m.name == name })
}

func (p *project) importsLocal(use *node) bool {
	if len(use.mentions) == 0 {
		return true
	}
	first := use.mentions[0].name
	local := slices.ContainsFunc(p.definitions[first], func(d *node) bool { return d.keyword != "crate" })
	return local || first == "super" || first == "crate"
}
