// Package shell writes command lines for a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./=:,@+-]+$`)

// Line joins words, and quotes each that the shell would not take as it is.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// zsh expands a word that begins with an equals sign.
		if quoted[i] = word; !plainWord.MatchString(word) || word[0] == '=' {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
