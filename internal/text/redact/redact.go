// Package redact makes text from strangers safe to store and to print.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const mask = "***"

// Shorter values would mask ordinary words.
const shortestSecret = 8

// Each pattern runs only on text that holds its hint, because logs are long and regexps are slow.
var patterns = []struct {
	hints       []string
	match       *regexp.Regexp
	replacement string
}{
	{[]string{"@"}, regexp.MustCompile(`(://[^\s/:@"']*):[^\s/"']+@`), "$1:" + mask + "@"},
	{[]string{"@"}, regexp.MustCompile(`(https?://)[^\s/:@"']+@`), "$1" + mask + "@"},
	{
		[]string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "AKIA", "ASIA"},
		regexp.MustCompile(`\b(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b)`), mask,
	},
	{
		[]string{"uthorization:"},
		regexp.MustCompile(`([Aa]uthorization: *(?i:bearer|basic|token) +)[\w.~+/=-]{8,}`), "$1" + mask,
	},
	{
		[]string{"token=", "password=", "secret=", "ignature=", "key="},
		regexp.MustCompile(`([?&](?:[\w-]*(?:token|password|secret|[Ss]ignature)|api_?key)=)[^\s&"']+`), "$1" + mask,
	},
}

// known has the remembered credentials as its keys.
var known sync.Map

// Remember has Secrets mask a credential of no recognisable shape, for the life of the process.
func Remember(secret string) {
	if len(secret) >= shortestSecret {
		known.Store(secret, true)
	}
}

// Secrets masks remembered credentials, passwords in URLs and well-known kinds of token.
func Secrets(text string) string {
	for secret := range known.Range {
		text = strings.ReplaceAll(text, secret.(string), mask)
	}
	for _, pattern := range patterns {
		if slices.ContainsFunc(pattern.hints, func(hint string) bool { return strings.Contains(text, hint) }) {
			text = pattern.match.ReplaceAllString(text, pattern.replacement)
		}
	}
	return text
}

// Line is Terminal for text that must stay on one line.
func Line(text string) string { return strings.Join(strings.Fields(Terminal(text)), " ") }

// Message makes text that may quote a server safe to show in an error: one short line without secrets.
func Message(text string) string { return Short(Secrets(text), 300) }

// Short is Line, cut after longest characters with a mark.
func Short(text string, longest int) string {
	line := []rune(Line(text))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}
