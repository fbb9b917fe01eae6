package tomlguard

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for text, refused := range map[string]bool{
		"a = " + strings.Repeat("[", 100):                   true,
		strings.Repeat("a.", 100) + "a = 1":                 true,
		"a = '" + strings.Repeat("[.", 100) + "'":           false,
		"a = [" + strings.Repeat("[1.5, 2.5], ", 100) + "]": false,
	} {
		if err := Check(text); (err != nil) != refused {
			t.Errorf("%.20s…: got %v", text, err)
		}
	}
}
