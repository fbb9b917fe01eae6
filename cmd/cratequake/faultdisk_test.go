package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/home"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// smallDisk is a file system of the test's own.
type smallDisk struct {
	t   *testing.T
	dir string
}

func mountSmallDisk(t *testing.T, dir string) smallDisk {
	t.Helper()
	orFail(t, os.MkdirAll(dir, 0o755))
	testenv.MountSmallDisk(t, dir, "size=256m,mode=755")
	return smallDisk{t, dir}
}

// The ballast's name keeps it from being taken for an entry of a cache.
func (d smallDisk) ballast() string { return filepath.Join(d.dir, "ballast.lock") }

// fill takes all of the disk but spare bytes.
func (d smallDisk) fill(spare int64) {
	d.t.Helper()
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	orFail(d.t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
	info, err := file.Stat()
	orFail(d.t, err)
	orFail(d.t, errors.Join(file.Truncate(info.Size()-spare), file.Close()))
}

func (d smallDisk) makeRoom() { orFail(d.t, os.Remove(d.ballast())) }

func (s *scene) wantOutOfSpace(names ...string) {
	s.t.Helper()
	found := s.wantNoFalseResult()
	for _, name := range names {
		if got := found[name]; got.Verdict != results.Inconclusive || got.Reason != results.ReasonDisk {
			s.t.Errorf("want %s inconclusive for want of space, got %+v", name, got)
		}
	}
}

func TestFaultFullDiskDuringDownloads(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var disks []smallDisk
	for _, cache := range []string{"registry", "mirrors", "dependencies"} {
		disks = append(disks, mountSmallDisk(t, filepath.Join(s.home, "cache", cache)))
	}
	crates, mirrors, dependencies := disks[0], disks[1], disks[2]
	crates.fill(paddingSize / 2)
	mirrors.fill(paddingSize / 2)
	dependencies.fill(0)
	wantText(t, s.play(nil).stderr, "same command again")
	s.wantOutOfSpace("app", "repo", "base")

	// The first lets cargo get half of its git dependency, and the second half of its crate.
	crates.makeRoom()
	mirrors.makeRoom()
	for _, spare := range []int64{paddingSize * 3 / 4, paddingSize * 7 / 2} {
		dependencies.fill(spare)
		s.play(nil)
		s.wantOutOfSpace("repo")
	}
	dependencies.makeRoom()
	s.wantRecovery()
}

func TestFaultFullDiskDuringBuilds(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]int{"start": 1, "confirmation": confirmBuild - 1} {
		t.Run(name, func(t *testing.T) {
			if build > 1 {
				onlyWhenSoaking(t)
			}
			s := newScene(t)
			disk := mountSmallDisk(t, filepath.Join(s.home, "cache"))
			s.play(during(build, func(*liveRun) { disk.fill(0) }))
			s.wantNoFalseResult()
			disk.makeRoom()
			s.wantRecovery()
		})
	}
}

func TestFaultFullDiskUnderTheDatabase(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	disk := mountSmallDisk(t, t.TempDir())
	orFail(t, os.Symlink(home.At(disk.dir).Database(), home.At(s.home).Database()))
	got := s.play(during(endBuild, func(*liveRun) { disk.fill(0) }))
	if wantText(t, got.stderr, "could not be stored", "free some space"); got.status != exitUnfinished {
		t.Errorf("got %s", got)
	}

	// With no room at all the database cannot even be opened, and that is when gc is needed most.
	disk.fill(0)
	if got = s.play(nil); got.status == 0 || got.status == exitRegressed {
		t.Errorf("got %s", got)
	}
	wantText(t, got.stderr, "free some space")
	s.want(0, "gc", "--all")
	disk.makeRoom()
	s.wantRecovery()
}

func filesOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	orFail(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	return files
}

// finishedScene has only a small finished experiment, to report on.
func finishedScene(t *testing.T) *scene {
	s := &scene{world: newWorld(t), experiment: "x", tmp: t.TempDir()}
	s.setenv("TMPDIR", s.tmp)
	s.list(s.crate("app", fine))
	s.want(0, s.runArgs()...)
	return s
}

func TestFaultFullDiskDuringReports(t *testing.T) {
	t.Parallel()
	s := finishedScene(t)
	disk := mountSmallDisk(t, t.TempDir())
	commands := []string{"publish x --to"}
	for format := range strings.FieldsSeq("html crater markdown junit sarif csv stages") {
		commands = append(commands, "report x --format "+format+" --out")
	}
	for _, command := range commands {
		write := func(status int, dir string) outcome { return s.want(status, append(strings.Fields(command), dir)...) }
		roomy, old, fresh := t.TempDir(), filepath.Join(disk.dir, "old "+command), filepath.Join(disk.dir, "new "+command)
		write(0, roomy)
		write(0, old)
		disk.fill(0)
		wantText(t, write(exitUnfinished, fresh).stderr, "no space left", "free")
		s.run(append(strings.Fields(command), old)...)
		if left := filesOf(t, fresh); len(left) > 0 {
			t.Errorf("%s left parts of a report: %.500q", command, left)
		}
		disk.makeRoom()
		write(0, fresh)
		for _, dir := range []string{old, fresh} {
			if diff := cmp.Diff(filesOf(t, roomy), filesOf(t, dir)); diff != "" {
				t.Errorf("%s:\n%.2000s", dir, diff)
			}
		}
	}
	s.wantNoLeftovers()
}

func TestFaultGCFreesADiskWithNoByteFree(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	for _, command := range []string{"gc", "gc --all"} {
		w := newBareWorld(t)
		disk := mountSmallDisk(t, w.home)
		w.want(0, "list")
		cached := map[string]string{"cache/mirrors/a/pack": strings.Repeat("x", 1<<20), "cache/builds/ab/cd": "x"}
		testenv.WriteFiles(t, w.home, cached)
		disk.fill(0)
		wantText(t, w.run("list").stderr, "gc --all")
		got := w.want(0, strings.Fields(command)...)
		for name := range cached {
			if _, err := os.Stat(filepath.Join(w.home, name)); err == nil {
				t.Errorf("%s left %s: %s", command, name, got)
			}
		}
		if wantText(t, got.stdout, "1MiB"); strings.Contains(got.stderr, "cratequake gc") {
			t.Errorf("%s advises itself: %s", command, got)
		}
		w.want(0, "list")
	}
}

func TestFaultGCMakesRoomForTheDatabaseWhereTheCachesAreEmpty(t *testing.T) {
	t.Parallel()
	testenv.Real(t)
	w := newBareWorld(t)
	disk := mountSmallDisk(t, w.home)
	w.want(0, "list")
	disk.fill(0)
	wantText(t, w.want(0, "gc").stderr, "still full", "cratequake delete")
	w.want(0, "list")
}
