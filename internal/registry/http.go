package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
)

const longestPause = 30 * time.Second

func newHTTPClient(config *cargoconfig.Config) (*http.Client, error) {
	transport, err := config.Transport()
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		const mostRedirects = 10
		if len(via) >= mostRedirects {
			return errors.New("too many redirects")
		}
		// Go alone would pass the token on to another port, a subdomain or plain HTTP.
		if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			next.Header.Del("Authorization")
		}
		return nil
	}}, nil
}

// statusError is a server's answer other than 200.
type statusError struct {
	address    string
	code       int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.address, e.code, http.StatusText(e.code))
}

func statusOf(err error) int {
	status, _ := errors.AsType[statusError](err)
	return status.code
}

// get hands the body at an address to use. It starts again whenever the error, also one from use, is transient.
func (c *Client) get(ctx context.Context, address, token string, use func(io.Reader) error) error {
	if c.config.Offline() {
		return fault.Transient(errors.New("cargo's configuration forbids using the network; unset net.offline or CARGO_NET_OFFLINE"))
	}
	for retries, pause := c.config.Retries(), c.firstPause; ; retries, pause = retries-1, min(2*pause, longestPause) {
		err := c.getOnce(ctx, address, token, use)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if !fault.IsTransient(err) || retries == 0 {
			return err
		}
		status, _ := errors.AsType[statusError](err)
		if !wait.For(ctx, min(max(pause, status.retryAfter), longestPause)) {
			return ctx.Err()
		}
	}
}

func (c *Client) getOnce(ctx context.Context, address, token string, use func(io.Reader) error) error {
	web, err := c.web()
	if err != nil {
		return err
	}
	shown, timeout := redact.Secrets(address), c.config.Timeout()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("the server was silent for %s", timeout)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fault.Input("%s is not a valid URL; correct it", shown)
	}
	request.Header.Set("User-Agent", "cratequake")
	if token != "" {
		request.Header.Set("Authorization", token)
	}
	response, err := web.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		err = failure.Err
	}
	if err != nil {
		return fault.Transient(fmt.Errorf("cannot reach %s: %w", shown, err))
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		status := statusError{shown, code, time.Duration(seconds) * time.Second}
		if code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code == http.StatusProxyAuthRequired {
			return fault.Transient(status)
		}
		return status
	}
	return use(watchedBody{response.Body, silence, timeout})
}

// watchedBody bounds each silence instead of the whole transfer, which for the dump takes minutes.
type watchedBody struct {
	body    io.Reader
	silence *time.Timer
	timeout time.Duration
}

func (w watchedBody) Read(buffer []byte) (int, error) {
	w.silence.Reset(w.timeout)
	defer w.silence.Stop()
	n, err := w.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.Transient(err)
	}
	return n, err
}
