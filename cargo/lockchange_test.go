package cargo

import (
	"fmt"
	"strings"
	"testing"

	"cratequake/results"
)

func TestEveryChangeToALockfileIsDescribed(t *testing.T) {
	entry := func(name, version, more string) string {
		return fmt.Sprintf("[[package]]\nname = %q\nversion = %q\n%s\n", name, version, more)
	}
	app, old, newer := entry("app", "0.1.0", ""), entry("a", "1.0.0", "checksum = '1'"), entry("a", "1.1.0", "checksum = '2'")
	fromGit := "version = 4\n" + entry("g", "1.0.0", `source = "git+https://host/g?branch=a%2Fb#abc"`)
	for _, c := range []struct {
		own, built string
		adjusted   results.AdjustmentKind
		want       string
	}{
		{app, app, "", ""},
		{"<<<<<<< HEAD\n" + app, app, "", "generated a new lockfile"},
		{"", app, results.UpdateDependency, "generated a new lockfile"},
		{app, app + old, "", "it now has a 1.0.0"},
		{app + old, app, "", "it no longer has a 1.0.0"},
		{app + old, app + newer, "", "it now has a 1.1.0, and no longer a 1.0.0"},
		{app + old, app + entry("a", "1.0.0", "checksum = '3'"), "", "another source or checksum for a 1.0.0"},
		{app + old, entry("app", "0.1.0", "dependencies = ['a']") + old, "", "to match the manifests"},
		{fromGit, string(readableBy([]byte(fromGit), Toolchain{CargoRelease: "1.72.0"})), "", "in a format that both sides read"},
		{app + old, app + newer, results.UpdateDependency, ""},
		{app + old, app, results.DropDevDependency, ""},
		{app + old, app + newer, results.DropDevDependency, "it now has a 1.1.0"},
	} {
		project := &Project{ownLockfile: []byte(c.own)}
		got, differs := project.LockfileChange([]byte(c.built), []results.Adjustment{{Kind: c.adjusted}})
		if differs != (c.want != "") || !strings.Contains(got.Detail, c.want) {
			t.Errorf("from %q to %q: got %+v, want %q", c.own, c.built, got, c.want)
		}
	}
	if got, differs := new(Project).LockfileChange([]byte(app), nil); differs {
		t.Errorf("a project without a lockfile gave %+v", got)
	}
}
