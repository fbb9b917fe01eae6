// Package disttest plays Rust's release server and its CI artifact server on loopback.
// Archives are packed from toolchain folders while they are sent, so they take no disk space.
package disttest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cratequake/internal/files/atomicfile"
)

// Server holds both layouts.
type Server struct {
	// DistURL is the value for RUSTUP_DIST_SERVER, and CIURL that for CRATEQUAKE_CI_URL.
	DistURL, CIURL string

	tb    testing.TB
	mu    sync.Mutex
	files map[string]func(io.Writer) error
}

const ciFolder = "/rustc-builds"

// New starts an empty server that ends with the test.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb, files: map[string]func(io.Writer) error{}}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.DistURL, s.CIURL = server.URL, server.URL+ciFolder
	return s
}

// Release is a toolchain to publish.
type Release struct {
	Dir string // holds bin/rustc
	// Channel is stable (the default), beta or nightly. It moves to this release, which is also
	// published under its date and, if stable, as 1.80.1 and 1.80.
	Channel string
	Date    string // default 2024-01-01
	Commit  string // default rustc's own
}

// AddRelease publishes a release with every component and target that its folder has.
func (s *Server) AddRelease(release Release) {
	s.tb.Helper()
	facts := s.describe(release.Dir)
	release.Date = cmp.Or(release.Date, "2024-01-01")
	release.Commit = cmp.Or(release.Commit, facts["commit-hash"])
	label, names := release.Channel, []string{release.Channel}
	if release.Channel == "" || release.Channel == "stable" {
		label = facts["release"]
		names = []string{"stable", label, label[:strings.LastIndex(label, ".")]}
	}
	parts := components(release.Dir, facts["host"])
	for _, part := range parts {
		s.set("/dist/"+release.Date+"/"+part.fileName(label), func(w io.Writer) error { return part.pack(w, label) })
	}
	// The checksums cost a pass over all archives, so they wait for the first request.
	manifest := sync.OnceValue(func() []byte { return s.writeManifest(release.Date, facts["rustc"], label, parts) })
	for _, name := range names {
		for _, folder := range []string{"/dist", "/dist/" + release.Date} {
			base := folder + "/channel-rust-" + name
			s.SetFile(base+"-git-commit-hash.txt", release.Commit)
			s.set(base+".toml", func(w io.Writer) error { return atomicfile.Bytes(manifest())(w) })
			s.set(base+".toml.sha256", func(w io.Writer) error {
				_, err := fmt.Fprintf(w, "%x  channel-rust-%s.toml\n", sha256.Sum256(manifest()), name)
				return err
			})
		}
	}
}

// writeManifest gives the official server's addresses, as a mirror's manifests do.
func (s *Server) writeManifest(date, version, label string, parts []component) []byte {
	var text bytes.Buffer
	fmt.Fprintf(&text, "manifest-version = \"2\"\ndate = %q\n\n[renames.clippy]\nto = \"clippy-preview\"\n", date)
	text.WriteString("\n[renames.rustfmt]\nto = \"rustfmt-preview\"\n")
	for i, part := range parts {
		sum := sha256.New()
		if err := part.pack(sum, label); err != nil {
			s.tb.Errorf("%s cannot be packed: %v", part.name, err)
		}
		if i == 0 || parts[i-1].name != part.name {
			fmt.Fprintf(&text, "\n[pkg.%s]\nversion = %q\n", part.pkg(), version)
		}
		fmt.Fprintf(&text, "\n[pkg.%s.target.%s]\navailable = true\nxz_url = \"https://static.rust-lang.org/dist/%s/%s\"\nxz_hash = \"%x\"\n",
			part.pkg(), part.target, date, part.fileName(label), sum.Sum(nil))
	}
	return text.Bytes()
}

// AddCIBuild publishes the toolchain in dir as the CI build of a commit.
func (s *Server) AddCIBuild(commit, dir string) {
	s.tb.Helper()
	folder := ciFolder + "/" + commit + "/"
	s.SetFile(folder+"package-version", "nightly\n")
	for _, part := range components(dir, s.describe(dir)["host"]) {
		s.set(folder+part.fileName("nightly"), func(w io.Writer) error { return part.pack(w, "nightly") })
	}
}

// describe returns the fields of rustc -vV, with its first line's under "rustc".
func (s *Server) describe(dir string) map[string]string {
	s.tb.Helper()
	out, err := exec.CommandContext(s.tb.Context(), filepath.Join(dir, "bin/rustc"), "-vV").Output()
	if err != nil {
		s.tb.Fatalf("%s is no toolchain: %v", dir, err)
	}
	facts := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		facts[strings.TrimSuffix(key, ":")] = value
	}
	return facts
}

// SetFile serves content at a path below DistURL.
func (s *Server) SetFile(path, content string) {
	s.set(path, atomicfile.Bytes([]byte(content)))
}

func (s *Server) set(path string, send func(io.Writer) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = send
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	send := s.files[r.URL.Path]
	s.mu.Unlock()
	switch {
	case send == nil && strings.HasPrefix(r.URL.Path, ciFolder):
		http.Error(w, "AccessDenied", http.StatusForbidden)
	case send == nil:
		http.NotFound(w, r)
	case r.Method != http.MethodHead && send(w) != nil:
		panic(http.ErrAbortHandler)
	}
}
