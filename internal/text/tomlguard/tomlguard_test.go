package tomlguard

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

func keys(count int, separator string) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "k%d=1%s", n, separator)
	}
	return text.String()
}

func TestCheck(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for text, want := range map[string]error{
		"a = " + strings.Repeat("[", 200):                                    ErrTooDeep,
		strings.Repeat("a.", 200) + "a = 1":                                  ErrTooDeep,
		"a = " + strings.Repeat("{"+strings.Repeat("a.", 50)+"a = ", 50):     ErrTooDeep,
		"[" + long + "]\n" + keys(1000, "\n"):                                ErrLongKeys,
		"'" + long + "' = [{" + keys(1000, ",") + "}]":                       ErrLongKeys,
		"a = '" + strings.Repeat("[.", 200) + "'":                            nil,
		"a = [" + strings.Repeat("[1.5, 2.5], ", 200) + "]":                  nil,
		"a = '" + long + "'\n# " + long + "\n" + keys(1000, "\n"):            nil,
		"[target.'cfg(unix)'.build-dependencies]\n" + keys(100_000, " # \n"): nil,
		strings.Repeat("[[x]]\n", 200_000):                                   ErrTooMany,
		keys(200_000, "\n"):                                                  ErrTooMany,
		"a = [" + strings.Repeat("1,", 200_000) + "]":                        ErrTooMany,
		"a = [" + strings.Repeat("{},", 100_000) + "]":                       ErrTooMany,
		// To start again at each quote would take hours.
		"a = " + strings.Repeat(`"\`, 4<<20): nil,
	} {
		if err := Check(text); !errors.Is(err, want) {
			t.Errorf("%.20s…: got %v", text, err)
		}
	}
}

func FuzzMeasureCoversTheDecoder(f *testing.F) {
	f.Add("a.b = [{ 'c' = [[1.5]], \"d\\\"\".e = {f = '''x''''} }] # [\n[[g . 'h]']]\r\ni = \"\"\"\\\n\"\"\"\n[j]\nk = 1")
	f.Add("[aaaaaaaaaaaaaaaa.b.c]\nd = 1\ne = {f = 1, g = 2}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if Check(text) != nil {
			return
		}
		meta, err := toml.Decode(text, new(map[string]any))
		if err != nil {
			return
		}
		var kept extent
		for _, key := range meta.Keys() {
			kept = extent{max(kept.depth, len(key)), kept.bytes + len(strings.Join(key, "."))}
		}
		found, entries := measure(text, DefaultEntries)
		if entries < len(meta.Keys()) || found.depth < kept.depth || found.bytes < kept.bytes {
			t.Errorf("measured %+v, and the decoder kept %+v", found, kept)
		}
	})
}
