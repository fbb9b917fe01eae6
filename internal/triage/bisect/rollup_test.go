package bisect

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"cratequake/internal/github"
	"cratequake/internal/github/githubtest"
)

func TestGoesOnIntoARollup(t *testing.T) {
	const flags = "+rustflags=-Zx"
	for name, c := range map[string]struct {
		unbuilt, bad, want, probes int
		skipAll                    bool
		note                       string
	}{
		"one is bad":               {unbuilt: 1, bad: 3, want: 3, probes: 2},
		"only together":            {probes: 6, note: "several together"},
		"the bad one has no build": {unbuilt: 3, bad: 3, probes: 5, note: "gives an answer: #3"},
		"no build has clippy":      {skipAll: true, probes: patience, note: "#1, #2, #3, #4, #5, #6"},
	} {
		t.Run(name, func(t *testing.T) {
			gitHub, w := githubtest.New(t), newWorld(t)
			t.Setenv("GITHUB_API_URL", gitHub.URL)
			t.Setenv("GITHUB_TOKEN", "")
			good, bad := ciBuild(w.culprit.Add(-mergeGap)), ciBuild(w.culprit)
			good.Name, bad.Name = good.Name+flags, bad.Name+flags
			gitHub.AddRollup(100, hash(w.culprit.Add(-mergeGap)), hash(w.culprit), c.unbuilt, 1, 2, 3, 4, 5, 6)
			w.Rollup = github.NewClient().Rollup
			guilty, probes := "try#"+githubtest.UnrolledBuild(c.bad)+flags, 0
			got, err := History(t.Context(), good, bad, w.Sources, func(_ context.Context, name string) (Outcome, error) {
				if probes++; c.skipAll {
					return Skip, nil
				} else if name == guilty {
					return Bad, nil
				}
				return Good, nil
			})
			firstBad, commit := bad.Name, hash(w.culprit)
			if c.want != 0 {
				firstBad, commit = guilty, githubtest.RollupMerge(c.want)
			}
			if err != nil || got.PullRequest != c.want || got.LastGood != good.Name || got.FirstBad != firstBad || got.Commit != commit ||
				probes != c.probes || !strings.Contains(fmt.Sprint(got.Notes), c.note) {
				t.Errorf("got %+v after %d probes, %v", got, probes, err)
			}
		})
	}
}
