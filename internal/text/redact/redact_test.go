package redact

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestSecrets(t *testing.T) {
	Remember("plain-registry-credential")
	Remember("short")
	for text, want := range map[string]string{
		"cloning https://me:hunter2@host/x.git":     "cloning https://me:***@host/x.git",
		"https://me:p@ss@host/x":                    "https://me:***@host/x",
		"https://sometoken@host/x":                  "https://***@host/x",
		"ssh://git@host/x":                          "ssh://git@host/x",
		"registry+https://host/index#time@0.3.34":   "registry+https://host/index#time@0.3.34",
		"using ghp_abcdefghijklmnopqrstuvwxyz01234": "using ***",
		"Authorization: Bearer abcdef.ghijkl":       "Authorization: Bearer ***",
		"GET /x?page=2&access_token=abc&y=1":        "GET /x?page=2&access_token=***&y=1",
		"sent plain-registry-credential, short":     "sent ***, short",
		"let token = next(); // token=1":            "let token = next(); // token=1",
	} {
		if got := Secrets(text); got != want {
			t.Errorf("Secrets(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTerminal(t *testing.T) {
	got := Terminal("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07\ta\rb\u009b\u202e")
	if want := "red\n\ufffd]0;title\ufffd\ta\ufffdb\ufffd\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Line(" one\n\ttwo "); got != "one two" {
		t.Errorf("Line gave %q", got)
	}
}

func FuzzNoSecretAndNoControlGetsThrough(f *testing.F) {
	f.Add("\x1b[31merror\x1b[0m: \x1b]0;title\a\r\n", "\u202e\x9b")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "Tr0ub4dor&3"
		if strings.Contains(before+after, password) {
			return
		}
		shown := Terminal(Secrets(before + " https://me:" + password + "@host/ " + after))
		if strings.Contains(shown, password) || !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\a\b\x1b\r\u009b\u202e") {
			t.Errorf("got %q", shown)
		}
		if line := Line(before + after); strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("got the line %q", line)
		}
	})
}

func TestMessage(t *testing.T) {
	got := Message("at https://me:hunter2@host/\n\x1b[31m" + strings.Repeat("é", 400))
	if want := "at https://me:***@host/ " + strings.Repeat("é", 276) + "…"; got != want {
		t.Errorf("got %q", got)
	}
}
