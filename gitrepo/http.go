package gitrepo

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/net/http/httpproxy"

	"cratequake/internal/home/caller"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const largestRefList = 256 << 20 // rust-lang/rust lists a ref or two for each pull request, and stays far below

// httpSettings are what the user's git configuration says about reaching an address. An empty proxy that is set means none.
type httpSettings struct {
	proxy, certificates string
	proxyIsSet          bool
}

// transports holds one for each httpSettings, so that connections are kept.
var transports sync.Map

// httpTransport is the program's usual one, with git's http.proxy and http.sslCAInfo where the user has set them.
func (a address) httpTransport(ctx context.Context) (*http.Transport, error) {
	var settings httpSettings
	for line := range strings.Lines(askGit(ctx, "", "config", "--path", "--get-urlmatch", "http", a.bare)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "http.proxy":
			settings.proxy, settings.proxyIsSet = value, true
		case "http.sslcainfo":
			settings.certificates = value
		}
	}
	settings.certificates = cmp.Or(os.Getenv("GIT_SSL_CAINFO"), settings.certificates)
	usual, err := httpclient.Transport()
	if err != nil || settings == (httpSettings{}) {
		return usual, err
	}
	kept, found := transports.Load(settings)
	if !found {
		own := usual.Clone()
		if err := settings.apply(own); err != nil {
			return nil, err
		}
		kept, _ = transports.LoadOrStore(settings, own)
	}
	return kept.(*http.Transport), nil
}

func (s httpSettings) apply(to *http.Transport) error {
	if s.proxyIsSet {
		exempt := cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))
		choose := (&httpproxy.Config{HTTPProxy: s.proxy, HTTPSProxy: s.proxy, NoProxy: exempt}).ProxyFunc()
		to.Proxy = func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
	}
	if s.certificates == "" {
		return nil
	}
	caller.Bring(s.certificates)
	bundle, err := os.ReadFile(s.certificates)
	if err != nil {
		return fmt.Errorf("cannot read the certificates that git is told to trust (%w); correct http.sslCAInfo or GIT_SSL_CAINFO", err)
	}
	roots := cmp.Or(to.TLSClientConfig.RootCAs, x509.NewCertPool()).Clone()
	roots.AppendCertsFromPEM(bundle)
	to.TLSClientConfig.RootCAs = roots
	return nil
}

// RoundTrip keeps the watchdog fed, bounds what go-git would read whole, and keeps the status of a refusal.
func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request = request.Clone(request.Context())
		request.Body = e.watch(request.Body)
	}
	response, err := e.web.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = e.watch(response.Body)
	switch code := response.StatusCode; {
	case code >= 400:
		err = e.refusal(request, response)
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

// refusal tells a throttle from a denial, for which servers use the same codes.
func (e *exchange) refusal(request *http.Request, response *http.Response) error {
	code, header := response.StatusCode, response.Header
	status := statusError{code, retryAfter(header)}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	words := redact.Message(cmp.Or(header.Get("X-GitHub-Edge-Message"), string(body)))
	// A server that has just listed a repository's refs to anyone does not keep it private.
	afterListing := strings.HasSuffix(request.URL.Path, transport.UploadPackServiceName) && request.Header.Get("Authorization") == ""
	switch {
	case code == http.StatusNotFound:
		return transport.ErrRepositoryNotFound
	case throttleWords.MatchString(words) && code < 500:
		return throttleError{words, status.retryAfter}
	case code == http.StatusTooManyRequests, status.retryAfter > 0 && code < 500:
		return throttleError{status.Error(), status.retryAfter}
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return status
	case header.Get("X-RateLimit-Remaining") == "0", afterListing && e.address.isGitHub():
		return throttleError{reason: status.Error()}
	case afterListing:
		return errListedOnly
	case code == http.StatusUnauthorized:
		return transport.ErrAuthenticationRequired
	}
	return transport.ErrAuthorizationFailed
}

func retryAfter(header http.Header) time.Duration {
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
	return time.Duration(seconds) * time.Second
}
