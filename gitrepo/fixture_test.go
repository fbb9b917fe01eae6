package gitrepo

import (
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
)

// TestMain keeps the tests away from the configuration, keys and tokens of whoever runs them.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "gitrepo-home-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	path := os.Getenv("PATH")
	os.Clearenv()
	for name, value := range map[string]string{
		"PATH": path, "HOME": home, "GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_NAME": "Test", "GIT_COMMITTER_NAME": "Test",
		"GIT_AUTHOR_EMAIL": "test@localhost", "GIT_COMMITTER_EMAIL": "test@localhost",
	} {
		_ = os.Setenv(name, value)
	}
	firstPause = time.Millisecond
	m.Run()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// repo is a real repository, driven by the git program.
type repo struct {
	tb  testing.TB
	dir string
}

func newRepo(tb testing.TB, root, name string, options ...string) repo {
	tb.Helper()
	r := repo{tb, filepath.Join(root, name)}
	must(tb, os.MkdirAll(r.dir, 0o755))
	r.git(append([]string{"init", "-q", "--template=", "-b", "main"}, options...)...)
	return r
}

func (r repo) url() string { return "file://" + r.dir }

func (r repo) git(args ...string) string {
	r.tb.Helper()
	return r.feed("", args...)
}

func (r repo) feed(input string, args ...string) string {
	r.tb.Helper()
	var stderr strings.Builder
	git := exec.CommandContext(r.tb.Context(), "git", args...)
	git.Dir, git.Stdin, git.Stderr = r.dir, strings.NewReader(input), &stderr
	output, err := git.Output()
	if err != nil {
		r.tb.Fatalf("git %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (r repo) commit(files map[string]string) string {
	r.tb.Helper()
	testenv.WriteFiles(r.tb, r.dir, files)
	r.git("add", "--ignore-removal", ".")
	r.git("commit", "-q", "--allow-empty", "-m", "Change")
	return r.git("rev-parse", "HEAD")
}

// backend serves the repositories below root with git's own HTTP server.
func backend(tb testing.TB, root string) http.Handler {
	tb.Helper()
	git, err := exec.LookPath("git")
	must(tb, err)
	return &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: tb.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	}
}

func serve(tb testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

func newMirrors(tb testing.TB) Mirrors { return Mirrors{Dir: filepath.Join(tb.TempDir(), "mirrors")} }

func wantPin(t *testing.T, m Mirrors, url, ref, want string) {
	t.Helper()
	if got, err := m.Pin(t.Context(), url, ref); got != want || err != nil {
		t.Errorf("Pin(%q) = %q, %v; want %s", ref, got, err, want)
	}
}

// wantExport checks the exported files, with "->" before a link's target, and returns the log.
func wantExport(t *testing.T, m Mirrors, url, commit string, want map[string]string) string {
	t.Helper()
	var log strings.Builder
	dst, got := t.TempDir(), map[string]string{}
	must(t, m.Export(t.Context(), url, commit, dst, ExportOptions{Log: func(line string) { log.WriteString(line + "\n") }}))
	must(t, fs.WalkDir(os.DirFS(dst), ".", func(name string, entry fs.DirEntry, err error) error {
		if target, linkErr := os.Readlink(filepath.Join(dst, name)); linkErr == nil {
			got[name] = "->" + target
		} else if err == nil && !entry.IsDir() && entry.Name() != ".gitmodules" {
			text, _ := os.ReadFile(filepath.Join(dst, name))
			got[name] = string(text)
		}
		return err
	}))
	if !cmp.Equal(want, got) {
		t.Errorf("%.2000s\n%s", cmp.Diff(want, got), &log)
	}
	return log.String()
}

const (
	lasting   = false
	transient = true
)

func wantError(t *testing.T, err error, isTransient bool, text string) {
	t.Helper()
	if err == nil || fault.IsTransient(err) != isTransient || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v (transient: %t), want one line with %q (transient: %t)", err, fault.IsTransient(err), text, isTransient)
	}
}
