package logcap

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestHeadTailAndErrorsSurvive(t *testing.T) {
	const size = 4 << 10
	log := New(size)
	for i := range 10_000 {
		log.Add(fmt.Sprintf("line %d", i), false, i%2500 == 1250)
	}
	text := log.String()
	for _, want := range []string{"line 0\n", "line 1250\n", "line 3750\n", "line 6250\n", "line 8750\n", "line 9999\n", "[2499 lines left out]"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing", want)
		}
	}
	if len(text) > size {
		t.Errorf("the log takes %d bytes", len(text))
	}
}

func TestShortLogIsKeptWholeWithoutSecrets(t *testing.T) {
	log := New(1 << 10)
	log.Add(strings.Repeat("line\n", 100)+"https://me:hunter2@host/", true, false)
	if got, want := log.String(), strings.Repeat("line\n", 100)+"https://me:***@host/\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestSplitterCutsEndlessLines(t *testing.T) {
	var lines []string
	splitter := &Splitter{Longest: 4, Line: func(line string) { lines = append(lines, line) }}
	for _, part := range []string{"a", "b\n\nendless", "ly\n\xff"} {
		_, _ = splitter.Write([]byte(part))
	}
	if splitter.Flush(); !slices.Equal(lines, []string{"ab", "", "endl", "\ufffd"}) {
		t.Errorf("got %q", lines)
	}
}
