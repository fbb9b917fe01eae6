package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestShellGetsTheSameWords(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$HOME", "`id`", "a\nb", "#try", "~", "*", "a;b", "=x", "é"}
	out, err := exec.Command("sh", "-c", `printf '%s\0' `+Line(words...)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("got %q and %v, want %q", out, err, want)
	}
}

func TestPlainWordsStayBare(t *testing.T) {
	if got := Line("check", "time@0.3.34", "--end=1.80.0+target=a_b"); got != "check time@0.3.34 --end=1.80.0+target=a_b" {
		t.Errorf("got %s", got)
	}
}
