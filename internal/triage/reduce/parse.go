package reduce

import (
	"slices"
	"strings"
)

type kind uint8

const (
	wholeFile kind = iota
	item           // also a member of a trait or an impl, and a part of a use list
	statement      // also a match arm and a macro's rule
	entry          // a field or a variant
	clause         // an attribute, a derived trait or a where clause
	body           // of a function: replaced, never removed
)

type span struct{ start, end int }

// node is a piece of syntax that can be cut.
type node struct {
	span
	kind     kind
	file     string
	keyword  string // fn, impl, use…; "!" for a macro call, "#" for an attribute, "tail" for a block's value
	name     string // what it defines; of an impl, the trait; of an attribute, its first word
	mentions []mention
	parent   *node
	children []*node
	depth    int
	focused  bool
	constant bool // It may be evaluated by the compiler.

	result   string  // of a body, the function's return type: "", "->" or "impl"
	path     string  // of a path attribute, its value
	contents span    // of an inline module, its braces
	module   *node   // of `mod name;`, the file
	owners   []*node // of a file, the items that declare it
}

// mention is a word in a node's own text, outside its children.
type mention struct {
	name      string
	qualified bool // follows "::"
}

func parseFile(name, text string) *node {
	n := &node{kind: wholeFile, file: name, span: span{0, len(text)}}
	n.block(group(lex(text)), item)
	return n
}

func (n *node) add(k kind, ts trees) *node {
	child := &node{kind: k, file: n.file, parent: n, depth: n.depth + 1, constant: n.constant, span: span{ts[0].lead, ts[len(ts)-1].end}}
	n.children = append(n.children, child)
	return child
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

// block parses items and statements alike; what is no known item becomes a node of the other kind.
func (n *node) block(ts trees, other kind) {
	for len(ts) > 0 {
		if ts.at(0) == "#" && ts.at(1) == "!" && ts.at(2) == "[" {
			n.attribute(ts[:3])
			ts = ts[3:]
			continue
		}
		first := skipAttributes(ts)
		at, isItem := itemKeyword(ts, first)
		var length int
		if isItem {
			length = itemLength(ts, at)
			n.add(item, ts[:length]).item(ts[:length], at)
		} else {
			length = statementLength(ts, first)
			child := n.add(other, ts[:length])
			if other == item {
				child.keyword = "!"
			} else if length == len(ts) && ts.at(length-1) != ";" {
				child.keyword = "tail"
			}
			child.expression(child.attributes(ts[:length]))
		}
		ts = ts[length:]
	}
}

func skipAttributes(ts trees) (i int) {
	for ts.at(i) == "#" && ts.at(i+1) == "[" {
		i += 2
	}
	return i
}

func (n *node) attributes(ts trees) (rest trees) {
	for ; ts.at(0) == "#" && ts.at(1) == "["; ts = ts[2:] {
		n.attribute(ts[:2])
	}
	return ts
}

func (n *node) attribute(ts trees) {
	a, inner := n.add(clause, ts), ts[len(ts)-1].inner
	a.keyword, a.name = "#", inner.at(0)
	if a.name == "path" {
		a.path = strings.Trim(inner.at(2), `"`)
	}
	if a.name == "derive" && inner.at(1) == "(" && len(splitList(inner[1].inner)) > 1 {
		a.list(inner[1].inner, clause)
		return
	}
	a.mention(inner)
}

// itemKeyword looks past visibility and qualifiers for the word that says which item this is.
func itemKeyword(ts trees, i int) (int, bool) {
	for ; i < len(ts); i++ {
		switch next := ts.at(i + 1); ts[i].text {
		case "pub":
			if next == "(" {
				i++
			}
		case "unsafe", "async", "default", "auto", "safe":
		case "const":
			if !slices.Contains([]string{"fn", "unsafe", "async", "extern"}, next) {
				return i, next != "{"
			}
		case "extern":
			if strings.HasPrefix(next, `"`) {
				i++
			}
			if ts.at(i+1) == "{" || next == "crate" {
				return i, true
			}
		case "union":
			return i, i+1 < len(ts) && ts[i+1].class == word
		case "fn", "struct", "enum", "trait", "impl", "mod", "type", "static", "use", "macro_rules":
			return i, true
		default:
			return i, false
		}
	}
	return i, false
}

func itemLength(ts trees, keyword int) int {
	endsAtBrace := !slices.Contains([]string{"const", "static", "type", "use"}, ts.at(keyword))
	for i := keyword; i < len(ts); i++ {
		constArgument := ts.at(i+1) == ">" || ts.at(i+1) == ","
		if ts[i].text == ";" || endsAtBrace && ts[i].text == "{" && !constArgument {
			return i + 1
		}
	}
	return len(ts)
}

func statementLength(ts trees, first int) int {
	blockLike := strings.HasPrefix(ts.at(first), "'") ||
		slices.Contains([]string{"if", "match", "while", "for", "loop", "unsafe", "{"}, ts.at(first))
	onlyPath := true
	for i := first; i < len(ts); i++ {
		t := ts[i]
		if t.text == ";" {
			return i + 1
		}
		macroCall := onlyPath && ts.at(i-1) == "!"
		if t.text == "{" && (blockLike || macroCall) && !slices.Contains([]string{"else", ".", "?", "=", ";", "in"}, ts.at(i+1)) {
			return i + 1
		}
		onlyPath = onlyPath && t.text != "let" && (t.class == word || t.text == "::" || t.text == "!")
	}
	return len(ts)
}

func (n *node) item(ts trees, at int) {
	n.attributes(ts)
	n.constant = ts[:at+1].index("const") >= 0 || ts[at].text == "static"
	n.keyword, ts = ts[at].text, ts[at+1:]
	switch {
	case n.keyword == "use":
		n.useTree(ts)
		return
	case n.keyword == "extern" && ts.at(0) == "crate":
		n.keyword = "crate"
		n.useTree(ts[1:])
		return
	case n.keyword == "impl":
		n.name = implementedTrait(ts)
	case ts.at(0) == "!" || ts.at(0) == "mut":
		n.name, ts = ts.at(1), ts[min(2, len(ts)):]
	case len(ts) > 0 && ts[0].class == word:
		n.name, ts = ts.at(0), ts[1:]
	}
	if n.keyword == "const" || n.keyword == "static" || n.keyword == "type" {
		n.expression(ts)
		return
	}
	last := len(ts) - 1
	if n.keyword == "struct" && ts.at(last) == ";" && ts.at(last-1) == "(" {
		ts, last = ts[:last], last-1
	} else if ts.at(last) != "{" {
		n.header(ts[:max(last, 0)])
		return
	}
	n.header(ts[:last])
	switch inner := ts[last].inner; n.keyword {
	case "fn":
		b := n.add(body, ts[last:])
		if arrow := ts.index("->"); arrow >= 0 {
			b.result = "->"
			if contains(ts[arrow:last], "impl") {
				b.result = "impl"
			}
		}
		b.block(inner, statement)
	case "struct", "enum", "union":
		n.list(inner, entry)
	case "macro_rules":
		n.arms(inner)
	default:
		n.contents = span{ts[last].start, ts[last].end}
		n.block(inner, item)
	}
}

func contains(ts trees, text string) bool {
	return slices.ContainsFunc(ts, func(t tree) bool { return t.text == text || contains(t.inner, text) })
}

func (n *node) header(ts trees) {
	if where := ts.index("where"); where >= 0 {
		n.add(clause, ts[where:]).mention(ts[where:])
		ts = ts[:where]
	}
	n.mention(ts)
}

func implementedTrait(header trees) (name string) {
	angles := 0
	for _, t := range header {
		angles += angleStep[t.text]
		switch {
		case angles > 0 || t.class != word:
		case t.text == "for":
			return name
		case t.text == "where":
			return ""
		default:
			name = t.text
		}
	}
	return ""
}

var angleStep = map[string]int{"<": 1, ">": -1}

// useTree names a leaf after what it brings into scope, which is "*" for a pattern.
func (n *node) useTree(ts trees) {
	if list := ts.index("{"); list >= 0 {
		n.mention(ts[:list])
		for _, part := range splitList(ts[list].inner) {
			child := n.add(item, part)
			child.keyword = "use"
			child.useTree(part)
			if outer := ts.at(list - 2); child.name == "self" {
				child.name = outer
			}
		}
		return
	}
	for _, t := range ts {
		if t.class == word || t.text == "*" {
			n.name = t.text
		}
	}
	if as := ts.index("as"); as >= 0 {
		ts = ts[:as]
	}
	n.mention(ts)
}

// splitList cuts after each comma that is outside angle brackets.
func splitList(ts trees) (parts []trees) {
	start, angles, inValue := 0, 0, false
	for i, t := range ts {
		inValue = inValue || angles == 0 && t.text == "=" // There "<" is an operator.
		if !inValue {
			angles = max(0, angles+angleStep[t.text])
		}
		if t.text == "," && angles == 0 || i == len(ts)-1 {
			parts = append(parts, ts[start:i+1])
			start, inValue = i+1, false
		}
	}
	return parts
}

func (n *node) list(ts trees, k kind) {
	for _, part := range splitList(ts) {
		child := n.add(k, part)
		child.expression(child.attributes(part))
	}
}

// arms parses the inside of a match or of macro_rules.
func (n *node) arms(ts trees) {
	for len(ts) > 0 {
		end := ts.index("=>") + 1
		if ts.at(end) == "{" && ts.at(end+1) != "." {
			if end++; ts.at(end) == "," || ts.at(end) == ";" {
				end++
			}
		} else {
			for end++; end < len(ts) && ts.at(end-1) != "," && ts.at(end-1) != ";"; {
				end++
			}
		}
		end = min(end, len(ts))
		arm := n.add(statement, ts[:end])
		arm.expression(arm.attributes(ts[:end]))
		ts = ts[end:]
	}
}

// expression records words and finds the blocks nested at any depth.
func (n *node) expression(ts trees) {
	for i, t := range ts {
		switch {
		case t.class == word:
			n.mentions = append(n.mentions, mention{t.text, ts.at(i-1) == "::"})
		case t.text != "{":
			n.expression(t.inner)
		case t.inner.index("=>") >= 0:
			n.arms(t.inner)
		case t.inner.index(";") < 0 && (t.inner.at(1) == ":" || t.inner.at(1) == ","):
			n.list(t.inner, entry)
		default:
			n.block(t.inner, statement)
		}
	}
}

func (n *node) mention(ts trees) {
	for i, t := range ts {
		if t.class == word {
			n.mentions = append(n.mentions, mention{t.text, ts.at(i-1) == "::"})
		}
		n.mention(t.inner)
	}
}
