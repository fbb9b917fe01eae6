package github

import (
	"encoding/json"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// Webhook takes GitHub's deliveries, and hands each comment that was written or edited in the repository to store before it answers.
// It refuses what is not signed with the secret.
func Webhook(repo Repository, secret string, store func(Comment) error) http.Handler {
	// A delivery holds a comment, its earlier text and its issue's, each of 65,536 characters at most.
	const largestDelivery = 2 << 20
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := gh.ValidatePayload(r, []byte(secret))
		if err != nil || secret == "" {
			http.Error(w, "this delivery is not signed with the bot's secret", http.StatusForbidden)
			return
		}
		var event gh.IssueCommentEvent
		if gh.WebHookType(r) == "issue_comment" && json.Unmarshal(payload, &event) != nil {
			http.Error(w, "this is not a comment", http.StatusBadRequest)
			return
		}
		written := event.GetAction() == "created" || event.GetAction() == "edited"
		if written && strings.EqualFold(event.GetRepo().GetFullName(), repo.String()) && store(commentOf(event.Comment)) != nil {
			http.Error(w, "the comment could not be stored", http.StatusInternalServerError)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}), largestDelivery)
}
