package github

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
)

const (
	longestComment = 65_536 // characters
	markerStart    = "<!-- cratequake: "
)

// Comment is a comment on a pull request or an issue.
type Comment struct {
	ID int64
	// Node is the comment's id in GraphQL, and URL its page.
	Node, URL string
	// Issue is the number of the pull request or the issue.
	Issue            int
	Author, Body     string
	Created, Updated time.Time
}

func commentOf(posted *gh.IssueComment) Comment {
	// A listed comment has its issue's number only in this address.
	issue, _ := strconv.Atoi(path.Base(posted.GetIssueURL()))
	return Comment{
		ID: posted.GetID(), Node: posted.GetNodeID(), URL: posted.GetHTMLURL(), Issue: issue,
		Author: posted.GetUser().GetLogin(), Body: posted.GetBody(),
		Created: posted.GetCreatedAt().Time, Updated: posted.GetUpdatedAt().Time,
	}
}

// IsOurs tells whether cratequake wrote the comment, under any account.
func (c Comment) IsOurs() bool { return strings.HasPrefix(c.Body, markerStart) }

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
	saved, err := c.KeepComment(ctx, pr, marker, 0, body)
	return saved.URL, err
}

// KeepComment is UpsertComment for a caller that remembers the comment's id, which saves the search. A comment that was deleted
// is posted anew.
func (c *Client) KeepComment(ctx context.Context, pr PullRequest, marker string, id int64, body string) (Comment, error) {
	if c.token == "" {
		return Comment{}, fault.Input("commenting on %s needs a token; set GITHUB_TOKEN", pr)
	}
	api, err := c.connect(c.web)
	if err != nil {
		return Comment{}, err
	}
	hidden := markerStart + url.QueryEscape(marker) + " -->"
	content := gh.IssueCommentRequest{Body: fit(hidden + "\n" + body)}
	var saved *gh.IssueComment
	if id != 0 {
		saved, _, err = api.Issues.UpdateComment(ctx, pr.Owner, pr.Repo, id, content)
	}
	if id == 0 || refusedWith(err, http.StatusNotFound) {
		saved, err = c.upsert(ctx, api, pr, hidden, content)
	}
	if err != nil {
		return Comment{}, aboutPullRequest(pr, err)
	}
	return commentOf(saved), nil
}

var errPosted = errors.New("the comment is there already")

func (c *Client) upsert(
	ctx context.Context, api *gh.Client, pr PullRequest, hidden string, content gh.IssueCommentRequest,
) (*gh.IssueComment, error) {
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
	// The token belongs to an app, whose name only GraphQL tells.
	answer, err := graphQL[struct{ Viewer gh.User }](ctx, api, "{viewer{login}}")
	if fault.IsTransient(err) {
		return "", err
	}
	return strings.TrimSuffix(cmp.Or(answer.Viewer.GetLogin(), "github-actions"), "[bot]") + "[bot]", nil
}

// fit cuts at the end of a line, so that no code span is left open around a stranger's text.
func fit(body string) string {
	const notice = "\n\n(Truncated to fit in a comment.)"
	characters := []rune(body)
	if len(characters) <= longestComment {
		return body
	}
	kept := string(characters[:longestComment-len(notice)])
	return kept[:max(0, strings.LastIndexByte(kept, '\n'))] + notice
}
