package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Git runs git in a folder, apart from the system's configuration, and returns what it printed.
func Git(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	git := exec.CommandContext(tb.Context(), "git", args...)
	git.Dir, git.Stderr = dir, &stderr
	git.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	output, err := git.Output()
	if err != nil {
		tb.Fatalf("git %q in %s: %v\n%s", args, dir, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Commit writes files into a folder, makes it a repository if it is none, and commits all that is not ignored.
func Commit(tb testing.TB, dir string, files map[string]string) (commit string) {
	tb.Helper()
	WriteFiles(tb, dir, files)
	Git(tb, dir, "init", "-q", "--template=", "-b", "main")
	Git(tb, dir, "add", ".")
	Git(tb, dir, "commit", "-q", "--allow-empty", "-m", "Change")
	return Git(tb, dir, "rev-parse", "HEAD")
}
