package markdown

import "regexp"

// ZeroWidthSpace is the mark that Defuse adds.
const ZeroWidthSpace = "\u200b"

// The first two forms, a git address and a crate's version, address nobody and stay fit to copy.
var addressing = regexp.MustCompile(`\bgit@[\w-]+\.|\w@\d|@\w|<!--`)

// Defuse breaks up names and hidden markers. Code blocks keep GitHub from notifying anyone, but other bots read a comment's raw text.
func Defuse(text string) string {
	return addressing.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] != '@' && match[0] != '<' {
			return match
		}
		return match[:1] + ZeroWidthSpace + match[1:]
	})
}
