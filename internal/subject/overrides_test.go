package subject

import (
	"testing"

	"cratequake/internal/fault"
)

func TestOverrides(t *testing.T) {
	var warnings []string
	overrides, err := ReadOverrides(saved(t, "config.toml", "\ufeff"+`[server.labels]
remove = "x"
[sandbox]
memory-limit = "1536M"
build-log-max-lines = 10
[crates]
Some_crate = { skip = true }
shaky = { skip-tests = true, quiet = true }
big = { slow = true, broken = true }
huge = { slow = true }
[github-repos]
"Org/repo.rs" = { skip = true }
[local-crates]
[novel]
`), func(text string) { warnings = append(warnings, text) })
	if err != nil || overrides.MemoryLimit != 1536<<20 {
		t.Fatal(overrides.MemoryLimit, err)
	}
	wantEach(t, warnings, `unknown key "slow" of big, huge`, `unknown section "novel"`)
	for text, want := range map[string]skips{
		"some-crate@1.0.0[all-features]": {build: true}, "shaky": {tests: true}, "big": {}, "org/Repo.rs#dev": {build: true},
		"git@github.com:org/repo.rs.git": {build: true}, "org/other": {}, "./shaky": {},
	} {
		s, err := Parse(text, "/base")
		if o := overrides.Apply(s).Options; err != nil || (skips{o.Skip, o.SkipTests}) != want {
			t.Errorf("%s: %+v, %v", text, o, err)
		}
	}
	if !overrides.Apply(Subject{Kind: Crate, Name: "big", Options: Options{Skip: true}}).Options.Skip {
		t.Error("the list's own skip was lost")
	}
}

func TestBadOverrides(t *testing.T) {
	for text, want := range map[string]string{
		"[crates]\na = { skip = 'yes' }":   "skip of a: write true or false",
		"[crates]\na = true":               "a needs a table",
		"[sandbox]\nmemory-limit = 'lots'": "not a size",
		"subjects = ['a']":                 "has no [crates]",
		"[crates":                          "line 1",
	} {
		_, err := ReadOverrides(saved(t, "config.toml", text), nil)
		if !fault.IsInput(err) {
			t.Fatalf("%q gave %v", text, err)
		}
		wantEach(t, []string{err.Error()}, want)
	}
}
