package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

// One of each kind: controls, direction, zero width, separators, fillers, tags, selectors and noncharacters.
const hidden = "\x00\x1b\x7f\u0085\u009b\u061c\u200e\u202e\u2066\u00ad\u180e\u200b\u200d\u2060\ufeff\ufff9\u2028\u2029" +
	"\u034f\u115f\u3164\uffa0\U000e0041\ufe00\U000e0100\ufdd0\ufffe\uffff"

func TestHiddenCharactersAreReplaced(t *testing.T) {
	for _, r := range hidden {
		if got := Terminal("a" + string(r) + "b"); got != "a\ufffdb" {
			t.Errorf("%U gave %+q", r, got)
		}
	}
	const plain = "é 日本語 שלום ❤ a\u00a0b\t\n"
	if got := Terminal(plain + "❤\ufe0f"); got != plain+"❤" {
		t.Errorf("got %+q", got)
	}
}

func TestCommandsToARunnerBecomeText(t *testing.T) {
	for text, want := range map[string]string{
		"::error::x":                          `\::error::x`,
		"a\n \t\u00a0::Warning file=a::x":     "a\n \t\u00a0\\::Warning file=a::x",
		"a\r\n::stop-commands::x\n::group::y": "a\n\\::stop-commands::x\n\\::group::y",
		"\x1b[0m:\ufe0f:add-mask::x":          `\::add-mask::x`,
		"a\r::error::x":                       "a\ufffd::error::x",
		"a ##[error]x ###[group] ##vso[task]": `a ##\[error]x ###\[group] ##vso\[task]`,
		"  ::: src/lib.rs:1:1\n::std::fmt":    "  ::: src/lib.rs:1:1\n::std::fmt",
		"use std::error::Error; #[test]":      "use std::error::Error; #[test]",
	} {
		if got := Terminal(text); got != want || Terminal(got) != got {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestJSONKeepsItsValues(t *testing.T) {
	value := hidden + `é \##[error]x ###vso[`
	encoded, _ := json.Marshal(value)
	safe := JSON(encoded)
	var decoded string
	if err := json.Unmarshal(safe, &decoded); err != nil || decoded != value {
		t.Errorf("%s decodes to %+q, %v", safe, decoded, err)
	}
	if Terminal(string(safe)) != string(safe) || !strings.Contains(string(safe), "é") {
		t.Errorf("got %+q", safe)
	}
}
