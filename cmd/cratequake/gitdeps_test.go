package main

import (
	"testing"

	"cratequake/internal/github/githubtest"
	"cratequake/results"
)

func TestGitDependenciesThatCargoCannotFetch(t *testing.T) {
	t.Parallel()
	const token = "github-token-0123456789"
	w := newWorld(t)
	server := githubtest.NewGitServer(t, w.dir, token)
	server.SetThrottle(githubtest.Anonymous(githubtest.ErrorLine))
	w.setenv("GITHUB_API_URL", server.URL)
	w.setenv("GITHUB_TOKEN", token)
	w.setenv("CARGO_NET_RETRY", "0")
	dependency := func(name, repository string) string {
		return name + ` = { git = "` + server.URL + "/" + repository + `" }`
	}

	// The private library has its code in another owner's submodule, which is throttled.
	w.write(map[string]string{
		"them/code/lib.rs": boxedWords, "us/private/Cargo.toml": manifest("private"),
		"us/private/.gitmodules": "[submodule \"src\"]\npath = src\nurl = " + server.URL + "/them/code\n",
	})
	_, code := w.commit("them/code")
	w.commit("us/private")
	w.git("us/private", "update-index", "--add", "--cacheinfo", "160000,"+code+",src")
	w.git("us/private", "commit", "-qm", "Add the code")
	w.write(map[string]string{
		"us/app/Cargo.toml": manifest("app", dependency("private", "us/private")), "us/app/src/lib.rs": "",
		"them/thief/Cargo.toml": manifest("thief", dependency("private", "us/private")), "them/thief/src/lib.rs": "",
		"us/orphan/Cargo.toml": manifest("orphan", dependency("deleted", "us/deleted")), "us/orphan/src/lib.rs": "",
		"us/app/build.rs": `fn main() {
    let search = "env | grep github-tok[e]n || grep -rs github-tok[e]n /cargo-home /clones /work /tmp /proc/1/environ";
    let found = std::process::Command::new("sh").args(["-c", search]).output().unwrap();
    assert!(found.stdout.is_empty(), "the token is in the build's container");
}
`,
	})
	var subjects []string
	for _, name := range []string{"them/thief", "us/orphan", "us/app"} {
		w.commit(name)
		subjects = append(subjects, server.URL+"/"+name)
	}
	args := comparing("run", "x", "--list", w.list(subjects...))
	w.want(exitRegressed, args...)
	got := w.wantVerdicts("x", map[string]results.Verdict{"app": results.Regressed, "thief": results.Broken, "orphan": results.Broken})
	wantText(t, got["app"].Cause.Package, "private")
	wantText(t, got["thief"].Detail, "`private`", "credentials are not sent")
	wantText(t, got["orphan"].Detail, "`deleted`", "does not exist")
	w.wantNowhereInHome(token)
	w.wantNowhereInHome("name = \"private\"\nversion = \"0.1.0\"\nedition")

	server.Requests()
	if w.want(exitRegressed, args...); len(server.Requests()) > 0 {
		t.Error("resuming asked again for a repository that is gone")
	}
}
