package github

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/github/githubtest"
	"cratequake/internal/toolchain"
	"cratequake/internal/toolchain/disttest"
)

func TestTryBuildMustHaveWhatTheRunNeeds(t *testing.T) {
	server, client := connect(t, "")
	artifacts, host := disttest.New(t), toolchain.HostTriple()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".xz") {
			t.Errorf("%s was downloaded", r.URL.Path)
		}
		artifacts.ServeHTTP(w, r)
	}))
	defer front.Close()
	t.Setenv("CRATEQUAKE_CI_URL", front.URL+"/rustc-builds")
	build := func(label, head, target string, parts ...string) {
		for _, part := range append(parts, "rustc", "rust-std", "cargo") {
			artifacts.SetFile("/rustc-builds/"+sha(label)+"/"+part+"-nightly-"+target+".tar.xz", "")
		}
		if head != "" {
			server.SetHead(rustPR.String(), sha(head))
			server.AddCommit(sha(label), sha("base"), sha(head))
			server.AddComment(rustPR.String(), "rust-bors[bot]", githubtest.TryBuildComment(sha(label)))
		}
	}
	var notices []string
	client.Notice = func(text string) { notices = append(notices, text) }
	find := func(needs toolchain.Needs, suffixes string) (TryBuild, error) {
		usable := Usable{Toolchains: &toolchain.Manager{Dir: t.TempDir()}, Needs: needs, EndSuffixes: suffixes}
		return client.LastTryBuild(t.Context(), rustPR, usable)
	}
	want := func(needs toolchain.Needs, label string) {
		t.Helper()
		if got, err := find(needs, ""); err != nil || got != (TryBuild{Start: sha("base"), End: sha(label)}) {
			t.Errorf("want the build %q, got %+v, %v", label, got, err)
		}
	}
	refuses := func(needs toolchain.Needs, suffixes string, texts ...string) {
		t.Helper()
		_, err := find(needs, suffixes)
		for _, text := range texts {
			wantError(t, err, fault.IsInput, text)
		}
	}
	plain, clippy := toolchain.Needs{Rustfmt: true}, toolchain.Needs{Clippy: true}
	job := "`@bors try jobs=dist-" + host[:strings.Index(host, "-")] + "-linux"

	build("full", "first", host, "clippy")
	refuses(plain, "", sha("base")+" has no rustc")
	build("base", "", host, "clippy")
	build("quick", "first", host)
	build("windows", "first", "x86_64-pc-windows-msvc")
	want(plain, "quick")
	want(clippy, "full")
	if len(notices) != 2 || !strings.Contains(notices[0], "try#"+sha("windows")+" has no rustc") {
		t.Errorf("got the notices %q", notices)
	}

	// The build with clippy is now of other code.
	build("later", "second", host)
	want(plain, "later")
	refuses(clippy, "", "try#"+sha("later")+" has no clippy", job+"`")
	refuses(plain, "+target=wasm32-unknown-unknown", "has no rust-std-wasm32-unknown-unknown", job+",JOB`")
}

func TestRollupListsItsPullRequestsWithTheirBuilds(t *testing.T) {
	server, client := connect(t, "")
	server.AddCommit(sha("parent"), sha("older"), sha("topic"))
	server.AddRollup(100, sha("parent"), sha("rollup"), 9, 7, 9, 8)
	server.AddComment("rust-lang/rust#100", "someone", "Perf builds for each rolled up PR "+sha("parent")+"\n|#9|x|`"+sha("forged")+"`|")
	want := []RolledUp{
		{7, githubtest.RollupMerge(7), githubtest.UnrolledBuild(7)},
		{9, githubtest.RollupMerge(9), ""},
		{8, githubtest.RollupMerge(8), githubtest.UnrolledBuild(8)},
	}
	if got, err := client.Rollup(t.Context(), sha("rollup")); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := client.Rollup(t.Context(), sha("parent")); err != nil || got != nil {
		t.Errorf("an ordinary merge gives %+v, %v", got, err)
	}
}
