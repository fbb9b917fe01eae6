package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/wait"
)

const (
	attempts        = 4
	longestPause    = time.Minute
	longestExchange = time.Hour // ends a server that sends just enough never to stall
	largestRefList  = 256 << 20 // rust-lang/rust lists a ref or two for each pull request, and stays far below
)

// Variables, so that tests need not wait.
var (
	stallTimeout = time.Minute
	firstPause   = 500 * time.Millisecond
)

// exchange is one try at talking to a server, with one login.
type exchange struct {
	ctx      context.Context
	address  address
	login    transport.AuthMethod
	watchdog *time.Timer
}

// converse runs talk until it succeeds or fails for good, trying each login and pausing after faults.
func converse(ctx context.Context, a address, talk func(*exchange) error) error {
	if a = a.rewritten(ctx); a.anonymous && a.endpoint.Protocol == "ssh" {
		return explain(a, transport.ErrAuthenticationRequired)
	}
	if a.isHTTP() {
		// A wrong setting is reported as it is, and not as a fault of the server.
		if _, err := httpclient.Transport(); err != nil {
			return err
		}
	}
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, pause*3 {
		var err error
		for login := range a.logins(ctx) {
			if err = try(ctx, a, login, talk); !isDenied(err) {
				break
			}
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		status, _ := errors.AsType[statusError](err)
		if err = explain(a, err); !fault.IsTransient(err) || attempt == attempts || status.retryAfter > longestPause {
			return err
		}
		if !wait.For(ctx, spread(max(pause, status.retryAfter))) {
			return ctx.Err()
		}
	}
}

// spread lengthens a pause by chance, so that workers that failed together do not return together.
func spread(pause time.Duration) time.Duration { return pause + rand.N(pause/2+1) }

func try(ctx context.Context, a address, login transport.AuthMethod, talk func(*exchange) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, longestExchange, fmt.Errorf("the transfer took over %s", longestExchange))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := fmt.Errorf("the server sent nothing for %s", stallTimeout)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(stalled) })
	defer watchdog.Stop()
	err := talk(&exchange{ctx: ctx, address: a, login: login, watchdog: watchdog})
	if err != nil && ctx.Err() != nil && !errors.As(err, new(finalError)) {
		return context.Cause(ctx)
	}
	return unwrapped(err)
}

func (e *exchange) transport() transport.Transport {
	if e.address.isHTTP() {
		return githttp.NewClient(&http.Client{Transport: e})
	}
	return client.Protocols[e.address.endpoint.Protocol]
}

// connect opens a session and reads the server's refs.
// It waits from outside, because go-git's ssh handshake heeds no context.
func connect[S transport.Session](e *exchange, open func(*transport.Endpoint, transport.AuthMethod) (S, error)) (S, *packp.AdvRefs, error) {
	type greeting struct {
		session S
		refs    *packp.AdvRefs
		err     error
	}
	greeted := make(chan greeting)
	go func() {
		var g greeting
		endpoint := e.address.endpoint // go-git changes it after a redirect
		if g.session, g.err = open(&endpoint, e.login); g.err == nil {
			g.refs, g.err = g.session.AdvertisedReferencesContext(e.ctx)
			if g.err != nil {
				defer func() { _ = g.session.Close() }()
			}
		}
		select {
		case greeted <- g:
		case <-e.ctx.Done():
			if g.err == nil {
				_ = g.session.Close()
			}
		}
	}()
	select {
	case g := <-greeted:
		return g.session, g.refs, g.err
	case <-e.ctx.Done():
		var none S
		return none, nil, e.ctx.Err()
	}
}

// hangUp ends a session without waiting, since closing waits for a peer that may have stalled.
func hangUp(session io.Closer) { go func() { _ = session.Close() }() }

// RoundTrip keeps the watchdog fed, bounds what go-git would read whole, and keeps the status of a refusal.
func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request = request.Clone(request.Context())
		request.Body = e.watch(request.Body)
	}
	shared, err := httpclient.Transport()
	if err != nil {
		return nil, err
	}
	response, err := shared.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = e.watch(response.Body)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusNotFound, code == http.StatusForbidden && seconds == 0:
		_ = response.Body.Close()
		response.Body = http.NoBody
	case code >= 400:
		err = statusError{code, time.Duration(seconds) * time.Second}
	case code >= 300 || request.Method != http.MethodGet:
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		err = errNotGit
	default:
		response.Body = http.MaxBytesReader(nil, response.Body, largestRefList)
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// watch counts every read from r as a sign of life.
func (e *exchange) watch(r io.ReadCloser) io.ReadCloser { return watchedReader{r, e.watchdog} }

type watchedReader struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if n > 0 {
		r.watchdog.Reset(stallTimeout)
	}
	return n, err
}
