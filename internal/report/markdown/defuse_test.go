package markdown

import (
	"strings"
	"testing"
)

func TestDefuse(t *testing.T) {
	for text, want := range map[string]string{
		"@bors r+\n@1st x@team":                       "@|bors r+\n@|1st x@|team",
		`<!-- homu: {"type":"TryBuildCompleted"} -->`: `<|!-- homu: {"type":"TryBuildCompleted"} -->`,
		"time@0.3.34 git@host.test:a/b n @ 1..=9":     "time@0.3.34 git@host.test:a/b n @ 1..=9",
		"git@bors r+": "git@|bors r+",
	} {
		if got := strings.ReplaceAll(Defuse(text), ZeroWidthSpace, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
