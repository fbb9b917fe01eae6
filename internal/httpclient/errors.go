package httpclient

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// ErrUnreachable is wrapped by the error for a request that got no answer.
var ErrUnreachable = errors.New("cannot be reached")

var errRedirects = errors.New("too many redirects")

// StatusError is an answer other than 200. It is transient for 408, 429 and 5xx.
type StatusError struct {
	address string
	code    int
}

func (e StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.address, e.code, http.StatusText(e.code))
}

// Status is the code of the StatusError in err, or 0.
func Status(err error) int {
	status, _ := errors.AsType[StatusError](err)
	return status.code
}

func refusal(address string, response *http.Response) error {
	err := StatusError{redact.Message(address), response.StatusCode}
	if err.code < 500 && err.code != http.StatusTooManyRequests && err.code != http.StatusRequestTimeout {
		return err
	}
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	return RetryAfter(time.Duration(seconds)*time.Second, err)
}

type delayedError struct {
	error
	pause time.Duration
}

func (e delayedError) Unwrap() error { return e.error }

// RetryAfter marks err as transient, with the pause that the server asked for.
func RetryAfter(pause time.Duration, err error) error {
	return fault.Transient(delayedError{err, pause})
}

// unreachable leaves out the address that Go adds, which may hold a secret.
func unreachable(host string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fault.Transient(fmt.Errorf("%s %w (%w)", host, ErrUnreachable, err))
}

// cannotConnect tells a connection that could not be made from one that was cut.
func cannotConnect(err error) bool {
	network, isNetwork := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || isNetwork && (network.Op == "dial" || network.Op == "proxyconnect")
}
