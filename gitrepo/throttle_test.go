package gitrepo

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cratequake/internal/github/githubtest"
	"cratequake/internal/text/plainlog"
)

const token = "token-of-the-user"

// newGitHub plays the server that issued token, which is not set yet.
func newGitHub(t *testing.T, root string) *githubtest.GitServer {
	server := githubtest.NewGitServer(t, root, token)
	t.Setenv("GITHUB_API_URL", server.URL)
	t.Cleanup(hostPauses.Clear)
	return server
}

func TestGitHubGetsItsTokenFirst(t *testing.T) {
	root := t.TempDir()
	head, server := newRepo(t, root, "o/r").commit(nil), newGitHub(t, root)
	newRepo(t, root, "o/private").commit(nil)
	t.Setenv("GITHUB_TOKEN", token)
	wantPin(t, newMirrors(t), server.URL+"/o/r", "", head)
	_, err := newMirrors(t).Pin(t.Context(), server.URL+"/o/deleted", "")
	wantError(t, err, lasting, "does not exist")
	requests := server.Requests()
	if len(requests) != 3 || slices.ContainsFunc(requests, func(r githubtest.GitRequest) bool { return !r.HasToken }) {
		t.Errorf("got %+v", requests)
	}

	t.Setenv("GITHUB_TOKEN", "expired")
	wantPin(t, newMirrors(t), server.URL+"/o/r", "", head)
	_, err = newMirrors(t).Pin(t.Context(), server.URL+"/o/private", "")
	wantError(t, err, transient, "refused the token")
}

func TestTokenDoesNotFollowARedirectToAnotherServer(t *testing.T) {
	root := t.TempDir()
	head, other := newRepo(t, root, "r").commit(nil), githubtest.NewGitServer(t, root, token)
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.RequestURI, http.StatusFound)
	})
	t.Setenv("GITHUB_API_URL", issuer)
	t.Setenv("GITHUB_TOKEN", token)
	wantPin(t, newMirrors(t), issuer+"/r", "", head)
	if requests := other.Requests(); slices.ContainsFunc(requests, func(r githubtest.GitRequest) bool { return r.HasToken }) {
		t.Errorf("got %+v", requests)
	}
}

func TestThrottledSubmoduleIsNeverLeftEmpty(t *testing.T) {
	root := t.TempDir()
	files := map[string]string{"lib/f": "theirs"}
	lib, app := newRepo(t, root, "them/lib").commit(map[string]string{"f": "theirs"}), newRepo(t, root, "us/app")
	app.addSubmodule("lib", "../../them/lib", lib)
	head := app.commit(nil)
	for _, how := range githubtest.Throttles {
		t.Run(string(how), func(t *testing.T) {
			server := newGitHub(t, root)
			throttleLib := func(times int) {
				server.SetThrottle(func(r githubtest.GitRequest) githubtest.Throttle {
					if r.Repository != "them/lib" || githubtest.Anonymous(how)(r) == "" || times == 0 {
						return ""
					}
					times--
					return how
				})
			}
			throttleLib(attempts)
			wantExport(t, newMirrors(t), server.URL+"/us/app", head, files)

			throttleLib(-1)
			t.Setenv("GITHUB_TOKEN", token)
			wantExport(t, newMirrors(t), server.URL+"/us/app", head, files)

			t.Setenv("GITHUB_TOKEN", "")
			pauseOf(mustParse(t, server.URL)).total = patience
			_, err := newMirrors(t).Pin(t.Context(), server.URL+"/them/lib", "")
			wantError(t, err, transient, "set GITHUB_TOKEN")
		})
	}
}

func mustParse(t *testing.T, url string) address {
	a, err := parseAddress(url)
	must(t, err)
	return a
}

func TestLastingThrottleOfASubmoduleFailsTheExportAndSparesTheHost(t *testing.T) {
	root := t.TempDir()
	lib, app, git := newRepo(t, root, "them/lib").commit(nil), newRepo(t, root, "us/app"), backend(t, root)
	app.addSubmodule("lib", "../../them/lib", lib)
	head := app.commit(nil)
	var requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); strings.HasPrefix(r.URL.Path, "/us/") {
			git.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", time.Now().Add(24*time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusForbidden)
	})
	t.Cleanup(hostPauses.Clear)
	wantError(t, newMirrors(t).Export(t.Context(), server+"/us/app", head, t.TempDir(), ExportOptions{}), transient, "is throttled")
	before := requests.Load()
	_, err := newMirrors(t).Pin(t.Context(), server+"/us/app", "")
	if wantError(t, err, transient, "is throttled"); requests.Load() != before {
		t.Error("the host was asked again during its pause")
	}
}

func TestUnknownServerThatListsAndThenRefusesIsNotTakenForPrivate(t *testing.T) {
	root := t.TempDir()
	newRepo(t, root, "r").commit(nil)
	server := githubtest.NewGitServer(t, root, token)
	server.SetThrottle(githubtest.Anonymous(githubtest.Unauthorized))
	_, err := newMirrors(t).Pin(t.Context(), server.URL+"/r", "")
	wantError(t, err, transient, "refuses the download")
}

func TestHelperIsAskedWhenAnonymousDownloadsAreThrottled(t *testing.T) {
	root := t.TempDir()
	head, server := newRepo(t, root, "r").commit(nil), newGitHub(t, root)
	server.SetThrottle(githubtest.Anonymous(githubtest.ErrorLine))
	setGitConfig(t, "credential.helper", "!f() { echo username=me; echo password="+token+"; }; f")
	m := newMirrors(t)
	m.Log = plainlog.New(func(text string) { t.Error(text) })
	wantPin(t, m, server.URL+"/r", "", head)
}

func TestRequestsThatAreThrottledTogetherShareOnePause(t *testing.T) {
	const clones = 8
	root := t.TempDir()
	newRepo(t, root, "r").commit(nil)
	git, arrived, allHere := backend(t, root), new(atomic.Int32), make(chan struct{})
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		nth := arrived.Add(1)
		if nth > clones {
			git.ServeHTTP(w, r)
			return
		}
		if nth == clones {
			close(allHere)
		}
		<-allHere
		w.WriteHeader(http.StatusTooManyRequests)
	})
	var pauses atomic.Int32
	var group errgroup.Group
	for range clones {
		m := newMirrors(t)
		m.Log = plainlog.New(func(string) { pauses.Add(1) })
		group.Go(func() error {
			_, err := m.Pin(t.Context(), server+"/r", "")
			return err
		})
	}
	if err := group.Wait(); err != nil || pauses.Load() != 1 {
		t.Errorf("got %d pauses, %v", pauses.Load(), err)
	}
}

func TestPausesGrowUntilTheHostServesAgain(t *testing.T) {
	var p hostPause
	next := func() time.Duration {
		p.until = time.Time{}
		pause, _ := p.begin(p.round, throttleError{})
		return pause
	}
	first, second, third := next(), next(), next()
	p.served(p.round)
	if again := next(); second <= first || third <= second || again >= second {
		t.Error(first, second, third, again)
	}
}
