package publish

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/testenv"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func publish(t *testing.T, to string, files map[string]string) (Summary, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, files)
	destination, err := ParseDestination(to)
	must(t, err)
	return Publish(t.Context(), dir, destination, "index.html")
}

// checkDestination is what every kind of destination must pass. It returns the entry page's URL.
func checkDestination(t *testing.T, to string, read func(name string) string) string {
	t.Helper()
	const odd = "logs/try#1+a=b: é?%20.txt"
	var url string
	for _, step := range []struct {
		files map[string]string
		want  Summary
	}{
		{map[string]string{"index.html": "one", "data/a.js": "aa", "empty.txt": "", odd: "log"}, Summary{Sent: 4}},
		{map[string]string{"index.html": "one", "data/a.js": "aa", "empty.txt": "", odd: "log"}, Summary{Unchanged: 4}},
		{map[string]string{"index.html": "two", "data/b.js": "bb", odd: "log"}, Summary{Sent: 2, Unchanged: 1}},
	} {
		got, err := publish(t, to, step.files)
		if url, got.URL = got.URL, ""; got != step.want || err != nil {
			t.Fatalf("got %+v, %v; want %+v", got, err, step.want)
		}
	}
	for name, want := range map[string]string{"index.html": "two", "data/a.js": "aa", "data/b.js": "bb", odd: "log"} {
		if got := read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	return url
}

func TestFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my site")
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}
	if url := checkDestination(t, dir, read); !strings.HasSuffix(url, "/my%20site/index.html") {
		t.Errorf("the URL is %q", url)
	}

	// A folder stands where a file must go.
	_, err := publish(t, dir, map[string]string{"index.html": "three", "data": "x"})
	if partial, _ := filepath.Glob(dir + "/" + atomicfile.DraftPrefix + "*"); err == nil || read("index.html") != "two" || partial != nil {
		t.Errorf("got %v, the entry page %q and %q", err, read("index.html"), partial)
	}
}

func TestBranch(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	remote := t.TempDir()
	git := func(args ...string) string {
		output, err := exec.CommandContext(t.Context(), "git", append([]string{"--git-dir", remote}, args...)...).Output()
		must(t, err)
		return string(output)
	}
	git("init", "-q", "--bare")
	checkDestination(t, "git+file://"+remote+"#gh-pages", func(name string) string { return git("show", "gh-pages:"+name) })
	git("cat-file", "-e", "gh-pages:.nojekyll")
	if commits := git("rev-list", "--count", "gh-pages"); commits != "2\n" {
		t.Errorf("three runs, one of them idle, made %s commits", commits)
	}
}

func TestOnlyAReportIsPublished(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"report/report.md": "x", "report/.git/config": "x", "secret": "x"})
	must(t, os.Symlink("../secret", dir+"/report/link"))
	markdown := "report.md"
	for _, c := range []struct {
		from, to string
		entry    string
	}{{"/missing", out, markdown}, {"/report", out, "index.html"}, {"/report", dir + "/report/inside", markdown}, {"/report", dir + "/secret", markdown}} {
		if _, err := Publish(t.Context(), dir+c.from, Destination{folder: c.to}, c.entry); !fault.IsInput(err) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if got, err := Publish(t.Context(), dir+"/report", Destination{folder: out}, markdown); got.Sent != 1 || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestParseDestination(t *testing.T) {
	for text, want := range map[string]string{
		"/srv/www/": "/srv/www", "s3://bucket": "s3://bucket/", "s3://bucket/a/b/": "s3://bucket/a/b/",
		"git+https://me:hunter2@host.invalid/r#a/b": "git+https://me:***@host.invalid/r#a/b",
	} {
		if got, err := ParseDestination(text); got.String() != want || err != nil {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "s3://", "s3:/bucket", "s3://a b/c", "s3://bucket/a/../b", "gs://bucket", "git+#b", "git+https://me:hunter2@host.invalid/r",
		"git+file:///r#a..b", "https://host.invalid/r#b", "git@host.invalid:r#b",
	} {
		if _, err := ParseDestination(text); !fault.IsInput(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestPagesURL(t *testing.T) {
	for text, want := range map[string]string{
		"git+https://github.com/Me/reports.git#gh-pages": "https://me.github.io/reports/index.html",
		"git+git@github.com:me/me.github.io#gh-pages":    "https://me.github.io/index.html",
		"git+https://github.com/me/reports#drafts":       "",
		"git+https://host.invalid/me/reports#gh-pages":   "",
	} {
		if to, err := ParseDestination(text); to.pagesURL("index.html") != want || err != nil {
			t.Errorf("%s: got %q, %v", text, to.pagesURL("index.html"), err)
		}
	}
}
