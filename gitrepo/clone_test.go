package gitrepo

import (
	"testing"

	"cratequake/internal/github/githubtest"
)

func TestCloneHasHistoryRefsAndLockedCommits(t *testing.T) {
	root := t.TempDir()
	r, server := newRepo(t, root, "o/lib"), newGitHub(t, root)
	first := r.commit(map[string]string{"f": "1"})
	r.git("tag", "-am", "One", "v1")
	inPull := r.commit(map[string]string{"f": "2"})
	r.git("update-ref", "refs/pull/1/head", r.commit(nil))
	r.git("reset", "-q", "--hard", first)
	head := r.commit(map[string]string{"f": "3"})

	clone := repo{t, t.TempDir()}
	revisions := []string{inPull, githubtest.SHA("gone"), "abc123"}
	must(t, CloneDependency(t.Context(), server.URL+"/o/lib", clone.dir, CloneOptions{Revisions: revisions}))
	clone.git("fsck", "--strict")
	for name, want := range map[string]string{"HEAD": head, "main~1": first, "v1^{}": first, inPull + "^{commit}": inPull} {
		if got := clone.git("rev-parse", name); got != want {
			t.Errorf("%s is %s, not %s", name, got, want)
		}
	}
}

func TestWhoseDependenciesGetCredentials(t *testing.T) {
	root := t.TempDir()
	private, server := newRepo(t, root, "us/private"), newGitHub(t, root)
	private.commit(nil)
	t.Setenv("GITHUB_TOKEN", token)
	for dependent, trusted := range map[string]bool{
		server.URL + "/us/app": true, "/home/me/app": true,
		server.URL + "/them/app": false, "https://host.invalid/us/app": false, "": false,
	} {
		err := CloneDependency(t.Context(), server.URL+"/us/private", t.TempDir(), CloneOptions{Dependent: dependent})
		if trusted {
			must(t, err)
		} else {
			wantError(t, err, lasting, "credentials are not sent")
		}
	}
	err := CloneDependency(t.Context(), private.url(), t.TempDir(), CloneOptions{Dependent: "/home/me/app"})
	wantError(t, err, lasting, "on this machine")
}
