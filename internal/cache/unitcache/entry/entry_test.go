package entry

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"cratequake/internal/testenv"
)

func stored(t *testing.T) (Shelf, *Unit) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"sub/tool": "program", "empty": ""})
	if err := errors.Join(os.Chmod(filepath.Join(dir, "sub/tool"), 0o700), os.Symlink("/elsewhere", filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	files, err := List(dir)
	shelf, unit := Shelf(t.TempDir()), &Unit{Key: "abcd", Files: files, Stdout: []byte("out\xff"), Stderr: []byte("err")}
	if err := errors.Join(err, shelf.Put(unit, dir)); err != nil {
		t.Fatal(err)
	}
	return shelf, unit
}

func TestRoundTrip(t *testing.T) {
	shelf, unit := stored(t)
	dir := t.TempDir()
	got, err := shelf.Get(unit.Key, dir)
	if err != nil || !reflect.DeepEqual(got, unit) {
		t.Fatalf("got %+v, %v; want %+v", got, err, unit)
	}
	files, _ := List(dir)
	if content, _ := os.ReadFile(filepath.Join(dir, "sub/tool")); string(content) != "program" || !slices.Equal(files, unit.Files) {
		t.Errorf("unpacked %q and %+v", content, files)
	}
}

func TestEveryDamagedByteAndEveryCutIsFound(t *testing.T) {
	shelf, unit := stored(t)
	whole, _ := os.ReadFile(shelf.path(unit.Key))
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 0x21
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			if err := os.WriteFile(shelf.path(unit.Key), damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := shelf.Get(unit.Key, t.TempDir()); err == nil {
				t.Errorf("took %q", damaged)
			}
		}
	}
}

func TestEntryUnderAnotherKeyIsRefused(t *testing.T) {
	shelf, unit := stored(t)
	if err := os.Rename(shelf.path(unit.Key), shelf.path("abce")); err != nil {
		t.Fatal(err)
	}
	if _, err := shelf.Get("abce", t.TempDir()); !errors.Is(err, ErrDamaged) {
		t.Error(err)
	}
}

func TestSpecialFilesAreNotListed(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	if files, err := List(dir); err == nil {
		t.Errorf("listed %v", files)
	}
}

func TestLockIsPerKey(t *testing.T) {
	shelf := Shelf(t.TempDir())
	unlock, err := shelf.Lock("aa")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := shelf.Lock("aa"); !errors.Is(err, ErrBusy) {
		t.Errorf("a second lock gave %v", err)
	}
	_, otherErr := shelf.Lock("ab")
	unlock()
	if _, err := shelf.Lock("aa"); err != nil || otherErr != nil {
		t.Error(err, otherErr)
	}
}
