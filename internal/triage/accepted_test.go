package triage

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cratequake/internal/fault"
)

func TestAcceptedCausesAsPeopleSaveThem(t *testing.T) {
	const text = "# café\n0123456789ab known\nba9876543210 reported\n"
	read := func(saved string) (Accepted, error) {
		path := filepath.Join(t.TempDir(), "accepted")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadAccepted(path)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	want := Accepted{"0123456789ab": "known", "ba9876543210": "reported"}
	for _, saved := range []string{
		text, "\ufeff" + text, wide, strings.ReplaceAll(text, "é", "\xe9"),
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
	} {
		if got, err := read(saved); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gave %v, %v", saved, got, err)
		}
	}
	if got, err := read(wide[2:]); !fault.IsInput(err) || !strings.Contains(err.Error(), "byte-order mark") {
		t.Errorf("UTF-16 without a mark gave %v, %v", got, err)
	}
}
