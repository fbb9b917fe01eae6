package gitrepo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cratequake/internal/testenv"
)

func push(t *testing.T, url string, contents map[string]string) ([]File, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, contents)
	var files []File
	for name := range contents {
		files = append(files, File{Name: name, Source: filepath.Join(dir, name)})
	}
	return Push(t.Context(), url, "pages", "Publish", files)
}

func wantPush(t *testing.T, url string, contents map[string]string, changes int) {
	t.Helper()
	if changed, err := push(t, url, contents); err != nil || len(changed) != changes {
		t.Errorf("changed %v, %v; want %d changes", changed, err, changes)
	}
}

func (r repo) wantBranch(commits int, files string) {
	r.tb.Helper()
	r.git("fsck", "--strict")
	got := r.git("rev-list", "--count", "pages") + " " + strings.ReplaceAll(r.git("ls-tree", "-r", "--name-only", "pages"), "\n", " ")
	if want := fmt.Sprint(commits, " ", files); got != want {
		r.tb.Errorf("the branch has %q, want %q", got, want)
	}
}

func TestPush(t *testing.T) {
	root := t.TempDir()
	local, web := newRepo(t, root, "local", "--bare"), newRepo(t, root, "web", "--bare")
	for url, r := range map[string]repo{local.url(): local, serve(t, backend(t, root).ServeHTTP) + "/web": web} {
		wantPush(t, url, map[string]string{"a.js": "1", "a/b/c": "2", "a0": ""}, 3)
		wantPush(t, url, map[string]string{"a.js": "1", "a/b/c": "2"}, 0)
		wantPush(t, url, map[string]string{"a.js": "3", "a/d": "2", "a0": ""}, 2)
		r.wantBranch(2, "a.js a/b/c a/d a0")
		if got := r.git("show", "pages:a.js"); got != "3" {
			t.Errorf("a.js holds %q", got)
		}
		_, err := push(t, url, map[string]string{"a": "a file"})
		wantError(t, err, lasting, "in the way")
	}
}

func TestPushKeepsACommitThatCameFirst(t *testing.T) {
	for _, moment := range []string{"service=git-receive-pack", "/git-receive-pack"} {
		root := t.TempDir()
		r, git := newRepo(t, root, "r", "--bare"), backend(t, root)
		wantPush(t, r.url(), map[string]string{"old": "1"}, 1)
		var race sync.Once
		url := serve(t, func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.RequestURI, moment) {
				race.Do(func() { wantPush(t, r.url(), map[string]string{"theirs": "2"}, 1) })
			}
			git.ServeHTTP(w, request)
		})
		wantPush(t, url+"/r", map[string]string{"ours": "3"}, 1)
		r.wantBranch(3, "old ours theirs")
	}
}

func TestPushWhoseAnswerIsLost(t *testing.T) {
	root := t.TempDir()
	r, git := newRepo(t, root, "r", "--bare"), backend(t, root)
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			git.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		git.ServeHTTP(w, request)
	})
	wantPush(t, url+"/r", map[string]string{"f": "1"}, 1)
	r.wantBranch(1, "f")
}

func TestPushThatIsRefused(t *testing.T) {
	r := newRepo(t, t.TempDir(), "r", "--bare")
	must(t, os.Mkdir(r.dir+"/hooks", 0o755))
	must(t, os.WriteFile(r.dir+"/hooks/pre-receive", []byte("#!/bin/sh\nexit 1"), 0o755))
	_, err := push(t, r.url(), map[string]string{"f": "1"})
	wantError(t, err, lasting, "hook declined")
}

func TestPushesAtOnceAllArrive(t *testing.T) {
	r := newRepo(t, t.TempDir(), "r", "--bare")
	var pushers sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		pushers.Go(func() { wantPush(t, r.url(), map[string]string{name: name}, 1) })
	}
	pushers.Wait()
	r.wantBranch(4, "a b c d")
}
