package redact

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// GitHub's runner obeys ::NAME at the start of a line, after any space. Rust paths such as ::std::fmt are no commands.
	lineCommand = regexp.MustCompile(`(?im)^([\t\pZ]*)(::(?:error|warning|notice|debug|group|endgroup|echo|\w+-[\w-]+)(?:::| ))`)
	// It obeys ##[NAME] anywhere in a line, and Azure Pipelines and TeamCity have their own forms of that.
	inlineCommand = regexp.MustCompile(`(?i)##(?:vso|teamcity)?\[`)
)

// isHidden tells whether a character shows nothing itself, or changes how others are shown.
func isHidden(r rune) bool {
	if r <= '~' {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector, unicode.Noncharacter_Code_Point)
}

// Terminal makes text that only shows itself, on a terminal and in the log of a CI job. It drops colour codes, replaces
// every other hidden character but newline and tab, and puts a backslash into what a CI runner would obey.
func Terminal(text string) string {
	if !isPlainASCII(text) {
		text = colour.ReplaceAllString(strings.ReplaceAll(text, "\r\n", "\n"), "")
		text = strings.Map(visible, text)
	}
	if mayHoldLineCommand(text) {
		text = lineCommand.ReplaceAllString(text, `$1\$2`)
	}
	if strings.Contains(text, "##") {
		text = inlineCommand.ReplaceAllStringFunc(text, func(start string) string { return strings.TrimSuffix(start, "[") + `\[` })
	}
	return text
}

func visible(r rune) rune {
	switch {
	case r == '\ufe0e' || r == '\ufe0f':
		// These follow many an emoji, and only choose its style.
		return -1
	case isHidden(r):
		return unicode.ReplacementChar
	}
	return r
}

// isPlainASCII and mayHoldLineCommand spare most logs the slow steps.
func isPlainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

func mayHoldLineCommand(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "::") && !strings.HasPrefix(line, ":::") {
			return true
		}
	}
	return false
}

// JSON does for encoded JSON what Terminal does for text, by escapes alone, so that it decodes to the same values.
func JSON(encoded []byte) []byte {
	if bytes.Contains(encoded, []byte("##")) {
		encoded = inlineCommand.ReplaceAllFunc(encoded, func(start []byte) []byte { return append([]byte(`\u0023`), start[1:]...) })
	}
	if !bytes.ContainsFunc(encoded, isHidden) {
		return encoded
	}
	var safe []byte
	for _, r := range string(encoded) {
		if !isHidden(r) {
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}
