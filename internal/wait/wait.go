// Package wait pauses in a way that can be cancelled.
package wait

import (
	"context"
	"time"
)

// For tells whether the time passed before the context ended.
func For(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
