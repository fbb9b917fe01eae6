// Package tomlguard refuses TOML that would exhaust the decoder. It recurses without a bound, and Go cannot
// recover from a full stack. It also keeps each key's whole path, so many keys under one long name take gigabytes.
// And it takes hundreds of bytes for each key, table or item, however few the text spends on one.
package tomlguard

import (
	"errors"
	"fmt"
	"strings"
)

// Real manifests and lockfiles stay far below these.
const (
	deepest        = 128
	leastPathBytes = 16 << 20
	pathsPerByte   = 8

	// DefaultEntries is how many keys, tables and items of arrays Check allows. A lockfile has about ten for each package.
	DefaultEntries = 1 << 17
)

// The errors of Check.
var (
	ErrTooDeep  = fmt.Errorf("nests brackets or keys more than %d deep", deepest)
	ErrLongKeys = errors.New("has too many keys under very long names")
	ErrTooMany  = errors.New("has too many keys, tables and items")
)

// Check fails for text that must not be given to the decoder.
func Check(text string) error { return CheckUpTo(text, DefaultEntries) }

// CheckUpTo is Check with another limit on the keys, tables and items of arrays.
func CheckUpTo(text string, entries int) error {
	switch found, count := measure(text, entries); {
	case count > entries:
		return ErrTooMany
	case found.depth > deepest:
		return ErrTooDeep
	case found.bytes > leastPathBytes+pathsPerByte*len(text):
		return ErrLongKeys
	}
	return nil
}

// extent is the size of a key's path.
type extent struct{ depth, bytes int }

func (e extent) plus(other extent) extent {
	return extent{e.depth + other.depth, e.bytes + other.bytes}
}

// measure gives at least the depth of the deepest path, the bytes of all paths together, and the entries up to the most given.
// It need not be right after a syntax error, since the decoder stops there.
func measure(text string, most int) (total extent, entries int) {
	var (
		// word is what was read since the last punctuation, and key what stood before the last equals sign.
		table, word, key extent
		open             []extent
		inValue          bool
	)
	context := func() extent {
		if len(open) == 0 {
			return table
		}
		return open[len(open)-1]
	}
	// Each part of a dotted name is a path of its own.
	count := func(path extent, parts int) {
		total = extent{max(total.depth, path.depth), total.bytes + parts*path.bytes}
		entries += parts
	}
	for at := 0; at < len(text) && total.depth <= deepest && entries <= most; at++ {
		switch c := text[at]; {
		case c == '"' || c == '\'':
			length := stringLength(text[at:])
			word.bytes, at = word.bytes+length, at+length-1
			continue
		case c == '#':
			comment, _, _ := strings.Cut(text[at:], "\n")
			at += len(comment) - 1
		case c == '=':
			key, inValue = word.plus(extent{1, 1}), true
			count(context().plus(key), key.depth)
		case c == ']' && !inValue && word.bytes > 0:
			table = word.plus(extent{1, 1})
			count(table, table.depth)
		case (c == '[' || c == '{') && inValue:
			open, key = append(open, context().plus(extent{max(key.depth, 1), key.bytes})), extent{}
			count(context(), 1)
		case c == ']' || c == '}':
			open, key = open[:max(len(open)-1, 0)], extent{}
		case c == '\n' || c == '\r':
			inValue = len(open) > 0
		case c == '.':
			word = word.plus(extent{1, 1})
			continue
		case c == ',':
			entries++
		default:
			word.bytes++
			continue
		}
		word = extent{}
	}
	return total, entries
}

// stringLength measures the string that text begins with, quotes included.
func stringLength(text string) int {
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	for at := len(quote); at < len(text); at++ {
		if text[at] == '\\' && quote[0] == '"' {
			at++
		} else if strings.HasPrefix(text[at:], quote) {
			if len(quote) == 1 {
				return at + 1
			}
			// A long string may end in quotes of its own.
			return len(text) - len(strings.TrimLeft(text[at:], quote))
		}
	}
	return len(text)
}
