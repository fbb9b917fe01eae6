package gitrepo

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestExportedGitDir(t *testing.T) {
	root := t.TempDir()
	r, inner, m := newRepo(t, root, "r"), newRepo(t, root, "inner"), newMirrors(t)
	innerHead := inner.commit(map[string]string{"f": ""})
	first := r.commit(map[string]string{"src/lib.rs": ""})
	r.git("tag", "-a", "v1.9.0", "-m", "Release")
	r.addSubmodule("sub", "../inner", innerHead)
	r.commit(nil)
	r.git("tag", "-a", "v1.10.0", "-m", "Release")
	head := r.commit(map[string]string{"README": ""})
	r.git("branch", "another")

	for commit, answers := range map[string]map[string]string{
		first: {"rev-parse HEAD": first, "rev-parse --abbrev-ref HEAD": "HEAD", "describe": "v1.9.0"},
		head: {
			"rev-parse HEAD": head, "symbolic-ref HEAD": "refs/heads/main", "describe --dirty": "v1.10.0", "log --format=%s": "Change",
			"status --porcelain": "", "remote": "", "-C sub rev-parse HEAD": innerHead,
		},
	} {
		copied := repo{t, filepath.Join(t.TempDir(), "copy")}
		must(t, m.Export(t.Context(), r.url(), commit, copied.dir, ExportOptions{GitDir: true, MaxFiles: 4}))
		for question, want := range answers {
			if got := copied.git(strings.Fields(question)...); got != want {
				t.Errorf("git %s: got %q, want %q", question, got, want)
			}
		}
	}
}
