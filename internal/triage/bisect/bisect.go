// Package bisect finds the first toolchain on which a subject fails. The caller's probe does the building.
package bisect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cratequake/internal/fault"
)

// Outcome is what one toolchain does with the subject.
type Outcome int

// The outcomes.
const (
	// Good builds the subject.
	Good Outcome = iota
	// Bad gives the error that is being followed.
	Bad
	// Skip is missing, or fails in another way.
	Skip
)

// Probe builds the subject with a toolchain, named as toolchain.Parse reads it.
// An error means that the machinery failed.
type Probe func(ctx context.Context, toolchain string) (Outcome, error)

// Answer is the narrowest range that was found.
type Answer struct {
	LastGood string `json:"last_good"`
	// FirstBad is the earliest toolchain known to be bad. It is the first only when Undecided is empty.
	FirstBad string `json:"first_bad"`
	// Skipped lists the toolchains that gave no answer, wherever they lie.
	Skipped []string `json:"skipped"`
	// Undecided are those of Skipped that lie between LastGood and FirstBad, in order.
	Undecided []string `json:"undecided"`
	// Commits is the range of rust-lang/rust between the two, as OLD...NEW, when both commits are known.
	Commits string `json:"commits,omitempty"`
	// Commit is set when one merge is to blame.
	Commit string `json:"commit,omitempty"`
	// PullRequest is set when that merge is the one that brought this pull request into a rollup.
	PullRequest int `json:"pull_request,omitempty"`
	// Notes say why the answer is no finer, one sentence each.
	Notes []string `json:"notes,omitempty"`
}

// Among searches toolchains in the order given. The first is known to be good and the last to be bad,
// so neither is probed. With an error comes the range that was reached.
func Among(ctx context.Context, ordered []string, probe Probe) (Answer, error) {
	ordered = slices.Compact(slices.Clone(ordered))
	if len(ordered) < 2 {
		return Answer{}, fault.Input("bisecting needs two different toolchains or more; list them from the good one to the bad one")
	}
	for i, name := range ordered {
		if slices.Contains(ordered[:i], name) {
			return Answer{}, fault.Input("toolchain %q is listed in two places; keep one", name)
		}
	}
	s := newSearch(probe)
	left, err := s.narrow(ctx, ordered, len(ordered))
	return s.answer(left), err
}

// search remembers every outcome, so that no toolchain is probed twice.
type search struct {
	probe    Probe
	outcomes map[string]Outcome
	skipped  []string
}

func newSearch(probe Probe) *search {
	return &search{probe: probe, outcomes: map[string]Outcome{}, skipped: []string{}}
}

func (s *search) test(ctx context.Context, name string) (Outcome, error) {
	if outcome, known := s.outcomes[name]; known {
		return outcome, nil
	}
	if err := ctx.Err(); err != nil {
		return Skip, err
	}
	outcome, err := s.probe(ctx, name)
	if err != nil {
		return Skip, fmt.Errorf("trying %s: %w", name, err)
	}
	if outcome != Good && outcome != Bad {
		outcome = Skip
		s.skipped = append(s.skipped, name)
	}
	s.outcomes[name] = outcome
	return outcome, nil
}

// narrow returns the part of ordered from the last good to the first bad one, also beside an error.
// It gives up after patience skips in a row.
func (s *search) narrow(ctx context.Context, ordered []string, patience int) ([]string, error) {
	for misses := 0; misses < patience; {
		next, found := s.choose(ordered)
		if !found {
			break
		}
		outcome, err := s.test(ctx, ordered[next])
		switch {
		case err != nil:
			return ordered, err
		case outcome == Good:
			ordered, misses = ordered[next:], 0
		case outcome == Bad:
			ordered, misses = ordered[:next+1], 0
		default:
			misses++
		}
	}
	return ordered, nil
}

// choose takes the middle of the longest stretch without a skip. Skips come in runs, so a neighbour is a poor bet.
func (s *search) choose(ordered []string) (next int, found bool) {
	longest, length := 0, 0
	for i := 1; i < len(ordered)-1; i++ {
		if s.outcomes[ordered[i]] == Skip {
			length = 0
		} else if length++; length > longest {
			longest, next = length, i-length/2
		}
	}
	return next, longest > 0
}

func (s *search) answer(left []string) Answer {
	last := len(left) - 1
	answer := Answer{LastGood: left[0], FirstBad: left[last], Skipped: slices.Clone(s.skipped), Undecided: slices.Clone(left[1:last])}
	for _, name := range answer.Undecided {
		if s.outcomes[name] != Skip {
			answer.Skipped = append(answer.Skipped, name)
		}
	}
	if last > 1 {
		answer.Notes = []string{fmt.Sprintf("the first bad toolchain is %s or one that gave no answer: %s", answer.FirstBad, abridge(answer.Undecided))}
	}
	return answer
}

func abridge(names []string) string {
	if len(names) > 4 {
		return fmt.Sprintf("%d from %s to %s", len(names), names[0], names[len(names)-1])
	}
	return strings.Join(names, ", ")
}
