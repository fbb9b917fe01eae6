package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func shortenStalls(t *testing.T, timeout time.Duration) {
	usual := stallTimeout
	stallTimeout = timeout
	t.Cleanup(func() { stallTimeout = usual })
}

func TestFaultsAreRetriedThenTransient(t *testing.T) {
	root := t.TempDir()
	files := map[string]string{"f": strings.Repeat("text ", 100)}
	head, git := newRepo(t, root, "r").commit(files), backend(t, root)
	for name, fail := range map[string]func(w http.ResponseWriter, r *http.Request, answer []byte){
		"500":   func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(http.StatusInternalServerError) },
		"reset": func(http.ResponseWriter, *http.Request, []byte) { panic(http.ErrAbortHandler) },
		"empty": func(http.ResponseWriter, *http.Request, []byte) {},
		"cut":   func(w http.ResponseWriter, _ *http.Request, answer []byte) { _, _ = w.Write(answer[:len(answer)-30]) },
		"wrong bytes": func(w http.ResponseWriter, _ *http.Request, answer []byte) {
			// The end of an answer may be only a progress message, so aim at the pack, or at the first ref.
			copy(answer[max(bytes.Index(answer, []byte("PACK"))+20, bytes.Index(answer, []byte(" HEAD"))-4):], "????")
			_, _ = w.Write(answer)
		},
		"stall": func(w http.ResponseWriter, r *http.Request, answer []byte) {
			_, _ = w.Write(answer[:len(answer)-30])
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			t.Run(name+" "+method, func(t *testing.T) {
				var faults atomic.Int32
				url := serve(t, func(w http.ResponseWriter, r *http.Request) {
					answer := httptest.NewRecorder()
					git.ServeHTTP(answer, r)
					if r.Method == method && faults.Add(-1) >= 0 {
						fail(w, r, answer.Body.Bytes())
					} else {
						_, _ = w.Write(answer.Body.Bytes())
					}
				}) + "/r"
				m := newMirrors(t)
				faults.Store(attempts)
				t.Run("lasting", func(t *testing.T) {
					if name == "stall" {
						shortenStalls(t, 150*time.Millisecond)
					}
					_, err := m.Pin(t.Context(), url, "")
					wantError(t, err, transient, url)
				})
				if name == "stall" {
					faults.Store(0)
				} else {
					faults.Store(1)
				}
				wantExport(t, m, url, head, files)
			})
		}
	}
}

func TestWebPageIsNoRepository(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Welcome")) })
	_, err := newMirrors(t).Pin(t.Context(), url, "")
	wantError(t, err, lasting, "does not answer as a git server")
}

func TestMovedRepositoryIsFollowed(t *testing.T) {
	root := t.TempDir()
	head := newRepo(t, root, "new").commit(nil)
	target := serve(t, backend(t, root).ServeHTTP)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target+strings.Replace(r.RequestURI, "old", "new", 1), http.StatusMovedPermanently)
	})
	wantPin(t, newMirrors(t), url+"/old", "", head)
}

func TestCancellingEndsAFetch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := newMirrors(t).Pin(ctx, url+"/r", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
