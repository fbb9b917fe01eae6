package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/testenv"
)

func newClient(t testing.TB, cargoHome string, env ...string) *Client {
	t.Helper()
	config, err := cargoconfig.LoadEnv(append(env, "CARGO_HOME="+cargoHome))
	if err != nil {
		t.Fatal(err)
	}
	c := New(config, t.TempDir())
	c.web.FirstPause = time.Millisecond
	return c
}

// replacedBy returns a CARGO_HOME in which a source with this one setting replaces the default registry.
func replacedBy(t *testing.T, key, value string) string {
	home := t.TempDir()
	testenv.WriteFiles(t, home, map[string]string{
		"config.toml": fmt.Sprintf("source.crates-io.replace-with = 'other'\nsource.other.%s = %q\n", key, value),
	})
	return home
}

func download(t *testing.T, c *Client, name, version string) (Release, string) {
	t.Helper()
	release, err := c.Resolve(t.Context(), name, version)
	if err != nil {
		t.Fatal(err)
	}
	path, err := c.Download(t.Context(), release)
	if err != nil {
		t.Fatal(err)
	}
	return release, path
}

func wantFiles(t *testing.T, archive string, want ...string) {
	t.Helper()
	data, _ := os.ReadFile(archive)
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	files := tar.NewReader(unzipped)
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		got = append(got, header.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the archive holds %q, want %q", got, want)
	}
}

func TestResolve(t *testing.T) {
	server := registrytest.NewPrivate(t, "registry-token")
	for _, release := range []string{
		"My_odd-name 0.10.0", "My_odd-name 0.9.0+b1", "My_odd-name 0.11.0", "My_odd-name 1.0.0-rc.1",
		"a 1.0.0", "a 2.0.0-beta.2", "a 2.0.0-beta.10", "old 1.0.0",
	} {
		name, version, _ := strings.Cut(release, " ")
		server.PublishLibrary(name, version, "")
	}
	server.Yank("My_odd-name", "0.11.0")
	server.Yank("a", "1.0.0")
	server.Yank("old", "1.0.0")
	c := newClient(t, server.CargoHome())
	for ask, want := range map[string]string{
		"my-odd_name": "My_odd-name 0.10.0 false", "my-odd-name@0.11.0": "My_odd-name 0.11.0 true",
		"my_odd_name@0.9.0": "My_odd-name 0.9.0+b1 false", "a": "a 2.0.0-beta.10 false", "old": "old 1.0.0 true",
	} {
		name, version, _ := strings.Cut(ask, "@")
		if r, err := c.Resolve(t.Context(), name, version); err != nil || fmt.Sprintf("%s %s %t", r.Name, r.Version, r.Yanked) != want {
			t.Errorf("%s: %+v, %v", ask, r, err)
		}
	}
	for _, ask := range []string{"gone", "a@3.0.0", "../config.json", "a@../../x"} {
		name, version, _ := strings.Cut(ask, "@")
		if _, err := c.Resolve(t.Context(), name, version); !errors.Is(err, ErrNotFound) || fault.IsTransient(err) {
			t.Errorf("%s: %v", ask, err)
		}
	}
	releases, err := c.Releases(t.Context(), "my-odd-name")
	if err != nil || len(releases) != 4 || releases[0].Version != "0.9.0+b1" || releases[3].Version != "1.0.0-rc.1" {
		t.Errorf("Releases = %+v, %v", releases, err)
	}
	_, err = newClient(t, server.CargoHome(), "CARGO_REGISTRIES_TEST_TOKEN=wrong").Resolve(t.Context(), "a", "")
	if !fault.IsTransient(err) || !strings.Contains(err.Error(), "cargo login") {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestDownloadIsCachedAndRepaired(t *testing.T) {
	server := registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	c := newClient(t, server.CargoHome())
	release, path := download(t, c, "demo", "")
	if err := os.Truncate(path, 10); err != nil {
		t.Fatal(err)
	}
	download(t, c, "demo", "1.0.0")
	wantFiles(t, path, "demo-1.0.0/Cargo.toml", "demo-1.0.0/src/lib.rs")

	server.Close()
	old := time.Now().Add(-time.Hour)
	if err := os.Chtimes(path, old, old); err != nil {
		t.Fatal(err)
	}
	again, _ := download(t, New(c.config, c.cacheDir), "Demo", "1.0.0")
	if info, err := os.Stat(path); err != nil || again != release || !info.ModTime().After(old.Add(time.Minute)) {
		t.Errorf("without the network: %+v, %v", again, err)
	}
	if _, err := c.Resolve(t.Context(), "demo", ""); !fault.IsTransient(err) {
		t.Errorf("the newest release without the network: %v", err)
	}
}

func TestPassingFaultsAreRetried(t *testing.T) {
	server := registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	var tries atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/download") {
			return false
		}
		switch tries.Add(1) {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Content-Length", "999")
			fmt.Fprint(w, "cut")
		case 3:
			<-r.Context().Done()
		default:
			return false
		}
		return true
	})
	_, path := download(t, newClient(t, server.CargoHome(), "CARGO_HTTP_TIMEOUT=1"), "demo", "")
	wantFiles(t, path, "demo-1.0.0/Cargo.toml", "demo-1.0.0/src/lib.rs")
}

func TestBadArchivesAreNotKept(t *testing.T) {
	server := registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	c := newClient(t, server.CargoHome())
	release, err := c.Resolve(t.Context(), "demo", "")
	if err != nil {
		t.Fatal(err)
	}
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, "<html>Please log in</html>")
		return true
	})
	if _, err := c.Download(t.Context(), release); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("other bytes: %v", err)
	}
	if _, err := c.Resolve(t.Context(), "demo", ""); !fault.IsTransient(err) {
		t.Errorf("a page in place of the index: %v", err)
	}
	c.MaxCrateSize = 10
	if _, err := c.Download(t.Context(), release); err == nil || fault.IsTransient(err) || !strings.Contains(err.Error(), "limit of 10B") {
		t.Errorf("too large: %v", err)
	}
	if left, _ := os.ReadDir(c.crateDir()); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	server, storage := registrytest.NewPrivate(t, "registry-token"), registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	storage.PublishLibrary("demo", "1.0.0", "")
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isDownload := strings.HasSuffix(r.URL.Path, "/download")
		if isDownload {
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusFound)
		}
		return isDownload
	})
	storage.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if token := r.Header.Get("Authorization"); token != "" {
			t.Errorf("the other server got %q", token)
		}
		return false
	})
	download(t, newClient(t, server.CargoHome()), "demo", "")
	if len(storage.Requests()) != 1 {
		t.Errorf("the other server was asked for %q", storage.Requests())
	}
}

func TestProxyAndCertificates(t *testing.T) {
	server := registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	download(t, newClient(t, replacedBy(t, "registry", "sparse+http://mirror.invalid/index/"), "CARGO_HTTP_PROXY="+server.URL), "demo", "")

	target, _ := url.Parse(server.URL)
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	defer secure.Close()
	home := replacedBy(t, "registry", "sparse+"+secure.URL+"/index/")
	if _, err := newClient(t, home, "CARGO_NET_RETRY=0").Resolve(t.Context(), "demo", ""); err == nil {
		t.Error("an unknown certificate was trusted")
	}
	testenv.WriteFiles(t, home, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))})
	download(t, newClient(t, home, "CARGO_HTTP_CAINFO="+home+"/ca.pem"), "demo", "")
}

func TestSourcesOnDisk(t *testing.T) {
	server := registrytest.New(t)
	server.PublishLibrary("demo", "1.0.0", "")
	release, path := download(t, newClient(t, server.CargoHome()), "demo", "")
	archive, _ := os.ReadFile(path)
	line, _ := json.Marshal(release)
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"local/index/de/mo/demo": string(line), "local/demo-1.0.0.crate": string(archive),
		"vendor/x/Cargo.toml": "[package]\nname = 'demo'\nversion = '1.0.0'", "vendor/x/src/lib.rs": "", "vendor/x/.cargo-checksum.json": "{}",
	})
	for key, folder := range map[string]string{"local-registry": "local", "directory": "vendor"} {
		c := newClient(t, replacedBy(t, key, filepath.Join(dir, folder)))
		_, path := download(t, c, "demo", "")
		wantFiles(t, path, "demo-1.0.0/Cargo.toml", "demo-1.0.0/src/lib.rs")
		if _, err := c.Resolve(t.Context(), "other", ""); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", key, err)
		}
	}
	_, err := newClient(t, replacedBy(t, "registry", "file://"+dir)).Resolve(t.Context(), "demo", "")
	if !fault.IsInput(err) || !strings.Contains(err.Error(), "git index") {
		t.Errorf("a git index: %v", err)
	}
}

func TestDefaultIndexComesFromCargo(t *testing.T) {
	var answers []string
	for _, release := range []string{"1.75.0", "1.95.0"} {
		c := newClient(t, t.TempDir())
		c.Cargo = filepath.Join(testenv.Rust(t, release), "bin", "cargo")
		t.Setenv("PATH", "")
		index, err := c.findDefaultIndex(t.Context())
		if err != nil || !strings.HasPrefix(index, "sparse+https://index.") {
			t.Fatalf("cargo %s: %q, %v", release, index, err)
		}
		c.Cargo = ""
		remembered, _ := c.findDefaultIndex(t.Context())
		answers = append(answers, index, remembered)
	}
	if len(slices.Compact(answers)) != 1 {
		t.Errorf("the answers differ: %q", answers)
	}
	if _, err := newClient(t, t.TempDir()).Resolve(t.Context(), "demo", ""); err == nil || !strings.Contains(err.Error(), "on PATH") {
		t.Errorf("without cargo: %v", err)
	}
}

func TestAGitIndexIsNotTakenForTheDefault(t *testing.T) {
	bin := filepath.Join(testenv.Rust(t, "1.75.0"), "bin")
	likeOldCargo := filepath.Join(t.TempDir(), "cargo")
	script := fmt.Sprintf("#!/bin/sh\nPATH=%q CARGO_REGISTRIES_CRATES_IO_PROTOCOL=git exec cargo \"$@\"\n", bin)
	if err := os.WriteFile(likeOldCargo, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	if index, err := AskCargo(t.Context(), likeOldCargo); err == nil || !strings.Contains(err.Error(), "no sparse index") {
		t.Errorf("got %q, %v", index, err)
	}
}

func TestDownloadTemplate(t *testing.T) {
	got := downloadAddress("https://h/{prefix}/{lowerprefix}/{crate}-{version}?{sha256-checksum}", Release{Name: "Abc", Version: "1.0.0", Checksum: "ff"})
	if want := "https://h/3/A/3/a/Abc-1.0.0?ff"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCompatible(t *testing.T) {
	for pair, want := range map[string]bool{
		"1.2.3 1.9.0": true, "1.2.3 2.0.0": false, "0.3.34 0.3.36": true, "0.3.0 0.4.0": false, "0.0.1 0.0.2": false,
		"0.0.1 0.0.1+b": true, "0.0.1 0.1.1": false, "1.0.0-rc.1 1.1.0": true, "1.0.0 1.1.0-rc.1": false,
		"1.0.0-rc.1 1.0.0-rc.2": true, "1.0.0 x": false,
	} {
		if a, b, _ := strings.Cut(pair, " "); Compatible(a, b) != want || Compatible(b, a) != want {
			t.Errorf("Compatible(%s) is not %t", pair, want)
		}
	}
}
