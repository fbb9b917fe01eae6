package toolchain

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ulikunitz/xz"
	"golang.org/x/sync/errgroup"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain/disttest"
)

func unavailable(err error) bool { return errors.Is(err, ErrUnavailable) && !fault.IsTransient(err) }

func goOffline(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	t.Setenv("RUSTUP_DIST_SERVER", closed.URL)
	t.Setenv("CRATEQUAKE_CI_URL", closed.URL)
}

func TestMovingNames(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.81.0-beta.1"), Channel: "beta", Date: "2024-08-01"})
	first := f.get("beta", Needs{})
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.81.0-beta.2"), Channel: "beta", Date: "2024-08-08"})
	second := f.get("beta-"+HostTriple(), Needs{})
	if first.Pinned != "beta-2024-08-01" || second.Pinned != "beta-2024-08-08" || first.ID == second.ID {
		t.Errorf("beta was %+v, then %+v", first, second)
	}
	elsewhere := &Manager{Dir: t.TempDir()}
	if got, err := elsewhere.Reopen(t.Context(), first, Needs{}); err != nil || got.ID != first.ID || !strings.HasPrefix(got.Dir, elsewhere.Dir) {
		t.Errorf("on another machine: %+v, %v", got, err)
	}
	wider, err := f.Reopen(t.Context(), first, Needs{Targets: []string{"wasm32-unknown-unknown"}})
	if err != nil || wider.Version != first.Version || !exists(wider.Dir+"/lib/rustlib/wasm32-unknown-unknown") {
		t.Errorf("with one more target: %+v, %v", wider, err)
	}

	goOffline(t)
	f.notices = nil
	if f.get(first.Pinned, Needs{}).ID != first.ID || len(f.notices) > 0 {
		t.Errorf("a dated name moved or was looked up: %q", f.notices)
	}
	if f.get("beta", Needs{}).ID != second.ID {
		t.Error("offline, beta is not the last one")
	}
	f.noticed("using beta-2024-08-08 for beta")
	f.refuses("1.80.0", Needs{}, fault.IsTransient, "check the network")
	f.refuses("try#"+commit, Needs{}, fault.IsTransient, "check the network")
	t.Setenv("RUSTUP_DIST_SERVER", "mirror.example.com")
	f.refuses("1.80.0", Needs{}, fault.IsInput, "RUSTUP_DIST_SERVER")
}

func TestWhatTheServerLacksIsUnavailable(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.80.1")})
	f.refuses("1.80.9", Needs{}, unavailable, "check the name")
	f.refuses("1.80+target=no-such-target", Needs{}, unavailable, "no-such-target")
	f.refuses("try#"+commit, Needs{}, unavailable, "168 days")

	f.server.AddCIBuild(commit, tiny(t, "1.82.0-nightly"))
	f.server.Delete("package-version")
	f.server.Delete("clippy")
	f.refuses("try#"+commit, Needs{Clippy: true}, unavailable, "clippy is not available")
	goOffline(t)
	if got := f.get("main#"+commit, Needs{}); got.Pinned != "master#"+commit || got.Release != "1.82.0-nightly" {
		t.Errorf("got %+v", got)
	}
}

func TestAskingTheServer(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.80.1")})
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.82.0-nightly"), Channel: "nightly", Date: "2024-08-08", Commit: commit})
	for name, want := range map[string]string{"stable": "1.80.1", "1.80": "1.80.1", "nightly": "nightly-2024-08-08"} {
		if got, err := f.Current(t.Context(), name); err != nil || got != want {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
	day := time.Date(2024, 8, 8, 0, 0, 0, 0, time.UTC)
	if got, err := f.NightlyCommit(t.Context(), day); err != nil || got != commit {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := f.NightlyCommit(t.Context(), day.AddDate(0, 0, 1)); !unavailable(err) {
		t.Errorf("a day without a nightly gave %v", err)
	}
}

func status(code int) serverFault {
	return func(w http.ResponseWriter, _ *http.Request, _ func(io.Writer) error) { w.WriteHeader(code) }
}

func half(w http.ResponseWriter, send func(io.Writer) error) {
	var whole bytes.Buffer
	_ = send(&whole)
	_, _ = w.Write(whole.Bytes()[:whole.Len()/2])
	_ = http.NewResponseController(w).Flush()
}

func flipped(w http.ResponseWriter, _ *http.Request, send func(io.Writer) error) {
	var whole bytes.Buffer
	_ = send(&whole)
	_, _ = w.Write(bytes.Replace(whole.Bytes(), []byte("1.80.1 ("), []byte("1.80.2 ("), 1))
}

func TestDownloadsSurviveFaults(t *testing.T) {
	for name, trouble := range map[string]serverFault{
		"429":       status(http.StatusTooManyRequests),
		"503":       status(http.StatusServiceUnavailable),
		"corrupt":   flipped,
		"truncated": func(w http.ResponseWriter, _ *http.Request, send func(io.Writer) error) { half(w, send) },
		"cut": func(w http.ResponseWriter, _ *http.Request, send func(io.Writer) error) {
			half(w, send)
			panic(http.ErrAbortHandler)
		},
		"stalled": func(w http.ResponseWriter, r *http.Request, send func(io.Writer) error) {
			half(w, send)
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if name == "stalled" {
				web.Silence = 200 * time.Millisecond
			}
			dir := tiny(t, "1.80.1")
			f.server.AddRelease(disttest.Release{Dir: dir})
			f.server.AddCIBuild(commit, dir)
			for _, text := range []string{"1.80.1", commit} {
				if name == "corrupt" && text == commit {
					continue // nothing guards a CI build's bytes that are stored without compression
				}
				f.server.Inject("/cargo-", slices.Repeat([]serverFault{trouble}, web.Retries+2)...)
				f.refuses(text, Needs{}, fault.IsTransient, "could not be downloaded")
				if _, ok := f.installed(f.lastMeaning(Spec{Commit: commit})); ok {
					t.Error("half a toolchain counts as installed")
				}
				got, err := os.ReadFile(filepath.Join(f.get(text, Needs{}).Dir, "bin/cargo"))
				if want, _ := os.ReadFile(filepath.Join(dir, "bin/cargo")); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s has the cargo %q, %v", text, got, err)
				}
			}
		})
	}
}

func TestManifestIsVerified(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.80.1")})
	f.server.SetFile("/dist/channel-rust-stable.toml", "<html>Sign in to this network</html>")
	f.refuses("stable", Needs{}, fault.IsTransient, "does not match its checksum")
}

func TestInterruptedDownloadLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.server.AddCIBuild(commit, tiny(t, "1.80.1"))
	ctx, cancel := context.WithCancel(t.Context())
	f.server.Inject("/rustc-nightly", func(_ http.ResponseWriter, r *http.Request, _ func(io.Writer) error) {
		cancel()
		<-r.Context().Done()
	})
	_, err := f.Resolve(ctx, Spec{Commit: commit}, Needs{})
	if left, _ := os.ReadDir(f.at("staging")); !errors.Is(err, context.Canceled) || len(left) > 0 || exists(f.at("installed")) {
		t.Errorf("got %v, and left %q", err, left)
	}
}

func TestManagersShareOneDownload(t *testing.T) {
	f := newFixture(t)
	f.server.AddRelease(disttest.Release{Dir: tiny(t, "1.80.1")})
	var group errgroup.Group
	ids := make([]string, 6)
	for i := range ids {
		group.Go(func() error {
			got, err := (&Manager{Dir: f.Dir}).Resolve(t.Context(), Spec{Name: []string{"stable", "1.80.1"}[i%2]}, Needs{})
			ids[i] = got.ID
			return err
		})
	}
	must(t, group.Wait())
	if got := f.server.Requests(".tar.xz"); got != 3 || len(slices.Compact(ids)) != 1 {
		t.Errorf("%d archives were fetched, for %q", got, ids)
	}
}

func TestArchivesCannotReachTheHost(t *testing.T) {
	f := newFixture(t)
	outside := t.TempDir()
	testenv.WriteFiles(t, outside, map[string]string{"private": "text"})
	serveStd := func(extra tar.Header) {
		var packed bytes.Buffer
		compressed, err := xz.NewWriter(&packed)
		must(t, err)
		archive := tar.NewWriter(compressed)
		core := tar.Header{Name: "top/std/lib/rustlib/" + HostTriple() + "/lib/libcore-1.rlib"}
		must(t, errors.Join(archive.WriteHeader(&core), archive.WriteHeader(&extra), archive.Close(), compressed.Close()))
		f.server.SetFile("/rustc-builds/"+commit+"/rust-std-nightly-"+HostTriple()+".tar.xz", packed.String())
	}
	f.server.AddCIBuild(commit, tiny(t, "1.80.1"))
	serveStd(tar.Header{Name: "top/std/../../../escaped"})
	f.refuses(commit, Needs{}, fault.IsTransient, "cannot be unpacked")

	link := "lib/rustlib/" + HostTriple() + "/lib/leak"
	serveStd(tar.Header{Name: "top/std/" + link, Typeflag: tar.TypeSymlink, Linkname: filepath.Join(outside, "private")})
	if exists(filepath.Join(f.get(commit, Needs{}).Dir, link)) {
		t.Error("a link in an archive brought in a file of the host")
	}
}
