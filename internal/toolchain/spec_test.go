package toolchain

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

func TestParse(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	here, _ := filepath.Abs(".")
	for text, want := range map[string]Spec{
		"stable":                {Name: "stable"},
		"nightly-2026-05-20":    {Name: "nightly-2026-05-20"},
		"try#" + commit:         {Commit: commit, Try: true},
		"master#" + commit:      {Commit: commit},
		"main#" + commit:        {Commit: commit},
		strings.ToUpper(commit): {Commit: commit},
		".":                     {Folder: here},
		"build/host/stage1/":    {Folder: here + "/build/host/stage1"},
		"~/c++/pr#1+target=a-b": {Folder: "/home/me/c++/pr#1", Target: "a-b"},
		"beta+rustflags=-Dwarnings -Ctarget-feature=+avx2,+fma+cargoflags=--release+rustdocflags=--cfg a=\"b\"": {
			Name: "beta", RustFlags: "-Dwarnings -Ctarget-feature=+avx2,+fma", CargoFlags: "--release", RustdocFlags: `--cfg a="b"`,
		},
		"beta+rustflags=-O+rustflags=-g": {Name: "beta", RustFlags: "-g"},
		"beta+patch=a=git+ssh://example.com/a=fix/it+patch=b=./+patch=c=~/c++": {Name: "beta", Patches: []PatchSpec{
			{Name: "a", URL: "git+ssh://example.com/a", Branch: "fix/it"}, {Name: "b", Path: here}, {Name: "c", Path: "/home/me/c++"},
		}},
	} {
		want.Text = text
		got, err := Parse(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("Parse(%q): %v\n%s", text, err, diff)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "name is missing",
		"+nightly":                      "leading +",
		"master#":                       "40 digits",
		"try#0123abc":                   "40 digits",
		"foo#" + commit:                 "try#SHA",
		"two words":                     "rustup name",
		"a\nb":                          "control character",
		"https://example.com/pull/1":    "--pr",
		"stable+":                       "not a known suffix",
		"stable+rustflags":              "needs a value",
		"stable+rustflags=":             "needs a value",
		"stable+rustflags=+target=a":    "needs a value",
		"stable+rustflags=-O+rustflag=": "not a known suffix",
		"./stage1+flags=-O":             "not a known suffix",
		"stable+target=../x":            "target's name",
		"stable+patch=a":                "NAME=PATH",
		"stable+patch=a=git@host:a=dev": "NAME=PATH",
		"stable+patch=a=.+patch=a=..":   "twice",
		"stable+patch=a=https://me:hunter2@example.com/a": "me:***@",
	} {
		if _, err := Parse(text); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"stable", "try#" + commit, "./a+b+rustflags=-C=+x,+y", "1.80+patch=a=https://h/r=b+patch=b=.+target=t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			if !fault.IsInput(err) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("not a one-line input error: %v", err)
			}
			return
		}
		if again, err := Parse(spec.String()); err != nil || !cmp.Equal(spec, again) {
			t.Fatalf("%+v came back as %+v, %v", spec, again, err)
		}
		for _, name := range []string{spec.Name, spec.Commit, spec.Target} {
			if name != "" && (!filepath.IsLocal(name) || filepath.Base(name) != name) {
				t.Fatalf("%q is unsafe as a file's name", name)
			}
		}
		if spec.Base() == "" || spec.Folder != "" && !filepath.IsAbs(spec.Folder) || !strings.HasSuffix(spec.Text, spec.Suffixes()) {
			t.Fatalf("bad base in %+v", spec)
		}
	})
}
