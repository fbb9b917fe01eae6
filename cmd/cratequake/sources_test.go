package main

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/testenv"
	"cratequake/results"
)

// askingGit is a build script that fails unless git knows the commit, a tag and no remote. It prints the commit.
const askingGit = `fn git(args: &str) -> String {
    let out = std::process::Command::new("git").args(args.split(' ')).output().unwrap();
    assert!(out.status.success(), "git {args}: {}", String::from_utf8_lossy(&out.stderr));
    String::from_utf8(out.stdout).unwrap().trim().to_string()
}
fn main() {
    assert!(git("describe --dirty").starts_with("v1.0.0"));
    assert_eq!(git("log -1 --format=%s"), "Change");
    assert_eq!(git("status --porcelain --untracked-files=no"), "");
    assert_eq!(git("remote"), "");
    println!("cargo:warning=built at {}", git("rev-parse HEAD"));
}
`

func TestBuildScriptsAskGit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	top, linked := filepath.Join(w.dir, "top"), filepath.Join(w.dir, "linked")
	testenv.Commit(t, top, map[string]string{
		"app/Cargo.toml": manifest("app"), "app/build.rs": askingGit, "app/src/lib.rs": fine, "app/rust-toolchain": "1.0.0",
	})
	testenv.Git(t, top, "tag", "-a", "v1.0.0", "-m", "Release")
	testenv.Git(t, top, "remote", "add", "origin", "https://user:secret@host.invalid/r")
	testenv.Git(t, top, "worktree", "add", "-q", linked)
	list := w.list("file://"+top, "./linked/app")
	// The second round has the same files, so only the commit keeps its builds from being reused.
	for _, name := range []string{"first", "second"} {
		commits := map[string]string{"file://" + top: testenv.Commit(t, top, nil), "./linked/app": testenv.Commit(t, linked, nil)}
		w.want(0, comparing("run", name, "--list", list)...)
		w.wantVerdicts(name, map[string]results.Verdict{"top": results.Unchanged, "app": results.Unchanged})
		for subject, commit := range commits {
			wantText(t, w.want(0, "log", name, subject).stdout, "built at "+commit)
		}
	}
}

func TestRustfmtOnOneSideIsNoRegression(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	full, lacking := testenv.Rust(t, oldRust), t.TempDir()
	err := os.Mkdir(filepath.Join(lacking, "bin"), 0o755)
	for _, name := range []string{"lib", "bin/rustc", "bin/cargo"} {
		err = cmp.Or(err, os.Symlink(filepath.Join(full, name), filepath.Join(lacking, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	w.write(map[string]string{"app/build.rs": `fn main() { std::process::Command::new("rustfmt").arg("-V").status().unwrap(); }`})
	got := w.run(comparing("check", w.crate("app", fine), "--end", lacking, "--json")...)
	result := decodeOne[results.Result](t, got)
	if result.Start.Outcome != result.End.Outcome || result.Verdict == results.Regressed {
		t.Error(got)
	}
	wantText(t, got.stderr, "has no rustfmt")
}

func TestCommandsFollowTheProjectThatRegressed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.80.1")
	w.registry.PublishLibrary("clock", "0.3.34", boxedWords)
	w.registry.PublishLibrary("clock", "0.3.35", fine)
	w.write(map[string]string{
		"days/a/Cargo.toml": manifest("a"), "days/a/src/lib.rs": fine,
		"days/b/Cargo.toml": manifest("b"), "days/b/src/lib.rs": boxedWords,
		"days/c/Cargo.toml": manifest("c", `clock = "0.3"`), "days/c/src/lib.rs": fine, "days/c/Cargo.lock": pinning(w, "c", "clock", "0.3.34"),
	})
	url, _ := w.commit("days")

	result := decodeOne[results.Result](t, w.want(exitRegressed, comparing("run", "x", "--list", w.list(url), "--json")...))
	causes := result.Causes()
	if len(causes) != 2 || !result.Confirmed || causes[1].Remedy != "cargo update -p clock --precise 0.3.35" {
		t.Fatalf("got %+v", result)
	}
	wantText(t, w.want(0, "log", "x", url, "--lockfile").stdout, `"a/Cargo.toml"`, `version = "0.3.34"`)
	wantText(t, w.want(0, "shell", "x", url, "--", "sh", "-c", "pwd; cat Cargo.lock").stdout, "/work/src/b\n", `name = "b"`)

	bisected := w.want(0, "bisect", url, "--image", "host", "--among", oldRust+",1.80.1,"+newRust)
	wantText(t, bisected.stdout, "first bad: 1.80.1")
	wantText(t, bisected.stderr, "using the project b/Cargo.toml")

	w.want(0, comparing("reduce", url, "--out", "small")...)
	sources := valueOf(fs.Glob(os.DirFS(w.dir), "small/*/src/*.rs"))(t)
	sources = append(sources, valueOf(fs.Glob(os.DirFS(w.dir), "small/.git"))(t)...)
	if strings.Join(sources, " ") != "small/b/src/lib.rs" {
		t.Errorf("the reduction left %q", sources)
	}
}

func TestFleetChecksAFolderOfSeveralProjects(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	top := filepath.Join(w.dir, "top")
	testenv.Commit(t, top, map[string]string{
		"days/a/Cargo.toml": manifest("a", `common = { path = "../../common" }`), "days/a/src/lib.rs": fine, "days/a/build.rs": askingGit,
		"days/b/Cargo.toml": manifest("b"), "days/b/src/lib.rs": breaksAfter,
		"common/Cargo.toml": manifest("common"), "common/src/lib.rs": fine,
	})
	testenv.Git(t, top, "tag", "-a", "v1.0.0", "-m", "Release")
	w.list("./top/days")
	_, at := w.serve("--listen", "127.0.0.1:0")
	w.worker(at)
	result := decodeOne[results.Result](t, w.want(exitRegressed, fleetRun("far", "--fleet", at.Fleet)...))
	if !result.Confirmed || len(result.Uncompared) > 0 || result.DecidingProject().Manifest != "b/Cargo.toml" {
		t.Errorf("got %+v", result)
	}
}
