package defaults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/fault"
)

func TestAnotherEncodingIsNamed(t *testing.T) {
	for saved, want := range map[string]string{
		"a\x00=\x001\x00":                     "without a byte-order mark",
		"# caf\xe9\naccept = 'caf\xe9.txt'\n": "line 2: the value of accept is not UTF-8",
	} {
		path := filepath.Join(t.TempDir(), fileName)
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := read(path, os.OpenFile); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", saved, err)
		}
	}
}
