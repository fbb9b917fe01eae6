package publish

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/testenv"
)

func TestMain(m *testing.M) {
	minio.DefaultRetryUnit = time.Millisecond
	httpclient.Transport = loopbackOnly
	m.Run()
}

type store struct {
	url     string
	backend *s3mem.Backend
	handler http.Handler
}

// newStore starts an S3 server with the bucket "reports", and makes it the only one that the environment names.
func newStore(t *testing.T, front func(w http.ResponseWriter, r *http.Request, s3 http.Handler)) store {
	t.Helper()
	backend := s3mem.New()
	must(t, backend.CreateBucket("reports"))
	s3 := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, s3) }))
	t.Cleanup(server.Close)
	clearAWS(t)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", "test-key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	return store{server.URL, backend, server.Config.Handler}
}

func passOn(w http.ResponseWriter, r *http.Request, s3 http.Handler) { s3.ServeHTTP(w, r) }

func (s store) read(key string) (text, contentType string) {
	object, err := s.backend.GetObject("reports", key, nil)
	if err != nil {
		return "", ""
	}
	content, _ := io.ReadAll(object.Contents)
	return string(content), object.Metadata["Content-Type"]
}

func (s store) check(t *testing.T) string {
	t.Helper()
	return checkDestination(t, "s3://reports/pr 1", func(name string) string {
		text, _ := s.read("pr 1/" + name)
		return text
	})
}

func TestBucket(t *testing.T) {
	s := newStore(t, passOn)
	if url := s.check(t); url != s.url+"/reports/pr%201/index.html" {
		t.Errorf("the URL is %q", url)
	}
	_, err := publish(t, "s3://reports", map[string]string{"index.html": "", "a.js": "", "a.css": "", "log": "<html>"})
	must(t, err)
	for key, want := range map[string]string{"index.html": "text/html", "a.js": "text/javascript", "a.css": "text/css", "log": "application/octet-stream"} {
		if _, got := s.read(key); !strings.HasPrefix(got, want) {
			t.Errorf("%s has the type %q", key, got)
		}
	}
}

func TestBucketWhoseETagsAreNoChecksums(t *testing.T) {
	etag := regexp.MustCompile(`<ETag>.*?</ETag>`)
	newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if !r.URL.Query().Has("list-type") {
			s3.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		s3.ServeHTTP(answer, r)
		_, _ = w.Write(etag.ReplaceAll(answer.Body.Bytes(), []byte("<ETag>encrypted</ETag>")))
	}).check(t)
}

func TestUploadsAreParallelAndTheEntryPageIsLast(t *testing.T) {
	const others = 8
	var arrived sync.WaitGroup
	var stored atomic.Int32
	arrived.Add(others)
	newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".js") {
			arrived.Done()
			arrived.Wait()
			stored.Add(1)
		} else if strings.HasSuffix(r.URL.Path, ".html") && stored.Load() != others {
			t.Errorf("the entry page came after %d files", stored.Load())
		}
		s3.ServeHTTP(w, r)
	})
	files := map[string]string{"index.html": "page"}
	for i := range others {
		files[fmt.Sprintf("z/%d.js", i)] = "data"
	}
	_, err := publish(t, "s3://reports", files)
	must(t, err)
}

func TestFailedUploadKeepsTheOldEntryPage(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, fail := range map[string]http.HandlerFunc{
		"403": status(http.StatusForbidden), "429": status(http.StatusTooManyRequests), "500": status(http.StatusInternalServerError),
		"cut": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"stall": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var faults atomic.Int32
			s := newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
				if strings.HasSuffix(r.URL.Path, "new.js") && faults.Add(-1) >= 0 {
					fail(w, r)
				} else {
					s3.ServeHTTP(w, r)
				}
			})
			_, err := publish(t, "s3://reports", map[string]string{"index.html": "old"})
			must(t, err)

			files, usual := map[string]string{"index.html": "new", "new.js": "data"}, requestTimeout
			if name == "stall" {
				requestTimeout = 300 * time.Millisecond
			}
			faults.Store(100)
			_, err = publish(t, "s3://reports", files)
			requestTimeout = usual
			if page, _ := s.read("index.html"); err == nil || fault.IsTransient(err) == (name == "403") || page != "old" {
				t.Errorf("got %v and the entry page %q", err, page)
			}

			faults.Store(1)
			if name == "403" || name == "stall" {
				faults.Store(0)
			}
			if got, err := publish(t, "s3://reports", files); got.Sent != 2 || err != nil {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestKeysThatMayOnlyWrite(t *testing.T) {
	newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if r.Method != http.MethodPut {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		s3.ServeHTTP(w, r)
	})
	if got, err := publish(t, "s3://reports", map[string]string{"index.html": "x"}); got.Sent != 1 || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBucketSettings(t *testing.T) {
	s := newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=from-file/") {
			t.Errorf("signed with %q", r.Header.Get("Authorization"))
		}
		s3.ServeHTTP(w, r)
	})
	files := map[string]string{"index.html": "x"}
	wantInputError := func(to, text string) {
		t.Helper()
		if _, err := publish(t, to, files); !fault.IsInput(err) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantInputError("s3://reports", "no S3 credentials")

	testenv.WriteFiles(t, filepath.Join(os.Getenv("HOME"), ".aws"), map[string]string{
		"credentials": "\ufeff[ci]\naws_access_key_id = from-file\naws_secret_access_key = file-secret\n",
	})
	t.Setenv("AWS_PROFILE", "ci")
	_, err := publish(t, "s3://reports", files)
	must(t, err)
	wantInputError("s3://missing", "does not exist")

	t.Setenv("AWS_ENDPOINT_URL", strings.TrimPrefix(s.url, "http://"))
	wantInputError("s3://reports", "or http://HOST:PORT")
	t.Setenv("AWS_ENDPOINT_URL", strings.Replace(s.url, "http://", "https://", 1))
	wantInputError("s3://reports", "does not speak HTTPS")
}
