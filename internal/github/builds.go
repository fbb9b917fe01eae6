package github

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"cratequake/internal/fault"
	"cratequake/internal/toolchain"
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
	tryJobLine = regexp.MustCompile(`(?m)^\s*try-job:`)
)

// Usable tells LastTryBuild what a run needs. The zero value takes any build.
type Usable struct {
	// Toolchains, if set, looks for the parts that Needs and the sides' suffixes ask for.
	Toolchains                 *toolchain.Manager
	Needs                      toolchain.Needs
	StartSuffixes, EndSuffixes string
}

// Sides names the build's toolchains.
func (u Usable) Sides(build TryBuild) (start, end string) {
	return "main#" + build.Start + u.StartSuffixes, "try#" + build.End + u.EndSuffixes
}

// lack says what is missing from either side, if anything.
func (u Usable) lack(ctx context.Context, build TryBuild) (string, error) {
	if u.Toolchains == nil {
		return "", nil
	}
	start, end := u.Sides(build)
	for _, name := range []string{end, start} {
		spec, err := toolchain.Parse(name)
		if err != nil {
			return "", err
		}
		if parts, err := u.Toolchains.LacksInCI(ctx, spec, u.Needs); err != nil {
			return "", fmt.Errorf("the CI build %s cannot be checked: %w; check the network and CRATEQUAKE_CI_URL", spec.Base(), err)
		} else if len(parts) > 0 {
			return spec.Base() + " has no " + strings.Join(parts, ", "), nil
		}
	}
	return "", nil
}

// LastTryBuild finds the last usable try build that bors reported as finished. It downloads none.
// A build that was limited to other jobs gives way to an earlier one, but only to one of the same code.
func (c *Client) LastTryBuild(ctx context.Context, pr PullRequest, usable Usable) (TryBuild, error) {
	api, err := c.connect(c.web)
	if err != nil {
		return TryBuild{}, err
	}
	pull, _, err := api.PullRequests.Get(ctx, pr.Owner, pr.Repo, pr.Number)
	if err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	var merges []string
	_, err = lastComment(ctx, api, pr, func(posted *gh.IssueComment) bool {
		if merge := builtMerge(posted); merge != "" {
			merges = append(merges, merge)
		}
		return false
	})
	if err != nil {
		return TryBuild{}, aboutPullRequest(pr, err)
	}
	var trouble, triedHead string
	for _, merge := range slices.Backward(merges) {
		// Unlike /commits, this leaves out the diff.
		commit, _, err := api.Git.GetCommit(ctx, pr.Owner, pr.Repo, merge)
		if err != nil && !refusedWith(err, http.StatusNotFound) {
			return TryBuild{}, aboutPullRequest(pr, err)
		}
		if commit == nil || len(commit.Parents) != 2 || !commitHash.MatchString(commit.Parents[0].GetSHA()) {
			trouble = cmp.Or(trouble, "try#"+merge+" is gone or is not a merge of two commits")
			break
		}
		head := commit.Parents[1].GetSHA()
		if triedHead = cmp.Or(triedHead, head); head != triedHead {
			break
		}
		build := TryBuild{Start: commit.Parents[0].GetSHA(), End: merge, Stale: head != pull.GetHead().GetSHA()}
		lack, err := usable.lack(ctx, build)
		if err != nil {
			return TryBuild{}, err
		}
		if lack == "" {
			if trouble != "" && c.Notice != nil {
				c.Notice(trouble + ", so an earlier try build of the same code is used")
			}
			return build, nil
		}
		trouble = cmp.Or(trouble, lack)
	}
	// Any commit will do for reading the suffixes.
	_, end := usable.Sides(TryBuild{End: strings.Repeat("0", 40)})
	spec, err := toolchain.Parse(end)
	if err != nil {
		return TryBuild{}, err
	}
	command := toolchain.TryCommand(spec, usable.Needs, tryJobLine.MatchString(pull.GetBody()))
	return TryBuild{}, fault.Input("%s has no usable try build (%s); comment %s there and wait for it, or give --start and --end",
		pr, cmp.Or(trouble, "none has finished"), command)
}

func isByBors(posted *gh.IssueComment) bool {
	author := posted.GetUser().GetLogin()
	return author == "bors" || author == "rust-bors[bot]"
}

// builtMerge is the merge that a comment by bors reports as built, if any.
func builtMerge(posted *gh.IssueComment) (merge string) {
	if !isByBors(posted) {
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
	between, err := commitsBetween(ctx, api, oldSHA, newSHA)
	if refusedWith(err, http.StatusNotFound) {
		return nil, fault.Input("rust-lang/rust lacks %s or %s; check both commits", oldSHA, newSHA)
	} else if err != nil {
		return nil, explain(err)
	}
	var merges []string
	for at := newSHA; at != oldSHA; {
		before := between[at].GetParents()
		if len(before) == 0 || !commitHash.MatchString(before[0].GetSHA()) {
			return nil, fault.Input("%s does not come before %s on the main line of rust-lang/rust; give two of its merges, the older first", oldSHA, newSHA)
		}
		if len(before) > 1 {
			merges = append(merges, at)
		}
		// No answer can then lead in a circle.
		delete(between, at)
		at = before[0].GetSHA()
	}
	slices.Reverse(merges)
	return merges, nil
}

// commitsBetween returns the commits of rust-lang/rust that newSHA has and oldSHA lacks, by their hashes.
func commitsBetween(ctx context.Context, api *gh.Client, oldSHA, newSHA string) (map[string]*gh.RepositoryCommit, error) {
	commits := map[string]*gh.RepositoryCommit{}
	return commits, eachPage(func(page gh.ListOptions) (*gh.Response, error) {
		comparison, response, err := api.Repositories.CompareCommits(ctx, "rust-lang", "rust", oldSHA, newSHA, &page)
		for _, listed := range comparison.GetCommits() {
			commits[listed.GetSHA()] = listed
		}
		return response, err
	})
}
