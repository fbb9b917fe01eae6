package experiment

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cratequake/internal/experiment/planner"
	"cratequake/internal/fault"
	"cratequake/internal/registry"
	"cratequake/results"
)

// Shard is one of Of parts of a list. Index counts from 1. The zero value is the whole list.
type Shard struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	index, of, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, ofErr := strconv.Atoi(of)
	if indexErr != nil || ofErr != nil || i < 1 || i > n {
		return Shard{}, fault.Input("--shard cannot be %q; use I/N with I from 1 to N, such as 2/8", text)
	}
	return Shard{i, n}, nil
}

func (s Shard) String() string {
	if s.Of == 0 {
		return "none"
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Of)
}

// Hand is a shard's part of a list.
type Hand struct {
	shard Shard
	spool *Spool
	// places is nil where the subjects are dealt in turn.
	places []int
}

// mostPlannedDealing bounds the list that is dealt by its lockfiles, since every shard has to download them all.
const mostPlannedDealing = 20_000

// Deal keeps subjects with the same dependencies together. It goes only by what every shard sees alike: the list, and the
// lockfiles of its folders and of its crates with a version. Beside an error, the hand is that of dealing in turn.
func (s Shard) Deal(ctx context.Context, spool *Spool, crates func() (*registry.Client, error)) (Hand, error) {
	hand := Hand{shard: s, spool: spool}
	if s.Of < 2 || spool.Count > mostPlannedDealing {
		return hand, nil
	}
	var entries []results.Entry
	for entry, err := range spool.Entries() {
		if err != nil {
			return hand, err
		}
		entries = append(entries, entry)
	}
	packages, err := planner.Survey{Crates: sync.OnceValues(crates), Exact: true}.Packages(ctx, entries)
	if err != nil {
		return hand, fmt.Errorf("a lockfile that decides the shards cannot be fetched (%w); run the same command again", err)
	}
	if !slices.ContainsFunc(packages, func(known []string) bool { return len(known) > 0 }) {
		return hand, nil
	}
	hand.places = []int{}
	for place, shard := range planner.Deal(packages, s.Of) {
		if shard == s.Index-1 {
			hand.places = append(hand.places, place)
		}
	}
	return hand, nil
}

// Entries yields the shard's subjects in the list's order.
func (h Hand) Entries() iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		place := 0
		for entry, err := range h.spool.Entries() {
			if (err != nil || h.holds(place)) && !yield(entry, err) {
				return
			}
			place++
		}
	}
}

func (h Hand) holds(place int) bool {
	if h.places == nil {
		return h.shard.Of == 0 || place%h.shard.Of == h.shard.Index-1
	}
	_, found := slices.BinarySearch(h.places, place)
	return found
}
