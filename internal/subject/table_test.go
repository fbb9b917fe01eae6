package subject

import (
	"strings"
	"testing"
)

func TestEachRowGivesItsOwnSubject(t *testing.T) {
	for _, c := range []struct{ list, want, warning string }{
		{"repo,branch,commit\nrust-lang/regex,release-1.9,\nserde-rs/serde,,3d5fe22\n", "rust-lang/regex#release-1.9 serde-rs/serde#3d5fe22", ""},
		{"repo;tag;sha;branch\no/a;v1\no/b;;;dev\no/c;v1;3d5fe22;dev\no/d;-;N/A;dev\n", "o/a#v1 o/b#dev o/c#3d5fe22 o/d#dev", ""},
		{"Repository URL,Branch name,Git ref,commit_hash\no/a,dev,,\no/b,,v1,\no/c,,,3d5fe22\n", "o/a#dev o/b#v1 o/c#3d5fe22", ""},
		{"repo,branch,branch\no/a,,dev\no/b,#12-fix\no/c,# none yet\n", "o/a#dev o/b##12-fix o/c", ""},
		{"repo,crate,version\no/a,,\n,time,0.3.34\n", "o/a time@0.3.34", "subjects come from"},
		{"owner,name\nrust-lang,regex\nserde-rs,serde\n", "rust-lang/regex serde-rs/serde", "for a repository on GitHub"},
		{"Name\tOrganization\tTag\na\to\tv1\ntime@0.3.34\to\n", "o/a#v1 time@0.3.34", "for a repository on GitHub"},
		{"org,user,repo_name\no,,a\n,u,b\n", "o/a u/b", ""},
		{"name,full_name,owner.login\na,o/a,o\n", "o/a", "subjects come from"},
		{"name,version,owner\ntime,0.3.34,jhpratt\n", "time@0.3.34", "a name with a version"},
		{"owner,crate\ndtolnay,serde\n", "serde", ""},
		{"package,crate version\ntime,0.3.34\n", "time@0.3.34", ""},
		{"team,repo\nrust-lang,regex\n", "regex", "a name without an owner"},
		{"repo,version\no/a,1.0.0\n", "o/a", "ignored the version"},
		{"name,branch\nregex,dev\n", "regex", "ignored the ref"},
		{"repo,features\no/a,tls\n", "o/a", `ignored the column "features"`},
		{"notes,name\n#1 priority,serde\nlater,time\n", "serde time", "for a row"},
		{"#;name\n#1;serde\n\"#2\nsoon\";time\n\"# a; b\"\n# gone\n", "serde time", "for a row"},
		{"a\tb\tname\n\t#1\tserde\n", "serde", "for a row"},
		{"notes,name\n# by hand, as of May\nlater,time\n", "time", "for a comment"},
		{"name,notes\n#serde,gone\ntime,#1\n", "time", ""},
		{"owner,repo\n#o,a\no,b\n", "o/b", ""},
		{"notes,name\nTotal,serde\n", "serde", ""},
	} {
		r := read(t, "-", strings.NewReader(c.list), ListOptions{})
		warned := len(r.warnings) == 1 && c.warning != "" && strings.Contains(r.warnings[0], c.warning)
		if r.names() != c.want || r.errors != nil || !warned && (c.warning != "" || r.warnings != nil) {
			t.Errorf("%q gave %q, %q, %q", c.list, r.names(), r.errors, r.warnings)
		}
	}
}

func TestALabelDoesNotStandInForAnAddress(t *testing.T) {
	wantEach(t, read(t, "-", strings.NewReader("name,url\nserde,\n"), ListOptions{}).errors, `the column "url" is empty`)
}

func TestLimitsComeBeforeDecoding(t *testing.T) {
	// To split these lines would take minutes.
	long := strings.Repeat(`"a",`, 250_000) + "\n"
	wantEach(t, read(t, "-", strings.NewReader(long+long), ListOptions{}).errors, "line 1: the line is longer", "line 2: the line is longer")
	wantEach(t, read(t, "-", strings.NewReader("name,note\na,\"\n\","+long), ListOptions{}).errors, "line 2: the line is longer")
	dense := saved(t, "l.toml", strings.Repeat("[[x]]\n", 600_000))
	wantEach(t, read(t, dense, nil, ListOptions{}).errors, "over the limit of 524288; use a text list, or raise --max-subjects")
	_, overridesErr := ReadOverrides(dense, nil)
	_, endlessErr := ReadRustRepos(t.Context(), saved(t, "github.csv", "name,has_cargo_toml,has_cargo_lock\n"+strings.Repeat("x", 2<<20)), nil)
	wantEach(t, []string{overridesErr.Error(), endlessErr.Error()}, "too many keys", "longer than 1 MiB")
}
