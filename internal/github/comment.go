package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"cratequake/internal/fault"
)

const longestComment = 65_536 // characters

type account struct {
	Login string `json:"login"`
}

type comment struct {
	ID   int64   `json:"id"`
	Body string  `json:"body"`
	URL  string  `json:"html_url"`
	User account `json:"user"`
}

func (c *Client) eachComment(ctx context.Context, pr PullRequest, visit func(comment)) error {
	return eachPage(ctx, c, pr.commentsPath(), func(page []comment) {
		for _, posted := range page {
			visit(posted)
		}
	})
}

// UpsertComment posts body, or replaces the comment that this account posted earlier with the
// same marker, and returns its address. The marker is any text; it is hidden in the comment's first line.
// A body that GitHub would refuse as too long is cut.
func (c *Client) UpsertComment(ctx context.Context, pr PullRequest, marker, body string) (string, error) {
	if c.token == "" {
		return "", fault.Input("commenting on %s needs a token; set GITHUB_TOKEN", pr)
	}
	self, err := c.login(ctx)
	if err != nil {
		return "", aboutPullRequest(pr, err)
	}
	hidden := "<!-- cratequake: " + url.QueryEscape(marker) + " -->"
	content := struct {
		Body string `json:"body"`
	}{fit(hidden + "\n" + body)}
	var saved comment
	// A post may have arrived although its answer did not, so each try looks for it first.
	err = c.retry(ctx, func() error {
		method, path := http.MethodPost, pr.commentsPath()
		err := c.eachComment(ctx, pr, func(posted comment) {
			if strings.EqualFold(posted.User.Login, self) && strings.HasPrefix(posted.Body, hidden) {
				method, path = http.MethodPatch, fmt.Sprintf("%s/issues/comments/%d", pr.repoPath(), posted.ID)
			}
		})
		if err == nil {
			_, err = c.send(ctx, method, c.api+path, content, &saved)
		}
		return err
	})
	if err != nil {
		return "", aboutPullRequest(pr, err)
	}
	return saved.URL, nil
}

// login is the name under which the token's comments appear.
func (c *Client) login(ctx context.Context) (string, error) {
	var user account
	if _, err := c.get(ctx, "/user", &user); !refusedWith(err, http.StatusForbidden) {
		return user.Login, err
	}
	// The token belongs to an app, whose name only GraphQL tells. GitHub Enterprise has that beside /api/v3.
	query := struct {
		Query string `json:"query"`
	}{"{viewer{login}}"}
	var answer struct {
		Data struct {
			Viewer account `json:"viewer"`
		} `json:"data"`
	}
	err := c.retry(ctx, func() error {
		_, err := c.send(ctx, http.MethodPost, strings.TrimSuffix(c.api, "/v3")+"/graphql", query, &answer)
		return err
	})
	if fault.IsTransient(err) {
		return "", err
	}
	if app := answer.Data.Viewer.Login; app != "" {
		return strings.TrimSuffix(app, "[bot]") + "[bot]", nil
	}
	return "github-actions[bot]", nil
}

// fit cuts at the end of a line, so that no code span is left open around a stranger's text.
func fit(body string) string {
	const notice = "\n\n(Cut to fit a comment.)"
	characters := []rune(body)
	if len(characters) <= longestComment {
		return body
	}
	kept := string(characters[:longestComment-len(notice)])
	return kept[:max(0, strings.LastIndexByte(kept, '\n'))] + notice
}
