package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cratequake/internal/home"
	"cratequake/internal/testenv"
)

func TestTheTypeOfARealMountIsFoundThroughLinksAndMissingFolders(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink("/proc", link))
	if got := fileSystemOf(filepath.Join(link, "not", "there")); got != "proc" {
		t.Errorf("got %q", got)
	}
}

func TestAHomeOnANetworkFileSystemIsNoticedOnceAndStillOpens(t *testing.T) {
	defer func(usual string) { procDir = usual }(procDir)
	for kind, want := range map[string]int{
		"nfs": 1, "nfs4": 1, "cifs": 1, "fuse.sshfs": 1, "virtiofs": 1, "ext4": 0, "overlay": 0, "fuseblk": 0, "fuse.gocryptfs": 0,
	} {
		var stat unix.Stat_t
		dir := t.TempDir()
		must(t, unix.Stat(dir, &stat))
		procDir = t.TempDir()
		testenv.WriteFiles(t, procDir, map[string]string{"self/mountinfo": "20 1 999:1 / /other rw - nfs4 server:/other rw\n" +
			fmt.Sprintf("21 1 %d:%d / /home rw shared:1 - %s server:/home rw\n", unix.Major(stat.Dev), unix.Minor(stat.Dev), kind)})
		var notices []string
		a := &App{Dirs: home.At(filepath.Join(dir, "new")), Notice: func(text string) { notices = append(notices, text) }}
		stored(t, a, "x")
		stored(t, a, "y")
		must(t, a.Close(t.Context()))
		if len(notices) != want || want > 0 && !strings.Contains(notices[0], "network file system ("+kind+")") {
			t.Errorf("on %s: %q", kind, notices)
		}
	}
}
