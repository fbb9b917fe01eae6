package pin

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/files/tree"
	"cratequake/internal/testenv"
)

const plain = "[package]\nname = 'demo'\nversion = '0.1.0'\n"

func dependingOn(folder string) string {
	return plain + "[dependencies]\nx = { path = '" + folder + "' }\n"
}

func copyOf(t *testing.T, folder string, options tree.Options) (dst, base string) {
	t.Helper()
	dst = t.TempDir()
	base, err := new(Pinner).CopyFolder(t.Context(), folder, dst, options, 0)
	if err != nil {
		t.Fatal(err)
	}
	return dst, base
}

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestWhatIsCopiedAroundAFolder(t *testing.T) {
	large := strings.Repeat("x", 5000)
	many := map[string]string{"app/Cargo.toml": plain, "z": ""}
	for i := range 100 {
		many[fmt.Sprint("many/", i)] = ""
	}
	for name, test := range map[string]struct {
		committed, untracked map[string]string
		options              tree.Options
		isHome               bool
		want                 string
	}{
		"ignored files stay out, except the folder's own": {
			committed: map[string]string{".gitignore": "*.env\nout/\n", "app/Cargo.toml": dependingOn("../lib"), "lib/Cargo.toml": plain},
			untracked: map[string]string{"a.env": "", "app/a.env": "", "lib/a.env": "", "out/x": "", "new": "", "t/CACHEDIR.TAG": "created by cargo"},
			want:      ".gitignore app/Cargo.toml app/a.env lib/Cargo.toml new",
		},
		"a tracked file is not ignored": {
			committed: map[string]string{"app/Cargo.toml": plain, "out/kept": ""},
			untracked: map[string]string{".gitignore": "out\n", "out/other": ""},
			want:      ".gitignore app/Cargo.toml out/kept",
		},
		"large files give way, and path dependencies do not": {
			committed: map[string]string{
				"app/Cargo.toml": dependingOn("../a") + "[patch.crates-io]\np = { path = '../p' }\n", "p/Cargo.toml": plain + "#" + large,
				"a/Cargo.toml": dependingOn("../w/b"), "w/Cargo.toml": "[workspace]\n#" + large, "w/b/Cargo.toml": plain, "w/b/data": large,
				"video": strings.Repeat(large, 10), "small": "1",
			},
			options: tree.Options{MaxBytes: 32_000},
			want:    "a/Cargo.toml app/Cargo.toml p/Cargo.toml small w/Cargo.toml w/b/Cargo.toml w/b/data",
		},
		"the nearest of many files come first": {committed: many, options: tree.Options{MaxFiles: 96}, want: "app/Cargo.toml many/0 z"},
		"a workspace that does not list the folder stays out": {
			committed: map[string]string{"Cargo.toml": "[workspace]\n", "app/Cargo.toml": dependingOn("../lib"), "lib/Cargo.toml": plain},
			want:      "app/Cargo.toml lib/Cargo.toml",
		},
		"a home folder keeps its own files": {
			committed: map[string]string{".netrc": "", "notes": ""},
			untracked: map[string]string{".ssh/key": "", "taxes": "", "app/Cargo.toml": dependingOn("../lib"), "lib/Cargo.toml": plain},
			isHome:    true,
			want:      "app/Cargo.toml lib/Cargo.toml notes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			t.Setenv("HOME", t.TempDir())
			if test.isHome {
				t.Setenv("HOME", top)
			}
			testenv.Commit(t, top, test.committed)
			testenv.WriteFiles(t, top, test.untracked)
			dst, base := copyOf(t, filepath.Join(top, "app"), test.options)
			got := slices.DeleteFunc(filesIn(t, dst), func(name string) bool { return strings.HasPrefix(name, ".git/") })
			if base != "app" || strings.Join(got, " ") != test.want {
				t.Errorf("got %q at %s, want %q", got, base, test.want)
			}
		})
	}
}

func TestFolderOutsideARepositoryIsCopiedAlone(t *testing.T) {
	top := t.TempDir()
	testenv.WriteFiles(t, top, map[string]string{"app/Cargo.toml": dependingOn("../lib"), "lib/Cargo.toml": plain, ".git/not-git": ""})
	if dst, base := copyOf(t, filepath.Join(top, "app"), tree.Options{}); base != "." || len(filesIn(t, dst)) != 1 {
		t.Errorf("got %q at %s", filesIn(t, dst), base)
	}
}

func TestFolderAmongCargosOutputIsCopiedAlone(t *testing.T) {
	top := t.TempDir()
	testenv.Commit(t, top, map[string]string{"Cargo.toml": plain, "target/package/demo/Cargo.toml": plain})
	if dst, base := copyOf(t, filepath.Join(top, "target/package/demo"), tree.Options{}); base != "." || len(filesIn(t, dst)) != 1 {
		t.Errorf("got %q at %s", filesIn(t, dst), base)
	}
}

var questions = []string{
	"rev-parse HEAD", "rev-parse --short HEAD", "rev-parse --abbrev-ref HEAD", "rev-parse --show-prefix", "rev-list --count HEAD",
	"describe", "describe --tags --long --dirty", "log -1 --format=%H%an%ae%cI%s", "status --porcelain", "diff --stat HEAD",
	"diff-index HEAD", "ls-files",
}

func TestGitAnswersAsInTheOriginal(t *testing.T) {
	const secret = "hunter2"
	top, elsewhere := t.TempDir(), t.TempDir()
	git := func(args ...string) { testenv.Git(t, top, args...) }
	testenv.Commit(t, top, map[string]string{"app/Cargo.toml": plain, "removed": secret})
	git("tag", "-a", "v1.0.0", "-m", secret)
	git("rm", "-q", "removed")
	testenv.Commit(t, top, map[string]string{"a.b": "", "a/b": ""})
	git("tag", "light")
	git("gc", "-q")
	testenv.Commit(t, top, map[string]string{"README": ""})
	git("remote", "add", "origin", "https://user:"+secret+"@host.invalid/r")
	git("config", "extensions.worktreeConfig", "true")
	git("worktree", "add", "-q", "-b", "feature/x", filepath.Join(elsewhere, "linked"), "HEAD~")
	git("worktree", "add", "-q", "--detach", filepath.Join(elsewhere, "detached"))
	git("clone", "-q", "--shared", ".", filepath.Join(elsewhere, "shared"))
	git("clone", "-q", "--depth=3", "file://"+top, filepath.Join(elsewhere, "shallow"))

	checkouts, _ := filepath.Glob(filepath.Join(elsewhere, "*"))
	for _, checkout := range append(checkouts, top) {
		folder := filepath.Join(checkout, "app")
		dst, base := copyOf(t, folder, tree.Options{})
		again, _ := copyOf(t, folder, tree.Options{})
		if digestOf(t, dst) != digestOf(t, again) {
			t.Errorf("two copies of %s differ", folder)
		}
		for _, name := range filesIn(t, filepath.Join(dst, ".git")) {
			known := slices.Contains([]string{"HEAD", "index", "packed-refs", "shallow"}, name)
			if !known && !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "objects/pack/") {
				t.Errorf(".git holds %s", name)
			}
		}
		if strings.Contains(testenv.Git(t, dst, "cat-file", "--batch-all-objects", "--batch"), secret) {
			t.Error(".git holds a file's contents or a tag's message")
		}
		for _, question := range questions {
			want := testenv.Git(t, folder, strings.Fields(question)...)
			if got := testenv.Git(t, filepath.Join(dst, base), strings.Fields(question)...); got != want {
				t.Errorf("git %s in %s: got %q, want %q", question, checkout, got, want)
			}
		}
	}
}

func digestOf(t *testing.T, dir string) string {
	t.Helper()
	digest, err := tree.Digest(dir)
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func TestANewCommitOfTheSameFilesIsAnotherSource(t *testing.T) {
	top := t.TempDir()
	testenv.Commit(t, top, map[string]string{"Cargo.toml": plain})
	before, _ := copyOf(t, top, tree.Options{})
	testenv.Commit(t, top, nil)
	if after, _ := copyOf(t, top, tree.Options{}); digestOf(t, before) == digestOf(t, after) {
		t.Error("a build that printed the old commit would be reused")
	}
}

func TestSubmodulesKnowTheirOwnCommit(t *testing.T) {
	top, inner := t.TempDir(), t.TempDir()
	want := testenv.Commit(t, inner, map[string]string{"Cargo.toml": plain})
	testenv.Commit(t, top, map[string]string{"Cargo.toml": plain})
	testenv.Git(t, top, "-c", "protocol.file.allow=always", "submodule", "-q", "add", inner, "sub")
	testenv.Commit(t, top, nil)
	for _, folder := range []string{".", "sub"} {
		dst, _ := copyOf(t, filepath.Join(top, folder), tree.Options{})
		if folder == "." {
			testenv.Git(t, dst, "submodule", "update", "--init")
			dst = filepath.Join(dst, "sub")
		}
		if got := testenv.Git(t, dst, "rev-parse", "HEAD"); got != want {
			t.Errorf("%s: got %s, want %s", folder, got, want)
		}
	}
}

func TestOddRepositoriesDoNotStopTheCopy(t *testing.T) {
	for name, head := range map[string]string{"no commit": "ref: refs/heads/main\n", "garbage": "?", "a way out": "ref: ../../x\n"} {
		top := t.TempDir()
		testenv.WriteFiles(t, top, map[string]string{"Cargo.toml": plain, ".git/HEAD": head})
		if dst, _ := copyOf(t, top, tree.Options{}); !slices.Contains(filesIn(t, dst), "Cargo.toml") {
			t.Errorf("%s: got %q", name, filesIn(t, dst))
		}
	}
}
