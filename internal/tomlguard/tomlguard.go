// Package tomlguard refuses TOML that would exhaust the decoder. It recurses without a bound, and Go cannot
// recover from a full stack.
package tomlguard

import (
	"fmt"
	"regexp"
)

const deepest = 64

var stringsAndComments = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)

// ErrTooDeep is what Check returns.
var ErrTooDeep = fmt.Errorf("nests brackets or keys more than %d deep", deepest)

// Check fails for text that nests too deeply to be given to the decoder.
func Check(text string) error {
	depth, dots := 0, 0
	for _, c := range []byte(stringsAndComments.ReplaceAllLiteralString(text, "")) {
		switch c {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '.':
			dots++
		case '\n', ',':
			dots = 0
		}
		if depth > deepest || dots > deepest {
			return ErrTooDeep
		}
	}
	return nil
}
