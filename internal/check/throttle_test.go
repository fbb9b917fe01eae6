package check_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// The server turns away every anonymous download, in each of GitHub's ways, and the hundredth even with the token.
// Every tenth repository regresses, and has its code in another owner's submodule.
func TestRepositoriesBehindAThrottleAllGetVerdicts(t *testing.T) {
	const token, regressing = "token-of-the-user", "// regresses"
	repositories := 200
	if testing.Short() {
		repositories = 20
	}
	root := t.TempDir()
	manifest := "[package]\nname = \"demo\"\nversion = \"0.1.0\"\n"
	testenv.Commit(t, filepath.Join(root, "plain"), map[string]string{"Cargo.toml": manifest, "src/lib.rs": "// fine"})
	code := testenv.Commit(t, filepath.Join(root, "them/code"), map[string]string{"lib.rs": regressing})
	outer := filepath.Join(root, "outer")
	gitmodules := "[submodule \"s\"]\npath = src\nurl = ../../them/code\n"
	testenv.Commit(t, outer, map[string]string{"Cargo.toml": manifest, ".gitmodules": gitmodules})
	testenv.Git(t, outer, "update-index", "--add", "--cacheinfo", "160000,"+code+",src")
	testenv.Git(t, outer, "commit", "-qm", "Add the code")

	server, downloads := githubtest.NewGitServer(t, root, token), 0
	server.SetThrottle(func(r githubtest.GitRequest) githubtest.Throttle {
		if r.Method == http.MethodPost {
			if downloads++; downloads == 100 {
				return githubtest.TooManyRequests
			}
		}
		return githubtest.Anonymous(githubtest.Throttles[downloads%len(githubtest.Throttles)])(r)
	})
	t.Setenv("GITHUB_API_URL", server.URL)
	t.Setenv("GITHUB_TOKEN", token)
	checker := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
		switch build.Code {
		case "":
			return checktest.Fails(checktest.Library, "E0583"), nil
		case regressing:
			return checktest.Regresses(build)
		}
		return checktest.Passes(), nil
	}}).checker()

	must(t, os.Mkdir(filepath.Join(root, "us"), 0o755))
	var group errgroup.Group
	group.SetLimit(4)
	for n := range repositories {
		name, source, want := fmt.Sprint("us/repo-", n), "plain", results.Unchanged
		if n%10 == 9 {
			source, want = "outer", results.Regressed
		}
		must(t, os.Symlink(filepath.Join(root, source), filepath.Join(root, name)))
		group.Go(func() error {
			job := check.Job{Subject: subject.Subject{Kind: subject.Repository, URL: server.URL + "/" + name}}
			record, err := checker.Check(t.Context(), job, nil)
			if record.Result.Verdict != want || record.Retry {
				t.Errorf("%s: want %s, got %+v", name, want, record.Result)
			}
			return err
		})
	}
	must(t, group.Wait())
}
