package github

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"time"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// Repository names one repository.
type Repository struct{ Owner, Name string }

var repositoryForm = regexp.MustCompile(`^(?:https://github\.com/)?` + repoPattern + `/?$`)

// ParseRepository reads OWNER/REPO.
func ParseRepository(text string) (Repository, error) {
	match := repositoryForm.FindStringSubmatch(text)
	if match == nil {
		return Repository{}, fault.Input("%q is not a repository; write OWNER/REPO", redact.Secrets(text))
	}
	return Repository{match[1], match[2]}, nil
}

// String is OWNER/REPO.
func (r Repository) String() string { return r.Owner + "/" + r.Name }

// PullRequest names one of the repository's pull requests, or an issue.
func (r Repository) PullRequest(number int) PullRequest {
	return PullRequest{Owner: r.Owner, Repo: r.Name, Number: number}
}

// Cursor says how far a repository's comments have been read. Its time is GitHub's, so this machine's clock does not matter.
type Cursor struct {
	Updated time.Time
	ETag    string
}

// overlap is how far each reading goes back, since a comment may be listed later than one that was written after it.
const overlap = 5 * time.Minute

// NewestComment returns the repository's last comment, or the zero value if it has none.
func (c *Client) NewestComment(ctx context.Context, repo Repository) (Comment, error) {
	options := gh.IssueListCommentsOptions{Sort: new("created"), Direction: new("desc"), ListOptions: gh.ListOptions{PerPage: 1}}
	listed, _, err := c.listComments(ctx, repo, options, "")
	if err != nil || len(listed) == 0 {
		return Comment{}, err
	}
	return commentOf(listed[0]), nil
}

// CommentsSince lists the comments that were written or edited after the cursor, the earliest first, and some that came before.
// While there are none, it uses nothing of the rate limit.
func (c *Client) CommentsSince(ctx context.Context, repo Repository, from Cursor) (comments []Comment, next Cursor, _ error) {
	options := gh.IssueListCommentsOptions{Sort: new("updated"), Direction: new("asc")}
	options.Page, options.PerPage = 1, perPage
	if !from.Updated.IsZero() {
		options.Since = new(from.Updated.Add(-overlap))
	}
	next.Updated = from.Updated
	for tag := from.ETag; ; tag = "" {
		listed, response, err := c.listComments(ctx, repo, options, tag)
		if refusedWith(err, http.StatusNotModified) {
			return nil, from, nil
		} else if err != nil {
			return nil, from, err
		}
		for _, posted := range listed {
			comments = append(comments, commentOf(posted))
			if updated := posted.GetUpdatedAt().Time; updated.After(next.Updated) {
				next.Updated = updated
			}
		}
		if response.NextPage == 0 || len(listed) == 0 {
			// A full page keeps its tag when a comment is added after it.
			if len(comments) < perPage && next.Updated.Equal(from.Updated) {
				next.ETag = response.Header.Get("ETag")
			}
			return comments, next, nil
		}
		// An edit or a deletion shifts the later pages, so going on by time skips nothing where going on by number could.
		options.Page++
		if since := comments[len(comments)-1].Updated.Add(-time.Second); options.Since == nil || since.After(*options.Since) {
			options.Since, options.Page = &since, 1
		}
	}
}

func (c *Client) listComments(
	ctx context.Context, repo Repository, options gh.IssueListCommentsOptions, tag string,
) ([]*gh.IssueComment, *gh.Response, error) {
	web := c.web
	if tag != "" {
		web.Header = http.Header{"If-None-Match": {tag}}
	}
	api, err := c.connect(web)
	if err != nil {
		return nil, nil, err
	}
	const everyIssue = 0
	listed, response, err := api.Issues.ListComments(ctx, repo.Owner, repo.Name, everyIssue, &options)
	if refusedWith(err, http.StatusNotFound) || refusedWith(err, http.StatusForbidden) {
		err = fault.Input("the comments of %s cannot be read (%w); check its name, and that GITHUB_TOKEN may read it", repo, explain(err))
	}
	return listed, response, explain(err)
}

// LastEdit returns a comment's present text with the person who last changed it, if anyone did.
// Whoever may write to a repository can edit any comment in it, and the comment still shows its author.
func (c *Client) LastEdit(ctx context.Context, node string) (editor, body string, err error) {
	api, err := c.connect(c.web)
	if err != nil {
		return "", "", err
	}
	type edit struct {
		Body   string
		Editor *gh.User
	}
	answer, err := graphQL[struct{ Node edit }](ctx, api, fmt.Sprintf("{node(id: %q){... on IssueComment{body editor{login}}}}", node))
	return answer.Node.Editor.GetLogin(), answer.Node.Body, explain(err)
}
