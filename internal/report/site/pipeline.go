package site

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"
)

// pipeline reads on one core and visits on another, because the two take about as long. At most depth items wait between them.
func pipeline[T any](ctx context.Context, items iter.Seq2[T, error], depth int, visit func(T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan T, depth)
	group.Go(func() error {
		defer close(queue)
		for item, err := range items {
			if err != nil {
				return err
			}
			select {
			case queue <- item:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		for item := range queue {
			if err := visit(item); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
