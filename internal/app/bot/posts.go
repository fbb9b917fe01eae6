package bot

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// failedPost is one that GitHub did not take.
type failedPost struct {
	times     int
	notBefore time.Time
}

// sendPosts brings the bot's comments up to date. One that fails, as on a locked pull request, is kept and holds back no other.
func (b *bot) sendPosts(ctx context.Context) error {
	posts, err := b.queue.unsentPosts(ctx)
	slices.SortStableFunc(posts, func(p, q post) int { return b.failedPosts[p.Marker].times - b.failedPosts[q.Marker].times })
	for _, p := range posts {
		failed := b.failedPosts[p.Marker]
		if time.Now().Before(failed.notBefore) {
			continue
		}
		saved, err := b.gitHub.KeepComment(ctx, b.Repository.PullRequest(p.Issue), p.Marker, p.Comment, p.Body)
		if err == nil {
			p.Comment = saved.ID
			err = b.queue.commit(ctx, markSent(p))
		}
		switch {
		case err == nil:
			delete(b.failedPosts, p.Marker)
		case isPassing(ctx, err):
			b.failedPosts[p.Marker] = failedPost{times: failed.times + 1}
			return err
		default:
			b.failedPosts[p.Marker] = failedPost{failed.times + 1, time.Now().Add(backOff(b.pace, failed.times))}
			b.complain(fmt.Errorf("a comment will be posted later: %w", err))
		}
	}
	return err
}
