package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/registry"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/registry/registrytest"
	"cratequake/results"
)

func serving(path, text string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			_, _ = w.Write([]byte(text))
		}
		return r.URL.Path == path
	}
}

func (w *world) publish(name, version, settings, source string) {
	w.registry.Publish(map[string]string{
		"Cargo.toml": "[package]\nname = \"" + name + "\"\nversion = \"" + version + "\"\n" + settings, "src/lib.rs": source,
	})
}

func TestVersionsAreChosenThatBothSidesRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("declared", "1.0.0", "", "")
	w.publish("declared", "1.1.0", "edition = \"2024\"\nrust-version = \"1.85\"\n", "")
	w.publish("silent", "1.0.0", "", "")
	w.publish("silent", "1.1.0", "edition = \"2024\"\n", "")
	w.publish("elsewhere", "1.0.0", "edition = \"2024\"\n", "")
	w.publish("flagged", "1.0.0", "", fine)
	w.crate("app", "pub use flagged::one;\n")
	w.write(map[string]string{
		"app/Cargo.toml": strings.Replace(manifest("app", `declared = "1"`, `silent = "1"`), "edition", "rust-version = \"1.90\"\nedition", 1) +
			"[target.'cfg(windows)'.dependencies]\nelsewhere = \"1\"\n[target.'cfg(widgets)'.dependencies]\nflagged = \"1\"\n",
		"app/.cargo/config.toml": "[build]\nrustflags = \"--cfg widgets\"\n",
	})
	w.want(0, comparing("run", "x", "--list", w.list("./app"))...)
	if result := w.results("x")["app"]; result.Start.Outcome != results.Pass || result.End.Outcome != results.Pass {
		t.Errorf("want both sides to pass, got %+v", result)
	}
	wantText(t, w.want(0, "log", "x", "app", "--lockfile").stdout, "\"declared\"\nversion = \"1.0.0\"", "\"silent\"\nversion = \"1.0.0\"")
}

// To judge required-features, cargo reads even the dependencies for other platforms.
func TestAllThatABuildReadsIsFetched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("windows-only", "1.0.0", "")
	w.write(map[string]string{"app/examples/tour.rs": "fn main() {}\n"})
	app := w.crate("app", fine, "[target.'cfg(windows)'.dependencies]", `windows-only = "1"`,
		"[features]", "extra = []", "[[example]]", `name = "tour"`, `required-features = ["extra"]`)
	if result := w.check(results.Unchanged, app); result.End.Outcome != results.Pass {
		t.Errorf("got %+v", result)
	}
}

func TestCredentialsStayOutOfBuildsAndRecords(t *testing.T) {
	t.Parallel()
	const token = "registry-token-0123456789"
	w := newWorld(t)
	w.registry = registrytest.NewPrivate(t, token)
	w.setenv("CARGO_HOME", w.registry.CargoHome())
	w.registry.PublishLibrary("private", "1.0.0", fine)
	w.write(map[string]string{"app/build.rs": `fn main() {
    let search = "env | grep registry-tok[e]n || grep -rs registry-tok[e]n /cargo-home /.cargo /work/.cargo /proc/1/environ";
    let found = std::process::Command::new("sh").args(["-c", search]).output().unwrap();
    assert!(found.stdout.is_empty(), "the token is in the build's container");
}
`})
	result := w.check(results.Unchanged, w.crate("app", "pub use private::one;\n", `private = "1"`))
	if result.End.Outcome != results.Pass {
		t.Errorf("got %+v", result)
	}
	w.wantNowhereInHome(token)
}

func TestPasswordsInURLsAreUsedAndNotStored(t *testing.T) {
	t.Parallel()
	const password = "pass-0123456789"
	w := newWorld(t)
	w.registry.PublishLibrary("mylib", "0.1.0", fine)
	w.crate("mylib", fine)
	w.commit("mylib")
	w.crate("app", "pub use mylib::one;\n", `mylib = "0.1"`)
	w.commit("app")
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); given != password {
			response.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(response, request)
	}))
	defer server.Close()
	base := strings.Replace(server.URL, "://", "://me:"+password+"@", 1)
	args := comparing("run", "x", "--crates", "list:"+base+"/app", "--end", newRust+"+patch=mylib="+base+"/mylib=main")
	for range 2 {
		if got := w.want(0, args...); strings.Contains(got.String(), password) {
			t.Errorf("the password is shown: %s", got)
		}
	}
	w.wantNowhereInHome(password)
}

func (w *world) wantNowhereInHome(token string) {
	t := w.t
	err := filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "toolchains" {
			return fs.SkipDir
		}
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(token)) {
			t.Errorf("%s holds the token", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFetchingCannotReachTheHostsRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setenv("CARGO_NET_RETRY", "0")
	w.crate("secret", fine)
	secret, _ := w.commit("secret")
	if result := w.check(results.Broken, w.crate("app", "", `secret = { git = "`+secret+`" }`)); result.Reason != results.ReasonResolve {
		t.Errorf("got %+v", result)
	}
}

func TestResumingRetriesWhatTheNetworkBroke(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setenv("CARGO_NET_RETRY", "0")
	w.registry.PublishLibrary("base", "1.0.0", fine)
	w.registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	args := comparing("run", "x", "--list", w.list(w.crate("app", "", `base = "1"`), "base"))
	w.want(exitUnfinished, args...)
	w.wantVerdicts("x", map[string]results.Verdict{"app": results.Broken, "base": results.Broken})
	w.registry.Intercept(nil)
	w.want(0, args...)
	w.wantVerdicts("x", map[string]results.Verdict{"app": results.Unchanged, "base": results.Unchanged})
}

func TestCargoWithoutTheSparseIndex(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.64.0")
	w.registry.PublishLibrary("words", "1.0.0", boxedWords)
	result := w.check(results.Regressed, w.crate("app", "", `words = "1"`), "--start", "1.64.0")
	if result.Cause.Package != "words" || result.Added[0].File != "src/lib.rs" {
		t.Errorf("got %+v", result)
	}
}

func (w *world) checksum(name, version string) string {
	config, err := cargoconfig.LoadEnv([]string{"CARGO_HOME=" + w.registry.CargoHome()})
	if err != nil {
		w.t.Fatal(err)
	}
	release, err := registry.New(config, w.t.TempDir()).Resolve(w.t.Context(), name, version)
	if err != nil {
		w.t.Fatal(err)
	}
	return release.Checksum
}

func TestSubjectsOwnRegistriesStayApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct {
		name, source string
		verdict      results.Verdict
	}{{"first", fine, results.Unchanged}, {"second", boxedWords, results.Regressed}} {
		w.write(map[string]string{"dep-0.1.0/Cargo.toml": manifest("dep"), "dep-0.1.0/src/lib.rs": c.source})
		archive, err := exec.Command("tar", "-czC", w.dir, "dep-0.1.0").Output()
		if err != nil {
			t.Fatal(err)
		}
		w.write(map[string]string{
			c.name + "/own/dep-0.1.0.crate": string(archive),
			c.name + "/own/index/3/d/dep":   fmt.Sprintf(`{"name":"dep","vers":"0.1.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(archive)),
			c.name + "/.cargo/config.toml":  "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nlocal-registry = 'own'\n",
		})
		w.check(c.verdict, w.crate(c.name, "", `dep = "0.1"`))
	}
}
