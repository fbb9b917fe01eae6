package reduce

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	manifestName = "Cargo.toml"
	// Files are held in memory so that any cut can be undone. Larger ones are data, and are left alone.
	largestFile = 32 << 20
)

type digest [sha256.Size]byte

// file is never changed once it is in use, so snapshots share it.
type file struct {
	text  string // of a link, its target
	mode  fs.FileMode
	stray bool  // a link to nothing inside the folder
	focus []int // offsets of the error
	sum   digest
}

func newFile(text string, mode fs.FileMode, focus []int) *file {
	return &file{text: text, mode: mode, focus: focus, sum: sha256.Sum256([]byte(text))}
}

func (f *file) isLink() bool { return f.mode&fs.ModeSymlink != 0 }

// snapshot is one state of the folder, by slash-separated path.
type snapshot map[string]*file

func load(root *os.Root) (snapshot, error) {
	s := snapshot{}
	return s, fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := root.Lstat(name)
		switch {
		case err != nil:
			return err
		case d.IsDir():
			_, notCache := root.Lstat(path.Join(name, "CACHEDIR.TAG")) // Cargo marks its target folder so.
			if name != "." && (d.Name() == ".git" || notCache == nil) {
				return fs.SkipDir
			}
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := root.Readlink(name)
			s[name] = newFile(target, info.Mode(), nil)
			_, unreachable := root.Stat(name)
			s[name].stray = unreachable != nil
			return err
		case info.Mode().IsRegular() && info.Size() <= largestFile:
			text, err := root.ReadFile(name)
			s[name] = newFile(string(text), info.Mode(), nil)
			return err
		}
		return nil
	})
}

func (s snapshot) names() []string { return slices.Sorted(maps.Keys(s)) }

func (s snapshot) isRust(name string) bool {
	return strings.HasSuffix(name, ".rs") && s[name] != nil && !s[name].isLink()
}

func (s snapshot) withoutStrayLinks() snapshot {
	next := maps.Clone(s)
	maps.DeleteFunc(next, func(_ string, f *file) bool { return f.stray })
	return next
}

// setFocus marks the first character of each given line.
func (s snapshot) setFocus(places []Location) {
	for _, place := range places {
		f := s[path.Clean(filepath.ToSlash(place.File))]
		if f == nil {
			continue
		}
		offset, number := 0, 0
		for line := range strings.Lines(f.text) {
			if number++; number == place.Line {
				f.focus = append(f.focus, offset+len(line)-len(strings.TrimLeft(line, " \t")))
				break
			}
			offset += len(line)
		}
	}
}

func (s snapshot) lines() (n int) {
	for name, f := range s {
		if s.isRust(name) && f.text != "" {
			n += strings.Count(strings.TrimSuffix(f.text, "\n"), "\n") + 1
		}
	}
	return n
}

func (s snapshot) digest() digest {
	h := sha256.New()
	for _, name := range s.names() {
		h.Write([]byte(name + "\x00"))
		h.Write(s[name].sum[:])
	}
	return digest(h.Sum(nil))
}

// disk knows what the folder holds, so that only the differences are written.
type disk struct {
	root  *os.Root
	holds snapshot
}

func (d *disk) write(want snapshot) error {
	d.holds = maps.Clone(d.holds)
	for name, old := range d.holds {
		if f := want[name]; f != nil && f.sum == old.sum {
			continue
		}
		if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(d.holds, name)
		// Cargo refuses an empty folder that a pattern in workspace.members matches.
		for dir := path.Dir(name); want[name] == nil && dir != "." && d.root.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	for name, f := range want {
		if d.holds[name] != nil {
			continue
		}
		d.holds[name] = &file{} // Whatever a failed write leaves is replaced next time.
		if err := d.create(name, f); err != nil {
			return err
		}
		d.holds[name] = f
	}
	return nil
}

func (d *disk) create(name string, f *file) error {
	if err := d.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// The oracle may have put something here, such as a new lockfile.
	if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.isLink() {
		return d.root.Symlink(f.text, name)
	}
	return d.root.WriteFile(name, []byte(f.text), f.mode.Perm())
}
