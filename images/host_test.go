package images

import (
	"testing"

	"cratequake/internal/testenv"
)

func TestInstallingAPackageChangesTheHostImage(t *testing.T) {
	root := t.TempDir()
	testenv.WriteFiles(t, root, map[string]string{"var/lib/dpkg/status": "Package: gcc\n"})
	before := installedPackages(root)
	if installedPackages(root) != before {
		t.Error("the same packages give another digest")
	}
	testenv.WriteFiles(t, root, map[string]string{"var/lib/dpkg/status": "Package: gcc\n\nPackage: libssl-dev\n"})
	if installedPackages(root) == before {
		t.Error("a new package went unnoticed")
	}
}
