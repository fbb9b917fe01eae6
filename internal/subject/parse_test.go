package subject

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
)

const sha = "3d5fe22a0b1c4d5e6f708192a3b4c5d6e7f80912"

var canonicalForms = map[string]string{
	"Owner/Repo":                                  "Owner/Repo",
	" o/r.git/ ":                                  "o/r",
	"o/r.rs#feature/x":                            "o/r.rs#feature/x",
	"o/r#readme":                                  "o/r#readme",
	"github.com/o/r":                              "o/r",
	"http://WWW.GitHub.com/o/r.git/":              "o/r",
	"git+https://github.com/o/r#v1":               "o/r#v1",
	"https://github.com/o/r#readme":               "o/r",
	"https://github.com/o/r?tab=readme#install":   "o/r",
	"https://github.com/o/r/issues/3#comment-1":   "o/r",
	"https://github.com/o/r/tree/release/1.x/":    "o/r#release/1.x",
	"https://github.com/o/r/tree/main/crates/a":   "o/r#main[manifest-path=crates/a/Cargo.toml]",
	"https://github.com/o/r/blob/v2/a/Cargo.toml": "o/r#v2[manifest-path=a/Cargo.toml]",
	"https://github.com/o/r/blob/v2/README.md#L3": "o/r#v2",
	"https://github.com/o/r/commit/" + sha:        "o/r#" + sha,
	"https://github.com/o/r/releases/tag/v1.0":    "o/r#v1.0",
	"https://github.com/o/r/pull/7/files":         "o/r#refs/pull/7/head",
	"https://me:hunter2secret@github.com/o/r":     "o/r",
	"https://token@git.example/a/b.git/#dev":      "https://git.example/a/b.git#dev",
	"https://git.example/g/s/p/-/tree/dev?x=1":    "https://git.example/g/s/p#dev",
	"ssh://git:pw@git.example:22/a":               "ssh://git@git.example:22/a",
	"git@github.com:o/r.git#v1":                   "git@github.com:o/r.git#v1",
	"file:///srv/my repo/#v1":                     "file:///srv/my%20repo#v1",
	"serde_json":                                  "serde_json",
	"time@v0.3.34":                                "time@0.3.34",
	"a@1.0.0-rc.1+b.2":                            "a@1.0.0-rc.1+b.2",
	"https://crates.example/crates/time/0.3.34":   "time@0.3.34",
	".":                                    "/base",
	"../x/./y/":                            "/x/y",
	"x/Cargo.toml":                         "/base/x",
	"Cargo.toml":                           "/base",
	"./x/Cargo.toml":                       "/base/x",
	"/a#b":                                 "/a#b",
	"/a[1]":                                "/a[1]/",
	"reg/time/0.3.34":                      "time@0.3.34",
	"reg/a/1.0.0%2Bb":                      "a@1.0.0+b",
	"gh/o/r":                               "o/r",
	"gh/o/r/" + sha:                        "o/r#" + sha,
	"gh/cli":                               "gh/cli",
	"git/git":                              "git/git",
	"git/https%3A%2F%2Fh.example%2Fa/abc1": "https://h.example/a#abc1",
	"path/%2Fsrv%2Fa":                      "/srv/a",

	"a[target=x-y][features=z b,z][no-default-features]": "a[features=b,z][no-default-features][target=x-y]",
}

func TestCanonicalForms(t *testing.T) {
	for text, want := range canonicalForms {
		if s, err := Parse(text, "/base"); err != nil || s.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, s, err, want)
		}
	}
}

func TestParsedFields(t *testing.T) {
	for text, want := range map[string]Subject{
		"o/r#v1":                      {Kind: Repository, URL: "https://github.com/o/r", Ref: "v1"},
		"https://u:pw@github.com/o/r": {Kind: Repository, URL: "https://u:pw@github.com/o/r"},
		"a@1.2.3[all-features]":       {Kind: Crate, Name: "a", Version: "1.2.3", Options: Options{AllFeatures: true}},
		"./a":                         {Kind: Folder, Path: "/base/a"},
	} {
		got, err := Parse(text, "/base")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "write owner/repo",
		"two words":                          "write owner/repo",
		"a/b/c":                              "write owner/repo",
		"o/..":                               "write owner/repo",
		"--upload-pack":                      "write owner/repo",
		"ext::sh":                            "write owner/repo",
		"git@-oProxy:x":                      "write owner/repo",
		"serde@1":                            "three numbers",
		"serde@":                             "three numbers",
		"o/r#--all":                          "not the name of a branch",
		"ftp://h/a":                          "a git URL starts with",
		"https://github.com/o":               "an owner and a repository",
		"https://me:hunter2@h/a?x":           "no ?query",
		"https://h/a https://h/b":            "cannot contain spaces",
		"file://relative/x":                  "absolute path",
		"a\x1b[2J":                           "control character",
		"path/%2Fa%0Ab":                      "control character",
		"a[colour=red]":                      "not an option",
		"a[manifest-path=../b/Cargo.toml]":   "inside it",
		"a[features=--config]":               "not the name of a feature",
		"a[target=/etc/target.json]":         "not a target",
		strings.Repeat("a", 65):              "write owner/repo",
		"gh/o/r/" + sha + "#another-version": "two revisions",
	} {
		_, err := Parse(text, "/base")
		if !fault.IsInput(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, want)
		}
	}
}

func TestNameThatIsAlsoAFolder(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"demo/core/x/f": "", "plain": ""})
	for _, text := range []string{"demo", "demo/", "demo/core", "demo/core/x"} {
		if _, err := Parse(text, dir); !fault.IsInput(err) || !strings.Contains(err.Error(), "./demo") {
			t.Errorf("%s: %v", text, err)
		}
	}
	for text, want := range map[string]Kind{"./demo": Folder, "demo@1.0.0": Crate, "gh/demo/core": Repository, "plain": Crate} {
		if s, err := Parse(text, dir); err != nil || s.Kind != want {
			t.Errorf("%s: %v, %v", text, s.Kind, err)
		}
	}
}

func TestKeys(t *testing.T) {
	groups := [][]string{
		{"o/r", "O/R.git", "git@github.com:O/r.git", "ssh://git@github.com/o/r", "https://t@github.com/o/r/"},
		{"o/r#dev"}, {"o/r#Dev"}, {"o/r[manifest-path=a]", "o/r[manifest-path=./a/Cargo.toml]"}, {"o/r[manifest-path=b]"},
		{"a-b", "A_b"}, {"a-b@1.0.0"}, {"a-b[features=x,y]", "a_b[features=y][features=x]"},
		{"https://h/a", "https://H/a.git"}, {"https://h/A"}, {"file:///a"}, {"file:///a.git"}, {"/a"},
	}
	owners := map[string]int{}
	for i, group := range groups {
		for _, text := range group {
			s, err := Parse(text, "/base")
			if owner, taken := owners[s.Key()]; err != nil || taken && owner != i {
				t.Errorf("%s: %v, or its key %s is another subject's", text, err, s.Key())
			}
			owners[s.Key()] = i
		}
	}
	if len(owners) != len(groups) {
		t.Errorf("%d subjects have %d keys: %v", len(groups), len(owners), owners)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"1536m": 1536 << 20, "1536M": 1536 << 20, "20g": 20 << 30, "1.5GiB": 1536 << 20, "2 GB": 2 << 30, "2Gi": 2 << 30, "512": 512,
		"": 0, "0": 0, "-1g": 0, "NaN": 0, "1e9": 0, "1,5g": 0, "999999999999t": 0, "big": 0,
	} {
		if got, err := ParseSize(text); got != want || fault.IsInput(err) != (want == 0) {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzCanonicalFormParsesBack(f *testing.F) {
	for text := range canonicalForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text, "/base")
		if err != nil {
			if !fault.IsInput(err) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("bad error: %v", err)
			}
			return
		}
		s.URL = withoutCredentials(s.URL)
		again, err := Parse(s.String(), "/elsewhere")
		if diff := cmp.Diff(s, again); err != nil || diff != "" {
			t.Fatalf("%q became %q: %v\n%s", text, s, err, diff)
		}
	})
}
