package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// archive makes a tar stream from entries such as "dir/", "file=text", "link->target" and "hard=>file".
func archive(entries ...string) *bytes.Buffer {
	stream, err := pack(entries)
	if err != nil {
		panic(err)
	}
	return stream
}

func pack(entries []string) (*bytes.Buffer, error) {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, entry := range entries {
		header, text := &tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o600}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeLink
		} else if name, content, ok := strings.Cut(entry, "="); ok {
			header.Name, header.Size, header.Typeflag, text = name, int64(len(content)), tar.TypeReg, content
		}
		if strings.HasSuffix(header.Name, ".sh") {
			header.Mode = 0o4700
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		_, _ = io.WriteString(w, text)
	}
	return &stream, w.Close()
}

// listing describes the files and links of a tree in the notation of archive.
func listing(t *testing.T, dir string) (entries []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			entries = append(entries, name+"->"+target)
			return nil
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, name+"="+string(text))
		return err
	}))
	return entries
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestUntar(t *testing.T) {
	for name, c := range map[string]struct {
		entries, want []string
		strip, notes  int
	}{
		"strip":             {entries: []string{"p/", "./p/a/b=1", "p/c=>p/a/b", "top=x"}, strip: 1, want: []string{"a/b=1", "c=1"}},
		"later entry wins":  {entries: []string{"a=long", "a=2", "b->a", "b=3"}, want: []string{"a=2", "b=3"}},
		"inside links":      {entries: []string{"d/l->../f", "f=1", "m->missing"}, want: []string{"d/l->../f", "f=1", "m->missing"}},
		"outside links":     {entries: []string{"a->/x", "b->..", "d/c->../../x", "e->a/y"}, notes: 4},
		"chain":             {entries: []string{"d/up->..", "out->d/up/.."}, want: []string{"d/up->.."}, notes: 1},
		"chain, reversed":   {entries: []string{"out->z/up/..", "z/up->.."}, want: []string{"z/up->.."}, notes: 1},
		"through a gap":     {entries: []string{"a->missing/../../x"}, notes: 1},
		"loop":              {entries: []string{"a->b", "b->a"}, notes: 2},
		"write via link":    {entries: []string{"d->..", "d/f=1"}, want: []string{"d/f=1"}, notes: 1},
		"link below a link": {entries: []string{"d->.", "d/l->../f"}, want: []string{"d/l->../f"}, notes: 1},
		"hard link to link": {entries: []string{"l->../secret", "h=>l"}, notes: 2},
	} {
		t.Run(name, func(t *testing.T) {
			var notes []string
			dst := filepath.Join(t.TempDir(), "out")
			must(t, Untar(t.Context(), archive(c.entries...), dst, Options{Strip: c.strip, Log: func(s string) { notes = append(notes, s) }}))
			if diff := cmp.Diff(c.want, listing(t, dst)); diff != "" || len(notes) != c.notes {
				t.Errorf("notes %q\n%s", notes, diff)
			}
		})
	}
}

func TestUntarRefuses(t *testing.T) {
	outside := t.TempDir()
	for _, c := range []struct {
		entries []string
		options Options
		want    string
	}{
		{[]string{"../x=1"}, Options{}, "leads out"},
		{[]string{"../p/x=1"}, Options{Strip: 1}, "leads out"},
		{[]string{outside + "/x=1"}, Options{}, "leads out"},
		{[]string{"h=>../x"}, Options{}, "leads out"},
		{[]string{strings.Repeat("a/", 3000) + "x=1"}, Options{}, "longer than"},
		{[]string{"a=1", "a/b=2"}, Options{}, `writing "a"`},
		{[]string{"a=123", "b=456"}, Options{MaxBytes: 5}, "5B unpacked; raise it with --max-source-size"},
		{[]string{"a=123", "b=>a"}, Options{MaxBytes: 5}, "--max-source-size"},
		{[]string{"a=", "b=", "c->a"}, Options{MaxFiles: 2}, "2 files; raise it with --max-source-files"},
		{[]string{"a/b/c/d="}, Options{MaxFiles: 2}, "--max-source-files"},
		{strings.Fields(strings.Repeat("a/ ", 10)), Options{MaxFiles: 2}, "--max-source-files"},
	} {
		err := Untar(t.Context(), archive(c.entries...), filepath.Join(outside, "out"), c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.entries, err, c.want)
		}
		must(t, Remove(filepath.Join(outside, "out")))
		if left := listing(t, outside); left != nil {
			t.Fatalf("%q wrote %q", c.entries, left)
		}
	}
}

func TestUntarTakesExactlyTheLimit(t *testing.T) {
	must(t, Untar(t.Context(), archive("p/", "p/a/", "p/b/", "p/a/x=123", "p/b/y=45"), t.TempDir(), Options{MaxBytes: 5, MaxFiles: 2, Strip: 1}))
}

func TestUntarRefusesACutArchive(t *testing.T) {
	stream := archive("a=" + strings.Repeat("x", 2000))
	stream.Truncate(1000)
	if err := Untar(t.Context(), stream, t.TempDir(), Options{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestUntarBoundsHeadersThatLeadToNoFile(t *testing.T) {
	// The first two blocks of an entry with a long name are an extended header.
	header := archive(strings.Repeat("n", 200) + "=").Bytes()[:1024]
	err := Untar(t.Context(), bytes.NewReader(bytes.Repeat(header, 1000)), t.TempDir(), Options{MaxBytes: 1000})
	if !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

// The kernel is the judge of where the links that were kept lead.
func TestNoKeptLinkLeadsOut(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	dst := filepath.Join(base, "out")
	pathOf := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(p []string) string { return strings.Join(p, "/") })
	}
	rapid.Check(t, func(r *rapid.T) {
		var entries []string
		for range rapid.IntRange(1, 6).Draw(r, "links") {
			entries = append(entries, fmt.Sprintf("%s->%s", pathOf("a", "b", "c").Draw(r, "name"), pathOf("..", ".", "a", "b", "c").Draw(r, "target")))
		}
		must(t, Remove(dst))
		must(t, Untar(t.Context(), archive(entries...), dst, Options{}))
		for _, entry := range listing(t, dst) {
			name, _, _ := strings.Cut(entry, "->")
			if reached, err := filepath.EvalSymlinks(filepath.Join(dst, name)); err == nil && !strings.HasPrefix(reached, dst) {
				r.Fatalf("%s leads to %s", entry, reached)
			}
		}
	})
}

func FuzzUntar(f *testing.F) {
	f.Add("d/ d/f=1 d/up->.. l->d/up/.. h=>d/f run.sh=x", []byte(nil))
	f.Add("a->b/.. b->. a/f=1 ../g=2 /h=>/etc", []byte(nil))
	f.Add("", archive("d/", "d/f=1", "l->d").Bytes())
	// Random bytes seldom pass a header's checksum, so most of the search is among well-formed entries.
	f.Fuzz(func(t *testing.T, entries string, stream []byte) {
		if entries != "" {
			packed, err := pack(strings.Fields(entries))
			if err != nil {
				return
			}
			stream = packed.Bytes()
		}
		base := t.TempDir()
		const mostBytes, mostFiles = 1 << 10, 20
		dst := filepath.Join(base, "out")
		_ = Untar(t.Context(), bytes.NewReader(stream), dst, Options{MaxBytes: mostBytes, MaxFiles: mostFiles})
		if entries, _ := os.ReadDir(base); len(entries) != 1 {
			t.Errorf("wrote beside the folder: %v", entries)
		}
		root, err := os.OpenRoot(dst)
		must(t, err)
		defer root.Close()
		var size, files int64
		must(t, filepath.Walk(dst, func(path string, info fs.FileInfo, err error) error {
			switch {
			case err != nil || info.IsDir():
				return nil //nolint:nilerr // a path can be too long from outside the tree
			case info.Mode().Type() == fs.ModeSymlink:
				if _, err := root.Stat(path[len(dst)+1:]); err != nil && strings.Contains(err.Error(), "escapes") {
					t.Error(err)
				}
			case info.Mode()&^0o755 != 0:
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
			size, files = size+info.Size(), files+1
			return nil
		}))
		if size > mostBytes || files > mostFiles {
			t.Errorf("wrote %d bytes in %d files", size, files)
		}
	})
}
