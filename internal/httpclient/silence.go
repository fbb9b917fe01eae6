package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"cratequake/internal/fault"
)

// watchedTransport ends a request whose server falls silent. Time that the caller spends between reads does not count.
type watchedTransport struct {
	base    http.RoundTripper
	silence time.Duration
}

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.silence, func() { cancel(fmt.Errorf("the server sent nothing for %s", t.silence)) })
	defer timer.Stop()
	response, err := t.base.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	response.Body = watchedBody{response.Body, request.URL.Host, t.silence, timer, cancel}
	return response, nil
}

type watchedBody struct {
	body    io.ReadCloser
	host    string
	silence time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	b.timer.Reset(b.silence)
	defer b.timer.Stop()
	n, err := b.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.Transient(fmt.Errorf("the answer of %s was interrupted (%w)", b.host, err))
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
