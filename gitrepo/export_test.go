package gitrepo

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

func TestExportFilesLinksAndModes(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	must(t, os.Symlink("src/lib.rs", r.dir+"/inside"))
	must(t, os.Symlink("../secret", r.dir+"/outside"))
	must(t, os.WriteFile(r.dir+"/run.sh", nil, 0o755))
	head := r.commit(map[string]string{"src/lib.rs": "fn f() {}", `odd\ näme`: "1"})
	log := wantExport(t, m, r.url(), head, map[string]string{"src/lib.rs": "fn f() {}", `odd\ näme`: "1", "inside": "->src/lib.rs", "run.sh": ""})
	if !strings.Contains(log, `"outside"`) {
		t.Errorf("the dropped link is not logged: %q", log)
	}
	dst := t.TempDir()
	must(t, m.Export(t.Context(), r.url(), head, dst, ExportOptions{MaxFiles: 5}))
	if info, err := os.Stat(dst + "/run.sh"); err != nil || info.Mode() != 0o755 {
		t.Errorf("run.sh: %v, %v", info, err)
	}
	wantError(t, m.Export(t.Context(), r.url(), head, t.TempDir(), ExportOptions{MaxFiles: 4}), lasting, "--max-source-files")
	wantError(t, m.Export(t.Context(), r.url(), head, t.TempDir(), ExportOptions{MaxBytes: 5}), lasting, "--max-source-size")
}

func TestExportFromDeltas(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	var text strings.Builder
	versions := map[string]map[string]string{}
	for version := range 6 {
		for line := range 30_000 { // the later versions are large enough to be streamed
			fmt.Fprintln(&text, version, line)
		}
		files := map[string]string{"f": text.String(), "g": "start\n" + text.String()[:1000]}
		versions[r.commit(files)] = files
	}
	r.commit(nil)
	for commit, files := range versions {
		wantExport(t, m, r.url(), commit, files)
	}
	indexes, _ := filepath.Glob(mirrorOf(t, m, r.url()) + "/objects/pack/*.idx")
	if report := r.git("verify-pack", "-s", indexes[0]); !strings.Contains(report, "chain length") {
		t.Errorf("the pack holds no deltas:\n%s", report)
	}
	r.git("verify-pack", indexes[0])
}

func (r repo) addSubmodule(path, url, commit string) {
	r.tb.Helper()
	r.git("config", "-f", ".gitmodules", "submodule."+path+".path", path)
	r.git("config", "-f", ".gitmodules", "submodule."+path+".url", url)
	r.git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
}

func TestExportSubmodules(t *testing.T) {
	root := t.TempDir()
	var down atomic.Bool
	git := backend(t, root)
	web := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if down.Load() && strings.Contains(r.URL.Path, "leaf") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		git.ServeHTTP(w, r)
	})
	leaf, middle, top := newRepo(t, root, "other/leaf"), newRepo(t, root, "org/middle"), newRepo(t, root, "org/top")
	pinned := leaf.commit(map[string]string{"f": "pinned"})
	leaf.commit(map[string]string{"f": "later"})
	middle.addSubmodule("leaf", "../../other/leaf", pinned)
	must(t, os.Symlink("../../own", middle.dir+"/up"))
	top.addSubmodule("deps/middle", "../middle", middle.commit(nil))
	top.addSubmodule("by-path", leaf.dir, pinned)
	top.addSubmodule("by-file-url", leaf.url(), pinned)
	top.addSubmodule("deleted", web+"/deleted", pinned)
	top.addSubmodule("rewritten", web+"/other/leaf", strings.Repeat("1", 40))
	top.git("update-index", "--add", "--cacheinfo", "160000,"+pinned+",undeclared")
	head := top.commit(map[string]string{"own": "1"})

	want := map[string]string{"own": "1", "deps/middle/leaf/f": "pinned", "deps/middle/up": "->../../own"}
	log := wantExport(t, newMirrors(t), web+"/org/top", head, want)
	for _, name := range []string{"by-path", "by-file-url", "deleted", "rewritten", "undeclared"} {
		if !strings.Contains(log, fmt.Sprintf("left the submodule %q empty", name)) {
			t.Errorf("%s is not in the log:\n%s", name, log)
		}
	}
	want["by-path/f"], want["by-file-url/f"] = "pinned", "pinned"
	wantExport(t, newMirrors(t), top.url(), head, want)

	down.Store(true)
	wantError(t, newMirrors(t).Export(t.Context(), web+"/org/top", head, t.TempDir(), ExportOptions{}), transient, `submodule "deps/middle/leaf"`)
}

func TestSubmoduleAddresses(t *testing.T) {
	for _, c := range [][3]string{
		{"https://host.invalid/a/b.git/", "../c.git", "[https://host.invalid/a/c.git]"},
		{"https://host.invalid/a/b", "./c", "[https://host.invalid/a/b/c]"},
		{"https://host.invalid/a/b", "../../../../c", "[https://host.invalid/c]"},
		{"git@host.invalid:a/b.git", "../c.git", "[git@host.invalid:a/c.git]"},
		{"ssh://git@host.invalid:2222/a/b", "../c", "[ssh://git@host.invalid:2222/a/c]"},
		{"https://host.invalid/a/b", "git@github.com:a/c.git", "[https://github.com/a/c.git]"},
		{"https://github.com/a/b", "git@github.com:a/c.git", "[https://github.com/a/c.git git@github.com:a/c.git]"},
		{"https://host.invalid/a/b", "git://github.com/a/c", "[https://github.com/a/c]"},
	} {
		parent, err := parseAddress(c[0])
		must(t, err)
		child, err := parent.submodule(c[1])
		if got := fmt.Sprint(child.alternatives()); err != nil || got != c[2] {
			t.Errorf("%s from %s: got %s, %v; want %s", c[1], c[0], got, err, c[2])
		}
	}
}

// rawTree stores a tree that git would not make. Each entry is a mode, a name and a hash.
func (r repo) rawTree(entries ...[3]string) string {
	var content strings.Builder
	for _, entry := range entries {
		hash, _ := hex.DecodeString(entry[2])
		fmt.Fprintf(&content, "%s %s\x00%s", entry[0], entry[1], hash)
	}
	return r.feed(content.String(), "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

func TestExportRefusesHostileTrees(t *testing.T) {
	r := newRepo(t, t.TempDir(), "r")
	blob := r.feed("..", "hash-object", "-w", "--stdin")
	folder := r.rawTree([3]string{"100644", "f", blob})
	repeat := func(tree string) string {
		for range 40 {
			tree = r.rawTree([3]string{"40000", "a", tree}, [3]string{"40000", "b", tree})
		}
		return tree
	}
	for tree, want := range map[string]string{
		r.rawTree([3]string{"40000", "..", folder}):                                "would refuse",
		r.rawTree([3]string{"40000", ".GIT", folder}):                              "would refuse",
		r.rawTree([3]string{"100644", "../f", blob}):                               "would refuse",
		r.rawTree([3]string{"120000", "a", blob}, [3]string{"40000", "a", folder}): "would refuse",
		repeat(folder):      "--max-source-files",
		repeat(r.rawTree()): "--max-source-files",
	} {
		commit := r.git("commit-tree", "-m", "Hostile", tree)
		r.git("update-ref", "refs/heads/main", commit)
		base := t.TempDir()
		wantError(t, newMirrors(t).Export(t.Context(), r.url(), commit, base+"/out", ExportOptions{}), lasting, want)
		if written, _ := filepath.Glob(base + "/*/*"); written != nil {
			t.Errorf("wrote %q", written)
		}
	}
}

func TestHugeFileIsRefusedOrStreamed(t *testing.T) {
	const size = 70 << 20
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	must(t, os.WriteFile(r.dir+"/zeros", nil, 0o644))
	must(t, os.Truncate(r.dir+"/zeros", size))
	r.git("config", "core.bigFileThreshold", "1m")
	head := r.commit(nil)
	_, err := Mirrors{Dir: m.Dir, MaxBytes: 1 << 20}.Pin(t.Context(), r.url(), "")
	wantError(t, err, lasting, "1MiB unpacked; raise it with --max-source-size")

	var before, after runtime.MemStats
	dst := t.TempDir()
	runtime.ReadMemStats(&before)
	must(t, m.Export(t.Context(), r.url(), head, dst, ExportOptions{}))
	runtime.ReadMemStats(&after)
	if info, err := os.Stat(dst + "/zeros"); err != nil || info.Size() != size || after.TotalAlloc-before.TotalAlloc > size/4 {
		t.Errorf("allocated %d bytes for %v, %v", after.TotalAlloc-before.TotalAlloc, info, err)
	}
}

func BenchmarkExport(b *testing.B) {
	r, m, files := newRepo(b, b.TempDir(), "r"), newMirrors(b), map[string]string{}
	for i := range 2000 {
		files[fmt.Sprintf("src/%d/%d.rs", i/20, i)] = strings.Repeat(fmt.Sprintln("// line of file", i), 200)
	}
	head := r.commit(files)
	_, err := m.Pin(b.Context(), r.url(), head)
	must(b, err)
	for b.Loop() {
		must(b, m.Export(b.Context(), r.url(), head, b.TempDir(), ExportOptions{}))
	}
}
