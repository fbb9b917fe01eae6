package bot

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/registry/registrytest"
)

func TestAnExperimentThatCannotBeginSaysWhyAndCanBeEdited(t *testing.T) {
	s := newScene(t)
	s.start()
	s.say("check start=old end=try#" + merge)
	s.awaitJob("pr-7", "has failed", "expired")
	s.ask("retry-report", "has no results")
	s.ask("end=new", "is changed")
	s.awaitJob("pr-7", published("pr-7"))
}

func TestAReportThatCannotBePublishedLosesNoResult(t *testing.T) {
	s := newScene(t)
	s.list("regresses")
	obstacle := filepath.Join(s.options.To, "pr-7")
	must(t, os.WriteFile(obstacle, nil, 0o644))
	s.start()
	s.say("check" + sides)
	if body := s.awaitJob("pr-7", "E0282", "could not be published"); strings.Contains(body, "reports.test") {
		t.Errorf("there is a link to no report in %s", body)
	}
	must(t, os.Remove(obstacle))
	s.ask("retry-report", "published again")
	s.awaitJob("pr-7", published("pr-7"))
}

func TestAFaultOfTheNetworkIsTriedAgain(t *testing.T) {
	s := newScene(t)
	crates := registrytest.New(t)
	crates.PublishLibrary("tiny", "1.0.0", "fine")
	s.backend.CargoHome = crates.CargoHome()
	s.app.UseMachine(s.backend.Machine(t, s.app.Dirs))
	var mended atomic.Bool
	lists := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Swap(true) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprintln(w, "tiny")
	}))
	defer lists.Close()
	s.options.AllowURLs = []string{lists.URL}
	s.start()
	s.say("check crates=" + lists.URL + "/list.txt" + sides)
	s.awaitNotice("503")
	s.awaitJob("pr-7", published("pr-7"), "only subject was compared")
}

func TestAnExpiredTokenLosesNoResult(t *testing.T) {
	s := newScene(t)
	s.list("regresses", "slow")
	stop := s.start()
	s.say("check" + sides)
	s.awaitJob("pr-7", "is running")
	s.AddToken(token, "")
	s.awaitNotice("may have expired")
	ping := s.say("ping")
	s.openGate()
	s.awaitNotice("pr-7 is finished")
	stop()
	if err := Run(t.Context(), s.app, s.options); !fault.IsInput(err) || !strings.Contains(err.Error(), "GITHUB_TOKEN") {
		t.Errorf("a start with the expired token gave %v", err)
	}
	s.AddToken("a-new-token", "quake")
	t.Setenv("GITHUB_TOKEN", "a-new-token")
	s.start()
	s.awaitJob("pr-7", published("pr-7"), "E0282")
	s.awaitReply(ping, "Pong")
}

func TestTroubleWithGitHubDelaysAReplyAndNeverDoublesIt(t *testing.T) {
	s := newScene(t)
	b := s.prepared()
	var requests atomic.Int64
	// The reply arrives, and its answer is a rate limit that outlasts the client's own retries.
	s.trouble.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if requests.Add(1); r.Method == http.MethodPost {
			s.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
			w.WriteHeader(http.StatusForbidden)
		}
		return r.Method == http.MethodPost
	}))
	first, second := s.say("ping"), s.AddComment(pull, "member", "@quake ping")
	b.round(t.Context())
	s.awaitNotice("rate limit is used up")
	asked := requests.Load()
	b.nextPoll = time.Time{}
	if b.round(t.Context()); requests.Load() != asked || time.Until(b.quietUntil) < 30*time.Minute {
		t.Errorf("GitHub was asked again, or will be at %s", b.quietUntil)
	}

	// A server error on the look-up of a team is no refusal, and a locked pull request holds back no other.
	s.SetHead("org/rust#8", githubtest.SHA("locked"))
	s.AddComment("org/rust#8", "owner", "@quake ping")
	third := s.AddComment(pull, "member", "@quake ping")
	s.trouble.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.Contains(r.URL.Path, "/memberships/"):
			w.WriteHeader(http.StatusBadGateway)
		case r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/8/"):
			w.WriteHeader(http.StatusForbidden)
		default:
			return false
		}
		return true
	}))
	b.quietUntil = time.Time{}
	b.round(t.Context())
	s.awaitNotice("502")
	s.awaitNotice("will be posted later")
	s.awaitReply(first, "Pong")
	s.awaitReply(second, "Pong")
	s.trouble.Store(nil)
	s.await("the last replies", func() bool {
		b.round(t.Context())
		return len(s.Comments("org/rust#8")) == 2
	})
	s.awaitReply(third, "Pong")
}
