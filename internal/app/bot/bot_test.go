package bot

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cratequake/internal/check/checktest"
	"cratequake/internal/fault"
	"cratequake/internal/github/githubtest"
)

func TestOneCommentFollowsAnExperiment(t *testing.T) {
	s := newScene(t)
	s.list("regresses", "slow")
	s.start()
	s.say("check" + sides)
	running := s.awaitJob("pr-7", "is running", "1 of 2 subjects", "Time left", "Confirmed so far", "regressed, 1 subject", "E0282")
	s.openGate()
	final := s.awaitJob("pr-7", published("pr-7"), "E0282", "bors r+")
	if addressed := regexp.MustCompile(`@\w|<!-- homu`).FindString(running + final); addressed != "" {
		t.Errorf("a subject's text has %q in:\n%s\n%s", addressed, running, final)
	}
	_, err := os.Stat(filepath.Join(s.options.To, "pr-7", "index.html"))
	must(t, err)

	s.ask("check name=pr-7"+sides, "already")
	s.ask("mode=clippy", "has started")
	s.ask("abort", "nothing to abort")
	s.say("run crates=retry:pr-7" + sides)
	s.awaitJob("pr-7-1", published("pr-7-1"), "mode `test`")
	s.wantJobs(2)
}

func TestTheTryBuildIsTheOneAtTheTimeOfTheCommand(t *testing.T) {
	s := newScene(t)
	s.list("slow")
	s.start()
	s.ask("check", "try build", "@bors try", "start= and end=")
	s.ask("check end=new", "both start= and end=")
	s.say("check name=first" + sides)
	later := githubtest.SHA("later")
	for _, commit := range []string{parent, merge, later} {
		s.ci.AddCIBuild(commit, checktest.Toolchain(t, "1.93.0"))
	}
	s.AddTryBuild(pull, parent, merge)
	s.SetHead(pull, githubtest.SHA("newer"))
	s.say("check end=+rustflags=-Znew")
	s.awaitJob("pr-7", "is queued", "main#"+parent, "try#"+merge+"+rustflags=-Znew", "newer commits")
	s.AddTryBuild(pull, parent, later)
	s.openGate()
	s.awaitJob("pr-7", published("pr-7"), "try#"+merge+"+rustflags=-Znew", "newer commits")
}

func TestNoCommandRunsTwiceAndNoneIsLost(t *testing.T) {
	s := newScene(t)
	old := s.say("check" + sides)
	stop := s.start()
	s.EditComment(old, "owner", "@quake check p=1"+sides)
	s.wantJobs(0)

	mistyped := s.say("chekc" + sides)
	s.awaitReply(mistyped, `no command "chekc"`, "@quake check ", "@quake abort")
	s.EditComment(mistyped, "owner", "@quake check"+sides)
	s.awaitReply(mistyped, "started `pr-7`")
	s.awaitJob("pr-7", published("pr-7"))
	s.EditComment(mistyped, "owner", "@quake run"+sides)
	s.wantJobs(1)

	stop()
	s.say("check name=meanwhile" + sides)
	for range 150 {
		s.Advance(time.Minute)
		s.AddComment(pull, "someone", "+1")
	}
	s.EditComment(mistyped, "owner", "@quake check p=2"+sides)
	s.start()
	s.awaitJob("meanwhile", published("meanwhile"))
	s.wantJobs(2)
}

func TestOnlyAllowedPeopleStartAnything(t *testing.T) {
	s := newScene(t)
	stop := s.start()
	for _, login := range []string{"stranger", "stranger", "invited", "quake"} {
		s.AddComment(pull, login, "@quake check"+sides)
		s.awaitPost("stranger+"+login+"+on+7", "is not allowed")
	}
	s.awaitReply(s.AddComment(pull, "member", "@quake ping"), "Pong")
	s.SetTeam("org/compiler")
	s.AddComment(pull, "member", "@quake check"+sides)
	s.awaitPost("stranger+member+on+7", "is not allowed")

	// The bot sees these only as they are after the edit.
	stop()
	forged, adopted := s.AddComment(pull, "owner", "Thanks!"), s.AddComment(pull, "passer-by", "Hello")
	s.EditComment(forged, "committer", "@quake check"+sides)
	s.EditComment(adopted, "owner", "@quake check"+sides)
	s.start()
	s.awaitReply(forged, "last edited by committer")
	s.awaitPost("stranger+passer-by+on+7", "is not allowed")
	s.wantJobs(0)
}

func TestWebhooksBringCommandsWithoutPolling(t *testing.T) {
	s := newScene(t)
	s.options.Webhook, s.options.Secret, s.options.Poll = "127.0.0.1:0", "secret", time.Hour
	// The listing is empty throughout.
	s.trouble.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		isListing := strings.HasSuffix(r.URL.Path, "/issues/comments")
		if isListing {
			_, _ = w.Write([]byte("[]"))
		}
		return isListing
	}))
	stop := s.start()
	deliver := func(secret string, id, want int) {
		if status, err := s.Deliver(s.started.Webhook, secret, id); err != nil || status != want {
			t.Fatalf("got %d, %v; want %d", status, err, want)
		}
	}
	deliver("another", s.say("check name=unsigned"+sides), http.StatusForbidden)
	command := s.say("check" + sides)
	deliver("secret", command, http.StatusNoContent)
	stop()
	s.start()
	for range 3 {
		deliver("secret", command, http.StatusNoContent)
		s.awaitJob("pr-7", published("pr-7"))
		s.EditComment(command, "owner", "@quake run"+sides)
	}
	for range 2 {
		ping := s.say("ping")
		deliver("secret", ping, http.StatusNoContent)
		s.awaitReply(ping, "Pong")
	}
	if got := s.posts("experiment"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestAHigherPriorityTakesOverTheMachine(t *testing.T) {
	s := newScene(t)
	s.list("slow")
	s.start()
	s.say("check name=low" + sides)
	s.await("the slow build", s.atGate.Load)
	s.say("check name=equal" + sides)
	s.say("check name=urgent" + sides)
	s.awaitJob("urgent", "is queued", "place 3 of 3")
	s.awaitJob("low", "is running", "place 1 of 3")
	s.ask("end=urgent p=5", "`urgent` is changed")
	s.awaitJob("urgent", "place 1 of 3", "priority 5")
	s.awaitJob("low", "is queued", "place 2 of 3")
	before := len(s.backend.Builds())
	s.openGate()
	for _, name := range []string{"urgent", "low", "equal"} {
		s.awaitJob(name, published(name), "only subject was compared")
	}
	var ends []string
	for _, build := range s.backend.Builds()[before:] {
		if build.Toolchain.Release != releases["old"] {
			ends = append(ends, build.Toolchain.Release)
		}
	}
	if ends[0] != releases["urgent"] {
		t.Errorf("the end sides were built in the order %v", ends)
	}
}

func TestAbortAndRetry(t *testing.T) {
	s := newScene(t)
	s.list("regresses", "slow")
	s.start()
	s.ask("abort", "no experiment was started here")
	s.say("check" + sides)
	s.awaitJob("pr-7", "1 of 2 subjects")
	s.ask("retry", "in the queue already")
	s.ask("abort name=pr-7", "is aborted")
	s.awaitJob("pr-7", "is being aborted")
	s.openGate()
	s.awaitJob("pr-7", "is aborted", "E0282")
	before := len(s.backend.Builds())
	s.ask("retry", "queued again")
	s.awaitJob("pr-7", published("pr-7"), "All 2 subjects")
	if slices.ContainsFunc(s.backend.Builds()[before:], func(build checktest.Build) bool { return build.Code == "regresses" }) {
		t.Error("a finished subject was built again")
	}
}

func TestTheOperatorsBaselineServesWhereItFits(t *testing.T) {
	s := newScene(t)
	stop := s.start()
	s.say("check name=base" + sides)
	s.awaitJob("base", published("base"))
	stop()
	s.options.Baseline = "base"
	s.start()
	s.ask("check baseline=mistyped"+sides, `no experiment "mistyped"`)
	s.ask("run baseline=base"+sides, "with this mode")
	for _, c := range []struct{ name, command, baseline string }{
		{"default", "check", "base"}, {"other-mode", "run", ""}, {"declined", "check baseline=none", ""},
		{"chosen", "run baseline=other-mode", "other-mode"},
	} {
		s.say(c.command + " name=" + c.name + sides)
		s.awaitJob(c.name, published(c.name))
		if _, stored, err := s.app.Experiment(t.Context(), c.name); err != nil || stored.Baseline != c.baseline {
			t.Errorf("%s: the baseline is %q, %v", c.command, stored.Baseline, err)
		}
	}
}

func TestCandidatesAreTriedOnWhatRegressed(t *testing.T) {
	s := newScene(t)
	s.list("regresses")
	for _, commit := range []string{parent, merge} {
		s.ci.AddCIBuild(commit, checktest.Toolchain(t, "1.93.0"))
	}
	s.AddTryBuild("org/rust#8", parent, merge)
	s.start()
	s.say("check candidates=8, urgent" + sides)
	s.awaitJob("pr-7", published("pr-7"), "`org/rust#8`", "`urgent`")
	for result, err := range s.app.Results(t.Context(), "pr-7") {
		if err != nil || !slices.Equal(result.Candidates, []string{"org/rust#8", "urgent"}) {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}

func TestABudgetEndsWithAReportAndRetrySpendsAnother(t *testing.T) {
	s := newScene(t)
	s.list("a", "b", "c")
	s.start()
	// The first subject is begun whatever the budget.
	s.say("check budget=1ns" + sides)
	s.awaitJob("pr-7", published("pr-7"), "1 of 3")
	s.ask("retry", "queued again")
	s.awaitJob("pr-7", published("pr-7"), "2 of 3")
}

func TestReportsShareABranch(t *testing.T) {
	s := newScene(t)
	git := func(args ...string) string {
		out, err := exec.CommandContext(t.Context(), "git", args...).Output()
		must(t, err)
		return string(out)
	}
	repository := t.TempDir()
	git("init", "--bare", repository)
	s.options.To, s.options.URL = "git+file://"+repository+"#reports", ""
	s.start()
	for _, name := range []string{"a", "b"} {
		s.say("check name=" + name + sides)
		s.awaitJob(name, "No regressions", "does not know its address")
	}
	if got := git("-C", repository, "ls-tree", "--name-only", "reports"); got != ".nojekyll\na\nb\n" {
		t.Errorf("the branch has %q", got)
	}
}

func TestTheOperatorsMistakesStopTheStart(t *testing.T) {
	s := newScene(t)
	wantRefusal := func(want string, change func(*Options)) {
		t.Helper()
		options := s.options
		change(&options)
		if err := Run(t.Context(), s.app, options); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantRefusal("cannot be read", func(o *Options) { o.Repository.Name = "mistyped" })
	wantRefusal("no team org/mistyped", func(o *Options) { o.Allow = []string{"org/mistyped"} })
	wantRefusal("--allow cannot", func(o *Options) { o.Allow = []string{"two words"} })
	wantRefusal("plain addresses", func(o *Options) { o.AllowURLs = []string{"lists.test"} })
	wantRefusal("cannot publish", func(o *Options) { o.To = "https://reports.test" })
	wantRefusal("--baseline", func(o *Options) { o.Baseline = "mistyped" })
	stop := s.start()
	wantRefusal("another bot", func(*Options) {})
	stop()
	wantRefusal("queue belongs to org/rust", func(o *Options) { o.Repository.Name = "cargo" })

	file := s.app.Dirs.BotDatabase()
	q, err := openQueue(t.Context(), file)
	must(t, err)
	must(t, q.commit(t.Context(), statement{query: "PRAGMA user_version = 1000"}))
	must(t, q.close())
	before, _ := os.ReadFile(file)
	wantRefusal("newer cratequake", func(*Options) {})
	if after, err := os.ReadFile(file); err != nil || !slices.Equal(before, after) {
		t.Errorf("the newer queue was changed: %v", err)
	}
}
