package cargo

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

const plainManifest = "[package]\nname = \"demo\"\nversion = \"0.1.0\"\n"

func prepared(t *testing.T, files map[string]string, options PrepareOptions) (project *Project, log []string, err error) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, files)
	options.Log = func(line string) { log = append(log, line) }
	project, err = Prepare(dir, options)
	return project, log, err
}

func TestEveryChangeIsLoggedAndNothingElseRewritten(t *testing.T) {
	const untouched = "# a comment\n" + plainManifest + "[[test]]\nname = 'deep'\n"
	project, log, err := prepared(t, map[string]string{
		"Cargo.toml":                  "[workspace]\nmembers = ['crates/*']\n",
		"rust-toolchain":              "1.0",
		".cargo/config":               "[env]\nGREETING = 'hi'\nLD_PRELOAD = 'x.so'\nRUSTC_WRAPPER = 'x'\n[build]\nrustflags = ['--cfg', '@args', '--cfg', 'on']\n",
		"crates/a/Cargo.toml":         "bench = [{ name = 'gone' }, { name = 'here', path = 'b.rs' }]\n" + plainManifest,
		"crates/a/b.rs":               "",
		"crates/b/Cargo.toml":         untouched,
		"crates/b/tests/deep/main.rs": "",
		"fixtures/x/Cargo.toml":       plainManifest + "[[test]]\nname = 'gone'\n",
	}, PrepareOptions{})
	if want := []string{
		"cargo configuration: left out env.LD_PRELOAD", "cargo configuration: left out env.RUSTC_WRAPPER",
		"removed rust-toolchain", "removed .cargo/config",
		"crates/a/Cargo.toml: dropped the bench gone, whose file is missing",
	}; err != nil || !slices.Equal(log, want) {
		t.Fatalf("got %q, %v", log, err)
	}
	if text, _ := os.ReadFile(filepath.Join(project.tree, "crates/b/Cargo.toml")); string(text) != untouched {
		t.Errorf("got %q", text)
	}
}

func TestVendoredSourcesOutsideTheTreeAreNotCarried(t *testing.T) {
	for _, folder := range []string{"/etc", "..", "absent"} {
		project, _, err := prepared(t, map[string]string{
			"Cargo.toml":         plainManifest,
			".cargo/config.toml": "[source.crates-io]\nreplace-with = 'v'\n[source.v]\ndirectory = '" + folder + "'\n",
		}, PrepareOptions{})
		if err != nil || len(project.carried.sources) > 0 {
			t.Errorf("%s: got %+v, %v", folder, project.carried.sources, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	files := map[string]string{"a/Cargo.toml": plainManifest}
	for want, options := range map[string]PrepareOptions{
		"--max-manifest-size":       {ManifestSize: 10},
		"there is no manifest at b": {ManifestPath: "b"},
		"no manifest at ../..":      {ManifestPath: "../.."},
	} {
		if _, _, err := prepared(t, files, options); !errors.As(err, new(*Rejection)) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEndlessNestingIsLeftToCargo(t *testing.T) {
	if _, _, err := prepared(t, map[string]string{"Cargo.toml": "a = " + strings.Repeat("[", 100_000)}, PrepareOptions{}); err != nil {
		t.Error(err)
	}
}

func TestWorkspaceOf(t *testing.T) {
	root := t.TempDir()
	testenv.WriteFiles(t, root, map[string]string{
		"Cargo.toml":          "[workspace]\nmembers = ['crates/*']\nexclude = ['out']\n",
		"crates/a/Cargo.toml": plainManifest + "[dependencies]\nimplied = { path = '../../implied' }\nout = { path = '../../out' }\n",
		"implied/Cargo.toml":  plainManifest, "out/Cargo.toml": plainManifest, "stray/Cargo.toml": plainManifest,
	})
	for folder, want := range map[string]string{"crates/a": ".", "implied": ".", "out": "out", "stray": "stray", ".": "."} {
		if got := WorkspaceOf(filepath.Join(root, folder)); got != filepath.Join(root, want) {
			t.Errorf("%s: got %s", folder, got)
		}
	}
}

func TestLockfileFormatIsLowered(t *testing.T) {
	const lockfile = "version = 4\n[[package]]\nversion = \"4\"\nsource = \"git+https://host/x?branch=a%2Fb#abc\"\n"
	for release, want := range map[string]string{
		"1.78.0":         lockfile,
		"1.78.0-nightly": "version = 3\n[[package]]\nversion = \"4\"\nsource = \"git+https://host/x?branch=a/b#abc\"\n",
		"1.50.0":         "[[package]]\nversion = \"4\"\nsource = \"git+https://host/x?branch=a/b#abc\"\n",
	} {
		if got := string(readableBy([]byte(lockfile), Toolchain{CargoRelease: release})); got != want {
			t.Errorf("%s: got %q", release, got)
		}
	}
}

func TestLargeFilesDoNotPassForAbsent(t *testing.T) {
	padding := "#" + strings.Repeat("x", 1000) + "\n"
	for _, large := range []string{"Cargo.toml", ".cargo/config.toml", "Cargo.lock"} {
		files := map[string]string{"Cargo.toml": "[workspace]\nmembers = ['a']\n", "a/Cargo.toml": plainManifest}
		files[large] += padding
		_, _, err := prepared(t, files, PrepareOptions{Base: "a", ManifestSize: 100})
		if err == nil || !strings.HasPrefix(err.Error(), large+" is over the limit") || !strings.Contains(err.Error(), "--max-manifest-size") {
			t.Errorf("%s: got %v", large, err)
		}
		if _, _, err := prepared(t, files, PrepareOptions{Base: "a", ManifestSize: 2000}); err != nil {
			t.Errorf("%s, with the limit raised: %v", large, err)
		}
	}
}

func TestMembersAmongLinksInACircleAreFew(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"Cargo.toml": plainManifest + "[workspace]\nmembers = ['*/*/*/*/*/*/*']\n"})
	for name := 'a'; name <= 'z'; name++ {
		if err := os.Symlink(".", filepath.Join(dir, string(name))); err != nil {
			t.Fatal(err)
		}
	}
	if project, err := Prepare(dir, PrepareOptions{}); err != nil || len(project.packages) > 8 {
		t.Errorf("got %+v, %v", project, err)
	}
}

// To decode any of these files would take hundreds of megabytes.
func TestDenseAndHugeFilesAreRefusedUndecoded(t *testing.T) {
	for _, large := range []string{"Cargo.toml", "a/Cargo.toml", "b/Cargo.toml", "Cargo.lock", ".cargo/config.toml", ".cargo/more.toml"} {
		dir := t.TempDir()
		files := map[string]string{
			"Cargo.toml": "[workspace]\nmembers = ['a', 'b']\n", "a/Cargo.toml": plainManifest, "b/Cargo.toml": plainManifest,
			".cargo/config.toml": "include = ['more.toml']\n", ".cargo/more.toml": "",
		}
		files[large] += strings.Repeat("[[x]]\n", 500_000)
		testenv.WriteFiles(t, dir, files)
		bytes := "8MiB"
		if large == lockfileName {
			bytes = "64MiB"
		}
		for _, limit := range []string{"131072 keys", bytes} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, workspaceErr := Reader{}.WorkspaceOf(filepath.Join(dir, "a"))
			_, err := Prepare(dir, PrepareOptions{Base: "a"})
			runtime.ReadMemStats(&after)
			if !errors.As(err, new(*Rejection)) || !strings.Contains(err.Error(), large+" is over the limit of "+limit) {
				t.Errorf("%s: got %v", large, err)
			}
			if (workspaceErr != nil) != strings.HasSuffix(large, manifestName) {
				t.Errorf("%s: the search for the workspace gave %v", large, workspaceErr)
			}
			if taken := after.TotalAlloc - before.TotalAlloc; taken > 150<<20 {
				t.Errorf("%s: the refusal took %d MiB", large, taken>>20)
			}
			if err := os.Truncate(filepath.Join(dir, large), 1<<30); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestARaisedLimitFindsTheWorkspace(t *testing.T) {
	dir := t.TempDir()
	padding := strings.Repeat("#"+strings.Repeat("x", 1022)+"\n", 9<<10)
	testenv.WriteFiles(t, dir, map[string]string{"Cargo.toml": "[workspace]\nmembers = ['a']\n" + padding, "a/Cargo.toml": plainManifest})
	if root, err := (Reader{ManifestSize: 10 << 20}).WorkspaceOf(filepath.Join(dir, "a")); root != dir || err != nil {
		t.Errorf("got %s, %v", root, err)
	}
	cancelled := make(chan struct{})
	close(cancelled)
	if root, _ := (Reader{ManifestSize: 10 << 20, Cancel: cancelled}).WorkspaceOf(filepath.Join(dir, "a")); root == dir {
		t.Error("the manifest was read after the reading was cancelled")
	}
}
