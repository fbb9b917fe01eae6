package crater

import (
	"encoding/json"
	"path"
	"path/filepath"
	"testing"

	"cratequake/internal/subject"
)

func FuzzKrate(f *testing.F) {
	for _, seed := range []string{
		`{"Registry":{"name":"a","version":"1.0.0+b"}}`, `{"GitHub":{"org":"a","name":"b.rs","sha":"0123abc"}}`,
		`{"Git":{"url":"https://h/a/../b"}}`, `{"Path":"/a/.."}`, `{"Local":"a"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var k krate
		if json.Unmarshal([]byte(text), &k) != nil {
			return
		}
		s, err := k.subject()
		if err != nil {
			return
		}
		if _, err := subject.Parse(s.String(), "/elsewhere"); err != nil {
			t.Errorf("%q cannot be typed: %v", s, err)
		}
		if id := krateOf(s, k.sha()).spelled().id; !filepath.IsLocal(id) || path.Clean(id) != id {
			t.Errorf("its logs would go to %q", id)
		}
	})
}
