package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fault"
)

var rustRepo = Repository{"rust-lang", "rust"}

// readAll returns the ids that a reading gives, and its cursor.
func readAll(t *testing.T, client *Client, from Cursor) (map[int64]bool, Cursor) {
	t.Helper()
	comments, next, err := client.CommentsSince(t.Context(), rustRepo, from)
	if err != nil {
		t.Fatal(err)
	}
	ids := map[int64]bool{}
	for _, comment := range comments {
		if ids[comment.ID] = true; comment.Issue != rustPR.Number {
			t.Fatalf("got %+v", comment)
		}
	}
	return ids, next
}

func TestCommentsSinceSkipsNothingWhenPagesShift(t *testing.T) {
	server, client := connect(t, "bot")
	for range 250 {
		server.Advance(time.Second)
		server.AddComment(rustPR.String(), "someone", "+1")
	}
	server.Inject(nil, func(w http.ResponseWriter, r *http.Request, genuine http.Handler) {
		server.DeleteComment(1)
		server.EditComment(2, "someone", "-1")
		genuine.ServeHTTP(w, r)
	})
	if ids, _ := readAll(t, client, Cursor{}); len(ids) != 250 {
		t.Errorf("got %d of 250 comments", len(ids))
	}
}

func TestCommentsSinceFindsOneMoreInTheSameSecond(t *testing.T) {
	for _, count := range []int{1, perPage - 1, perPage, 2*perPage + 1} {
		server, client := connect(t, "bot")
		for range count {
			server.AddComment(rustPR.String(), "someone", "+1")
		}
		_, cursor := readAll(t, client, Cursor{})
		_, cursor = readAll(t, client, cursor)
		if again, _ := readAll(t, client, cursor); count < perPage && len(again) > 0 {
			t.Errorf("after %d comments, an unchanged listing was sent again", count)
		}
		id := server.AddComment(rustPR.String(), "someone", "new")
		if ids, _ := readAll(t, client, cursor); !ids[int64(id)] {
			t.Errorf("the comment after %d others was missed", count)
		}
	}
}

func TestCommentsSinceKeepsItsCursorAfterAFailure(t *testing.T) {
	server, client := connect(t, "bot")
	for range perPage + 1 {
		server.AddComment(rustPR.String(), "someone", "+1")
	}
	server.Inject(nil, answer(http.StatusForbidden, "You have exceeded a secondary rate limit", "Retry-After", "600"))
	_, next, err := client.CommentsSince(t.Context(), rustRepo, Cursor{})
	if next != (Cursor{}) || Pause(err) != 10*time.Minute || !fault.IsTransient(err) {
		t.Errorf("got %+v, %v", next, err)
	}
	_, err = client.NewestComment(t.Context(), Repository{"rust-lang", "mistyped"})
	wantError(t, err, fault.IsInput, "rust-lang/mistyped cannot be read")
}

func TestKeepCommentPostsADeletedOneAnew(t *testing.T) {
	server, client := connect(t, "bot")
	first, err := client.KeepComment(t.Context(), rustPR, "x", 0, "one")
	if err != nil {
		t.Fatal(err)
	}
	server.DeleteComment(int(first.ID))
	second, err := client.KeepComment(t.Context(), rustPR, "x", first.ID, "two")
	if got := server.Comments(rustPR.String()); err != nil || len(got) != 1 || got[0].Body != second.Body || !second.IsOurs() {
		t.Errorf("got %+v and %+v, %v", second, got, err)
	}
}

func TestWebhookTakesOnlySignedCommentsOfItsRepository(t *testing.T) {
	server, _ := connect(t, "bot")
	ours, foreign := server.AddComment(rustPR.String(), "someone", "hello"), server.AddComment("other/repo#1", "someone", "hello")
	deleted, unstorable := server.AddComment(rustPR.String(), "someone", "oops"), server.AddComment(rustPR.String(), "someone", "full")
	server.DeleteComment(deleted)
	stored := make(chan Comment, 10)
	hook := httptest.NewServer(Webhook(rustRepo, "secret", func(c Comment) error {
		if c.Body == "full" {
			return errors.New("no space")
		}
		stored <- c
		return nil
	}))
	defer hook.Close()
	for _, c := range []struct {
		secret             string
		id, status, stored int
	}{
		{"another", ours, http.StatusForbidden, 0}, {"", ours, http.StatusForbidden, 0},
		{"secret", foreign, http.StatusNoContent, 0}, {"secret", deleted, http.StatusNoContent, 0},
		{"secret", unstorable, http.StatusInternalServerError, 0}, {"secret", ours, http.StatusNoContent, 1},
	} {
		if status, err := server.Deliver(hook.URL, c.secret, c.id); err != nil || status != c.status || len(stored) != c.stored {
			t.Fatalf("%+v: got %d, %v, and %d stored", c, status, err, len(stored))
		}
	}
	if got := <-stored; fmt.Sprintln(got.Author, got.Issue, got.Body) != "someone 129249 hello\n" {
		t.Errorf("got %+v", got)
	}
}

// The secret, the payload and the signature are the example in GitHub's manual.
func TestWebhookChecksSignaturesAsGitHubMakesThem(t *testing.T) {
	for signature, want := range map[string]int{
		"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17": http.StatusNoContent,
		"": http.StatusForbidden,
	} {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("Hello, World!"))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("X-GitHub-Event", "ping")
		request.Header.Set("X-Hub-Signature-256", signature)
		got := httptest.NewRecorder()
		if Webhook(rustRepo, "It's a Secret to Everybody", nil).ServeHTTP(got, request); got.Code != want {
			t.Errorf("%q: got %d, want %d", signature, got.Code, want)
		}
	}
}
