// Package schedule holds the rules that local runs and fleets share: the order of subjects, the job that each
// becomes, the state of the review, and what is stored.
package schedule

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"cratequake/internal/subject/sample"
	"cratequake/internal/triage"
	"cratequake/results"
)

// Run applies the rules to one experiment. It is safe for concurrent use.
type Run struct {
	// Reviewer decides which differences to confirm. It starts from the causes that are stored already.
	Reviewer *triage.Reviewer

	store   *results.Store
	name    string
	batches batcher
}

// Open starts or resumes the work on a stored experiment.
func Open(ctx context.Context, store *results.Store, name string) (*Run, error) {
	known, err := store.Causes(ctx, name)
	return &Run{Reviewer: triage.NewReviewer(known), store: store, name: name}, err
}

// WindowSize is how many subjects are planned at a time. Over longer stretches the list's order holds.
const WindowSize = 4096

// Windows yields the subjects without a final result, in the list's order. Those that regressed in another experiment
// come first, in a window of their own, since they are the likeliest to again. A caller may stop at any point.
func (r *Run) Windows(ctx context.Context) iter.Seq2[[]results.Entry, error] {
	return func(yield func([]results.Entry, error) bool) {
		suspects, err := r.store.Suspects(ctx, r.name)
		taken := map[int64]bool{}
		for _, entry := range suspects {
			taken[entry.ID] = true
		}
		if !yield(suspects, err) || err != nil {
			return
		}
		for window, err := range InWindows(r.store.Pending(ctx, r.name)) {
			if !yield(slices.DeleteFunc(window, func(entry results.Entry) bool { return taken[entry.ID] }), err) {
				return
			}
		}
	}
}

// InWindows cuts entries into runs of WindowSize. It ends at the first error.
func InWindows(entries iter.Seq2[results.Entry, error]) iter.Seq2[[]results.Entry, error] {
	return func(yield func([]results.Entry, error) bool) {
		var window []results.Entry
		for entry, err := range entries {
			if err != nil {
				yield(nil, err)
				return
			}
			if window = append(window, entry); len(window) == WindowSize {
				if !yield(window, nil) {
					return
				}
				window = nil
			}
		}
		yield(window, nil)
	}
}

// Order yields the subjects of Windows, each window sorted by the keys.
func (r *Run) Order(ctx context.Context, keys map[int64]uint64) iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		for window, err := range r.Windows(ctx) {
			if err != nil {
				yield(results.Entry{}, err)
			}
			slices.SortStableFunc(window, func(a, b results.Entry) int { return cmp.Compare(keys[a.ID], keys[b.ID]) })
			if slices.ContainsFunc(window, func(entry results.Entry) bool { return !yield(entry, nil) }) {
				return
			}
		}
	}
}

// RandomOrder yields the subjects without a final result so that any beginning is a fair sample. No suspect goes first.
func (r *Run) RandomOrder(ctx context.Context, seed uint64) iter.Seq2[results.Entry, error] {
	type ranked struct {
		rank    uint64
		subject string
	}
	return func(yield func(results.Entry, error) bool) {
		var all []ranked
		for entry, err := range r.store.Pending(ctx, r.name) {
			if err != nil {
				yield(entry, err)
				return
			}
			all = append(all, ranked{sample.Rank(seed, entry.Subject), entry.Subject})
		}
		slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
		for _, next := range all {
			if !yield(r.store.Entry(ctx, r.name, next.subject)) {
				return
			}
		}
	}
}
