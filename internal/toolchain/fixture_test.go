package toolchain

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cratequake/internal/testenv"
)

// fixture is a machine without toolchains, and an empty server.
type fixture struct {
	*Manager
	t       *testing.T
	server  *troubledServer
	rustup  string
	mu      sync.Mutex
	notices []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, server: newTroubledServer(t), rustup: t.TempDir()}
	f.Manager = &Manager{Dir: t.TempDir(), Notice: func(text string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, text)
	}}
	t.Setenv("RUSTUP_HOME", f.rustup)
	t.Setenv("RUSTUP_DIST_SERVER", f.server.DistURL+"/")
	t.Setenv("CRATEQUAKE_CI_URL", f.server.CIURL)
	usual := web
	t.Cleanup(func() { web = usual })
	web.FirstPause = time.Millisecond
	return f
}

func (f *fixture) try(text string, needs Needs) (Resolved, error) {
	spec, err := Parse(text)
	if err != nil {
		return Resolved{}, err
	}
	return f.Resolve(f.t.Context(), spec, needs)
}

func (f *fixture) get(text string, needs Needs) Resolved {
	f.t.Helper()
	found, err := f.try(text, needs)
	must(f.t, err)
	return found
}

func (f *fixture) refuses(text string, needs Needs, kind func(error) bool, want string) {
	f.t.Helper()
	_, err := f.try(text, needs)
	if err == nil || !kind(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		f.t.Errorf("%s gave %v; want one line of another kind or with %q", text, err, want)
	}
}

func (f *fixture) noticed(want string) {
	f.t.Helper()
	if !strings.Contains(strings.Join(f.notices, "\n"), want) {
		f.t.Errorf("no notice has %q: %q", want, f.notices)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func symlink(t *testing.T, target, name string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.Symlink(target, name))
}

// tiny makes a toolchain that can only tell its version, for tests of look-up and transport.
func tiny(t *testing.T, release string) string {
	return testenv.StandInRust(t, release, HostTriple())
}
