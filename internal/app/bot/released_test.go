package bot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/home"
)

// releasedQueues holds N.db, a bot.db of version N as a release wrote it, and N.json with all that the same release read from it.
// Neither is ever edited.
const releasedQueues = "../../../cmd/cratequake/testdata/databases/bot"

// storedQueue is all that a queue holds.
type storedQueue struct {
	Feed        feed
	Jobs        []job
	ActiveJobs  []job
	NewRequests []request
	UnsentPosts []post
	// Answered has the state of each other request, and Sent the comment of each other post. They keep a command from counting twice.
	Answered, Sent []string
}

func readQueue(t *testing.T, q *queue) (all storedQueue) {
	t.Helper()
	ctx := t.Context()
	var err error
	all.Feed, err = q.feed(ctx)
	must(t, err)
	all.Jobs, err = selectJSON[job](ctx, q, "SELECT data FROM jobs ORDER BY id")
	must(t, err)
	all.ActiveJobs, err = q.activeJobs(ctx)
	must(t, err)
	all.NewRequests, err = q.newRequests(ctx)
	must(t, err)
	all.UnsentPosts, err = q.unsentPosts(ctx)
	must(t, err)
	all.Answered, err = selectJSON[string](ctx, q, "SELECT json_quote(id || ' ' || state) FROM requests WHERE state != 'new' ORDER BY id")
	must(t, err)
	all.Sent, err = selectJSON[string](ctx, q, "SELECT json_quote(marker || ' ' || comment) FROM posts WHERE sent = 1 ORDER BY marker")
	must(t, err)
	return all
}

// forEachReleasedQueue puts each into the home of a scene. Every version must have one.
func forEachReleasedQueue(t *testing.T, test func(t *testing.T, s *scene, released storedQueue)) {
	for version := 1; version <= len(migrations); version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			name := filepath.Join(releasedQueues, fmt.Sprint(version))
			database, err := os.ReadFile(name + ".db")
			if err != nil {
				t.Fatalf("%v; `make released-database` writes it", err)
			}
			contents, err := os.ReadFile(name + ".json")
			must(t, err)
			// A field that was renamed or removed would otherwise be dropped on both sides.
			decoder := json.NewDecoder(bytes.NewReader(contents))
			decoder.DisallowUnknownFields()
			var released storedQueue
			must(t, decoder.Decode(&released))
			s := newScene(t)
			must(t, os.WriteFile(s.app.Dirs.BotDatabase(), database, 0o644))
			test(t, s, released)
		})
	}
}

func wantQueue(t *testing.T, dirs home.Dirs, want storedQueue) {
	t.Helper()
	q, err := openQueue(t.Context(), dirs.BotDatabase())
	must(t, err)
	defer func() { must(t, q.close()) }()
	if diff := cmp.Diff(want, readQueue(t, q)); diff != "" {
		t.Error(diff)
	}
}

func TestReleasedQueuesOpenWhole(t *testing.T) {
	forEachReleasedQueue(t, func(t *testing.T, s *scene, released storedQueue) { wantQueue(t, s.app.Dirs, released) })
}

func TestTheWorkOfAReleasedQueueGoesOn(t *testing.T) {
	forEachReleasedQueue(t, func(t *testing.T, s *scene, released storedQueue) {
		s.start()
		s.awaitReply(int(released.NewRequests[0].ID), "Pong")
		s.awaitJob("waiting", published("waiting"))
		s.awaitJob("every-setting", "aborted")
		if got := s.posts("experiment"); len(got) != len(released.ActiveJobs) {
			t.Errorf("want only the unfinished experiments taken up, got %s", strings.Join(got, "\n"))
		}
	})
}

func TestABackupHasTheQueueOfABotThatIsUsingIt(t *testing.T) {
	forEachReleasedQueue(t, func(t *testing.T, s *scene, _ storedQueue) {
		b := s.prepared()
		must(t, b.answerAll(t.Context()))
		backup, err := s.app.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"))
		must(t, err)
		wantQueue(t, home.At(backup.Folder), readQueue(t, b.queue))
	})
}
