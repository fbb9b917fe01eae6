package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"cratequake/internal/fault"
	"cratequake/internal/wait"
)

const (
	attempts        = 4
	longestPause    = time.Minute
	longestExchange = time.Hour // ends a server that sends just enough never to stall
)

// Variables, so that tests need not wait.
var (
	stallTimeout = time.Minute
	firstPause   = 500 * time.Millisecond
)

// remote is a server, as the user's git configuration says to reach it.
type remote struct {
	address address
	web     *http.Transport
}

// exchange is one try at talking to a server, with one login.
type exchange struct {
	remote
	ctx      context.Context
	login    transport.AuthMethod
	watchdog *time.Timer
}

// converse runs talk until it succeeds or fails for good, pausing after faults and while the host throttles.
func (r *mirror) converse(ctx context.Context, talk func(*exchange) error) (err error) {
	a := r.origin.rewritten(ctx)
	if a.anonymous && a.endpoint.Protocol == "ssh" {
		return explain(a, transport.ErrAuthenticationRequired)
	}
	server, host := remote{address: a}, pauseOf(a)
	if a.isHTTP() {
		// A wrong setting is reported as it is, and not as a fault of the server.
		if server.web, err = a.httpTransport(ctx); err != nil {
			return err
		}
	}
	for faults, throttles, pause := 0, 0, firstPause; ; {
		round, err := host.await(ctx)
		if err != nil {
			return cmp.Or(ctx.Err(), explain(a, err))
		}
		if err = server.tryLogins(ctx, talk); err == nil {
			host.served(round)
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if throttle, found := asThrottle(err); found {
			begun, hopeless := host.begin(round, throttle)
			if throttles++; hopeless || throttles > mostThrottles {
				return explain(a, throttle)
			}
			if begun > 0 && r.log != nil {
				r.log.Warn(pauseNotice(a, begun))
			}
			continue
		}
		status, _ := errors.AsType[statusError](err)
		hopeless := status.retryAfter > longestPause || errors.Is(err, errTokenRefused)
		faults++
		if err = explain(a, err); !fault.IsTransient(err) || faults == r.attempts || hopeless {
			return err
		}
		if !wait.For(ctx, spread(max(pause, status.retryAfter))) {
			return ctx.Err()
		}
		pause *= 3
	}
}

// tryLogins goes on to the next login while that may do better. Of their errors it returns the least final,
// because a repository is gone only if every login was told so.
func (s remote) tryLogins(ctx context.Context, talk func(*exchange) error) error {
	var denial, doubt error
	var tokenMisses bool
	for login := range s.address.logins(ctx) {
		// What a valid token cannot find, nobody finds without one.
		if login == nil && tokenMisses {
			continue
		}
		err := s.try(ctx, login, talk)
		token, isToken := login.(tokenLogin)
		_, throttled := asThrottle(err)
		switch {
		case throttled && login == nil, errors.Is(err, errListedOnly):
			doubt = err
		case !isDenied(err):
			return err
		case isToken && !token.onlyIfPublic && errors.Is(err, transport.ErrAuthenticationRequired):
			doubt = errTokenRefused
		default:
			denial, tokenMisses = err, isToken && errors.Is(err, transport.ErrRepositoryNotFound)
		}
	}
	return cmp.Or(doubt, denial)
}

// spread lengthens a pause by chance, so that workers that failed together do not return together.
func spread(pause time.Duration) time.Duration { return pause + rand.N(pause/2+1) }

func (s remote) try(ctx context.Context, login transport.AuthMethod, talk func(*exchange) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, longestExchange, fmt.Errorf("the transfer took over %s", longestExchange))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := fmt.Errorf("the server sent nothing for %s", stallTimeout)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(stalled) })
	defer watchdog.Stop()
	err := talk(&exchange{remote: s, ctx: ctx, login: login, watchdog: watchdog})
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
