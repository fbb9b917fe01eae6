// Package apttest serves a small Debian repository on loopback, to the host's apt and to an image's.
package apttest

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cratequake/internal/testenv"
)

// baseImage is made by scripts/setup-debian.sh.
const baseImage = "cratequake-test-debian:1"

// Packages maps a package's name to its files, by their paths from the root. All are executable.
type Packages map[string]map[string]string

// Where a distribution keeps its index of files, under the suite's folder.
const (
	DebianLayout = "main/"
	UbuntuLayout = ""
)

// Repository is an unsigned repository with one suite.
type Repository struct {
	// Source is its line for sources.list.
	Source string
	// Down makes it answer every request with an error.
	Down atomic.Bool
	// Requests counts all requests, and Downloads those for a package.
	Requests, Downloads atomic.Int64
}

// New builds the packages with dpkg-deb, and serves them until the test ends.
func New(tb testing.TB, layout string, packages Packages) *Repository {
	tb.Helper()
	testenv.Real(tb)
	root, architecture := tb.TempDir(), run(tb, "dpkg", "--print-architecture")
	var list, contents strings.Builder
	for name, files := range packages {
		control := fmt.Sprintf("Package: %s\nVersion: 1\nArchitecture: %s\nMaintainer: Test\nDescription: test\n", name, architecture)
		dir, archive := tb.TempDir(), filepath.Join(root, name+".deb")
		testenv.WriteFiles(tb, dir, files)
		testenv.WriteFiles(tb, dir, map[string]string{"DEBIAN/control": control})
		run(tb, "chmod", "-R", "u=rwx,go=rx", dir)
		run(tb, "dpkg-deb", "--root-owner-group", "-Zgzip", "--build", dir, archive)
		built, err := os.ReadFile(archive)
		if err != nil {
			tb.Fatal(err)
		}
		fmt.Fprintf(&list, "%sFilename: %s.deb\nSize: %d\nSHA256: %x\n\n", control, name, len(built), sha256.Sum256(built))
		for file := range files {
			fmt.Fprintf(&contents, "%-59s libdevel/%s\n", file, name)
		}
	}
	release := "Suite: test\nDate: Mon, 01 Jan 2024 00:00:00 UTC\nComponents: main\nArchitectures: " + architecture + "\nSHA256:\n"
	suite := filepath.Join(root, "dists", "test")
	for name, text := range map[string]string{
		"main/binary-" + architecture + "/Packages": list.String(), layout + "Contents-" + architecture: contents.String(),
	} {
		packed := pack(tb, text)
		release += fmt.Sprintf(" %x %d %s\n", sha256.Sum256([]byte(text)), len(text), name)
		release += fmt.Sprintf(" %x %d %s.gz\n", sha256.Sum256(packed), len(packed), name)
		testenv.WriteFiles(tb, suite, map[string]string{name + ".gz": string(packed)})
	}
	testenv.WriteFiles(tb, suite, map[string]string{"Release": release})
	return serve(tb, root)
}

func serve(tb testing.TB, root string) *Repository {
	repository := &Repository{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		repository.Requests.Add(1)
		if repository.Down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		if strings.HasSuffix(request.URL.Path, ".deb") {
			repository.Downloads.Add(1)
		}
		http.FileServer(http.Dir(root)).ServeHTTP(w, request)
	}))
	tb.Cleanup(server.Close)
	repository.Source = "deb [trusted=yes] " + server.URL + " test main\n"
	return repository
}

// Config returns a value for APT_CONFIG with which the host's apt knows only these sources, and none of its own settings.
func Config(tb testing.TB, sources ...string) string {
	dir := tb.TempDir()
	testenv.WriteFiles(tb, dir, map[string]string{
		"config": fmt.Sprintf("Dir::Etc %q;\n", dir), "sources.list": strings.Join(sources, ""),
		"apt.conf.d/00empty": "", "sources.list.d/empty.list": "",
	})
	return filepath.Join(dir, "config")
}

// Image returns the name of a Debian image with a C compiler, whose only source is the repository.
// It and the images derived from it are removed when the test ends.
func (r *Repository) Image(tb testing.TB) string {
	tb.Helper()
	if err := exec.Command("docker", "image", "inspect", baseImage).Run(); err != nil {
		tb.Fatalf("the image %s is missing; run `make setup`: %v", baseImage, err)
	}
	dir, name := tb.TempDir(), "cratequake-test:"+rand.Text()
	label := "cratequake-test=" + name
	testenv.WriteFiles(tb, dir, map[string]string{"sources.list": r.Source})
	container := run(tb, "docker", "create", "--network=none", baseImage, "true")
	defer run(tb, "docker", "rm", container)
	run(tb, "docker", "cp", filepath.Join(dir, "sources.list"), container+":/etc/apt/sources.list")
	run(tb, "docker", "commit", "--change", "LABEL "+label, container, name)
	tb.Cleanup(func() { run(tb, "docker", "image", "prune", "--all", "--force", "--filter", "label="+label) })
	return name
}

func pack(tb testing.TB, text string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	if err := errors.Join(err, writer.Close()); err != nil {
		tb.Fatal(err)
	}
	return packed.Bytes()
}

func run(tb testing.TB, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	command := exec.Command(args[0], args[1:]...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}
