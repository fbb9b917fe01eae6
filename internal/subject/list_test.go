package subject

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
)

type reading struct {
	subjects         []Subject
	errors, warnings []string
}

func (r reading) names() string {
	var names []string
	for _, s := range r.subjects {
		names = append(names, s.String())
	}
	return strings.Join(names, " ")
}

func read(tb testing.TB, source string, stdin io.Reader, options ListOptions) (r reading) {
	options.Warn = func(text string) { r.warnings = append(r.warnings, text) }
	for s, err := range ReadList(tb.Context(), source, stdin, options) {
		if err != nil {
			r.errors = append(r.errors, err.Error())
		} else {
			r.subjects = append(r.subjects, s)
		}
	}
	return r
}

func saved(tb testing.TB, name, text string) string {
	dir := tb.TempDir()
	testenv.WriteFiles(tb, dir, map[string]string{name: text})
	return filepath.Join(dir, name)
}

func wantEach(t *testing.T, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %q, want one each with %q", got, want)
	}
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			t.Errorf("got %q, want %q in it", got[i], want[i])
		}
	}
}

// Each of these lists o/r#dev and time@0.3.34.
var equalLists = map[string]string{
	"plain.txt":    "o/r#dev\ntime@0.3.34",
	"comments.txt": "# name, url\n\n  o/r#dev   # see also: repo, url\n\t\ntime@0.3.34\t#old\n",
	"quoted.txt":   "\"o/r#dev\",\n“time@0.3.34”\u00a0\n",
	"pasted.md":    "```text\n- https://github.com/o/r/tree/dev/\n* `time@0.3.34`\n```\n",
	"ids.txt":      "gh/o/r/dev\n\ufeffreg/time/0.3.34\n",
	"bare.csv":     "o/r#dev;;\n;;\ntime@0.3.34;;\n",
	"repos.csv":    "id,name,has_cargo_toml,has_cargo_lock\nMDE=,o/r#dev,true,false\nid,name,has_cargo_toml,has_cargo_lock\nMDF=,time@0.3.34,false,true\n",
	"excel.csv":    "sep=;\nMy crates, 2025;;\n;;\n\"#\"; \" Repo \";Note\n1;\"o/r#dev\";\"a;b\n\"\"c\"\"\"\n# gone\n2; time@0.3.34 ;5\" disk\nTotal;;2\n",
	"tabs.tsv":     "Note\tURL\n\thttps://github.com/o/r.git#dev\na, b\ttime@0.3.34 # old\n",
	"one.csv":      "Subjects\nURL\no/r#dev\ntime@0.3.34\n",
	"one.txt":      "Repository\no/r#dev\ntime@0.3.34\n",
	"pins.csv":     "name,version,branch\no/r,9.9.9,dev\ntime,0.3.34,main\n",
	"owners.csv":   "owner,repo,ref\no,r,dev\n,time@0.3.34\n",
	"table.md":     "| Subject | Why |\n|---|:-:|\n| o/r#dev | a, b |\n| time@0.3.34 | c |\n",
	"tables.toml":  "title = 'x'\n[[subject]]\nrepo = 'o/r'\nref = 'dev'\n[[subject]]\nname = 'time'\nversion = '0.3.34'\n",
	"array.toml":   "# mine\nsubjects = ['o/r#dev', {crate = 'time@0.3.34'}]\n",
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	savers := map[string]func(string) string{
		"clean":             func(text string) string { return text },
		"mark and CRLF":     func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"a legacy comment":  func(text string) string { return text + "\n# caf\xe9\n" },
		"UTF-16":            utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 big-endian": utf16(unicode.BigEndian, unicode.UseBOM),
	}
	for name, text := range equalLists {
		for how, save := range savers {
			for _, source := range []string{saved(t, name, save(text)), "-"} {
				if name == "one.csv" && source == "-" {
					continue // Only its extension shows that its first word is a title.
				}
				if r := read(t, source, strings.NewReader(save(text)), ListOptions{}); r.names() != "o/r#dev time@0.3.34" || r.errors != nil {
					t.Errorf("%s, %s, from %s: %q, %q", name, how, source, r.names(), r.errors)
				}
			}
		}
	}
}

func TestCratesNamedLikeHeadings(t *testing.T) {
	for _, c := range [][3]string{
		{"l.txt", "url\rserde\r", "url serde"},
		{"l.txt", "serde\nurl\no/r\n", "serde url o/r"},
		{"l.txt", "url # fast, small\nserde\n", "url serde"},
		{"l.csv", "serde\nurl\nrand\n", "serde url rand"},
		{"l.csv", "url\nserde\n", "serde"},
		{"l.csv", "name\nurl\nname\n", "url name"},
	} {
		if r := read(t, saved(t, c[0], c[1]), nil, ListOptions{}); r.names() != c[2] || r.errors != nil {
			t.Errorf("%q gave %q, %q", c, r.names(), r.errors)
		}
	}
}

func TestEveryGuessIsAnnounced(t *testing.T) {
	r := read(t, saved(t, "l.csv", "Our code\nname,url\nx,o/r\nTotal,1\n"), nil, ListOptions{})
	wantEach(t, r.warnings, `line 2: subjects come from the column "url"`, `line 1: took "Our code" for a title`, "line 4: took the row")
	wantEach(t, read(t, "-", strings.NewReader("name\nserde\n"), ListOptions{}).warnings, `line 1: took "name" for a heading`)
}

func TestBadLinesAreNumberedAndPassed(t *testing.T) {
	r := read(t, "-", strings.NewReader("a\nnot one\n\nb@1\n"+strings.Repeat("x", 5000)+"\no/r#dev,12\n./x,3\nc\n"), ListOptions{})
	wantEach(t, r.errors, "line 2: cannot use", "line 4: cannot use", "line 5: the line is longer than the limit of 4096",
		"line 6: \"o/r#dev,12\" has several columns", "line 7: \"./x,3\" has several columns")
	if r.names() != "a c" {
		t.Errorf("got %q", r.names())
	}

	r = read(t, "-", strings.NewReader("note,name\n\"two\nlines\",a\nx,\nx,y,b\n\"lost,c\n\"x\",d\nx,e\n\"open,f\n"), ListOptions{})
	wantEach(t, r.errors, `line 4: the column "name" is empty`, "line 5: the row has 3 cells", "line 6: text follows", "line 9: a quote is never closed")
	if r.names() != "a e" {
		t.Errorf("got %q", r.names())
	}
}

func TestFilesThatAreNoList(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "contains no subject",
		"name,stars\n":                          "contains no subject",
		"o\x00/\x00r\x00":                       "without a byte-order mark; save it as UTF-8",
		"\xff\xfe\x00\x00o\x00\x00\x00":         "UTF-32",
		"PK\x03\x04\x00":                        "save it as CSV",
		"\x1f\x8b\x08":                          "zcat",
		"\xfd7zXZ\x00":                          "xzcat",
		"\x00\x00\x00\x00":                      "not text",
		"\n<!DOCTYPE html>":                     "raw file",
		`{"crates": []}`:                        "cratequake import",
		"[package]\nname = 'a'\n":               "cratequake check",
		"[server.bot-acl]\n[crates]\na = {}\n":  "--overrides",
		"[[subject]]\nname = 'a'\nname = 'b'\n": "line 3: not valid TOML",
		"subjects = " + strings.Repeat("[']', # ]\n", 200):  "nests brackets",
		"subjects = [" + strings.Repeat("'a',", 2000) + "]": "line 1: the line is longer",
		strings.Repeat("x", 2<<20):                          "line 1: the line is longer",
	} {
		wantEach(t, read(t, "-", strings.NewReader(text), ListOptions{}).errors, want)
	}
	wantEach(t, read(t, t.TempDir(), nil, ListOptions{}).errors, "is a folder")
	wantEach(t, read(t, filepath.Join(t.TempDir(), "gone"), nil, ListOptions{}).errors, "check the path")
}

func TestLimitsCanBeSet(t *testing.T) {
	r := read(t, "-", strings.NewReader("a\nb\nc\nd\n"), ListOptions{MaxSubjects: 2})
	wantEach(t, r.errors, "limit of 2 subjects; raise --max-subjects")
	long := read(t, "-", strings.NewReader("a #"+strings.Repeat("x", 2<<20)), ListOptions{MaxLine: 3 << 20})
	if r.names() != "a b" || long.names() != "a" {
		t.Errorf("got %q and %q", r.names(), long.names())
	}
}

func TestPathsStartAtTheList(t *testing.T) {
	list := saved(t, "l.txt", "./a,b\n\"./c #1\"\nmine\n")
	dir := filepath.Dir(list)
	testenv.WriteFiles(t, dir, map[string]string{"a,b/f": "", "mine/f": ""})
	r := read(t, list, nil, ListOptions{})
	wantEach(t, r.errors, "write ./mine")
	if r.names() != dir+"/a,b "+dir+"/c #1" {
		t.Errorf("got %q", r.names())
	}
}

func TestTOMLOptions(t *testing.T) {
	r := read(t, saved(t, "l.toml", `[[subject]]
name = "o/r"
manifest-path = "a"
features = ["y", "x"]
default_features = false
target = "wasm32-unknown-unknown"
memory = "4g"
disk = "1g"
cpus = 2
timeout = "30m"
skip-tests = true

[[subject]]
name = "o/r"
skip = true

# "O/R" again
[[subject]]
name = "O/R"

[[subject]]
name = "typo"
feature = ["x"]

[[subject]]
name = "bytes"
memory = 2048

[[subject]]
name = "o/pinned"
version = "1.0.0"
`), nil, ListOptions{})
	wantEach(t, r.errors, "line 19: O/R is listed above", `line 22: "feature": no such option`, "line 26: \"memory\": that is under", "line 30: o/pinned is not a crate")
	want := []Subject{
		{Kind: Repository, URL: "https://github.com/o/r", Options: Options{
			ManifestPath: "a/Cargo.toml", Features: []string{"x", "y"}, NoDefaultFeatures: true, Target: "wasm32-unknown-unknown",
			Memory: 4 << 30, Disk: 1 << 30, CPUs: 2, Timeout: 30 * time.Minute, SkipTests: true,
		}},
		{Kind: Repository, URL: "https://github.com/o/r", Options: Options{Skip: true}},
	}
	if diff := cmp.Diff(want, r.subjects); diff != "" {
		t.Error(diff)
	}
}

func TestListFromURL(t *testing.T) {
	var busy atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/list":
			fmt.Fprint(w, "o/r\n/etc\n./a\n~/b\nFILE:///c\ngit+file:///d\npath/%2Fe\ngit/file%3A%2F%2F%2Ff\ntmp\n")
		case "/list.toml":
			fmt.Fprint(w, "subjects = ['/etc']")
		case "/busy":
			if busy.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, "serde\n")
		case "/cut":
			w.Header().Set("Content-Length", "999999")
			fmt.Fprint(w, strings.Repeat("serde_json\n", 9000)+"serde")
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	r := read(t, server.URL+"/list", nil, ListOptions{})
	if r.names() != "o/r tmp" || strings.Count(strings.Join(r.errors, ""), "anything on this machine") != 7 {
		t.Errorf("got %q, %q", r.names(), r.errors)
	}
	wantEach(t, read(t, server.URL+"/list.toml", nil, ListOptions{}).errors, "anything on this machine")
	wantEach(t, read(t, server.URL+"/gone?token=hunter2", nil, ListOptions{}).errors, "token=*** answered 404")
	if r := read(t, server.URL+"/busy", nil, ListOptions{}); r.names() != "serde" || r.errors != nil {
		t.Errorf("after one refusal: got %q, %q", r.names(), r.errors)
	}
	r = read(t, server.URL+"/cut", nil, ListOptions{})
	wantEach(t, r.errors, "ended early")
	if len(r.subjects) != 9000 {
		t.Errorf("half a line was taken for a subject: got %d", len(r.subjects))
	}
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	stdin, _ := io.Pipe()
	defer stdin.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var last error
	for _, err := range ReadList(ctx, "-", stdin, ListOptions{}) {
		last = err
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("got %v", last)
	}
}

func FuzzReadList(f *testing.F) {
	for _, text := range equalLists {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		answers := 0
		for s, err := range ReadList(t.Context(), "-", strings.NewReader(text), ListOptions{}) {
			answers++
			if err == nil {
				_, err = Parse(s.String(), "/elsewhere")
				if err != nil {
					t.Fatalf("%#v does not parse back: %v", s, err)
				}
			} else if !fault.IsInput(err) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("bad error: %v", err)
			}
		}
		if answers == 0 {
			t.Fatal("neither a subject nor an error")
		}
	})
}

func BenchmarkMillionLines(b *testing.B) {
	for name, form := range map[string][2]string{
		"text": {"", "owner%d/repo\n"},
		"urls": {"", "https://github.com/owner%d/repo.git\n"},
		"csv":  {"id,name,has_cargo_toml,has_cargo_lock\n", "MDEwOlJlcG9z,owner%d/repo,true,false\n"},
	} {
		b.Run(name, func(b *testing.B) {
			const lines = 1_000_000
			list := []byte(form[0])
			for i := range lines {
				list = fmt.Appendf(list, form[1], i)
			}
			for b.Loop() {
				count := 0
				for s, err := range ReadList(b.Context(), "-", bytes.NewReader(list), ListOptions{}) {
					if err == nil && s.Key() != "" {
						count++
					}
				}
				if count != lines {
					b.Fatalf("read %d subjects", count)
				}
			}
		})
	}
}
