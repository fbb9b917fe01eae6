package toolchain

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
)

const (
	attempts       = 4
	longestPause   = time.Minute
	connectTimeout = 10 * time.Second
	largestText    = 32 << 20 // a manifest has about 1 MiB
)

// Variables, so that tests need not wait.
var (
	firstPause   = 500 * time.Millisecond
	stallTimeout = 30 * time.Second
)

var (
	errNotFound = errors.New("not found")
	errStalled  = errors.New("the server stopped sending")
)

var client = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
	TLSHandshakeTimeout: connectTimeout,
	IdleConnTimeout:     time.Minute,
	// Checksums are of the bytes as stored, also where a server labels a .gz as an encoding.
	DisableCompression: true,
}}

func serverFrom(variable, fallback string) string {
	return strings.TrimRight(cmp.Or(os.Getenv(variable), fallback), "/")
}

// retryable is a failure that is likely to pass within seconds.
type retryable struct {
	error
	after time.Duration
}

func wrongChecksum(address string) error {
	return retryable{error: fmt.Errorf("%s does not match its checksum", redact.Secrets(address))}
}

func retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		var again retryable
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case !errors.As(err, &again):
			return err
		case attempt == attempts || again.after > longestPause:
			return fault.Transient(again.error)
		}
		if !wait.For(ctx, max(again.after, firstPause<<(attempt-1))) {
			return ctx.Err()
		}
	}
}

// request makes one request and gives a good answer to read. It ends when the server falls silent.
func request(ctx context.Context, method, address string, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	shown := redact.Line(redact.Secrets(address))
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return fault.Input("%s is no http or https address; check RUSTUP_DIST_SERVER and CRATEQUAKE_CI_URL", shown)
	}
	req.Header.Set("User-Agent", "cratequake")
	response, err := client.Do(req)
	if err != nil {
		return connectionError(req.URL.Host, err)
	}
	defer response.Body.Close()
	refusal := fmt.Errorf("%s answered %d %s", shown, response.StatusCode, http.StatusText(response.StatusCode))
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		response.Body = watchedBody{response.Body, watchdog, shown}
		return read(response)
	// S3 answers 403 for a missing file unless the bucket may be listed.
	case status == http.StatusNotFound || status == http.StatusForbidden || status == http.StatusGone:
		return errNotFound
	case status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
		return retryable{refusal, time.Duration(seconds) * time.Second}
	}
	return fault.Transient(refusal)
}

// connectionError retries a connection that was cut, and none that could not be made:
// someone who is offline should hear so at once.
func connectionError(host string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	err = fmt.Errorf("%s cannot be reached (%w)", host, err)
	if untrusted || isNetwork && (network.Op == "dial" || network.Op == "proxyconnect") {
		return fault.Transient(err)
	}
	return retryable{error: err}
}

type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	address  string
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = retryable{error: fmt.Errorf("%s was cut short (%w)", b.address, err)}
	}
	return n, err
}

// fetchSmall makes one attempt at a file that fits in memory.
func fetchSmall(ctx context.Context, address string) (text []byte, err error) {
	err = request(ctx, http.MethodGet, address, func(response *http.Response) error {
		if text, err = io.ReadAll(io.LimitReader(response.Body, largestText+1)); len(text) > largestText {
			return fmt.Errorf("%s is larger than %d MiB", redact.Secrets(address), largestText>>20)
		}
		return err
	})
	return text, err
}

func fetchWord(ctx context.Context, address string) (string, error) {
	var text []byte
	err := retry(ctx, func() (err error) {
		text, err = fetchSmall(ctx, address)
		return err
	})
	return strings.TrimSpace(string(text)), err
}
