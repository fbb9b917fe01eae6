package explain

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"
)

// sample is a file of testdata: "LINE TITLE" on its first line, then the output of a real failure.
type sample struct {
	name, title, log string
	line             int
}

func corpus(tb testing.TB) (samples []sample) {
	tb.Helper()
	names, err := filepath.Glob("testdata/*.log")
	if err != nil || len(names) == 0 {
		tb.Fatalf("no corpus: %v", err)
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		want, log, _ := strings.Cut(string(text), "\n")
		number, title, _ := strings.Cut(want, " ")
		line, err := strconv.Atoi(number)
		if err != nil {
			tb.Fatalf("%s: %v", name, err)
		}
		samples = append(samples, sample{filepath.Base(name), title, log, line})
	}
	return samples
}

func find(tb testing.TB, log string) (Finding, bool) {
	tb.Helper()
	finding, found, err := Log(strings.NewReader(log))
	if err != nil {
		tb.Fatal(err)
	}
	return finding, found
}

// chatter is the output of a build that is going well, however it sounds.
func chatter(rounds int) string {
	var out strings.Builder
	for i := range rounds {
		fmt.Fprintf(&out, `copying include/v%[1]d/error.h -> build/include/v%[1]d
+ grep -q 'fatal error: not found' step%[1]d.txt
checking for library containing frob%[1]d... not found
probe.c:%[1]d:10: fatal error: minix/config.h: No such file or directory
compilation terminated.
checking for minix/config.h... no
-- Performing Test HAVE_ERROR_%[1]d - Failed
-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)
ERROR: ld.so: object 'libfake.so' from LD_PRELOAD cannot be preloaded: ignored.
src/error.c:%[1]d:5: warning: 'error' may be used uninitialized
   12 |     puts("error: command not found");
ERROR: no cache entry for step %[1]d
fatal: not a git repository (or any of the parent directories): .git
gcc -Werror -c src/error.c -o failed.o
./version.sh: line 3: hg: command not found
   Compiling thiserror v1.0.%[1]d
[ 12%%] Building C object CMakeFiles/x.dir/fatal_error.c.o
adding 'pkg/exceptions/ValueError.py'
`, i)
	}
	return out.String()
}

func eachLine(prefix, suffix string) func(string) string {
	return func(log string) string {
		var out strings.Builder
		for line := range strings.Lines(log) {
			out.WriteString(prefix + strings.TrimSuffix(line, "\n") + suffix + "\n")
		}
		return out.String()
	}
}

func TestCorpus(t *testing.T) {
	disguises := map[string]func(string) string{
		"plain":    eachLine("", ""),
		"crlf":     eachLine("", "\r"),
		"colour":   eachLine("\x1b[1;31m", "\x1b(B\x1b[0m\x1b[K"),
		"redrawn":  func(log string) string { return strings.ReplaceAll(log, "\nerror", "\n50% done\rerror") },
		"crater":   eachLine("[INFO] [stderr] ", ""),
		"actions":  eachLine("2026-01-02T03:04:05.6789012Z ", ""),
		"gh":       eachLine("build (linux)\tRun make\t2026-01-02T03:04:05.6789012Z ", ""),
		"jenkins":  eachLine("[2026-01-02 03:04:05] ", ""),
		"buildkit": eachLine("03:04:05 #12 34.56 ", ""),
		"pip":      eachLine("      ", ""),
	}
	before := chatter(20)
	after := strings.Repeat("removing build/temp/error.o\n", 100) + "ERROR: Job failed: exit code 1\n"
	for _, s := range corpus(t) {
		t.Run(s.name, func(t *testing.T) {
			check := func(how, log string, line int) {
				if got, _ := find(t, log); got.Title != s.title || got.Line != line {
					t.Errorf("%s: got line %d, %q; want line %d, %q", how, got.Line, got.Title, line, s.title)
				}
			}
			for how, disguise := range disguises {
				check(how, disguise(s.log), s.line)
			}
			check("buried", before+s.log+after, s.line+strings.Count(before, "\n"))
		})
	}
}

func TestChoice(t *testing.T) {
	const (
		header  = "a.c:1:10: fatal error: frob.h: No such file or directory\n"
		library = "/usr/bin/ld: cannot find -lfrob\n"
		gaveUp  = "make: *** [Makefile:2: all] Error 1\n"
		script  = "error: failed to run custom build command for `x v1.0.0`\n\nCaused by:\n  process didn't exit successfully: `x` (exit status: 101)\n"
	)
	steps := func(n int) string { return strings.Repeat("   Compiling x v1.0.0\n", n) }
	for name, c := range map[string]struct{ log, want string }{
		"empty":                {"", ""},
		"success":              {chatter(5) + "    Finished `dev` profile in 1s\n", ""},
		"harmless error":       {"ERROR: no cache\n" + steps(3), ""},
		"only a wrapper":       {steps(3) + gaveUp, gaveUp},
		"first of two":         {header + library + gaveUp, header},
		"got over long ago":    {header + gaveUp + steps(500) + library + gaveUp, library},
		"fallback":             {header + gaveUp + "falling back to the system library\n" + library + gaveUp, library},
		"parallel jobs finish": {header + gaveUp + "make: *** Waiting for unfinished jobs....\n" + steps(500) + library + gaveUp, header},
		"ninja's jobs finish":  {header + "FAILED: a\ncc a.o\n" + library + steps(9) + "b.c:1:1: error: second\nninja: build stopped\n", library},
		"config.log": {
			"cc: fatal error: no input files\n" + strings.Repeat("configure:41: $? = 1\n", 4) + "conftest.c:1:1: error: no\nconfigure: error: no zlib\n",
			"configure: error: no zlib",
		},
		"clean-up after the error": {"ERROR: board 7 has no port\n+ rm -rf tmp\n" + gaveUp, "ERROR: board 7 has no port"},
		"script exits":             {"curl: (22) 404\n+ echo x\n+ exit 1\nERROR: cannot go on\n" + gaveUp, "curl: (22) 404"},
		"last words before a traceback": {
			"The board is not supported\nTraceback (most recent call last):\n" + strings.Repeat("  File \"a.py\", line 1\n    f()\n", 30) +
				"subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1.\n", "The board is not supported",
		},
		"cargo keeps going":          {"error[E0282]: first\nerror: could not compile `a`\n" + steps(500) + "error[E0308]: second\n", "error[E0282]: first"},
		"unknown error after probes": {chatter(3) + "ERROR: board 7 has no port\n" + gaveUp, "ERROR: board 7 has no port"},
		"unknown last words":         {chatter(3) + "The licence file is missing.\n" + gaveUp, "The licence file is missing."},
		"cause far from its wrapper": {header + strings.Repeat("some listing\n", 400) + gaveUp, header},
		"warning of another script": {
			"warning: y@1.0.0: " + header + script + "  --- stderr\n  thread 'main' panicked at build.rs:1:1:\n  no GPU\n", "no GPU",
		},
		"panic before 1.73": {script + "  --- stderr\n  thread 'main' panicked at 'no GPU', build.rs:1:1\n  note: run with\n", "no GPU"},
		"panic that names only the step": {
			script + "  --- stdout\n  " + header + "  --- stderr\n  thread 'main' panicked at build.rs:1:1:\n  make failed\n", header,
		},
		"handled exception": {
			"Traceback (most recent call last):\n  File \"a.py\", line 1\n    env['A']\nKeyError: 'A'\n\n" +
				"During handling of the above exception, another exception occurred:\n\n" +
				"Traceback (most recent call last):\n  File \"a.py\", line 3\n    fail()\nsdk.Missing: set A\n", "sdk.Missing: set A",
		},
		"compiler killed": {
			"error: could not compile `a`\n\nCaused by:\n  process didn't exit successfully: `rustc" + strings.Repeat(" -C x", 900) + "` (signal: 9, SIGKILL: kill)\n",
			"a process was killed (signal: 9, SIGKILL: kill)",
		},
		"secret":        {"fatal: unable to access 'https://me:hunter22@git.example/x'\n", "fatal: unable to access 'https://me:***@git.example/x'"},
		"invalid UTF-8": {"error[E1]: a\xff\x00b", "error[E1]: a\uFFFD\uFFFDb"},
	} {
		got, found := find(t, c.log)
		if want := strings.TrimSpace(c.want); got.Title != want || found != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got.Title, found, want)
		}
	}
}

func TestExcerptShowsTheSurroundingsWithoutPrefixes(t *testing.T) {
	const log = "error[E0308]: mismatched types\n --> src/main.rs:3:12\n  |\n3 | 1"
	if got, _ := find(t, eachLine("[INFO] [stdout] ", "")(log)); got.Excerpt != log {
		t.Errorf("got:\n%s", got.Excerpt)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestEndlessLineTakesLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, _, err := Log(io.MultiReader(io.LimitReader(endless{}, 64<<20), strings.NewReader("\nerror[E1]: x")))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || got.Line != 2 || used > 2<<20 {
		t.Errorf("got line %d, %v, with %d bytes allocated", got.Line, err, used)
	}
}

func TestReadErrorIsReported(t *testing.T) {
	if _, _, err := Log(iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func FuzzLog(f *testing.F) {
	for _, s := range corpus(f) {
		f.Add(s.log[max(0, len(s.log)-1500):])
	}
	f.Fuzz(func(t *testing.T, log string) {
		got, found := find(t, log)
		if !found {
			return
		}
		if got.Line < 1 || got.Line > strings.Count(log, "\n")+1 {
			t.Errorf("line %d is not in the log", got.Line)
		}
		if got.Title == "" || !utf8.ValidString(got.Title+got.Excerpt) || strings.ContainsFunc(got.Title, unicode.IsControl) {
			t.Errorf("unprintable: %+v", got)
		}
	})
}

func BenchmarkLog100MB(b *testing.B) {
	for name, piece := range map[string]string{
		"chatter": chatter(100),
		"errors":  "src/a.c:1:2: error: expected expression before the end of this line\n",
		"unknown": "some tool prints a line that starts with no word that we know, and not much else\n",
	} {
		b.Run(name, func(b *testing.B) {
			log := strings.Repeat(piece, 100e6/len(piece))
			b.SetBytes(int64(len(log)))
			for b.Loop() {
				find(b, log)
			}
		})
	}
}
