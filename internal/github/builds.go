package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"cratequake/internal/fault"
)

// TryBuild is the pair of commits to compare for a pull request.
type TryBuild struct {
	Start string // the commit that the pull request was merged onto
	End   string // the merge that CI built
	Stale bool   // the pull request has changed since
}

type reference struct {
	SHA string `json:"sha"`
}

type commit struct {
	SHA     string      `json:"sha"`
	Parents []reference `json:"parents"`
}

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// Only a line of its own counts, because bors quotes people's words in some replies.
	borsMarker = regexp.MustCompile(`(?m)^[ \t]*<!-- homu: (\{.*\}) -->\s*$`)
)

// LastTryBuild finds the last try build that bors reported as finished.
func (c *Client) LastTryBuild(ctx context.Context, pr PullRequest) (TryBuild, error) {
	var pull struct {
		Head reference `json:"head"`
	}
	if _, err := c.get(ctx, fmt.Sprintf("%s/pulls/%d", pr.repoPath(), pr.Number), &pull); err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	var last string
	err := c.eachComment(ctx, pr, func(posted comment) {
		if merge := posted.tryBuild(); merge != "" {
			last = merge
		}
	})
	if err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	if last == "" {
		return TryBuild{}, fault.Input("%s has no finished try build; comment `@bors try` there and wait for it, or give --start and --end", pr)
	}
	var merge commit
	// Unlike /commits, this leaves out the diff.
	_, err = c.get(ctx, pr.repoPath()+"/git/commits/"+last, &merge)
	if err != nil && !refusedWith(err, http.StatusNotFound) {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	if len(merge.Parents) != 2 || !commitHash.MatchString(merge.Parents[0].SHA) {
		return TryBuild{}, fault.Input("the try build %s of %s is gone or is no merge of two commits; start a new one, or give --start and --end", last, pr)
	}
	return TryBuild{Start: merge.Parents[0].SHA, End: last, Stale: merge.Parents[1].SHA != pull.Head.SHA}, nil
}

// tryBuild is the merge that a comment by bors reports as built, if any.
func (c comment) tryBuild() (merge string) {
	if c.User.Login != "bors" && c.User.Login != "rust-bors[bot]" {
		return ""
	}
	for _, match := range borsMarker.FindAllStringSubmatch(c.Body, -1) {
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
	type comparison struct {
		Commits []commit `json:"commits"`
	}
	parents := map[string][]reference{}
	err := eachPage(ctx, c, "/repos/rust-lang/rust/compare/"+oldSHA+"..."+newSHA, func(page comparison) {
		for _, listed := range page.Commits {
			parents[listed.SHA] = listed.Parents
		}
	})
	if refusedWith(err, http.StatusNotFound) {
		return nil, fault.Input("rust-lang/rust lacks %s or %s; check both commits", oldSHA, newSHA)
	} else if err != nil {
		return nil, err
	}
	var merges []string
	for at := newSHA; at != oldSHA; {
		before := parents[at]
		if len(before) == 0 || !commitHash.MatchString(before[0].SHA) {
			return nil, fault.Input("%s does not come before %s on the main line of rust-lang/rust; give two of its merges, the older first", oldSHA, newSHA)
		}
		if len(before) > 1 {
			merges = append(merges, at)
		}
		// No answer can then lead in a circle.
		delete(parents, at)
		at = before[0].SHA
	}
	slices.Reverse(merges)
	return merges, nil
}
