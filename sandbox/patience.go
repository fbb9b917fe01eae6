package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// patience is how long the engine may take to answer. Every wait on it is bounded by a multiple of this, which only tests change.
var patience = time.Minute

var errNoAnswer = errors.New("the engine did not answer")

func noAnswerWithin(limit time.Duration) error {
	return fmt.Errorf("%w within %s; restart it if `docker ps` hangs too", errNoAnswer, limit)
}

func bound(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, noAnswerWithin(limit))
}

// boundSilence is bound, but the time begins again at each write to heard.
func boundSilence(parent context.Context, limit time.Duration) (ctx context.Context, heard io.Writer, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(limit, func() { cancel(noAnswerWithin(limit)) })
	return ctx, timerResetter{timer, limit}, func() {
		timer.Stop()
		cancel(nil)
	}
}

type timerResetter struct {
	timer *time.Timer
	to    time.Duration
}

func (r timerResetter) Write(data []byte) (int, error) {
	r.timer.Reset(r.to)
	return len(data), nil
}

// abandonable returns when ctx ends, even from a call that ignores it. A result that comes later goes to release.
func abandonable[T any](ctx context.Context, call func() (T, error), release func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := call()
		select {
		case done <- result{value, err}:
		case <-ctx.Done():
			if err == nil && release != nil {
				release(value)
			}
		}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}
