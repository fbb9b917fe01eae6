package gitrepo

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestPinEveryKindOfRef(t *testing.T) {
	root := t.TempDir()
	r := newRepo(t, root, "r")
	buried := r.commit(map[string]string{"f": "0"})
	tagged := r.commit(map[string]string{"f": "1"})
	r.git("tag", "light")
	r.git("tag", "-a", "-m", "Release", "v1")
	branch := r.commit(map[string]string{"f": "2"})
	r.git("branch", "feature/x")
	r.git("branch", "cafe")
	head := r.commit(map[string]string{"f": "3"})
	pullBase := r.git("commit-tree", "-m", "First", "-p", head, buried+"^{tree}")
	pull := r.git("commit-tree", "-m", "Second", "-p", pullBase, tagged+"^{tree}")
	r.git("update-ref", "refs/pull/7/head", pull)
	web := serve(t, backend(t, root).ServeHTTP) + "/r"

	for _, url := range []string{r.url(), web} {
		for _, anySHA := range []string{"false", "true"} {
			r.git("config", "uploadpack.allowReachableSHA1InWant", anySHA)
			refs := map[string]string{buried: buried, pullBase: pullBase}
			if url == web && anySHA == "false" {
				refs = map[string]string{
					"": head, "HEAD": head, "light": tagged, "v1": tagged, "feature/x": branch, "cafe": branch,
					"feature/x/src/lib": branch, "refs/pull/7/head": pull, "pull/7/head": pull, tagged: tagged,
					buried: buried, strings.ToUpper(buried[:7]): buried, buried + "/src": buried, pullBase[:9]: pullBase,
				}
			}
			for ref, want := range refs {
				wantPin(t, newMirrors(t), url, ref, want)
			}
			for _, ref := range []string{"nope", strings.Repeat("1", 40)} {
				_, err := newMirrors(t).Pin(t.Context(), url, ref)
				wantError(t, err, lasting, "has no branch, tag or commit")
			}
		}
	}
}

func TestPinFollowsTheServerAndKeepsOldCommits(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	first := r.commit(map[string]string{"f": "1"})
	wantPin(t, m, r.url(), "", first)
	r.git("switch", "-q", "--orphan", "trunk")
	second := r.commit(map[string]string{"g": "2"})
	wantPin(t, m, r.url(), "", second)

	must(t, os.RemoveAll(r.dir))
	wantPin(t, m, r.url(), first, first)
	wantExport(t, m, r.url(), first, map[string]string{"f": "1"})
}

func TestPinFetchesNoHistory(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	r.commit(map[string]string{"f": "1"})
	head := r.commit(map[string]string{"f": "2"})
	wantPin(t, m, r.url(), "", head)
	mirrored := repo{t, mirrorOf(t, m, r.url())}
	mirrored.git("fsck", "--full", head)
	if got := mirrored.git("count-objects", "-v"); !strings.Contains(got, "in-pack: 3\n") {
		t.Errorf("want one commit, tree and blob:\n%s", got)
	}
}

func TestPinExplainsWhatIsWrong(t *testing.T) {
	root := t.TempDir()
	empty, web := newRepo(t, root, "empty"), serve(t, backend(t, root).ServeHTTP)
	headless := newRepo(t, root, "headless")
	headless.commit(nil)
	headless.git("symbolic-ref", "HEAD", "refs/heads/other")
	for url, want := range map[string]string{
		empty.url(): "push a commit", web + "/empty": "push a commit", headless.url(): "no default branch",
		"file://" + root + "/missing": "not a git repository", web + "/missing": "does not exist",
		"ftp://127.0.0.1/x": "not a git address", web + "/a%0Ahost=other": "not a git address",
	} {
		_, err := newMirrors(t).Pin(t.Context(), url, "")
		wantError(t, err, lasting, want)
	}
}

func mirrorOf(t *testing.T, m Mirrors, url string) string {
	t.Helper()
	a, err := parseAddress(url)
	must(t, err)
	return filepath.Join(m.Dir, a.folderName())
}

func TestDamagedMirrorIsRepaired(t *testing.T) {
	r := newRepo(t, t.TempDir(), "r")
	files := map[string]string{"f": strings.Repeat("some text\n", 100)}
	head := r.commit(files)
	spoil := func(path string) error {
		content, _ := os.ReadFile(path)
		content[len(content)-30] ^= 0xff
		return os.WriteFile(path, content, 0o644)
	}
	for name, damage := range map[string]func(pack string) error{
		"no index":    func(pack string) error { return os.Remove(pack + ".idx") },
		"no pack":     func(pack string) error { return os.Remove(pack + ".pack") },
		"cut index":   func(pack string) error { return os.Truncate(pack+".idx", 100) },
		"empty index": func(pack string) error { return os.Truncate(pack+".idx", 0) },
		"cut pack":    func(pack string) error { return os.Truncate(pack+".pack", 40) },
		"wrong byte":  func(pack string) error { return spoil(pack + ".pack") },
		"killed":      func(pack string) error { return os.Rename(pack+".pack", filepath.Join(pack, "../../../incoming.pack")) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirrors(t)
			wantPin(t, m, r.url(), "", head)
			packs, _ := filepath.Glob(mirrorOf(t, m, r.url()) + "/objects/pack/*.pack")
			must(t, damage(strings.TrimSuffix(packs[0], ".pack")))
			wantExport(t, m, r.url(), head, files)
			wantPin(t, m, r.url(), "", head)
		})
	}
}

func TestMirrorIsSharedWithACollector(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	files := map[string]string{"a/f": "1"}
	head, dir := r.commit(files), mirrorOf(t, m, r.url())
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for range 3 {
				wantPin(t, m, r.url(), "", head)
				wantExport(t, m, r.url(), head, files)
				lock := flock.New(dir + ".lock")
				if free, _ := lock.TryLock(); free {
					_ = os.RemoveAll(dir)
				}
				_ = lock.Close()
			}
		})
	}
	users.Wait()

	wantPin(t, m, r.url(), "", head)
	old := time.Unix(1e9, 0)
	must(t, os.Chtimes(dir, old, old))
	wantExport(t, m, r.url(), head, files)
	if info, err := os.Stat(dir); err != nil || info.ModTime().Equal(old) {
		t.Errorf("using the mirror did not touch it: %v", err)
	}
}
