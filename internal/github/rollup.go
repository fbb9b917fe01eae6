package github

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// RolledUp is one of the pull requests of rust-lang/rust that were merged together as a rollup.
type RolledUp struct {
	Number int
	// Merge brought it into the rollup.
	Merge string
	// Build is a commit that CI built with only this pull request on top of the rollup's parent. It is empty if there is none.
	Build string
}

var (
	autoMerge   = regexp.MustCompile(`^Auto merge of #(\d+) .*\n+Rollup of \d+ pull request`)
	rollupMerge = regexp.MustCompile(`^Rollup merge of (?:rust-lang/rust)?#(\d+) `)
	// The build is in the last cell. The one before it holds the author's title.
	unrolledRow = regexp.MustCompile("(?m)^\\|#(\\d+)\\|.*\\|[`\\[]([0-9a-f]{40})[`\\]][^|\\n]*\\|\\s*$")
)

// Rollup lists the pull requests in a merge on rust-lang/rust's main line, in their order, or none if it is no rollup.
func (c *Client) Rollup(ctx context.Context, merge string) ([]RolledUp, error) {
	api, err := c.connect(c.web)
	if err != nil {
		return nil, err
	}
	commit, _, err := api.Git.GetCommit(ctx, "rust-lang", "rust", merge)
	if err != nil {
		return nil, explain(err)
	}
	pr := PullRequest{Owner: "rust-lang", Repo: "rust", Number: numberIn(autoMerge, commit.GetMessage())}
	if pr.Number == 0 || len(commit.Parents) != 2 {
		return nil, nil
	}
	parent := commit.Parents[0].GetSHA()
	between, err := commitsBetween(ctx, api, parent, merge)
	if err != nil {
		return nil, explain(err)
	}
	// rust-timer made these builds before bors did.
	table, err := lastComment(ctx, api, pr, func(posted *gh.IssueComment) bool {
		return (isByBors(posted) || posted.GetUser().GetLogin() == "rust-timer") &&
			strings.Contains(posted.GetBody(), "Perf builds for each rolled up PR") && strings.Contains(posted.GetBody(), parent)
	})
	if err != nil {
		return nil, aboutPullRequest(pr, err)
	}
	builds := map[string]string{}
	for _, row := range unrolledRow.FindAllStringSubmatch(table.GetBody(), -1) {
		builds[row[1]] = row[2]
	}
	var members []RolledUp
	for at := between[commit.Parents[1].GetSHA()]; len(at.GetParents()) > 0; at = between[at.Parents[0].GetSHA()] {
		if number := numberIn(rollupMerge, at.GetCommit().GetMessage()); number > 0 {
			members = append(members, RolledUp{number, at.GetSHA(), builds[strconv.Itoa(number)]})
		}
		// No answer can then lead in a circle.
		delete(between, at.GetSHA())
	}
	slices.Reverse(members)
	return members, nil
}

// numberIn is zero where the pattern does not match.
func numberIn(pattern *regexp.Regexp, message string) (number int) {
	if match := pattern.FindStringSubmatch(message); match != nil {
		number, _ = strconv.Atoi(match[1])
	}
	return number
}
