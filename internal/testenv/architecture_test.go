package testenv

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	project := os.DirFS("../..")
	page, err := fs.ReadFile(project, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]bool{}
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, ".go") {
			packages[strings.TrimPrefix(path.Dir(name), "internal/")] = true
		}
		return err
	})
	if err != nil || len(packages) == 0 {
		t.Fatalf("found %d packages: %v", len(packages), err)
	}
	for name := range packages {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/architecture.md does not name the package %s", name)
		}
	}
}
