package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"cratequake/internal/wait"
)

const (
	longestOwnPause = 5 * time.Minute // where the server names none
	patience        = time.Hour       // for a host that serves nothing meanwhile
	mostThrottles   = 20              // for one repository, while its host serves others
)

// throttleError says that a host is turning away too many requests. It says nothing about the repository.
type throttleError struct {
	reason     string
	retryAfter time.Duration
}

func (e throttleError) Error() string { return e.reason }

// Each phrase has a space, so that no address in an error can match.
var throttleWords = regexp.MustCompile(`(?i)temporarily limiting|rate limit|too many requests|retry later`)

// asThrottle also finds a throttle in git's own protocol, which go-git passes on only as text.
func asThrottle(err error) (throttleError, bool) {
	if throttle, found := errors.AsType[throttleError](err); found || err == nil || errors.As(err, new(finalError)) {
		return throttle, found
	}
	return throttleError{reason: messageOf(err)}, throttleWords.MatchString(err.Error())
}

// hostPause keeps all of this process's requests away from a host that throttles.
type hostPause struct {
	mutex sync.Mutex
	until time.Time
	cause throttleError
	// round counts all pauses. The others count those since the host last served anything.
	round, inARow int
	total         time.Duration
}

var hostPauses sync.Map

func pauseOf(a address) *hostPause {
	p, _ := hostPauses.LoadOrStore(a.host(), new(hostPause))
	return p.(*hostPause)
}

// await returns the round that begins when the pause is over. Once patience is used up it gives the throttle instead of waiting.
func (p *hostPause) await(ctx context.Context) (round int, err error) {
	for {
		p.mutex.Lock()
		round, left, cause, hopeless := p.round, time.Until(p.until), p.cause, p.total > patience
		p.mutex.Unlock()
		switch {
		case left <= 0:
			return round, nil
		case hopeless:
			return round, cause
		case !wait.For(ctx, left):
			return round, ctx.Err()
		}
	}
}

// begin starts a pause and returns it, unless another request of the same round has, and was told to wait as long.
func (p *hostPause) begin(round int, cause throttleError) (pause time.Duration, hopeless bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	left := max(time.Until(p.until), 0)
	if pause = cause.retryAfter; pause <= 0 && round == p.round {
		pause = spread(min(4*firstPause<<min(p.inARow, 20), longestOwnPause))
	}
	if pause <= left || round != p.round && pause <= p.cause.retryAfter {
		return 0, p.total > patience
	}
	p.round, p.inARow, p.total = p.round+1, p.inARow+1, p.total+pause-left
	p.until, p.cause = time.Now().Add(pause), cause
	return pause, p.total > patience
}

// served notes that the host has answered a request of that round.
func (p *hostPause) served(round int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if round == p.round {
		p.inARow, p.total = 0, 0
	}
}

func pauseNotice(a address, pause time.Duration) string {
	notice := fmt.Sprintf("%s is limiting downloads, so all fetching from it waits for %s", a.host(), pause.Round(time.Second))
	if a.isGitHub() && a.token() == "" {
		notice += "; set GITHUB_TOKEN for a higher limit"
	}
	return notice
}
