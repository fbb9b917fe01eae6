//go:build packages

package bot

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/testenv"
)

// TestMakeReleasedQueue adds the present version to the released queues, unless it is there. A bot of this release fills it.
func TestMakeReleasedQueue(t *testing.T) {
	name := fmt.Sprint(len(migrations))
	if _, err := os.Stat(filepath.Join(releasedQueues, name+".db")); err == nil {
		t.Skip("this version has been released")
	}
	s := newScene(t)
	s.AddComment(pull, "owner", "This is from before the first start.")
	stop := s.start()
	s.say("check" + sides)
	s.awaitJob("pr-7", published("pr-7"))
	s.say("check name=broken start=old end=try#" + merge)
	s.awaitJob("broken", "has failed")
	s.say("check name=waiting mode=mistyped" + sides)
	s.ask("ping", "Pong")
	stop()

	// These are obeyed, but neither answered nor begun. The last is only read.
	b := s.prepared()
	s.say("check name=waiting" + sides)
	s.say("check name=every-setting p=3 baseline=pr-7 budget=1h ignore-blacklist=true crates=top-10 candidates=new,urgent" + sides)
	s.say("abort name=every-setting")
	must(t, b.poll(t.Context()))
	must(t, b.answerAll(t.Context()))
	s.say("ping")
	s.await("the last request", func() bool {
		must(t, b.poll(t.Context()))
		return len(readQueue(t, b.queue).NewRequests) > 0
	})

	backup, err := s.app.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"))
	must(t, err)
	database, err := os.ReadFile(filepath.Join(backup.Folder, "bot.db"))
	must(t, err)
	if strings.Contains(string(database), os.TempDir()+"/") {
		t.Fatal("a path of this machine is left")
	}
	contents, err := json.MarshalIndent(readQueue(t, b.queue), "", " ")
	must(t, err)
	testenv.WriteFiles(t, releasedQueues, map[string]string{name + ".db": string(database), name + ".json": string(contents) + "\n"})
}
