// Package schedule holds the rules that local runs and fleets share: the order of subjects, the job that each
// becomes, the state of the review, and what is stored.
package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"cratequake/internal/check"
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

// windowSize is how many subjects are sorted by their keys at a time. Over longer stretches the list's order holds.
const windowSize = 4096

// Order yields the subjects without a final result. Those that regressed in another experiment come first, since
// they are the likeliest to again. Nearby subjects are sorted by their keys, if there are any, and otherwise keep
// the list's order. A caller may stop at any point: the rest stay pending.
func (r *Run) Order(ctx context.Context, keys map[int64]uint64) iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		flush := func(window []results.Entry) bool {
			slices.SortStableFunc(window, func(a, b results.Entry) int { return cmp.Compare(keys[a.ID], keys[b.ID]) })
			return !slices.ContainsFunc(window, func(entry results.Entry) bool { return !yield(entry, nil) })
		}
		window, err := r.store.Suspects(ctx, r.name)
		if err != nil {
			yield(results.Entry{}, err)
			return
		}
		suspects := map[int64]bool{}
		for _, entry := range window {
			suspects[entry.ID] = true
		}
		rest := 0
		for entry, err := range r.store.Pending(ctx, r.name) {
			if err != nil {
				yield(entry, err)
				return
			}
			if suspects[entry.ID] {
				continue
			}
			if rest%windowSize == 0 {
				if !flush(window) {
					return
				}
				window = nil
			}
			window, rest = append(window, entry), rest+1
		}
		flush(window)
	}
}

// Input is all that a machine needs to know of one subject. A fleet sends and stores it as JSON.
type Input struct {
	Subject  string          `json:"subject"`
	Spec     json.RawMessage `json:"spec"`
	Revision string          `json:"revision,omitempty"`
	Lockfile []byte          `json:"lockfile,omitempty"`
}

// InputOf describes an entry, with the lockfile that it had in the experiment retryOf, if any.
func InputOf(ctx context.Context, store *results.Store, entry results.Entry, retryOf string) (Input, error) {
	input := Input{Subject: entry.Subject, Spec: entry.Spec, Revision: entry.Revision}
	if retryOf == "" {
		return input, nil
	}
	earlier, err := store.Record(ctx, retryOf, entry.Subject)
	if errors.Is(err, results.ErrNotFound) {
		return input, nil
	}
	input.Lockfile = earlier.Lockfile
	return input, err
}

// Job is the input as a checker takes it.
func (i Input) Job() (check.Job, error) {
	job := check.Job{Revision: i.Revision, Lockfile: i.Lockfile, SeekNewer: true}
	err := json.Unmarshal(i.Spec, &job.Subject)
	return job, err
}
