// Package sample orders a list at random, and says what the beginning of that order tells about the whole list.
package sample

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"sort"

	"cratequake/results"
)

// Rank is a subject's place in the order of one seed. It does not depend on the rest of the list, so shards agree on it.
func Rank(seed uint64, subject string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "sample %d %s", seed, subject))
	return binary.BigEndian.Uint64(sum[:])
}

// Estimate is what a random sample says of its list.
type Estimate struct {
	Total     int `json:"total"`
	Sampled   int `json:"sampled"`
	Regressed int `json:"regressed"`
	// Least and Most bound the number of regressed subjects in the whole list, with 95% confidence.
	Least int `json:"least"`
	Most  int `json:"most"`
	// Detectable is how many subjects a cause must break for such a sample to show it 95 times in 100.
	Detectable int `json:"detectable"`
}

// Of returns nil unless a time budget has left an experiment unfinished.
//
// The sample is the part of the order before its first subject without a result. Results beyond that are left
// out, because the subjects that finish early are the quick ones, and a regression takes longer.
func Of(ctx context.Context, store *results.Store, about results.Experiment, tally results.Tally) (*Estimate, error) {
	if about.SampleSeed == nil || tally.Pending == 0 {
		return nil, nil
	}
	ranks := func(entries iter.Seq2[results.Entry, error], visit func(rank uint64)) error {
		for entry, err := range entries {
			if err != nil {
				return err
			}
			visit(Rank(*about.SampleSeed, entry.Subject))
		}
		return nil
	}
	regressed, end := map[uint64]bool{}, uint64(math.MaxUint64)
	if err := ranks(store.Entries(ctx, about.Name, results.Verdicts()...), func(rank uint64) { regressed[rank] = false }); err != nil {
		return nil, err
	}
	err := ranks(store.Pending(ctx, about.Name), func(rank uint64) {
		if _, hasResult := regressed[rank]; !hasResult {
			end = min(end, rank)
		}
		// A subject that met a fault says nothing.
		delete(regressed, rank)
	})
	if err == nil {
		err = ranks(store.Entries(ctx, about.Name, results.Regressed), func(rank uint64) { regressed[rank] = true })
	}
	sampled, found := 0, 0
	for rank, is := range regressed {
		if rank < end {
			sampled++
		}
		if rank < end && is {
			found++
		}
	}
	return new(From(tally.Total, sampled, found)), err
}

// From gives the exact bounds for drawing without replacement, from the hypergeometric distribution.
func From(total, sampled, regressed int) Estimate {
	const tail, miss = 0.025, 0.05
	// chance is that of at most upTo regressions in the sample, if the list has broken of them.
	chance := func(broken, upTo int) (sum float64) {
		for k := range upTo + 1 {
			sum += math.Exp(logChoose(broken, k) + logChoose(total-broken, sampled-k) - logChoose(total, sampled))
		}
		return sum
	}
	return Estimate{
		Total: total, Sampled: sampled, Regressed: regressed,
		Least:      sort.Search(total, func(broken int) bool { return 1-chance(broken, regressed-1) > tail }),
		Most:       sort.Search(total, func(broken int) bool { return chance(broken+1, regressed) <= tail }),
		Detectable: sort.Search(total, func(broken int) bool { return chance(broken, 0) <= miss }),
	}
}

func logChoose(n, k int) float64 {
	if k < 0 || k > n {
		return math.Inf(-1)
	}
	all, _ := math.Lgamma(float64(n + 1))
	taken, _ := math.Lgamma(float64(k + 1))
	left, _ := math.Lgamma(float64(n - k + 1))
	return all - taken - left
}
