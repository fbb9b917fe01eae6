package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
)

const longestComment = 65_536 // characters

// lastComment returns the newest comment on a pull request that matches, or nil.
func lastComment(ctx context.Context, api *gh.Client, pr PullRequest, matches func(*gh.IssueComment) bool) (*gh.IssueComment, error) {
	var last *gh.IssueComment
	err := eachPage(func(page gh.ListOptions) (*gh.Response, error) {
		comments, response, err := api.Issues.ListComments(ctx, pr.Owner, pr.Repo, pr.Number, &gh.IssueListCommentsOptions{ListOptions: page})
		for _, comment := range comments {
			if matches(comment) {
				last = comment
			}
		}
		return response, err
	})
	return last, err
}

// UpsertComment posts body, or replaces the comment that this account posted earlier with the
// same marker, and returns its address. The marker is any text; it is hidden in the comment's first line.
// A body that GitHub would refuse as too long is cut.
func (c *Client) UpsertComment(ctx context.Context, pr PullRequest, marker, body string) (string, error) {
	if c.token == "" {
		return "", fault.Input("commenting on %s needs a token; set GITHUB_TOKEN", pr)
	}
	hidden := "<!-- cratequake: " + url.QueryEscape(marker) + " -->"
	saved, err := c.upsert(ctx, pr, hidden, gh.IssueCommentRequest{Body: fit(hidden + "\n" + body)})
	if err != nil {
		return "", aboutPullRequest(pr, err)
	}
	return saved.GetHTMLURL(), nil
}

var errPosted = errors.New("the comment is there already")

func (c *Client) upsert(ctx context.Context, pr PullRequest, hidden string, content gh.IssueCommentRequest) (*gh.IssueComment, error) {
	api, err := c.connect(c.web)
	if err != nil {
		return nil, err
	}
	self, err := login(ctx, api)
	if err != nil {
		return nil, err
	}
	var own *gh.IssueComment
	// A post may have arrived although its answer did not, so each try looks for it first.
	lookForOwn := func(*http.Request) (err error) {
		own, err = lastComment(ctx, api, pr, func(posted *gh.IssueComment) bool {
			return strings.EqualFold(posted.GetUser().GetLogin(), self) && strings.HasPrefix(posted.GetBody(), hidden)
		})
		if err == nil && own != nil {
			return errPosted
		}
		return err
	}
	careful := c.web
	careful.BeforeRetry = lookForOwn
	poster, err := c.connect(careful)
	if err != nil {
		return nil, err
	}
	var saved *gh.IssueComment
	err = lookForOwn(nil)
	if err == nil {
		saved, _, err = poster.Issues.CreateComment(ctx, pr.Owner, pr.Repo, pr.Number, content)
	}
	if errors.Is(err, errPosted) {
		saved, _, err = api.Issues.UpdateComment(ctx, pr.Owner, pr.Repo, own.GetID(), content)
	}
	return saved, err
}

// login is the name under which the token's comments appear.
func login(ctx context.Context, api *gh.Client) (string, error) {
	user, _, err := api.Users.Get(ctx, "")
	if !refusedWith(err, http.StatusForbidden) {
		return user.GetLogin(), err
	}
	// The token belongs to an app, whose name only GraphQL tells. GitHub Enterprise has that beside /api/v3.
	address := strings.TrimSuffix(strings.TrimSuffix(api.BaseURL(), "/"), "/v3") + "/graphql"
	request, err := api.NewRequest(ctx, http.MethodPost, address, json.RawMessage(`{"query": "{viewer{login}}"}`))
	if err != nil {
		return "", err
	}
	var answer struct{ Data struct{ Viewer gh.User } }
	_, err = api.Do(request, &answer)
	if fault.IsTransient(err) {
		return "", err
	}
	return strings.TrimSuffix(cmp.Or(answer.Data.Viewer.GetLogin(), "github-actions"), "[bot]") + "[bot]", nil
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
