package cargo

import (
	"fmt"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

// lockOf writes a lockfile from lines such as "app 0.1.0: lib 1.0.0, log". Only app is in a folder.
func lockOf(lines ...string) []byte {
	var text []byte
	for _, line := range lines {
		head, needs, _ := strings.Cut(line, ": ")
		name, version, _ := strings.Cut(head, " ")
		text = fmt.Appendf(text, "[[package]]\nname = %q\nversion = %q\n", name, version)
		text = fmt.Appendf(text, "dependencies = ['%s']\n", strings.ReplaceAll(needs, ", ", "', '"))
		if name != "app" {
			text = append(text, "source = 'registry+https://github.com/rust-lang/crates.io-index'\n"...)
		}
	}
	return text
}

func TestWhichSiblingsArePatched(t *testing.T) {
	tree := t.TempDir()
	crate := func(name, more string) string {
		return fmt.Sprintf("[package]\nname = %q\nversion.workspace = true\n%s\n", name, more)
	}
	testenv.WriteFiles(t, tree, map[string]string{
		"Cargo.toml": "[workspace]\nmembers = ['*']\npackage = { version = '2.0.0', publish = false }\n" +
			"dependencies.alias = { package = 'new', path = 'new' }\n",
		"lib/Cargo.toml":       crate("lib", "[dependencies]\nalias.workspace = true\n[dev-dependencies]\nidle = { path = '../idle' }"),
		"new/Cargo.toml":       crate("new", ""),
		"idle/Cargo.toml":      crate("idle", ""),
		"extra/Cargo.toml":     crate("extra", "[dependencies]\napp = '2'"),
		"app/Cargo.toml":       crate("app", ""),
		"private/Cargo.toml":   crate("private", "publish = false"),
		"inherited/Cargo.toml": crate("inherited", "publish.workspace = true"),
	})
	lockfile := lockOf("app 0.1.0", "lib 1.0.0", "extra 1.0.0", "private 2.0.0", "inherited 2.0.0")
	set, err := readPatches([]Patch{{Name: "lib", Dir: tree, Package: "lib"}}, lockfile)
	var got []string
	for _, c := range set.crates {
		got = append(got, c.folder()+"@"+c.version)
	}
	if want := "[/patches/lib/lib@2.0.0 /patches/lib/extra@2.0.0 /patches/lib/new@2.0.0]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestWhichReleaseAPatchReplaces(t *testing.T) {
	set := patchSet{crates: []patchedCrate{{name: "lib", version: "3.0.0"}, {name: "core", version: "0.9.0", sibling: true}}}
	for want, lines := range map[string][]string{
		"map[lib:1.0.0]":            {"app 0.1.0: lib 1.0.0, x", "x 1.0.0: lib 2.0.0", "lib 1.0.0", "lib 2.0.0"},
		"map[lib:2.0.0]":            {"app 0.1.0: x", "x 1.0.0: lib 1.0.0, lib 2.0.0, core", "lib 1.0.0", "lib 2.0.0", "core 0.1.0"},
		"map[lib:3.0.1]":            {"app 0.1.0: lib 3.0.1, lib 4.0.0", "lib 3.0.1", "lib 4.0.0"},
		"map[core:0.5.0 lib:1.0.0]": {"app 0.1.0: lib", "lib 1.0.0: core 0.5.0", "core 0.5.0", "core 0.6.0"},
		"map[core:0.9.1]":           {"app 0.1.0: x", "x 1.0.0: core", "core 0.9.1"},
	} {
		if got := fmt.Sprint(set.replaces(lockOf(lines...))); got != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}

func TestRequirementsAreReadAsCargoDoes(t *testing.T) {
	for requirement, want := range map[string]bool{
		"1.2": true, "1.1.0": true, "^1": true, "1.*": true, "*": true, ">=1, <2": true, "~1.2": true, "": true,
		"1.3": false, "0.1": false, "=1.2.0": false, "~1.1": false, "1.1.*": false, ">=1, <1.2": false,
	} {
		if got := (dependency{Requirement: requirement}).allows("1.2.3"); got != want {
			t.Errorf("%q allows 1.2.3: %v", requirement, got)
		}
	}
}
