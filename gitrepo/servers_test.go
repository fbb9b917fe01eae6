package gitrepo

import (
	"bytes"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServerThatInsistsOnMultiAck(t *testing.T) {
	root := t.TempDir()
	r, git := newRepo(t, root, "r"), backend(t, root)
	old, head := r.commit(map[string]string{"f": "old"}), r.commit(map[string]string{"f": "new"})
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if request.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "TF401041: Clients must support multi-ack.", http.StatusBadRequest)
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		git.ServeHTTP(w, request)
	}) + "/r"
	m := newMirrors(t)
	wantExport(t, m, url, head, map[string]string{"f": "new"})
	wantExport(t, m, url, old, map[string]string{"f": "old"})
}

func TestSHA256RepositoryIsNamedAsSuch(t *testing.T) {
	root := t.TempDir()
	r := newRepo(t, root, "r", "--object-format=sha256")
	r.commit(nil)
	for _, url := range []string{r.url(), serve(t, backend(t, root).ServeHTTP) + "/r"} {
		_, err := newMirrors(t).Pin(t.Context(), url, "")
		wantError(t, err, lasting, "SHA-256")
	}
}

func TestGitsOwnProxyAndCertificatesAreUsed(t *testing.T) {
	root := t.TempDir()
	head, git := newRepo(t, root, "r").commit(nil), backend(t, root)
	t.Run("proxy", func(t *testing.T) {
		// Only the proxy is dialled, and it answers for the server.
		setGitConfig(t, "http.http://host.invalid.proxy", serve(t, git.ServeHTTP))
		wantPin(t, newMirrors(t), "http://host.invalid/r", "", head)
	})
	t.Run("certificates", func(t *testing.T) {
		server := httptest.NewTLSServer(git)
		defer server.Close()
		_, err := newMirrors(t).Pin(t.Context(), server.URL+"/r", "")
		wantError(t, err, lasting, "certificate")
		bundle := filepath.Join(os.Getenv("HOME"), "authority.pem")
		setGitConfig(t, "http.sslCAInfo", "~/authority.pem")
		_, err = newMirrors(t).Pin(t.Context(), server.URL+"/r", "")
		wantError(t, err, lasting, "correct http.sslCAInfo")
		must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
		defer os.Remove(bundle)
		wantPin(t, newMirrors(t), server.URL+"/r", "", head)
	})
}

func TestPointersToLFSAreNamedInTheLog(t *testing.T) {
	r := newRepo(t, t.TempDir(), "r")
	pointer := pointerStart + "v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 9\n"
	files := map[string]string{"a.txt": "version 1\n", "data/model.bin": pointer}
	if log := wantExport(t, newMirrors(t), r.url(), r.commit(files), files); !strings.Contains(log, `"data/model.bin" and 0 other`) {
		t.Errorf("got the log %q", log)
	}
}

func TestGitsMessageAboutCorruptionIsPlainText(t *testing.T) {
	r := newRepo(t, t.TempDir(), "damaged")
	r.commit(map[string]string{"file": "text"})
	blob := r.git("rev-parse", "HEAD:file")
	must(t, os.Remove(filepath.Join(r.dir, ".git", "objects", blob[:2], blob[2:])))
	_, err := newMirrors(t).Pin(t.Context(), r.url(), "")
	if err == nil || !strings.Contains(err.Error(), "repository corruption") || strings.ContainsAny(err.Error(), "\x00\ufffd") {
		t.Errorf("got %q", err)
	}
}
