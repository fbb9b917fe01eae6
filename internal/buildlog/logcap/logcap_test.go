package logcap

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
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

func FuzzLogAccountsForEveryLine(f *testing.F) {
	f.Add("a\nerror: b\n\n"+strings.Repeat("é", 300), uint16(0), uint8(40), uint8(3))
	f.Add("x://a:b@ x://a:b@ x://a:b@ x://a:b@", uint16(9), uint8(200), uint8(0))
	f.Fuzz(func(t *testing.T, text string, extra uint16, repeats, chunk uint8) {
		if strings.Contains(text, "[") {
			return
		}
		size, input := 1<<10+int(extra), strings.Repeat(text+"\n", int(repeats)+1)
		log := New(size)
		splitter := &Splitter{Longest: 1 << 10, Line: func(line string) { log.Add(line, false, strings.HasPrefix(line, "error")) }}
		for part := range slices.Chunk([]byte(input), int(chunk)+1) {
			_, _ = splitter.Write(part)
		}
		count, last := 0, ""
		for _, line := range log.Lines() {
			leftOut := 1
			_, _ = fmt.Sscanf(line.Text, "[%d lines left out]", &leftOut)
			count, last = count+leftOut, line.Text
		}
		if kept := log.String(); len(kept) > size || !utf8.ValidString(kept) || count != strings.Count(input, "\n") || strings.HasPrefix(last, "[") {
			t.Errorf("%d lines are accounted for, in %d bytes of %d:\n%s", count, len(kept), size, kept)
		}
	})
}
