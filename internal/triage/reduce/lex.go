package reduce

import (
	"slices"
	"strings"
	"unicode/utf8"
)

type class uint8

const (
	punctuation class = iota
	word
	literal // also a lifetime or a label
	comment
)

type token struct {
	class      class
	text       string
	start, end int
}

// lex splits any text into tokens that cover all of it but white space.
func lex(src string) []token {
	var tokens []token
	for at := 0; at < len(src); {
		if strings.IndexByte(" \t\r\n", src[at]) >= 0 {
			at++
			continue
		}
		c, n := nextToken(src[at:])
		tokens = append(tokens, token{c, src[at : at+n], at, at + n})
		at += n
	}
	return tokens
}

func nextToken(s string) (class, int) {
	switch {
	case strings.HasPrefix(s, "//"):
		line, _, _ := strings.Cut(s, "\n")
		return comment, len(line)
	case strings.HasPrefix(s, "/*"):
		return comment, blockComment(s)
	case s[0] == '"':
		return literal, quoted(s)
	case s[0] == '\'':
		_, width := utf8.DecodeRuneInString(s[1:])
		if strings.HasPrefix(s[1:], `\`) || strings.HasPrefix(s[1+width:], "'") {
			return literal, quoted(s)
		}
		return literal, 1 + wordLength(s[1:])
	case wordLength(s) > 0:
		return wordOrPrefixed(s)
	case strings.HasPrefix(s, "::"), strings.HasPrefix(s, "->"), strings.HasPrefix(s, "=>"):
		return punctuation, 2
	}
	return punctuation, 1
}

func wordOrPrefixed(s string) (class, int) {
	n := wordLength(s)
	if prefix := s[:n]; prefix == "r" || prefix == "br" || prefix == "cr" {
		rest := strings.TrimLeft(s[n:], "#")
		hashes := s[n : len(s)-len(rest)]
		if strings.HasPrefix(rest, `"`) {
			return literal, through(s, n+len(hashes)+1, `"`+hashes)
		}
		if prefix == "r" && hashes == "#" {
			return word, 2 + wordLength(rest)
		}
	}
	if '0' <= s[0] && s[0] <= '9' {
		return literal, n
	}
	return word, n
}

func wordLength(s string) int {
	for i := range len(s) {
		c := s[i]
		if letter := c | 0x20; c != '_' && c < utf8.RuneSelf && (letter < 'a' || letter > 'z') && (c < '0' || c > '9') {
			return i
		}
	}
	return len(s)
}

// through is the offset just past the first closer at or after from, or the end of s.
func through(s string, from int, closer string) int {
	if i := strings.Index(s[from:], closer); i >= 0 {
		return from + i + len(closer)
	}
	return len(s)
}

func quoted(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i + 1
		}
	}
	return len(s)
}

func blockComment(s string) int {
	for i, depth := 0, 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			i, depth = i+1, depth+1
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// tree is a token, or a bracketed group whose text is its opening bracket.
type tree struct {
	token
	lead  int // where the doc comments in front of it start
	inner trees
}

type trees []tree

// Deeper brackets stay plain tokens, which bounds the parser's recursion.
const deepestGroup = 200

// group nests tokens by their brackets and drops comments. Unbalanced brackets stay plain tokens.
func group(tokens []token) trees {
	var out trees
	var open []int
	lead := -1
	for _, t := range tokens {
		if t.class == comment {
			if lead < 0 && (strings.HasPrefix(t.text, "///") || strings.HasPrefix(t.text, "/**")) {
				lead = t.start
			}
			continue
		}
		if lead < 0 {
			lead = t.start
		}
		if last := len(open) - 1; last >= 0 && closes(out[open[last]].text, t.text) {
			at := open[last]
			out[at].inner, out[at].end = append(trees{}, out[at+1:]...), t.end
			out, open = out[:at+1], open[:last]
		} else {
			if opens(t.text) && len(open) < deepestGroup {
				open = append(open, len(out))
			}
			out = append(out, tree{token: t, lead: lead})
		}
		lead = -1
	}
	return out
}

func opens(text string) bool { return text == "{" || text == "(" || text == "[" }

func closes(opener, text string) bool {
	return opener == "{" && text == "}" || opener == "(" && text == ")" || opener == "[" && text == "]"
}

// at is the text of the i-th tree, and empty outside the list.
func (ts trees) at(i int) string {
	if i < 0 || i >= len(ts) {
		return ""
	}
	return ts[i].text
}

func (ts trees) index(text string) int {
	return slices.IndexFunc(ts, func(t tree) bool { return t.text == text })
}
