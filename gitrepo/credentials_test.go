package gitrepo

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func setGitConfig(t *testing.T, key, value string) {
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", key)
	t.Setenv("GIT_CONFIG_VALUE_0", value)
}

func TestPrivateRepositoryOverHTTP(t *testing.T) {
	const secret = "open-sesame-1234"
	root := t.TempDir()
	head, git := newRepo(t, root, "r").commit(nil), backend(t, root)
	var logins atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, given := r.BasicAuth()
		if given {
			logins.Add(1)
		}
		if password != secret {
			http.Error(w, "bad password "+password, http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	withPassword := func(password string) string { return strings.Replace(server, "://", "://me:"+password+"@", 1) + "/r" }
	m := newMirrors(t)

	t.Run("token for another host, and no prompt", func(t *testing.T) {
		asker := filepath.Join(t.TempDir(), "ask")
		must(t, os.WriteFile(asker, []byte("#!/bin/sh\necho "+secret), 0o755))
		t.Setenv("GIT_ASKPASS", asker)
		setGitConfig(t, "core.askPass", asker)
		t.Setenv("GITHUB_TOKEN", secret)
		_, err := m.Pin(t.Context(), server+"/r", "")
		wantError(t, err, lasting, "denies access")
		if logins.Load() > 0 {
			t.Error("the server was sent a credential")
		}
	})
	t.Run("token", func(t *testing.T) {
		t.Setenv("GITHUB_TOKEN", secret)
		t.Setenv("GITHUB_API_URL", server+"/api/v3")
		wantPin(t, m, server+"/r", "", head)
	})
	t.Run("helper after a stale token", func(t *testing.T) {
		t.Setenv("GITHUB_TOKEN", "stale")
		t.Setenv("GITHUB_API_URL", server)
		setGitConfig(t, "credential."+server+".helper", "!f() { echo username=me; echo password="+secret+"; }; f")
		wantPin(t, m, server+"/r", "", head)
	})
	t.Run("in the address", func(t *testing.T) {
		wantPin(t, m, withPassword(secret), "", head)
		for _, url := range []string{withPassword("wrong"), withPassword("wrong%zz")} {
			if _, err := m.Pin(t.Context(), url, ""); err == nil || strings.Contains(err.Error(), "wrong") {
				t.Errorf("got %v", err)
			}
		}
	})

	if entries, _ := os.ReadDir(m.Dir); len(entries) != 2 {
		t.Errorf("want one mirror and its lock, got %v", entries)
	}
	must(t, filepath.WalkDir(m.Dir, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(path+string(text), secret) {
			t.Errorf("%s holds the password", path)
		}
		return err
	}))
}

func TestTokenGoesOnlyToItsIssuer(t *testing.T) {
	const enterprise = "https://git.invalid:443/api/v3"
	t.Setenv("GH_TOKEN", "of the CLI")
	for _, c := range []struct{ api, token, url, want string }{
		{"", "own", "https://github.com/a/b", "own"},
		{"https://api.github.com/", "own", "https://GitHub.com:443/a/b", "own"},
		{"", "", "https://github.com/a/b", "of the CLI"},
		{"", "own", "http://github.com/a/b", ""},
		{"", "own", "https://github.com:8443/a/b", ""},
		{"", "own", "https://github.com.invalid/a/b", ""},
		{"", "own", "https://github.com@host.invalid/a", ""},
		{enterprise, "own", "https://git.invalid/a/b", "own"},
		{enterprise, "own", "https://api.git.invalid/a/b", ""},
		{enterprise, "own", "https://github.com/a/b", "of the CLI"},
		{enterprise, "", "https://git.invalid/a/b", ""},
	} {
		t.Setenv("GITHUB_API_URL", c.api)
		t.Setenv("GITHUB_TOKEN", c.token)
		if got := mustParse(t, c.url).token(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestInsteadOf(t *testing.T) {
	root := t.TempDir()
	head := newRepo(t, root, "r").commit(nil)
	server := serve(t, http.NotFound)
	setGitConfig(t, "url.file://"+root+"/.insteadOf", server+"/")
	wantPin(t, newMirrors(t), server+"/r", "", head)
}
