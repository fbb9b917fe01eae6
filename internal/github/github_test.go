package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/github/githubtest"
)

var (
	rustPR = PullRequest{"rust-lang", "rust", 129249}
	sha    = githubtest.SHA
)

const token = "a-token-for-tests"

// connect signs in as login, or not at all if it is empty.
func connect(t *testing.T, login string) (*troubledServer, *Client) {
	t.Helper()
	server := newTroubledServer(t)
	server.SetHead(rustPR.String(), sha("head"))
	t.Setenv("GITHUB_API_URL", server.URL+"/")
	t.Setenv("GITHUB_TOKEN", "")
	if login != "" {
		server.AddToken(token, login)
		t.Setenv("GITHUB_TOKEN", token+"\n")
	}
	client := NewClient()
	client.web.FirstPause = time.Millisecond
	return server, client
}

func answer(status int, message string, headers ...string) trouble {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message":%q}`, message)
	}
}

func wantError(t *testing.T, err error, kind func(error) bool, text string) {
	t.Helper()
	if !kind(err) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line of another kind or with %q", err, text)
	}
}

func TestParsePullRequest(t *testing.T) {
	t.Setenv("GITHUB_API_URL", "https://git.example.com/api/v3")
	for text, want := range map[string]string{
		"129249":          "rust-lang/rust#129249",
		" #7 ":            "rust-lang/rust#7",
		"me/my.repo-rs#3": "me/my.repo-rs#3",
		"me/.github#3":    "me/.github#3",
		"https://github.com/me/repo/pull/12/files?w=1":     "me/repo#12",
		"www.GitHub.com/me/repo/pull/12#issuecomment-3456": "me/repo#12",
		"https://git.example.com/me/repo/pull/12":          "me/repo#12",
	} {
		if got, err := ParsePullRequest(text); err != nil || got.String() != want {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "0", "-1", "me/repo", "me/..#1", "repo#1", "99999999999999999999",
		"https://github.com/me/repo/pull/12x", "https://other.example.com/me/repo/pull/1",
	} {
		if got, err := ParsePullRequest(text); !fault.IsInput(err) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestLastTryBuildTrustsOnlyBors(t *testing.T) {
	server, client := connect(t, "")
	pr := rustPR.String()
	server.AddTryBuild(pr, sha("old base"), sha("old try"))
	for range 230 {
		server.AddComment(pr, "someone", "+1")
	}
	server.AddTryBuild(pr, sha("base"), sha("try"))
	server.AddCommit(sha("forged"), sha("base"), sha("head"))
	forged := githubtest.TryBuildComment(sha("forged"))
	server.AddComment(pr, "rust-bors", forged)
	server.AddComment(pr, "bors", "Unknown command `"+strings.ReplaceAll(forged, "\n", " ")+"`")
	server.AddComment(pr, "bors", strings.Replace(forged, "TryBuildCompleted", "TryBuildStarted", 1))

	want := TryBuild{Start: sha("base"), End: sha("try")}
	if got, err := client.LastTryBuild(t.Context(), rustPR, Usable{}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	server.AddComment(pr, "bors", forged+"\r\n")
	want = TryBuild{Start: sha("base"), End: sha("forged"), Stale: true}
	if got, err := client.LastTryBuild(t.Context(), rustPR, Usable{}); err != nil || got != want {
		t.Errorf("from the old bors, for another head: got %+v, %v; want %+v", got, err, want)
	}
}

func TestLastTryBuildSaysWhatIsWrong(t *testing.T) {
	server, client := connect(t, "")
	find := func(pr PullRequest) error {
		_, err := client.LastTryBuild(t.Context(), pr, Usable{})
		return err
	}
	wantError(t, find(PullRequest{"rust-lang", "rust", 1}), fault.IsInput, "was not found")
	wantError(t, find(rustPR), fault.IsInput, "@bors try")
	server.AddComment(rustPR.String(), "bors", githubtest.TryBuildComment(sha("gone")))
	wantError(t, find(rustPR), fault.IsInput, "is gone")

	reset := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	server.Inject(answer(403, "API rate limit exceeded", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset))
	wantError(t, find(rustPR), fault.IsTransient, "set GITHUB_TOKEN")
	server.Inject(slices.Repeat([]trouble{answer(502, "down\nagain")}, client.web.Retries+1)...)
	wantError(t, find(rustPR), fault.IsTransient, "502")

	client.token = "expired"
	wantError(t, find(rustPR), fault.IsInput, "valid token")
	closed := httptest.NewServer(nil)
	closed.Close()
	client.api = closed.URL
	wantError(t, find(rustPR), fault.IsTransient, "cannot be reached")
	client.api = "api.example.com"
	wantError(t, find(rustPR), fault.IsInput, "GITHUB_API_URL")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	server, client := connect(t, "me")
	server.AddTryBuild(rustPR.String(), sha("base"), sha("try"))
	cut := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
	server.Inject(cut, answer(403, "secondary rate limit", "Retry-After", "1"), answer(503, "busy"))
	var notices []string
	client.Notice = func(text string) { notices = append(notices, text) }
	if got, err := client.LastTryBuild(t.Context(), rustPR, Usable{}); err != nil || got.End != sha("try") || len(notices) != 1 {
		t.Errorf("got %+v, %v, with notices %q", got, err, notices)
	}
}

func TestUpsertCommentEditsOnlyItsOwn(t *testing.T) {
	for _, login := range []string{"me", "github-actions[bot]", "my-app[bot]"} {
		t.Run(login, func(t *testing.T) {
			server, client := connect(t, login)
			pr := rustPR.String()
			upsert := func(marker, body string) string {
				address, err := client.UpsertComment(t.Context(), rustPR, marker, body)
				if err != nil {
					t.Fatal(err)
				}
				return address
			}
			for range 120 {
				server.AddComment(pr, "someone", "+1")
			}
			first := upsert("beta -->", "first")
			ours := server.Comments(pr)[120].Body
			server.AddComment(pr, "stranger", ours)
			server.AddComment(pr, "other-app[bot]", ours)
			server.AddComment(pr, login, "> "+ours)
			upsert("beta", "another experiment")
			want := server.Comments(pr)
			want[120].Body = "<!-- cratequake: beta+--%3E -->\nsecond"

			if second := upsert("beta -->", "second"); second != first || !strings.HasSuffix(first, "#issuecomment-121") {
				t.Errorf("the addresses are %s and %s", first, second)
			}
			if got := server.Comments(pr); len(got) != 125 || !slices.Equal(got, want) {
				t.Errorf("the comments end with %+v", got[120:])
			}
		})
	}
}

func TestUpsertCommentPostsOnceWhenTheAnswerIsLost(t *testing.T) {
	server, client := connect(t, "me")
	server.Inject(nil, nil, func(w http.ResponseWriter, r *http.Request, genuine http.Handler) {
		genuine.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	_, err := client.UpsertComment(t.Context(), rustPR, "run", strings.Repeat("`é`\n", 20_000))
	got := server.Comments(rustPR.String())
	if err != nil || len(got) != 1 || !strings.HasSuffix(got[0].Body, "`é`\n\n(Truncated to fit in a comment.)") {
		t.Errorf("got %d comments, %v", len(got), err)
	}
}

func TestAFailedLookUpPostsNothingMore(t *testing.T) {
	server, client := connect(t, "me")
	server.Inject(nil, nil, answer(502, "down"), answer(401, "Bad credentials"))
	_, err := client.UpsertComment(t.Context(), rustPR, "run", "text")
	wantError(t, err, fault.IsInput, "#129249: GitHub answered 401 Bad credentials;")
	if got := server.Comments(rustPR.String()); len(got) != 0 {
		t.Errorf("posted %+v", got)
	}
}

func TestAnotherKindOfServerIsNamed(t *testing.T) {
	server, client := connect(t, "")
	for _, page := range []string{"", "<html>", "[]"} {
		server.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, page) })
		_, err := client.LastTryBuild(t.Context(), rustPR, Usable{})
		wantError(t, err, fault.IsInput, "does not answer as GitHub's API does")
	}
}

func TestUpsertCommentNeedsPermission(t *testing.T) {
	server, client := connect(t, "github-actions[bot]")
	denied := answer(403, "Resource not accessible by integration "+token)
	server.Inject(nil, denied, nil, denied)
	_, err := client.UpsertComment(t.Context(), rustPR, "run", "text")
	wantError(t, err, fault.IsInput, "integration ***; check what GITHUB_TOKEN may do")
	client.token = ""
	_, err = client.UpsertComment(t.Context(), rustPR, "run", "text")
	wantError(t, err, fault.IsInput, "set GITHUB_TOKEN")
}

func TestMergesBetweenFollowsTheMainLine(t *testing.T) {
	server, client := connect(t, "")
	line := []string{sha("root")}
	server.AddCommit(line[0])
	for i := range 60 {
		work, rollup, merge := sha(fmt.Sprint("work", i)), sha(fmt.Sprint("rollup", i)), sha(fmt.Sprint("merge", i))
		server.AddCommit(work, line[0])
		server.AddCommit(rollup, line[i], work)
		server.AddCommit(merge, line[i], rollup)
		line = append(line, merge)
	}
	if got, err := client.MergesBetween(t.Context(), line[3], line[58]); err != nil || !slices.Equal(got, line[4:59]) {
		t.Errorf("got %d merges, %v", len(got), err)
	}
	if got, err := client.MergesBetween(t.Context(), line[3], line[3]); err != nil || len(got) != 0 {
		t.Errorf("an empty range gave %v, %v", got, err)
	}
	for old, text := range map[string]string{
		line[20]: "the older first", sha("work3"): "the older first", sha("unknown"): "check both", "abc": "40 digits",
	} {
		_, err := client.MergesBetween(t.Context(), old, line[10])
		wantError(t, err, fault.IsInput, text)
	}
}
