package bot

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/app"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/github"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/home"
	"cratequake/internal/toolchain/disttest"
)

const (
	pull  = "org/rust#7"
	token = "token-of-the-bot"
	// The scene links these names, and a build tells them apart by their releases.
	sides       = " start=old end=new"
	urgentSides = " start=old end=urgent"
)

var (
	parent, merge = githubtest.SHA("parent"), githubtest.SHA("merge")
	releases      = map[string]string{"old": "1.90.0", "new": "1.91.0", "urgent": "1.92.0"}
)

// scene is a bot with a real queue, store and publishing, a GitHub on loopback, and builds that follow a script.
// A subject whose code is "regresses" does so, and one whose code is "slow" waits for the gate on the side named new.
type scene struct {
	*githubtest.Server
	t       *testing.T
	app     *app.App
	options Options
	backend *checktest.Backend
	ci      *disttest.Server
	// trouble, if set, may answer a request in GitHub's place.
	trouble  atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
	notices  sync.Map
	atGate   atomic.Bool
	openGate func()
	started  Started
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newScene(t *testing.T) *scene {
	s := &scene{Server: githubtest.New(t), t: t, ci: disttest.New(t)}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if trouble := s.trouble.Load(); trouble == nil || !(*trouble)(w, r) {
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	for name, value := range map[string]string{
		"GITHUB_API_URL": front.URL, "GITHUB_TOKEN": token, "GITHUB_STEP_SUMMARY": "", "CARGO_HOME": t.TempDir(),
		"RUSTUP_HOME": t.TempDir(), "RUSTUP_DIST_SERVER": s.ci.DistURL, "CRATEQUAKE_CI_URL": s.ci.CIURL,
	} {
		t.Setenv(name, value)
	}
	s.AddToken(token, "quake")
	s.SetHead(pull, githubtest.SHA("head"))
	s.SetTeam("org/compiler", "member", "invited?")

	gate := make(chan struct{})
	s.openGate = sync.OnceFunc(func() { close(gate) })
	s.backend = &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
		if build.Code == "slow" && build.Toolchain.Release == releases["new"] {
			s.atGate.Store(true)
			<-gate
		}
		if build.Code != "regresses" {
			return checktest.Passes(), nil
		}
		report, err := checktest.Regresses(build)
		for i := range report.Build.Diagnostics {
			message := &report.Build.Diagnostics[i].Message
			message.Message, message.Rendered = "ask @admin", "error: ask @admin\n@bors r+\n@quake abort\n<!-- homu: {} -->"
		}
		return report, err
	}}
	s.app = &app.App{Dirs: home.At(t.TempDir()), Notice: func(text string) {
		t.Log(text)
		s.notices.Store(text, true)
	}}
	s.app.UseMachine(s.backend.Machine(t, s.app.Dirs))
	t.Cleanup(func() { must(t, s.app.Close(context.Background())) })
	for name, release := range releases {
		must(t, s.app.Toolchains().Link(t.Context(), name, checktest.Toolchain(t, release)))
	}
	s.options = Options{
		Repository: github.Repository{Owner: "org", Name: "rust"}, Allow: []string{"Owner", "org/compiler"},
		To: t.TempDir(), URL: "https://reports.test/", Poll: 5 * time.Millisecond, Tuning: check.Tuning{Jobs: 2, NoCache: true},
	}
	s.list("fine")
	return s
}

// list makes the operator's list one of subjects with that code.
func (s *scene) list(codes ...string) {
	var lines string
	for _, code := range codes {
		lines += checktest.Crate(s.t, code).Path + "\n"
	}
	s.options.Subjects.List = filepath.Join(s.t.TempDir(), "list.txt")
	must(s.t, os.WriteFile(s.options.Subjects.List, []byte(lines), 0o644))
}

// start runs a bot until the test ends or stop is called.
func (s *scene) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan Started), make(chan error, 1)
	options := s.options
	options.Ready = func(started Started) { ready <- started }
	go func() { ended <- Run(ctx, s.app, options) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(s.t, <-ended)
	})
	select {
	case s.started = <-ready:
	case err := <-ended:
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		s.openGate()
		stop()
	})
	return stop
}

// prepared returns a bot whose steps the test takes itself.
func (s *scene) prepared() *bot {
	b := newBot(s.app, s.options)
	var err error
	b.queue, err = openQueue(s.t.Context(), s.app.Dirs.BotDatabase())
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, b.queue.close()) })
	must(s.t, b.prepare(s.t.Context()))
	return b
}

func (s *scene) await(what string, reached func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s; the comments are %+v", what, s.Comments(pull))
		}
	}
}

func (s *scene) awaitNotice(part string) {
	s.t.Helper()
	s.await(part, func() bool {
		for text := range s.notices.Range {
			if strings.Contains(fmt.Sprint(text), part) {
				return true
			}
		}
		return false
	})
}

// posts returns the bot's comments whose hidden marker starts with the given words.
func (s *scene) posts(marker string) (bodies []string) {
	for _, comment := range s.Comments(pull) {
		if comment.Author == "quake" && strings.HasPrefix(comment.Body, "<!-- cratequake: "+marker) {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

// awaitPost waits until there is just one comment with the marker, and it has all the parts.
func (s *scene) awaitPost(marker string, parts ...string) (body string) {
	s.t.Helper()
	s.await(fmt.Sprint(marker, " with ", parts), func() bool {
		found := s.posts(marker + " -->")
		body = strings.Join(found, "")
		all := len(found) == 1
		for _, part := range parts {
			all = all && strings.Contains(body, part)
		}
		return all
	})
	return body
}

func (s *scene) awaitJob(name string, parts ...string) string {
	s.t.Helper()
	return s.awaitPost("experiment+"+name, parts...)
}

func (s *scene) awaitReply(id int, parts ...string) string {
	s.t.Helper()
	return s.awaitPost(fmt.Sprint("reply+", id), parts...)
}

func (s *scene) say(command string) int { return s.AddComment(pull, "owner", "@quake "+command) }

// ask gives a command and waits for a reply with those parts.
func (s *scene) ask(command string, parts ...string) {
	s.t.Helper()
	s.awaitReply(s.say(command), parts...)
}

// wantJobs checks the number of experiments, once the bot has dealt with all earlier comments.
func (s *scene) wantJobs(count int) {
	s.t.Helper()
	for range 2 {
		s.ask("ping", "Pong")
	}
	if got := s.posts("experiment"); len(got) != count {
		s.t.Errorf("want %d experiments, got %q", count, got)
	}
}

func published(name string) string { return "(https://reports.test/" + name + "/index.html)" }
