package bisect

import (
	"context"
	"fmt"
	"strings"
)

// searchRollup goes on into the merge that is to blame, if that is a rollup. Each of its builds has one pull request
// on top of the good toolchain, and not those before it, so they are tried in turn.
func (h *history) searchRollup(ctx context.Context) error {
	if h.culprit == "" {
		return nil
	}
	members, err := h.Rollup(ctx, h.culprit)
	if err != nil {
		return unreachable("the merge may be a rollup, which was not searched: %w", err)
	}
	var undecided []string
	misses := 0
	for _, member := range members {
		name, outcome := "try#"+member.Build+h.suffixes, Skip
		if member.Build != "" && misses < patience {
			if outcome, err = h.test(ctx, name); err != nil {
				return err
			}
			misses++
		}
		switch outcome {
		case Bad:
			h.bad.name, h.culprit, h.pullRequest = name, member.Merge, member.Number
			return nil
		case Good:
			misses = 0
		default:
			undecided = append(undecided, fmt.Sprint("#", member.Number))
		}
	}
	switch {
	case len(members) == 0:
		return nil
	case len(undecided) == 0:
		return unreachable("the merge is a rollup whose pull requests are each good alone, so several together are to blame")
	}
	return unreachable("the merge is a rollup, and these of its pull requests have no build that gives an answer: %s",
		strings.Join(undecided, ", "))
}
