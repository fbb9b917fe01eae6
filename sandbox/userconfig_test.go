package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

func tarOf(t *testing.T, name, text string) *bytes.Buffer {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	headerErr := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))})
	_, writeErr := io.WriteString(writer, text)
	if err := errors.Join(headerErr, writeErr, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return &files
}

// privateRegistry serves one new image, under any name, to the user "me" with the password "sesame".
func privateRegistry(t *testing.T) (server string) {
	layer := tarOf(t, "word", rand.Text()).Bytes()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(layer)
	_ = packer.Close()
	digest := func(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }
	config := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "config": {}, "history": [{}],
		"rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, digest(layer))
	const manifestType = "application/vnd.docker.distribution.manifest.v2+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q,
		"config": {"mediaType": "application/vnd.docker.container.image.v1+json", "size": %d, "digest": %q},
		"layers": [{"mediaType": "application/vnd.docker.image.rootfs.diff.tar.gzip", "size": %d, "digest": %q}]}`,
		manifestType, len(config), digest(config), packed.Len(), digest(packed.Bytes()))
	blobs := map[string][]byte{digest(config): config, digest(packed.Bytes()): packed.Bytes()}

	return strings.TrimPrefix(listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
		switch user, password, _ := r.BasicAuth(); {
		case user != "me" || password != "sesame":
			w.Header().Set("Www-Authenticate", `Basic realm="private"`)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}`)
		case strings.Contains(r.URL.Path, "/manifests/"):
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Docker-Content-Digest", digest(manifest))
			_, _ = w.Write(manifest)
		default:
			_, _ = w.Write(blobs[path.Base(r.URL.Path)])
		}
	})), "tcp://")
}

// configureDocker gives the user this config.json, no proxy, and a credential helper "played" that knows the registry's user.
func configureDocker(t *testing.T, config string) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"config.json": config, "docker-credential-played": `#!/bin/sh
case $1 in
get) echo '{"Username": "me", "Secret": "sesame"}' ;;
list) cat "${0%/*}/servers" ;;
esac`, "servers": "{}"})
	if err := os.Chmod(filepath.Join(dir, "docker-credential-played"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for _, name := range []string{"docker_auth_config", "http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
}

var encodedLogin = base64.StdEncoding.EncodeToString([]byte("me:sesame"))

func TestPullsAndBuildsUseTheUsersCredentials(t *testing.T) {
	testenv.Real(t)
	engine := connect(t)
	for name, c := range map[string]struct{ config, refusal string }{
		"a password":            {`{"auths": {"SERVER": {"auth": "` + encodedLogin + `"}}}`, ""},
		"a registry's helper":   {`{"credHelpers": {"SERVER": "played"}}`, ""},
		"a store":               {`{"credsStore": "played"}`, ""},
		"another server's":      {`{"auths": {"127.0.0.1:9": {"auth": "` + encodedLogin + `"}}}`, "auth"},
		"a store that is gone":  {`{"credsStore": "gone"}`, "docker-credential-gone"},
		"a file that is broken": {`{"auths": `, "config.json"},
	} {
		t.Run(name, func(t *testing.T) {
			server := privateRegistry(t)
			configureDocker(t, strings.ReplaceAll(c.config, "SERVER", server))
			testenv.WriteFiles(t, os.Getenv("DOCKER_CONFIG"), map[string]string{"servers": fmt.Sprintf(`{%q: "me"}`, server)})
			pulled, base, built := server+"/pulled", server+"/base", server+"/built"
			t.Cleanup(func() {
				for _, image := range []string{built, base, pulled} {
					_ = engine.RemoveImage(context.WithoutCancel(t.Context()), image)
				}
			})
			for image, err := range map[string]error{
				pulled: engine.PullImage(t.Context(), pulled),
				built:  engine.BuildImage(t.Context(), built, tarOf(t, "Dockerfile", "FROM "+base)),
			} {
				id, _ := engine.ImageID(t.Context(), image)
				if c.refusal == "" && (err != nil || id == "") || c.refusal != "" && !strings.Contains(fmt.Sprint(err), c.refusal) {
					t.Errorf("%s: got the image %q and %v", image, id, err)
				}
			}
		})
	}
}

// refusingPulls plays an engine that cannot pull, and reports the credentials that it was sent.
func refusingPulls(t *testing.T, changes string) <-chan string {
	describes, _ := playedEngine(t, "docker", changes, "1.41")
	sent := make(chan string, 1)
	t.Setenv("DOCKER_HOST", listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/images/create") {
			describes.ServeHTTP(w, r)
			return
		}
		login, _ := base64.URLEncoding.DecodeString(r.Header.Get("X-Registry-Auth"))
		sent <- string(login)
		http.Error(w, "no route to the registry", http.StatusInternalServerError)
	})))
	return sent
}

func TestDockerHubsCredentialsGoOnlyThere(t *testing.T) {
	configureDocker(t, `{"auths": {"https://index.docker.io/v1/": {"auth": "`+encodedLogin+`"}}}`)
	sent, engine := refusingPulls(t, ""), connect(t)
	for image, want := range map[string]bool{"debian:13": true, "docker.io/me/own": true, "127.0.0.1:9/me/own": false} {
		_ = engine.PullImage(t.Context(), image)
		if login := <-sent; strings.Contains(login, "sesame") != want {
			t.Errorf("%s was pulled with %q", image, login)
		}
	}
}

func TestProxies(t *testing.T) {
	const configured = `{"proxies": {"default": {"httpProxy": "http://127.0.0.1:1", "noProxy": "near"}}}`
	inherited := []string{"HTTPS_PROXY=http://127.0.0.1:2", "https_proxy=http://127.0.0.1:2"}
	for name, c := range map[string]struct {
		config, variable, engine string
		want                     []string
		advised                  bool
	}{
		"none":                   {config: "{}"},
		"the environment":        {config: "{}", variable: "HTTPS_PROXY", want: inherited, advised: true},
		"the engine has its own": {config: "{}", variable: "https_proxy", engine: `"HttpsProxy": "http://127.0.0.1:2"`, want: inherited},
		"config.json is the first": {
			config: configured, variable: "https_proxy",
			want: []string{"HTTP_PROXY=http://127.0.0.1:1", "NO_PROXY=near", "http_proxy=http://127.0.0.1:1", "no_proxy=near"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			configureDocker(t, c.config)
			if c.variable != "" {
				t.Setenv(c.variable, "http://127.0.0.1:2")
			}
			refusingPulls(t, c.engine)
			engine := connect(t)
			if got := engine.ProxyEnv(); !slices.Equal(got, c.want) {
				t.Errorf("got %q", got)
			}
			if err := engine.PullImage(t.Context(), "a"); strings.Contains(fmt.Sprint(err), "does not use your proxy") != c.advised {
				t.Errorf("got %v", err)
			}
		})
	}
}
