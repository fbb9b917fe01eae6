package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/internal/fault"
)

func quick() Client {
	c := New("check the setting")
	c.Transport = func() (*http.Transport, error) { return &http.Transport{DisableKeepAlives: true}, nil }
	c.FirstPause = time.Millisecond
	return c
}

func get(ctx context.Context, c Client, address string) (string, error) {
	var text []byte
	err := c.Fetch(ctx, http.MethodGet, address, func(response *http.Response) (err error) {
		text, err = io.ReadAll(response.Body)
		return err
	})
	return string(text), err
}

// failing serves trouble to the first requests, and "whole" to the rest.
func failing(t *testing.T, times int, trouble http.HandlerFunc) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if int(requests.Add(1)) <= times {
			trouble(w, r)
			return
		}
		fmt.Fprint(w, "whole")
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func half(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "5")
	fmt.Fprint(w, "wh")
	_ = http.NewResponseController(w).Flush()
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		trouble http.HandlerFunc
		want    string
	}{
		"408":       {status(408, ""), "answered 408"},
		"429":       {status(429, ""), "answered 429"},
		"503":       {status(503, "soon"), "answered 503"},
		"no answer": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "cannot be reached"},
		"cut body":  {half, "was interrupted"},
		"silent":    {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "sent nothing"},
		"silent after half": {func(w http.ResponseWriter, r *http.Request) {
			half(w, r)
			<-r.Context().Done()
		}, "sent nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := quick()
			if strings.HasPrefix(name, "silent") {
				client.Silence, client.Retries = 500*time.Millisecond, 1
			}
			address, _ := failing(t, client.Retries+2, c.trouble)
			_, err := get(t.Context(), client, address+"/?token=hunter2")
			if !fault.IsTransient(err) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("with no retry left: %v", err)
			}
			if text, err := get(t.Context(), client, address); err != nil || text != "whole" {
				t.Errorf("after one more fault: %q, %v", text, err)
			}
		})
	}
}

func TestARefusalIsNotRetried(t *testing.T) {
	for _, code := range []int{204, 400, 401, 403, 404} {
		address, requests := failing(t, 1, status(code, "1"))
		_, err := get(t.Context(), quick(), address)
		if Status(err) != code || fault.IsTransient(err) || requests.Load() != 1 {
			t.Errorf("%d: %v, after %d requests", code, err, requests.Load())
		}
	}
}

func TestOnlyATransientErrorOfTheCallerIsRetried(t *testing.T) {
	final := errors.New("too large")
	answers := []error{fault.Transient(errors.New("wrong checksum")), final, nil}
	address, requests := failing(t, 0, nil)
	err := quick().Fetch(t.Context(), http.MethodGet, address, func(*http.Response) error { return answers[requests.Load()-1] })
	if !errors.Is(err, final) {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfter(t *testing.T) {
	client := quick()
	var heard time.Duration
	client.OnWait = func(pause time.Duration) { heard += pause }
	address, _ := failing(t, 1, status(429, "1"))
	began := time.Now()
	if _, err := get(t.Context(), client, address); err != nil || heard != time.Second || time.Since(began) < time.Second {
		t.Errorf("got %v after %s, and heard of %s", err, time.Since(began), heard)
	}

	address, requests := failing(t, 2, status(503, "3600"))
	if _, err := get(t.Context(), client, address); !fault.IsTransient(err) || requests.Load() != 1 {
		t.Errorf("asked to wait an hour: %v, after %d requests", err, requests.Load())
	}
	client.Persistent, client.LongestPause = true, time.Millisecond
	if _, err := get(t.Context(), client, address); err != nil {
		t.Errorf("a persistent client gave up: %v", err)
	}
}

func TestOnlyAPersistentClientRetriesWithoutAConnection(t *testing.T) {
	closed, untrusted := httptest.NewServer(nil), httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed.Close()
	for _, address := range []string{closed.URL, untrusted.URL} {
		for persistent, want := range map[bool]int{false: 0, true: 3} {
			client, retries := quick(), 0
			client.Persistent = persistent
			client.BeforeRetry = func(*http.Request) error {
				retries++
				return nil
			}
			_, err := get(t.Context(), client, address)
			if !fault.IsTransient(err) || !errors.Is(err, ErrUnreachable) || retries != want {
				t.Errorf("%s, persistent %t: %v, after %d retries", address, persistent, err, retries)
			}
		}
	}
}

func TestASlowCallerIsNoSilentServer(t *testing.T) {
	client := quick()
	client.Silence = 500 * time.Millisecond
	resume := make(chan struct{})
	address, _ := failing(t, 1, func(w http.ResponseWriter, r *http.Request) {
		half(w, r)
		<-resume
		fmt.Fprint(w, "ole")
	})
	var text []byte
	var readErr error
	err := client.Fetch(t.Context(), http.MethodGet, address, func(response *http.Response) error {
		time.Sleep(2 * client.Silence)
		close(resume)
		text, readErr = io.ReadAll(response.Body)
		return nil
	})
	if err != nil || readErr != nil || string(text) != "whole" {
		t.Errorf("got %q, %v, %v", text, err, readErr)
	}
}

func TestCancellingIsNoFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address, _ := failing(t, 1, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := get(ctx, quick(), address); !errors.Is(err, context.Canceled) || fault.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}

func TestATokenStaysWithItsServer(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }
	other, _ := failing(t, 1, echo)
	routes := http.NewServeMux()
	routes.HandleFunc("/echo", echo)
	routes.Handle("/here", http.RedirectHandler("/echo", http.StatusFound))
	routes.Handle("/there", http.RedirectHandler(other, http.StatusFound))
	routes.Handle("/circle", http.RedirectHandler("/circle", http.StatusFound))
	server := httptest.NewServer(routes)
	defer server.Close()
	client := quick()
	client.Header = http.Header{"Authorization": {"the token"}}
	for path, want := range map[string]string{"/here": "the token", "/there": ""} {
		if got, err := get(t.Context(), client, server.URL+path); err != nil || got != want {
			t.Errorf("%s was sent %q, %v", path, got, err)
		}
	}
	_, err := get(t.Context(), client, server.URL+"/circle?token=hunter2")
	if !errors.Is(err, errRedirects) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a circle gave %v", err)
	}
}

func TestABadAddressIsBadInput(t *testing.T) {
	for _, address := range []string{"mirror.invalid/dist", "ftp://me:hunter2@mirror.invalid", "http://me:hunter2@mirror invalid"} {
		_, err := get(t.Context(), quick(), address)
		if !fault.IsInput(err) || !strings.Contains(err.Error(), "check the setting") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
