// Package httpclient makes the program's HTTP requests: with retries, a bound on silence, and cargo's proxy and certificates.
package httpclient

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"cratequake/internal/fault"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/text/redact"
)

// Client is a policy for requests. Start from New. Copies share their connections and are safe for concurrent use.
type Client struct {
	Transport func() (*http.Transport, error)
	// Header is added to each request.
	Header http.Header
	// Advice is the next step when an address is not valid.
	Advice string
	// Silence bounds each wait for the server, and not the whole transfer.
	Silence time.Duration
	Retries int
	// FirstPause doubles with each retry, up to LongestPause. A server that asks for a longer one is not asked again.
	FirstPause, LongestPause time.Duration
	// Persistent also retries such a server, and one that cannot be connected to. Otherwise someone who is offline hears so at once.
	Persistent bool
	// OnWait, if set, hears of each pause that the server asked for.
	OnWait func(time.Duration)
	// BeforeRetry, if set, can end the retries with an error.
	BeforeRetry retryablehttp.PrepareRetry
}

// Transport has the proxy and the certificates that the environment and cargo's configuration named at its first call.
var Transport = sync.OnceValues(func() (*http.Transport, error) {
	config, err := cargoconfig.Load()
	if err != nil {
		return nil, err
	}
	return config.Transport(10 * time.Second)
})

// New returns the usual policy.
func New(advice string) Client {
	return Client{
		Transport: Transport, Advice: advice,
		Silence: 30 * time.Second, Retries: 3, FirstPause: 500 * time.Millisecond, LongestPause: time.Minute,
	}
}

// Fetch is Do for a request without a body. An answer other than 200 is a StatusError.
func (c Client) Fetch(ctx context.Context, method, address string, use func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return c.invalid(address)
	}
	return c.Do(request, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return refusal(address, response)
		}
		return use(response)
	})
}

// Do hands each answer to use, and closes it afterwards. It starts again after a transient error, also one from use.
// Failures of the network are transient, including those that use meets while it reads.
func (c Client) Do(request *http.Request, use func(*http.Response) error) error {
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return c.invalid(request.URL.String())
	}
	transport, err := c.Transport()
	if err != nil {
		return err
	}
	repeatable, err := retryablehttp.FromRequest(request.Clone(request.Context()))
	if err != nil {
		return err
	}
	repeatable.Header.Set("User-Agent", "cratequake")
	maps.Copy(repeatable.Header, c.Header)
	repeatable.SetResponseHandler(func(response *http.Response) error {
		defer response.Body.Close()
		return use(response)
	})
	var asked time.Duration // the pause that the last answer asked for
	retrier := &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: watchedTransport{transport, c.Silence}, CheckRedirect: checkRedirect},
		RetryMax:   c.Retries, RetryWaitMin: c.FirstPause, RetryWaitMax: c.LongestPause,
		PrepareRetry: c.BeforeRetry, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			if err != nil && ctx.Err() != nil {
				return false, ctx.Err()
			}
			if response == nil || errors.Is(err, errRedirects) {
				err = unreachable(request.URL.Host, err)
			}
			delayed, _ := errors.AsType[delayedError](err)
			asked = delayed.pause
			hopeless := asked > c.LongestPause || cannotConnect(err)
			return fault.IsTransient(err) && (c.Persistent || !hopeless), err
		},
		Backoff: func(first, longest time.Duration, attempt int, _ *http.Response) time.Duration {
			if asked > 0 && c.OnWait != nil {
				c.OnWait(asked)
			}
			return max(retryablehttp.DefaultBackoff(first, longest, attempt, nil), min(asked, longest))
		},
	}
	_, err = retrier.Do(repeatable) //nolint:bodyclose // The handler has closed it.
	return err
}

func (c Client) invalid(address string) error {
	return fault.Input("%s is not a valid http or https address; %s", redact.Message(address), c.Advice)
}

// checkRedirect keeps a token to its server. Go alone would pass it on to another port, a subdomain or plain HTTP.
func checkRedirect(next *http.Request, via []*http.Request) error {
	const mostRedirects = 10
	if len(via) >= mostRedirects {
		return errRedirects
	}
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		next.Header.Del("Authorization")
	}
	return nil
}
