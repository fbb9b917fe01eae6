// Package github finds try builds and merges, and keeps a comment on a pull request up to date.
package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

const (
	attempts       = 4
	longestWait    = time.Minute // GitHub's usual wait after a burst; an hourly limit is reported instead
	requestTimeout = time.Minute
	largestAnswer  = 64 << 20
	mostPages      = 1000
)

// Client talks to GitHub's API.
type Client struct {
	// Notice, if set, hears of waits for a rate limit.
	Notice func(string)

	api, token string
	http       *http.Client
	firstPause time.Duration
}

// NewClient uses GITHUB_API_URL and GITHUB_TOKEN. Reading works without a token, at a lower rate.
func NewClient() *Client {
	token := strings.TrimSpace(os.Getenv("GITHUB_TOKEN"))
	redact.Remember(token)
	return &Client{
		api:        strings.TrimRight(cmp.Or(os.Getenv("GITHUB_API_URL"), "https://api.github.com"), "/"),
		token:      token,
		http:       &http.Client{Timeout: requestTimeout},
		firstPause: 500 * time.Millisecond,
	}
}

// refusal is an answer that another try would not change.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return fmt.Sprintf("GitHub answered %d %s", r.status, r.message) }

func refusedWith(err error, status int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == status
}

// retryable is a failure that may pass, after the wait that GitHub asked for if any.
type retryable struct {
	error
	after time.Duration
}

func (c *Client) retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		again, ok := errors.AsType[retryable](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			return err
		case attempt == attempts || again.after > longestWait:
			return fault.Transient(again.error)
		case again.after > 0 && c.Notice != nil:
			c.Notice(fmt.Sprintf("waiting %s for GitHub's rate limit", again.after.Round(time.Second)))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(again.after, c.firstPause<<(attempt-1))):
		}
	}
}

// get reads one page into answer, and tells whether another follows.
func (c *Client) get(ctx context.Context, path string, answer any) (more bool, err error) {
	err = c.retry(ctx, func() error {
		more, err = c.send(ctx, http.MethodGet, c.api+path, nil, answer)
		return err
	})
	return more, err
}

// eachPage counts pages itself, so that no address in an answer is sent the token.
func eachPage[Page any](ctx context.Context, c *Client, path string, visit func(Page)) error {
	for number := 1; number <= mostPages; number++ {
		var page Page
		more, err := c.get(ctx, fmt.Sprintf("%s?per_page=100&page=%d", path, number), &page)
		if err != nil {
			return err
		}
		if visit(page); !more {
			return nil
		}
	}
	return fmt.Errorf("GitHub has more than %d pages for %s", mostPages, path)
}

// send makes a single attempt.
func (c *Client) send(ctx context.Context, method, address string, body, answer any) (more bool, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return false, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil || request.URL.Scheme != "https" && request.URL.Scheme != "http" {
		return false, fault.Input("GITHUB_API_URL is %q; set it to an http or https address", redact.Secrets(c.api))
	}
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("User-Agent", "cratequake")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return false, unreachable(request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	if err != nil {
		return false, unreachable(request.URL.Host, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return false, c.failure(response, text)
	}
	if err := json.Unmarshal(text, answer); err != nil {
		return false, fault.Input("%s does not answer as GitHub's API does (%w); check GITHUB_API_URL", request.URL.Host, err)
	}
	return strings.Contains(response.Header.Get("Link"), `rel="next"`), nil
}

// unreachable retries a connection that was cut, and none that could not be made.
func unreachable(host string, cause error) error {
	err := fmt.Errorf("%s cannot be reached (%w); check the network and GITHUB_API_URL", host, cause)
	if network, ok := errors.AsType[*net.OpError](cause); ok && (network.Op == "dial" || network.Op == "proxyconnect") {
		return fault.Transient(err)
	}
	return retryable{error: err}
}

func (c *Client) failure(response *http.Response, text []byte) error {
	var reason struct {
		Message string `json:"message"`
	}
	// A proxy's page is no JSON; the status alone must do then.
	_ = json.Unmarshal(text, &reason)
	status := response.StatusCode
	refused := refusal{status, fmt.Sprintf("%.200s", redact.Line(redact.Secrets(cmp.Or(reason.Message, http.StatusText(status)))))}
	if wait, limited := rateLimit(response, reason.Message); limited {
		advice := "try again then"
		if c.token == "" {
			advice = "set GITHUB_TOKEN for a higher one"
		}
		return retryable{fmt.Errorf("GitHub's rate limit is used up for %s; %s", wait.Round(time.Second), advice), wait}
	}
	switch {
	case status >= http.StatusInternalServerError:
		return retryable{error: fmt.Errorf("%w; try again later", refused)}
	case status == http.StatusUnauthorized:
		return fault.Input("%w; set GITHUB_TOKEN to a valid token", refused)
	}
	return refused
}

func rateLimit(response *http.Response, message string) (wait time.Duration, limited bool) {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && response.Header.Get("X-RateLimit-Remaining") == "0" {
		return max(0, time.Until(time.Unix(reset, 0))), true
	}
	return longestWait, response.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit")
}

// aboutPullRequest adds the next step to GitHub's refusals.
func aboutPullRequest(pr PullRequest, err error) error {
	switch {
	case refusedWith(err, http.StatusNotFound):
		return fault.Input("pull request %s was not found; check the number, and for a private repository set GITHUB_TOKEN", pr)
	case refusedWith(err, http.StatusForbidden):
		return fault.Input("%s: %w; check what GITHUB_TOKEN may do (a comment needs `pull-requests: write`)", pr, err)
	}
	return fmt.Errorf("%s: %w", pr, err)
}
