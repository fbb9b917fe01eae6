// Package registrytest serves a sparse registry on loopback, for real cargo and for package registry.
package registrytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/internal/testenv"
)

// Registry is a running registry. It stops when the test ends.
type Registry struct {
	// URL is the server's address, without a closing slash.
	URL string

	tb     testing.TB
	token  string
	server *httptest.Server

	mutex     sync.Mutex
	releases  []*release
	downloads map[string]int
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// New starts an empty registry that anyone may read.
func New(tb testing.TB) *Registry { return NewPrivate(tb, "") }

// NewPrivate starts an empty registry that answers only requests with the token.
func NewPrivate(tb testing.TB, token string) *Registry {
	r := &Registry{tb: tb, token: token, downloads: map[string]int{}}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.URL = "http://" + r.server.Listener.Addr().String()
	r.server.Start()
	tb.Cleanup(r.Close)
	return r
}

// Close stops the server early.
func (r *Registry) Close() { r.server.Close() }

// Index is the registry's URL as cargo's configuration spells it.
func (r *Registry) Index() string { return "sparse+" + r.URL + "/index/" }

// CargoHome returns a new folder for $CARGO_HOME, in which this registry replaces the default one.
func (r *Registry) CargoHome() string {
	files := map[string]string{"config.toml": fmt.Sprintf(`[source.crates-io]
replace-with = "test"

[registries.test]
index = %q

[registry]
global-credential-providers = ["cargo:token"]
`, r.Index())}
	if r.token != "" {
		files["credentials.toml"] = fmt.Sprintf("[registries.test]\ntoken = %q\n", r.token)
	}
	dir := r.tb.TempDir()
	testenv.WriteFiles(r.tb, dir, files)
	return dir
}

// Requests lists the paths asked for so far.
func (r *Registry) Requests() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.requests)
}

// Intercept shows each request to a function first, which returns true if it has answered. Nil ends that.
func (r *Registry) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.intercept = answer
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	r.requests = append(r.requests, request.URL.Path)
	intercept := r.intercept
	r.mutex.Unlock()
	if intercept != nil && intercept(w, request) {
		return
	}
	if r.token != "" && request.Header.Get("Authorization") != r.token {
		w.Header().Set("WWW-Authenticate", "Cargo")
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body := r.file(request.URL.Path)
	if body == nil {
		http.NotFound(w, request)
		return
	}
	_, _ = w.Write(body)
}

func (r *Registry) file(path string) []byte {
	switch path {
	case "/index/config.json":
		return fmt.Appendf(nil, `{"dl": %q, "auth-required": %t}`, r.URL+"/crates", r.token != "")
	case dumpPath:
		return packDump(r.dumpTables())
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var lines bytes.Buffer
	for _, release := range r.releases {
		switch path {
		case "/crates/" + release.Name + "/" + release.Version + "/download":
			return release.archive
		case "/index/" + indexPath(release.Name):
			_ = json.NewEncoder(&lines).Encode(release) // Strings and booleans always encode.
		}
	}
	return lines.Bytes()
}

func indexPath(name string) string {
	name = strings.ToLower(name)
	switch len(name) {
	case 1, 2:
		return fmt.Sprintf("%d/%s", len(name), name)
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}
