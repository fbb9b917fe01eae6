package schedule

import (
	"context"
	"errors"
	"slices"
	"sync"

	"cratequake/results"
)

// Save stores a subject's record, even after the context has ended, and returns the result that now stands.
// A fault never replaces a result that compared the toolchains. The record may come from another database.
func (r *Run) Save(ctx context.Context, subject string, record results.Record) (results.Result, error) {
	ctx = context.WithoutCancel(ctx)
	entry, err := r.store.Entry(ctx, r.name, subject)
	if err != nil {
		return results.Result{}, err
	}
	if isFault(record) {
		earlier, err := r.store.Record(ctx, r.name, subject)
		if err != nil && !errors.Is(err, results.ErrNotFound) {
			return results.Result{}, err
		}
		if earlier.Result.Verdict.Compared() {
			record = earlier
		}
	}
	record.Entry = entry.ID
	return record.Result, r.batches.save(ctx, r.store, record)
}

func isFault(record results.Record) bool { return record.Retry && !record.Result.Verdict.Compared() }

// Join makes one record of a subject's first record and that of its review on the named worker.
// A review that gave only a fault leaves the difference standing, unconfirmed.
func Join(first, review results.Record, worker string) results.Record {
	first.Stages, first.Retry = slices.Concat(first.Stages, review.Stages), review.Retry
	if isFault(review) {
		first.Result.Detail = "not confirmed: " + review.Result.Detail
		return first
	}
	review.Result.Revision, review.Result.Worker, review.Result.ConfirmingWorker = first.Result.Revision, first.Result.Worker, worker
	first.Result = review.Result
	return first
}

// batcher stores in one transaction all the records that arrive while the previous one is written.
type batcher struct {
	writing, mutex sync.Mutex
	records        []results.Record
	// commit writes the records, once for all who wait for them.
	commit func() error
}

func (b *batcher) save(ctx context.Context, store *results.Store, record results.Record) error {
	b.mutex.Lock()
	if len(b.records) == 0 {
		b.commit = sync.OnceValue(func() error {
			b.writing.Lock()
			defer b.writing.Unlock()
			b.mutex.Lock()
			records := b.records
			b.records = nil
			b.mutex.Unlock()
			return store.Save(ctx, records...)
		})
	}
	b.records = append(b.records, record)
	commit := b.commit
	b.mutex.Unlock()
	return commit()
}
