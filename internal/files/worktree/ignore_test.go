package worktree

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

func TestIgnoredAgreesWithGit(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	names := []string{
		"a.env", "keep.env", "config/a.env", "config/b.rs", "config/deep/c.rs", "data", "sub/data/x", "sub/a.env", "sub/b.rs",
		"#x", "!x", "{a,b}", "a", "space ", "näme",
	}
	for _, rules := range []map[string]string{
		{".gitignore": "*.env\n!keep.env\n"},
		{".gitignore": "*.env\n!config\n!/sub/\n"},
		{".gitignore": "*\n!*/\n!*.rs\n"},
		{".gitignore": "config/\n!config/b.rs\ndata/\n"},
		{".gitignore": "config/*\n!config/b.rs\n/data\n"},
		{".gitignore": "config/**\n!config/b.rs\n**/data/x\n"},
		{".gitignore": "config/**/c.rs\n[!k]*.env\n"},
		{".gitignore": "\ufeff*.env\r\ndata  \r\n"},
		{".gitignore": "#x\n\\!x\n{a,b}\nspace\\ \nn*me\n[\n"},
		{".gitignore": "*.env", "sub/.gitignore": "!a.env\n/b.rs\n"},
		{".git/info/exclude": "*.env\n", ".gitignore": "!keep.env\n"},
		{".git/config": "[core]\nexcludesFile = mine\n", "mine": "*.rs\n"},
	} {
		top := t.TempDir()
		testenv.Git(t, top, "init", "-q", "--template=")
		testenv.WriteFiles(t, top, rules)
		for _, name := range names {
			testenv.WriteFiles(t, top, map[string]string{name: ""})
		}
		testenv.Git(t, top, "add", "-f", "config/deep/c.rs")
		ignored := strings.Split(testenv.Git(t, top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard"), "\x00")
		found, _ := Find(filepath.Join(top, "sub"))
		files := found.Files(t.Context())
		for _, name := range names {
			if want := slices.Contains(ignored, name); files.Ignored(name, false) != want {
				t.Errorf("with %q, want %q ignored: %t", rules, name, want)
			}
		}
	}
}

func TestTheUsersOwnIgnoreFileCounts(t *testing.T) {
	top, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	testenv.Git(t, top, "init", "-q")
	found, _ := At(top)
	testenv.WriteFiles(t, home, map[string]string{".config/git/ignore": "usual\n"})
	if !found.Files(t.Context()).Ignored("usual", false) {
		t.Error("the default file does not count")
	}
	testenv.WriteFiles(t, home, map[string]string{".gitconfig": "[core]\nexcludesfile = ~/mine\n", "mine": "chosen\n"})
	if files := found.Files(t.Context()); !files.Ignored("chosen", false) || files.Ignored("usual", false) {
		t.Error("core.excludesFile does not take its place")
	}
}
