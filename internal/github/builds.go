package github

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
)

// TryBuild is the pair of commits to compare for a pull request.
type TryBuild struct {
	Start string // the commit that the pull request was merged onto
	End   string // the merge that CI built
	Stale bool   // the pull request has changed since
}

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// Only a line of its own counts, because bors quotes people's words in some replies.
	borsMarker = regexp.MustCompile(`(?m)^[ \t]*<!-- homu: (\{.*\}) -->\s*$`)
)

// LastTryBuild finds the last try build that bors reported as finished.
func (c *Client) LastTryBuild(ctx context.Context, pr PullRequest) (TryBuild, error) {
	api, err := c.connect(c.web)
	if err != nil {
		return TryBuild{}, err
	}
	pull, _, err := api.PullRequests.Get(ctx, pr.Owner, pr.Repo, pr.Number)
	if err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	report, err := lastComment(ctx, api, pr, func(posted *gh.IssueComment) bool { return builtMerge(posted) != "" })
	if err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	last := builtMerge(report)
	if last == "" {
		return TryBuild{}, fault.Input("%s has no finished try build; comment `@bors try` there and wait for it, or give --start and --end", pr)
	}
	// Unlike /commits, this leaves out the diff.
	merge, _, err := api.Git.GetCommit(ctx, pr.Owner, pr.Repo, last)
	if err != nil && !refusedWith(err, http.StatusNotFound) {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	if merge == nil || len(merge.Parents) != 2 || !commitHash.MatchString(merge.Parents[0].GetSHA()) {
		return TryBuild{}, fault.Input("the try build %s of %s is gone or is no merge of two commits; start a new one, or give --start and --end", last, pr)
	}
	return TryBuild{Start: merge.Parents[0].GetSHA(), End: last, Stale: merge.Parents[1].GetSHA() != pull.GetHead().GetSHA()}, nil
}

// builtMerge is the merge that a comment by bors reports as built, if any.
func builtMerge(posted *gh.IssueComment) (merge string) {
	if author := posted.GetUser().GetLogin(); author != "bors" && author != "rust-bors[bot]" {
		return ""
	}
	for _, match := range borsMarker.FindAllStringSubmatch(posted.GetBody(), -1) {
		var event struct {
			Type  string `json:"type"`
			Merge string `json:"merge_sha"`
		}
		if json.Unmarshal([]byte(match[1]), &event) == nil && event.Type == "TryBuildCompleted" && commitHash.MatchString(event.Merge) {
			merge = event.Merge
		}
	}
	return merge
}

// MergesBetween lists the merges on rust-lang/rust's main line after oldSHA and up to newSHA, oldest first.
// Those are the commits that bors made and CI built; the merges inside a rollup are not among them.
func (c *Client) MergesBetween(ctx context.Context, oldSHA, newSHA string) ([]string, error) {
	if !commitHash.MatchString(oldSHA) || !commitHash.MatchString(newSHA) {
		return nil, fault.Input("%q and %q are not both commits; give all 40 digits of each", oldSHA, newSHA)
	}
	api, err := c.connect(c.web)
	if err != nil {
		return nil, err
	}
	parents := map[string][]*gh.Commit{}
	err = eachPage(func(page gh.ListOptions) (*gh.Response, error) {
		comparison, response, err := api.Repositories.CompareCommits(ctx, "rust-lang", "rust", oldSHA, newSHA, &page)
		for _, listed := range comparison.GetCommits() {
			parents[listed.GetSHA()] = listed.GetParents()
		}
		return response, err
	})
	if refusedWith(err, http.StatusNotFound) {
		return nil, fault.Input("rust-lang/rust lacks %s or %s; check both commits", oldSHA, newSHA)
	} else if err != nil {
		return nil, explain(err)
	}
	var merges []string
	for at := newSHA; at != oldSHA; {
		before := parents[at]
		if len(before) == 0 || !commitHash.MatchString(before[0].GetSHA()) {
			return nil, fault.Input("%s does not come before %s on the main line of rust-lang/rust; give two of its merges, the older first", oldSHA, newSHA)
		}
		if len(before) > 1 {
			merges = append(merges, at)
		}
		// No answer can then lead in a circle.
		delete(parents, at)
		at = before[0].GetSHA()
	}
	slices.Reverse(merges)
	return merges, nil
}
