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
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const (
	largestAnswer = 64 << 20
	perPage       = 100
	mostPages     = 1000
)

// Client talks to GitHub's API.
type Client struct {
	// Notice, if set, hears of waits for a rate limit.
	Notice func(string)

	api, token string
	web        httpclient.Client
}

// NewClient uses GITHUB_API_URL, and GITHUB_TOKEN or GH_TOKEN. Reading works without a token, at a lower rate.
func NewClient() *Client {
	c := &Client{
		api:   strings.TrimRight(cmp.Or(os.Getenv("GITHUB_API_URL"), "https://api.github.com"), "/"),
		token: httpclient.GitHubToken(httpclient.GitHubServer()),
		web:   httpclient.New("check GITHUB_API_URL"),
	}
	c.web.Silence = time.Minute
	c.web.OnWait = func(pause time.Duration) {
		if c.Notice != nil {
			c.Notice(fmt.Sprintf("waiting %s for GitHub's rate limit", pause.Round(time.Second)))
		}
	}
	return c
}

// connect returns go-github's client, sending through web.
func (c *Client) connect(web httpclient.Client) (*gh.Client, error) {
	options := []gh.ClientOptionsFunc{gh.WithURLs(&c.api, nil), gh.WithTransport(transport{web}), gh.WithDisableRateLimitCheck()}
	if c.token != "" {
		options = append(options, gh.WithAuthToken(c.token))
	}
	api, err := gh.NewClient(options...)
	if err != nil {
		return nil, fault.Input("GITHUB_API_URL is %q; set it to an http or https address", redact.Secrets(c.api))
	}
	return api, nil
}

// transport reads each answer whole, so that one that is cut is asked for again. A refusal becomes an error.
type transport struct{ web httpclient.Client }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var answer http.Response
	err := t.web.Do(request, func(response *http.Response) error {
		text, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
		switch {
		case err != nil:
			return err
		case response.StatusCode >= http.StatusMultipleChoices:
			return failure(request, response, text)
		case !json.Valid(text):
			return fault.Input("%s does not answer as GitHub's API does; check GITHUB_API_URL", request.URL.Host)
		}
		answer = *response
		answer.Body = io.NopCloser(bytes.NewReader(text))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &answer, nil
}

// refusal is an answer that is no success.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return fmt.Sprintf("GitHub answered %d %s", r.status, r.message) }

func refusedWith(err error, status int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == status
}

// limitReached is a rate limit that is used up.
type limitReached struct {
	wait   time.Duration
	advice string
}

func (l limitReached) Error() string {
	return fmt.Sprintf("GitHub's rate limit is used up for %s; %s", l.wait.Round(time.Second), l.advice)
}

// Pause is how long GitHub asked to be left alone when it gave err, or 0.
func Pause(err error) time.Duration {
	limit, _ := errors.AsType[limitReached](err)
	return limit.wait
}

// IsBadToken tells whether GitHub refused the token itself, as it does once that has expired.
func IsBadToken(err error) bool { return refusedWith(err, http.StatusUnauthorized) }

func failure(request *http.Request, response *http.Response, text []byte) error {
	var reason gh.ErrorResponse
	// A proxy's page is no JSON; the status alone must do then.
	_ = json.Unmarshal(text, &reason)
	status := response.StatusCode
	refused := refusal{status, redact.Message(cmp.Or(reason.Message, http.StatusText(status)))}
	wait, limited := rateLimit(response, reason.Message)
	switch {
	case limited:
		advice := "try again then"
		if request.Header.Get("Authorization") == "" {
			advice = "set GITHUB_TOKEN for a higher one"
		}
		return httpclient.RetryAfter(wait, limitReached{wait, advice})
	case status >= http.StatusInternalServerError:
		return fault.Transient(fmt.Errorf("%w; try again later", refused))
	case status == http.StatusUnauthorized:
		return fault.Input("%w; set GITHUB_TOKEN to a valid token", refused)
	}
	return refused
}

// rateLimit also knows the limits that go-github does not: a plain 429, and one that only the message names.
func rateLimit(response *http.Response, message string) (wait time.Duration, limited bool) {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(response.Header.Get(gh.HeaderRateReset), 10, 64)
	if err == nil && response.Header.Get(gh.HeaderRateRemaining) == "0" {
		return max(0, time.Until(time.Unix(reset, 0))), true
	}
	// A minute is GitHub's usual wait after a burst.
	return time.Minute, response.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit")
}

// explain drops the address that Go puts before an error of go-github's, and adds the next step where there is none.
func explain(err error) error {
	// The look-up before a post is repeated is a request inside a request.
	for failed := new(url.Error); errors.As(err, &failed); {
		err = failed.Err
	}
	switch {
	case errors.Is(err, httpclient.ErrUnreachable):
		return fmt.Errorf("%w; check the network and GITHUB_API_URL", err)
	case errors.As(err, new(*json.UnmarshalTypeError)):
		return fault.Input("the server does not answer as GitHub's API does (%w); check GITHUB_API_URL", err)
	}
	return err
}

// aboutPullRequest is explain for a request about a pull request.
func aboutPullRequest(pr PullRequest, err error) error {
	err = explain(err)
	switch {
	case refusedWith(err, http.StatusNotFound):
		return fault.Input("pull request %s was not found; check the number, and for a private repository set GITHUB_TOKEN", pr)
	case refusedWith(err, http.StatusForbidden):
		return fault.Input("%s: %w; check what GITHUB_TOKEN may do (a comment needs `pull-requests: write`)", pr, err)
	}
	return fmt.Errorf("%s: %w", pr, err)
}

// graphQL sends a query and decodes its data. GitHub Enterprise has that interface beside /api/v3.
func graphQL[T any](ctx context.Context, api *gh.Client, query string) (T, error) {
	var answer struct {
		Data   T
		Errors []struct{ Type, Message string }
	}
	address := strings.TrimSuffix(strings.TrimSuffix(api.BaseURL(), "/"), "/v3") + "/graphql"
	request, err := api.NewRequest(ctx, http.MethodPost, address, struct {
		Query string `json:"query"`
	}{query})
	if err == nil {
		_, err = api.Do(request, &answer)
	}
	// GraphQL reports failures with the status 200.
	switch {
	case err != nil || len(answer.Errors) == 0:
		return answer.Data, err
	case strings.HasPrefix(answer.Errors[0].Type, "RATE_LIMIT"):
		return answer.Data, fault.Transient(limitReached{time.Minute, "try again then"})
	}
	return answer.Data, fmt.Errorf("GitHub answered: %s", redact.Message(answer.Errors[0].Message))
}

// eachPage calls read for each page of a listing, until an answer names no next one.
func eachPage(read func(gh.ListOptions) (*gh.Response, error)) error {
	for page := 1; page <= mostPages; page++ {
		response, err := read(gh.ListOptions{Page: page, PerPage: perPage})
		if err != nil || response.NextPage == 0 {
			return err
		}
	}
	return fmt.Errorf("GitHub's answer has more than %d pages", mostPages)
}
