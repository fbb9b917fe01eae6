package githubtest

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Throttle is a way in which GitHub turns a download away.
type Throttle string

// The throttles. The first two strike after the refs have been listed.
const (
	ErrorLine       Throttle = "an ERR line"
	Unauthorized    Throttle = "401 on the POST"
	TooManyRequests Throttle = "429"
	Forbidden       Throttle = "403 with a message"
)

// Throttles lists them all.
var Throttles = []Throttle{ErrorLine, Unauthorized, TooManyRequests, Forbidden}

// GitRequest is a request to a GitServer.
type GitRequest struct {
	Method, Repository string
	HasToken           bool
}

// GitServer serves the repositories in a folder as GitHub does, through git's own HTTP backend.
// Those with "private" in their path need the token.
type GitServer struct {
	// URL is the start of each repository's address. As GITHUB_API_URL, it makes this the server that issued GITHUB_TOKEN.
	URL string

	token    string
	git      http.Handler
	mu       sync.Mutex
	throttle func(GitRequest) Throttle
	requests []GitRequest
}

// NewGitServer starts a server that ends with the test.
func NewGitServer(tb testing.TB, root, token string) *GitServer {
	tb.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		tb.Fatal(err)
	}
	s := &GitServer{token: token, git: &cgi.Handler{
		Path: git, Args: []string{"-c", "uploadpack.allowAnySHA1InWant=true", "http-backend"}, Stderr: tb.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SetThrottle has choose, which is called for one request at a time, say how to turn it away. The empty Throttle lets it pass.
func (s *GitServer) SetThrottle(choose func(GitRequest) Throttle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle = choose
}

// Anonymous throttles every download that has no token, in one way.
func Anonymous(how Throttle) func(GitRequest) Throttle {
	return func(r GitRequest) Throttle {
		if r.HasToken || r.Method == http.MethodGet {
			return ""
		}
		return how
	}
}

// Requests returns those since the last call.
func (s *GitServer) Requests() (since []GitRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	since, s.requests = s.requests, nil
	return since
}

func (s *GitServer) admit(request GitRequest) Throttle {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if s.throttle == nil {
		return ""
	}
	return s.throttle(request)
}

func (s *GitServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const limiting = "GitHub is temporarily limiting some unauthenticated downloads to protect the stability of the platform. " +
		"Please retry later or authenticate."
	_, password, given := r.BasicAuth()
	repository := strings.TrimSuffix(strings.TrimSuffix(r.URL.Path[1:], "/info/refs"), "/git-upload-pack")
	switch how := s.admit(GitRequest{r.Method, repository, given && password == s.token}); {
	case given && password != s.token, !given && strings.Contains(repository, "private"), how == Unauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		w.WriteHeader(http.StatusUnauthorized)
	case how == ErrorLine:
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		_, _ = fmt.Fprintf(w, "%04xERR %s\n", len("0000ERR \n"+limiting), limiting)
	case how == TooManyRequests:
		w.WriteHeader(http.StatusTooManyRequests)
	case how == Forbidden:
		w.Header().Set("X-GitHub-Edge-Message", limiting)
		w.WriteHeader(http.StatusForbidden)
	default:
		s.git.ServeHTTP(w, r)
	}
}
