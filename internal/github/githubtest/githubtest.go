// Package githubtest plays GitHub's API on loopback, for pull requests, comments, teams and commits.
package githubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Server is one GitHub. Pull requests are named OWNER/REPO#N, and all repositories share their commits.
type Server struct {
	// URL is the value for GITHUB_API_URL.
	URL string

	mu       sync.Mutex
	heads    map[string]string
	comments []*posted
	teams    map[string][]string
	// now is the server's clock, which only Advance moves.
	now     time.Time
	parents map[string][]string
	logins  map[string]string
	routes  *http.ServeMux
}

// New starts a server that ends with the test.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{heads: map[string]string{}, parents: map[string][]string{}, logins: map[string]string{}, routes: http.NewServeMux()}
	s.teams, s.now = map[string][]string{}, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	s.routes.HandleFunc("GET /user", s.user)
	s.routes.HandleFunc("POST /graphql", s.graphQL)
	s.routes.HandleFunc("GET /repos/{owner}/{repo}/pulls/{number}", s.withPullRequest(s.pull))
	s.routes.HandleFunc("GET /repos/{owner}/{repo}/issues/{number}/comments", s.withPullRequest(s.listComments))
	s.routes.HandleFunc("POST /repos/{owner}/{repo}/issues/{number}/comments", s.withPullRequest(s.postComment))
	s.routes.HandleFunc("GET /repos/{owner}/{repo}/issues/comments", s.listAllComments)
	s.routes.HandleFunc("GET /orgs/{org}/teams/{team}", s.team)
	s.routes.HandleFunc("GET /orgs/{org}/teams/{team}/memberships/{login}", s.membership)
	s.routes.HandleFunc("PATCH /repos/{owner}/{repo}/issues/comments/{id}", s.editComment)
	s.routes.HandleFunc("GET /repos/{owner}/{repo}/git/commits/{sha}", s.commit)
	s.routes.HandleFunc("GET /repos/{owner}/{repo}/compare/{range}", s.compare)
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SHA makes a commit hash from a label.
func SHA(label string) string { return fmt.Sprintf("%.20x", sha256.Sum256([]byte(label))) }

// AddToken lets a token act as login. A login that ends in "[bot]" is an app's, like the token of GitHub Actions.
// With no login, the token has expired.
func (s *Server) AddToken(token, login string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logins[token] = login
}

// SetTeam makes ORG/TEAM a team of those members. One whose login ends in "?" is only invited.
func (s *Server) SetTeam(team string, members ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.teams[team] = members
}

// SetHead opens a pull request, or moves it to a new commit.
func (s *Server) SetHead(pr, head string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heads[pr] = head
}

// AddCommit records a commit and its parents.
func (s *Server) AddCommit(sha string, parents ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parents[sha] = parents
}

// AddTryBuild pushes to a pull request, opening it if need be, and has bors report that end, its merge onto start, was built.
func (s *Server) AddTryBuild(pr, start, end string) {
	head := SHA("head of " + end)
	s.SetHead(pr, head)
	s.AddCommit(end, start, head)
	s.AddComment(pr, "rust-bors[bot]", TryBuildComment(end))
}

// TryBuildComment is what bors writes when a try build has finished.
func TryBuildComment(merge string) string {
	return fmt.Sprintf(":sunny: Try build successful\n<!-- homu: {\"type\":\"TryBuildCompleted\",\"merge_sha\":%q} -->", merge)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	needsLogin := r.Header.Get("Authorization") != "" || r.Method != http.MethodGet || r.URL.Path == "/user"
	if needsLogin && s.login(r) == "" {
		refuse(w, http.StatusUnauthorized, "Bad credentials")
		return
	}
	s.routes.ServeHTTP(w, r)
}

func (s *Server) login(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return s.logins[token]
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": message})
}

func page(w http.ResponseWriter, r *http.Request, all []object) []object {
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	number, _ := strconv.Atoi(r.FormValue("page"))
	if size <= 0 {
		size = 30
	}
	size, number = min(size, 100), max(number, 1)
	if number*size < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?per_page=%d&page=%d>; rel="next"`, r.Host, r.URL.Path, size, number+1))
	}
	return append([]object{}, all[min((number-1)*size, len(all)):min(number*size, len(all))]...)
}

func (s *Server) user(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(s.login(r), "[bot]") {
		refuse(w, http.StatusForbidden, "Resource not accessible by integration")
		return
	}
	reply(w, http.StatusOK, object{"login": s.login(r)})
}

func (s *Server) team(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.teams[r.PathValue("org")+"/"+r.PathValue("team")]; !ok {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, http.StatusOK, object{"slug": r.PathValue("team")})
}

func (s *Server) membership(w http.ResponseWriter, r *http.Request) {
	switch members := s.teams[r.PathValue("org")+"/"+r.PathValue("team")]; {
	case slices.Contains(members, r.PathValue("login")):
		reply(w, http.StatusOK, object{"state": "active", "role": "member"})
	case slices.Contains(members, r.PathValue("login")+"?"):
		reply(w, http.StatusOK, object{"state": "pending", "role": "member"})
	default:
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

func (s *Server) withPullRequest(handle func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pr := r.PathValue("owner") + "/" + r.PathValue("repo") + "#" + r.PathValue("number")
		if _, ok := s.heads[pr]; !ok {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		handle(w, r, pr)
	}
}

func (s *Server) pull(w http.ResponseWriter, _ *http.Request, pr string) {
	reply(w, http.StatusOK, object{"head": object{"sha": s.heads[pr]}})
}

func (s *Server) commitObject(sha string) object {
	parents := []object{}
	for _, parent := range s.parents[sha] {
		parents = append(parents, object{"sha": parent})
	}
	return object{"sha": sha, "parents": parents}
}

func (s *Server) commit(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.parents[r.PathValue("sha")]; !ok {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	reply(w, http.StatusOK, s.commitObject(r.PathValue("sha")))
}

// history lists a commit and its ancestors, oldest first, without those already seen.
func (s *Server) history(sha string, seen map[string]bool) (commits []object) {
	if seen[sha] {
		return nil
	}
	seen[sha] = true
	for _, parent := range s.parents[sha] {
		commits = slices.Concat(commits, s.history(parent, seen))
	}
	return append(commits, s.commitObject(sha))
}

func (s *Server) compare(w http.ResponseWriter, r *http.Request) {
	base, head, _ := strings.Cut(r.PathValue("range"), "...")
	_, hasBase := s.parents[base]
	if _, hasHead := s.parents[head]; !hasBase || !hasHead {
		refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	seen := map[string]bool{}
	s.history(base, seen)
	commits := s.history(head, seen)
	reply(w, http.StatusOK, object{"total_commits": len(commits), "commits": page(w, r, commits)})
}
