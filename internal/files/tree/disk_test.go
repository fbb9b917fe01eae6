package tree

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestGaugeChargesForEmptyFiles(t *testing.T) {
	gauge := Gauge{Dir: t.TempDir(), Limit: 1 << 20}
	for i := range 300 {
		must(t, os.WriteFile(gauge.Dir+"/"+strconv.Itoa(i), nil, 0o644))
	}
	if size := gauge.Running(); size <= gauge.Limit {
		t.Errorf("300 files take %d bytes", size)
	}
}

func TestGaugeLooksIntoLockedFolders(t *testing.T) {
	if os.Getuid() == 0 {
		rerunUnprivileged(t)
		return
	}
	dir := unpacked(t, "a/b/f="+strings.Repeat("x", 2<<20))
	defer func() { must(t, Remove(dir)) }()
	must(t, os.Chmod(dir+"/a/b", 0o400))
	must(t, os.Chmod(dir+"/a", 0))
	gauge := Gauge{Dir: dir, Limit: 1 << 20}
	if first, second := gauge.Running(), gauge.Running(); first > gauge.Limit || second <= gauge.Limit {
		t.Errorf("want the file found at the second look, got %d and %d", first, second)
	}
	if size := (&Gauge{Dir: dir, Limit: 1 << 20}).Ended(); size <= gauge.Limit {
		t.Errorf("after the build, got %d", size)
	}
	if info, err := os.Stat(dir + "/a"); err != nil || info.Mode().Perm() != 0 {
		t.Errorf("the folder is not locked again: %v, %v", info, err)
	}
}

func TestEndlessNestingIsOverTheLimitAndCanBeRemoved(t *testing.T) {
	dir := t.TempDir() + "/top"
	must(t, os.Mkdir(dir, 0o755))
	folder, err := os.OpenRoot(dir)
	must(t, err)
	for range deepestFolder + 10 {
		must(t, folder.Mkdir("d", 0o755))
		inner, err := folder.OpenRoot("d")
		must(t, err)
		must(t, folder.Close())
		folder = inner
	}
	must(t, folder.Close())
	if gauge := (Gauge{Dir: dir, Limit: 1 << 40}); gauge.Running() <= gauge.Limit {
		t.Error("what lies below the deepest level measured would be hidden")
	}

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: usual.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()
	must(t, Remove(dir))
	if _, err := os.Lstat(dir); !os.IsNotExist(err) {
		t.Errorf("got %v", err)
	}
}
