package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	must(t, WriteDurably(path, Private, Bytes([]byte("old"))))
	failure := errors.New("cut short")
	err := Write(path, Public, func(w io.Writer) error { return errors.Join(Bytes(make([]byte, 1<<20))(w), failure) })
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, "old")
	wantNames(t, filepath.Dir(path), "file")
}

func TestAccess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for access, want := range map[Access]os.FileMode{Public: 0o644, Private: 0o600} {
		must(t, Write(path, access, Bytes(nil)))
		info, err := os.Stat(path)
		if must(t, err); info.Mode() != want {
			t.Errorf("got %s, want %s", info.Mode(), want)
		}
	}
}

func TestWritersAtOnceLeaveOneWholeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var writers sync.WaitGroup
	for digit := range 8 {
		writers.Go(func() {
			for range 50 {
				err := Write(path, Public, Bytes([]byte(strings.Repeat(strconv.Itoa(digit), 1000))))
				if text, _ := os.ReadFile(path); err != nil || len(text) != 1000 || text[0] != text[999] {
					t.Errorf("got %v and %q", err, text)
				}
			}
		})
	}
	writers.Wait()
	wantNames(t, filepath.Dir(path), "file")
}

func TestDraftOfAKilledWriterGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, errors.Join(os.WriteFile(path, []byte("first"), 0o644), os.WriteFile(draftOf(path), []byte("second"), 0o644)))
	must(t, Write(path, Public, Bytes([]byte("third"))))
	wantFile(t, path, "third")
	wantNames(t, filepath.Dir(path), "file")
}

func TestFirstFolderStays(t *testing.T) {
	parent := t.TempDir()
	for _, text := range []string{"first", "second"} {
		_, err := Folder(parent, func(draft string) (string, error) {
			return "name", os.WriteFile(filepath.Join(draft, "file"), []byte(text), 0o644)
		})
		must(t, err)
	}
	if _, err := Folder(parent, func(string) (string, error) { return "other", io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	wantFile(t, filepath.Join(parent, "name", "file"), "first")
	wantNames(t, parent, "name")
}

func TestOnlyAbandonedFoldersAreSwept(t *testing.T) {
	parent := t.TempDir()
	live, remove, err := TemporaryFolder(parent)
	must(t, err)
	must(t, errors.Join(os.MkdirAll(filepath.Join(parent, folderPrefix+"dead", "below"), 0o700), os.Mkdir(filepath.Join(parent, "other"), 0o700)))
	Sweep(parent)
	wantNames(t, parent, filepath.Base(live), "other")
	remove()
	wantNames(t, parent, "other")
}

func TestWriteInStaysInItsRoot(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if err := errors.Join(root.Symlink(outside, "folder"), root.Symlink(outside+"/file", "file")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a/b/c", "a/b/c", "file"} {
		err := WriteIn(root, name, Public, Bytes([]byte(name)))
		if got, _ := root.ReadFile(name); err != nil || string(got) != name {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"folder/file", "../file", "a/b"} {
		if err := WriteIn(root, name, Public, Bytes(nil)); err == nil || strings.Contains(err.Error(), "/proc") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if escaped, _ := os.ReadDir(outside); len(escaped) > 0 {
		t.Errorf("wrote %v outside", escaped)
	}
}
