package decode

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"
)

func TestText(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "a": "a", "aé": "aé", "\ufeffaé": "aé", "\xff\xfea\x00\xe9\x00": "aé", "\xfe\xff\x00a\x00\xe9": "aé", "a\xe9": "a\ufffd",
	} {
		if got, err := Text(iotest.OneByteReader(strings.NewReader(saved))); err != nil || got != want {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
	for _, saved := range []string{"a\x00b\x00", "\x00a\x00b", "\xff\xfe\x00\x00a\x00\x00\x00", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		if got, err := Text(strings.NewReader(saved)); !errors.Is(err, ErrNotText) {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}
