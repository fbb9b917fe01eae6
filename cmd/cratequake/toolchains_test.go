package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cratequake/internal/app"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
	"cratequake/results"
)

func TestPullRequestToPublishedRegression(t *testing.T) {
	t.Parallel()
	const pull = "rust-lang/rust#129249"
	w := newWorld(t)
	parent, merge := githubtest.SHA("parent"), githubtest.SHA("merge")
	artifacts, gitHub := disttest.New(t), githubtest.New(t)
	artifacts.AddCIBuild(parent, testenv.Rust(t, oldRust))
	artifacts.AddCIBuild(merge, testenv.Rust(t, "1.80.1"))
	gitHub.AddTryBuild(pull, parent, merge)
	gitHub.AddTryBuild("rust-lang/rust#11", parent, merge)
	gitHub.AddTryBuild("rust-lang/rust#12", parent, parent)
	gitHub.SetHead(pull, githubtest.SHA("newer"))
	gitHub.AddToken("token-of-the-bot", "bot")
	w.setenv("CRATEQUAKE_CI_URL", artifacts.CIURL)
	w.setenv("GITHUB_API_URL", gitHub.URL)
	w.setenv("GITHUB_TOKEN", "token-of-the-bot")
	w.setenv("GITHUB_STEP_SUMMARY", filepath.Join(w.dir, "summary.md"))

	args := []string{"run", "pr", "--pr", "129249", "--candidates", "11,12", "--image", "host", "--list", w.list(w.crate("app", boxedWords))}
	got := w.want(exitRegressed, args...)
	wantText(t, got.stderr, "newer commits", "downloading", "try#"+merge)
	wantText(t, got.stdout, "E0282")
	if r := w.results("pr")["app"]; !slices.Equal(r.Candidates, []string{"rust-lang/rust#11"}) || r.UnclearCandidates != nil {
		t.Errorf("want the first candidate blamed and the second cleared, got %+v", r)
	}

	gitHub.AddTryBuild(pull, parent, githubtest.SHA("later merge"))
	wantText(t, w.want(exitRegressed, args...).stderr, "try#"+merge, "already finished", "nothing was built")
	w.check(results.Regressed, "./app", "--start", "master#"+parent, "--end", merge)
	wantText(t, w.want(exitBadInput, comparing("check", "./app", "--end", "try#"+githubtest.SHA("expired"))...).stderr, "expired")

	publish := []string{"publish", "pr", "--to", "site", "--comment", pull, "--url", "https://example.org/pr/", "--json"}
	first, second := decodeOne[app.Publication](t, w.want(0, publish...)), decodeOne[app.Publication](t, w.want(0, publish...))
	if first.Sent == 0 || second.Sent != 0 || second.Comment != first.Comment {
		t.Errorf("want the second time to send nothing and keep the comment, got %+v and %+v", first, second)
	}
	if got := w.want(0, "publish", "pr", "--comment", pull, "--url", first.URL); got.stdout != "Report: "+first.URL+"\nComment: "+first.Comment+"\n" {
		t.Errorf("want only the two addresses, got %s", got)
	}
	wantText(t, w.want(exitBadInput, "publish", "pr", "--to", "site", "--comment", "rust-lang/rust#1").stderr, "the report is published", "not found")
	comments := gitHub.Comments(pull)
	summary, _ := os.ReadFile(filepath.Join(w.dir, "summary.md"))
	for _, text := range []string{comments[len(comments)-1].Body, string(summary)} {
		wantText(t, text, "E0282", "https://example.org/pr/")
	}
}

func TestDownloadedAndRustupToolchains(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	releases := disttest.New(t)
	releases.AddRelease(disttest.Release{Dir: testenv.Rust(t, "1.80.1"), Channel: "nightly", Date: "2024-06-01"})
	w.setenv("RUSTUP_DIST_SERVER", releases.DistURL)
	rustup := t.TempDir()
	w.setenv("RUSTUP_HOME", rustup)
	stable := filepath.Join(rustup, "toolchains", "stable-x86_64-unknown-linux-gnu")
	point := func(release string) {
		_ = os.Remove(stable)
		if err := os.MkdirAll(filepath.Dir(stable), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(testenv.Rust(t, release), stable); err != nil {
			t.Fatal(err)
		}
	}
	point(oldRust)
	w.want(exitRegressed, comparing("run", "x", "--list", w.list(w.crate("app", boxedWords)), "--start", "stable", "--end", "nightly-2024-06-01")...)
	wantText(t, w.want(0, "toolchain", "list").stdout, "nightly-2024-06-01", "rustup")

	point(newRust)
	w.want(0, "gc", "--all")
	wantText(t, w.want(0, "shell", "x", "app", "--side", "start", "--", "rustc", "-V").stdout, oldRust)
}

func TestLocalCompilerBuild(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stage1 := filepath.Join(w.dir, "build", "host", "stage1")
	build := func(release string) {
		if err := os.RemoveAll(stage1); err != nil {
			t.Fatal(err)
		}
		compiler, err := os.ReadFile(filepath.Join(testenv.Rust(t, release), "bin", "rustc"))
		if err != nil {
			t.Fatal(err)
		}
		testenv.WriteFiles(t, stage1, map[string]string{"bin/rustc": string(compiler)})
		if err := os.Chmod(filepath.Join(stage1, "bin", "rustc"), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(filepath.Join(testenv.Rust(t, release), "lib"), filepath.Join(stage1, "lib")); err != nil {
			t.Fatal(err)
		}
	}
	build(newRust)
	got := w.want(exitRegressed, comparing("check", w.crate("app", boxedWords), "--end", "build/host/stage1")...)
	wantText(t, got.stderr, "cargo", newRust)

	build(oldRust)
	if result := w.check(results.Unchanged, "./app", "--end", "build/host/stage1"); result.End.Reused {
		t.Error("a rebuilt compiler at the same path was taken for the old one")
	}
}
