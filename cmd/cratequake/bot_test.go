package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/github/githubtest"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
	"cratequake/results"
)

func TestBotFromACommentThroughAKillToTheReport(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	const pull = "rust-lang/rust#129249"
	w := newBareWorld(t)
	parent, merge := githubtest.SHA("parent"), githubtest.SHA("merge")
	artifacts, gitHub := disttest.New(t), githubtest.New(t)
	artifacts.AddCIBuild(parent, testenv.Rust(t, oldRust))
	artifacts.AddCIBuild(merge, testenv.Rust(t, "1.80.1"))
	gitHub.AddTryBuild(pull, parent, merge)
	gitHub.AddToken("token-of-the-bot", "quake")
	gitHub.SetTeam("rust-lang/compiler", "member")
	w.setenv("CRATEQUAKE_CI_URL", artifacts.CIURL)
	w.setenv("GITHUB_API_URL", gitHub.URL)
	w.setenv("GITHUB_TOKEN", "token-of-the-bot")
	w.write(map[string]string{"slow/build.rs": asking})
	w.registry.PublishLibrary("tiny", "1.0.0", fine)
	args := []string{
		"bot", "--repo", "rust-lang/rust", "--allow", "rust-lang/compiler", "--to", "site", "--url", "https://example.org/reports",
		"--list", w.list(w.crate("app", boxedWords), w.crate("slow", fine)), "--poll", "50ms", "--image", "host", "--jobs", "3",
	}
	comments := func(parts ...string) (found []string) {
		for _, comment := range gitHub.Comments(pull) {
			matches := comment.Author == "quake"
			for _, part := range parts {
				matches = matches && strings.Contains(comment.Body, part)
			}
			if matches {
				found = append(found, comment.Body)
			}
		}
		return found
	}
	await := func(meanwhile func(), parts ...string) string {
		t.Helper()
		for deadline := time.Now().Add(5 * time.Minute); len(comments(parts...)) == 0; time.Sleep(50 * time.Millisecond) {
			if meanwhile(); time.Now().After(deadline) {
				t.Fatalf("no comment has %q: %q", parts, comments())
			}
		}
		return comments(parts...)[0]
	}
	idle := func() {}

	gitHub.AddComment(pull, "member", "@quake check name=before-the-first-start")
	first := w.daemon(args...)
	await(func() { gitHub.AddComment(pull, "member", "@quake ping") }, "Pong")
	command := gitHub.AddComment(pull, "member", "This may break inference.\r\n\r\n@quake check\r\n")
	await(idle, "`pr-129249` is running", "try#"+merge, "1 of 2 subjects", "Confirmed so far", "E0282")
	w.question()
	first.kill()
	found := w.wantVerdicts("pr-129249", map[string]results.Verdict{"app": results.Regressed})

	gitHub.EditComment(command, "member", "@quake check p=1")
	second := w.daemon(args...)
	// A build that would never end gives way to a higher priority.
	w.question()
	gitHub.AddComment(pull, "member", "@quake check name=urgent p=1 crates=list:tiny")
	await(idle, "(https://example.org/reports/urgent/index.html)", "only subject was compared")
	for range 2 {
		_, answer := w.question()
		answer("pass")
	}
	final := await(idle, "(https://example.org/reports/pr-129249/index.html)")
	wantText(t, final, "All 2 subjects", "E0282", "main#"+parent, "try#"+merge)
	if _, err := os.Stat(filepath.Join(w.dir, "site", "pr-129249", "index.html")); err != nil {
		t.Error(err)
	}
	wantText(t, w.want(0, "list", "--json").stdout, `"pull_request":"`+pull+`"`)
	after := w.wantVerdicts("pr-129249", map[string]results.Verdict{"app": results.Regressed, "slow": results.Unchanged})
	if diff := cmp.Diff(found["app"], after["app"]); diff != "" {
		t.Errorf("a finished subject was built again:\n%s", diff)
	}
	if got := comments("## cratequake"); len(got) != 2 {
		t.Errorf("want one comment for each of two experiments, got %q", got)
	}
	if err := second.Process.Signal(os.Interrupt); err != nil || second.wait().status != 0 {
		t.Errorf("the bot did not stop well: %v, %s", err, second.wait())
	}
	wantText(t, second.wait().stdout, "@quake in rust-lang/rust")
}

func TestBotRefusesBadFlags(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	wantText(t, w.want(exitBadInput, "bot").stderr, "--repo OWNER/REPO, --allow")
	for flags, want := range map[string]string{
		"":                      "set GITHUB_TOKEN",
		"--repo rust":           "write OWNER/REPO",
		"--webhook 127.0.0.1:0": webhookSecret,
		"--list -":              "a file or a URL",
		"--list x --crates y":   "remove one",
		"--crates most":         "not a selection",
		"--poll 0s":             "above zero",
		"--credentials x":       "add --fleet",
	} {
		args := strings.Fields("bot --repo a/b --allow @someone --to site " + flags)
		wantText(t, w.want(exitBadInput, args...).stderr, want)
	}
}
