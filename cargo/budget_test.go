package cargo

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"cratequake/internal/buildlog/logcap"
	"cratequake/results"
)

const demoID = `"package_id":"path+file:///work/src#demo@0.1.0"`

func messageLine(target, level string, line int) string {
	return fmt.Sprintf(`{"reason":"compiler-message",%s,"target":{"kind":["bin"],"name":%q},"message":{"level":%q,"message":"x",`+
		`"spans":[{"file_name":"a.rs","line_start":%d,"is_primary":true}]}}`, demoID, target, level, line)
}

func TestAFloodOfWarningsChangesNoVerdict(t *testing.T) {
	// Both sides give the same, in another order: many warnings, one target that builds and one that does not.
	side := func(reversed bool) results.Build {
		output := newCompileOutput(demo(), logcap.New(1<<20))
		output.forWarnings.size = 10 << 10
		for i := range 100 {
			if reversed {
				i = 99 - i
			}
			output.stdout(messageLine("good", "warning", i+1))
		}
		output.stdout(`{"reason":"compiler-artifact",` + demoID + `,"target":{"kind":["bin"],"name":"good"}}`)
		output.stdout(messageLine("bad", "error", 1))
		build := output.finish(false)
		if log := output.log.String(); len(build.Built) != 1 || !strings.Contains(log, "raise --max-log-size") {
			t.Errorf("got the targets %v, and the log:\n%s", build.Built, log)
		}
		return build
	}
	if result := results.Compare(side(false), side(true)); result.Verdict != results.Unchanged || result.Reason != results.ReasonCompiler {
		t.Errorf("got %+v", result)
	}
}

func TestATestPastTheLimitIsNoFailure(t *testing.T) {
	output := newTestOutput(demo(), logcap.New(1<<20), true)
	output.forTests.size = 32 << 10
	for line := range strings.Lines(suiteStart) {
		output.line(strings.TrimSuffix(line, "\n"))
	}
	for i := range 200 {
		output.line(fmt.Sprintf("test t%d ... noise", i))
		output.line("ok")
	}
	tests := output.finish(false)
	for _, test := range tests {
		if !test.Passed {
			t.Errorf("%s failed", test.Label())
		}
	}
	if len(tests) == 0 || len(tests) >= 200 || !strings.Contains(output.log.String(), "raise --max-log-size") {
		t.Errorf("got %d tests, and the log:\n%s", len(tests), output.log)
	}
}

func liveHeap() int {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

func TestForgedOutputTakesBoundedMemory(t *testing.T) {
	const lines, room = 64, 1 << 20
	long := strings.Repeat("x", 256<<10)
	message := func(fields string) string {
		return `{"reason":"compiler-message",` + demoID + `,"message":{"level":"error",` + fields + `}}`
	}
	for name, line := range map[string]string{
		"a short line of a long message": message(`"rendered":"NUMBER\n` + long + `"`),
		"a code":                         message(`"code":{"code":"` + long + `"}`),
		"a file's name":                  message(`"spans":[{"file_name":"` + long + `"}]`),
		"a suggestion": message(`"children":[{"spans":[{"file_name":"a.rs","suggestion_applicability":"MachineApplicable",` +
			`"suggested_replacement":"` + long + `"}]}]`),
		"a package's name":    `{"reason":"compiler-message","package_id":"` + long + ` 1","message":{"level":"error"}}`,
		"an executable":       `{"reason":"compiler-artifact",` + demoID + `,"executable":"NUMBER` + long + `"}`,
		"a notice of a crash": "note: we would appreciate a bug report " + long,
		"a build script":      "error: failed to run custom build command for `a v1` " + long,
		"what a test printed": "---- tNUMBER stdout ----\n" + long,
	} {
		compile, tests := newCompileOutput(demo(), logcap.New(room)), newTestOutput(demo(), logcap.New(room), true)
		compile.forErrors.size, compile.forUnits.size, tests.forTests.size, tests.forOutput.size = room, room, room, room
		before := liveHeap()
		for i := range lines {
			for text := range strings.SplitSeq(suiteStart+strings.Replace(line, "NUMBER", fmt.Sprint(i), 1), "\n") {
				// Copies, as the splitter gives them.
				text = strings.Clone(text)
				if strings.HasPrefix(text, "{") {
					compile.stdout(text)
				} else {
					compile.stderr.line(text)
				}
				if i == 0 || !strings.Contains(suiteStart, text) {
					tests.line(text)
				}
			}
		}
		if kept := liveHeap() - before; kept > lines*len(long)/2 {
			t.Errorf("%s: %d bytes are kept", name, kept)
		}
		runtime.KeepAlive(compile)
		runtime.KeepAlive(tests)
	}
}

func TestEndlessListIsNotDecoded(t *testing.T) {
	many := strings.Repeat("{},", 1<<20)
	if _, ok := parseEvent(`{"reason":"compiler-message","message":{"spans":[` + many + `{}]}}`); ok {
		t.Error("a million spans were decoded")
	}
	if _, ok := parseEvent(`{"reason":"compiler-message","message":{"rendered":"\"` + many + `"}}`); !ok {
		t.Error("a message that quotes a long line was dropped")
	}
}
