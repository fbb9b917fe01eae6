package cargo

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

func TestProjects(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"a/Cargo.toml":                 plainManifest + "[dependencies]\nused = { path = 'used' }\n[patch.crates-io]\np = { path = 'p' }\n",
		"a/used/Cargo.toml":            plainManifest,
		"a/p/Cargo.toml":               plainManifest,
		"a/fuzz/Cargo.toml":            "[workspace]\nmembers = ['inner']\n",
		"a/fuzz/inner/Cargo.toml":      plainManifest,
		"a/vendor/x/Cargo.toml":        plainManifest,
		"deep/w/Cargo.toml":            "[workspace]\nmembers = ['crates/*']\n",
		"deep/w/crates/m/Cargo.toml":   plainManifest,
		"unreadable/Cargo.toml":        "[",
		".hidden/Cargo.toml":           plainManifest,
		"js/node_modules/n/Cargo.toml": plainManifest,

		"a/vendor/x/.cargo-checksum.json": "{}",
	})
	for _, test := range []struct {
		options      PrepareOptions
		main, nested string
	}{
		{PrepareOptions{}, "a/Cargo.toml deep/w/Cargo.toml unreadable/Cargo.toml", "a/fuzz/Cargo.toml"},
		{PrepareOptions{Base: "a"}, "Cargo.toml", "fuzz/Cargo.toml"},
		{PrepareOptions{Base: "deep"}, "w/Cargo.toml", ""},
		{PrepareOptions{Base: "js"}, "", ""},
		{PrepareOptions{ManifestPath: "a/Cargo.toml"}, "a/Cargo.toml", ""},
	} {
		main, nested, err := Projects(dir, test.options)
		if err != nil || strings.Join(main, " ") != test.main || strings.Join(nested, " ") != test.nested {
			t.Errorf("%+v: got %q, %q, %v", test.options, main, nested, err)
		}
	}
}

func TestAFolderThatTheConfigurationPatchesInIsNeeded(t *testing.T) {
	top := t.TempDir()
	testenv.WriteFiles(t, top, map[string]string{
		configFile: "patch.crates-io.p.path = 'forks/p'", "app/Cargo.toml": plainManifest, "forks/p/Cargo.toml": plainManifest,
	})
	if needed, _ := Surroundings(filepath.Join(top, "app")); !slices.Contains(needed, filepath.Join(top, "forks/p")) {
		t.Errorf("got %q", needed)
	}
}
