package reduce

import (
	"slices"
	"strings"
	"testing"
)

func texts(source string) (out []string) {
	for _, t := range lex(source) {
		out = append(out, t.text)
	}
	return out
}

var tokenLists = [][]string{
	{"&", "'a", "'b'", `'\''`, "'é'", "'}'", "'static", `'"'`},
	{`r##"a"#b"##`, `br"\"`, `"a\"}"`, "r#fn", `cr#"x"#`},
	{"/* a /* b */ c */", "/**/", "x", "// d }"},
	{"a", "::", "b", "->", "=>", ">", "1u8", "größe"},
	{`"never closed`},
}

func TestLex(t *testing.T) {
	for _, want := range tokenLists {
		if got := texts(strings.Join(want, " ")); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzLex(f *testing.F) {
	for _, list := range tokenLists {
		f.Add(strings.Join(list, " "))
	}
	f.Add("#![a] mod m { use super::{b, c::*}; pub(crate) struct S(u8); impl T for S where A: B { fn f() -> u8 { match x { _ => 1 } } } } mod n;")
	f.Add("[package]\nname = 'a'\n[features]\nx = [\"a\", # b\n]\n[[bin]]\nb.c = { path = \"d\" }\n")
	f.Fuzz(func(t *testing.T, source string) {
		end := 0
		for _, token := range append(lex(source), token{start: len(source), end: len(source)}) {
			if strings.Trim(source[end:token.start], " \t\r\n") != "" || token.text != source[token.start:token.end] {
				t.Fatalf("%+v does not follow offset %d", token, end)
			}
			end = token.end
		}
		// Whatever the text, every cut can be listed and made.
		f := newFile(source, 0, []int{len(source) / 2})
		p := parseProject(snapshot{"lib.rs": f, "n.rs": f, manifestName: f}, Options{ManifestPath: manifestName})
		cuts := slices.Concat(p.anyNodes(), p.clauses(), p.comments(), p.plainBodies(), p.tails(),
			p.inlinings(), p.flattenings(), p.settings(), p.unreached(withImpls), p.nodesAt(item, 1))
		p.apply(cuts)
		for i := range min(len(cuts), 50) {
			p.apply(cuts[i : i+1])
		}
	})
}
