package triage

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"cratequake/results"
)

// smallBytes leaves room for the rest of an issue, of which GitHub takes 65,536 characters.
const smallBytes = 40 << 10

var errNotSmall = errors.New("the crate is too large to quote")

// ReadSmallCrate reads the files that cargo needs to build the folder base of the tree dir. It gives nil if they are
// too much for an issue, or are not all text. Other files are taken only where those name them, since they may be private.
func ReadSmallCrate(dir, base string) (*results.Reduction, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	reader := smallReader{files: root.FS(), crate: &results.Reduction{Folder: path.Join(".", base)}}
	err = reader.takeAll(isCargoInput)
	if err == nil {
		err = reader.takeAll(func(name string) bool { return !isCargoInput(name) && reader.mentions(path.Base(name)) })
	}
	if errors.Is(err, errNotSmall) {
		return nil, nil
	}
	return reader.crate, err
}

func isCargoInput(name string) bool {
	return path.Ext(name) == ".rs" || strings.HasSuffix(name, ".cargo/config.toml") ||
		slices.Contains([]string{"Cargo.toml", "Cargo.lock", ".cargo-checksum.json"}, path.Base(name))
}

type smallReader struct {
	files fs.FS
	crate *results.Reduction
	size  int64
}

// mentions tells whether a Rust file ends a string with the name, as include_str! would.
func (r *smallReader) mentions(name string) bool {
	return !strings.HasPrefix(name, ".") && slices.ContainsFunc(r.crate.Files, func(f results.File) bool {
		return path.Ext(f.Path) == ".rs" && (strings.Contains(f.Text, `"`+name+`"`) || strings.Contains(f.Text, "/"+name+`"`))
	})
}

func (r *smallReader) takeAll(wanted func(name string) bool) error {
	return fs.WalkDir(r.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir() || !wanted(name):
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		r.size += info.Size() + 2*int64(len(name))
		if r.size > smallBytes || !info.Mode().IsRegular() {
			return errNotSmall
		}
		content, err := fs.ReadFile(r.files, name)
		if !utf8.Valid(content) {
			return errNotSmall
		}
		r.crate.Files = append(r.crate.Files, results.File{Path: name, Text: string(content)})
		return err
	})
}
