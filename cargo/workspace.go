package cargo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cratequake/results"
)

// layout answers questions about the packages in a tree. Its folders are slash-separated and relative to the tree.
type layout struct {
	files        fs.FS
	manifestSize int64
}

// Reader reads the manifests in folders of this machine. The zero value is ready to use.
type Reader struct {
	// ManifestSize defaults to DefaultManifestSize.
	ManifestSize int64
	// Cancel, once it is closed, makes the reading end early. The answer is then of no use.
	Cancel <-chan struct{}
}

func (r Reader) layout(files fs.FS) layout {
	return layout{cancellableFS{files, r.Cancel}, cmp.Or(r.ManifestSize, DefaultManifestSize)}
}

// cancellableFS stops the work between two files, since a workspace may have thousands that each take long to decode.
type cancellableFS struct {
	fs.FS
	cancel <-chan struct{}
}

func (c cancellableFS) Open(name string) (fs.File, error) {
	select {
	case <-c.cancel:
		return nil, context.Canceled
	default:
		return c.FS.Open(name)
	}
}

func (c cancellableFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(c.FS, name) }

// manifest is nil where there is none, or none that we can read: cargo is the judge of those.
func (l layout) manifest(dir string) table {
	manifest, err := l.readTable(path.Join(dir, manifestName))
	if err != nil {
		return nil
	}
	return manifest
}

func (l layout) has(name string) bool {
	_, err := fs.Stat(l.files, name)
	return err == nil
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// workspaceRoot follows cargo's search, and returns dir itself for a package that stands alone.
func (l layout) workspaceRoot(dir string) string {
	manifest := l.manifest(dir)
	if manifest.table("workspace") != nil {
		return dir
	}
	if pointer := manifest.packageTable().text("workspace"); pointer != "" {
		if root := path.Join(dir, pointer); l.manifest(root).table("workspace") != nil {
			return root
		}
	}
	for parent := dir; parent != "."; {
		parent = path.Dir(parent)
		workspace := l.manifest(parent).table("workspace")
		covers := func(entry string) bool { return within(dir, path.Join(parent, entry)) }
		if workspace != nil && (!slices.ContainsFunc(workspace.texts("exclude"), covers) || slices.ContainsFunc(workspace.texts("members"), covers)) {
			return parent
		}
	}
	return dir
}

// packages lists the folders whose manifests cargo reads for the workspace at root: members and path dependencies.
func (l layout) packages(root string) []string {
	found := []string{root}
	seen := map[string]bool{root: true}
	// Links inside the tree can spell one manifest in endless ways.
	const mostSpellings, mostListed = 8, 100_000
	spellings := map[uint64]int{}
	add := func(dir string) {
		info, err := fs.Stat(l.files, path.Join(dir, manifestName))
		if seen[dir] || err != nil {
			return
		}
		inode := info.Sys().(*syscall.Stat_t).Ino
		if spellings[inode]++; spellings[inode] <= mostSpellings {
			seen[dir], found = true, append(found, dir)
		}
	}
	if below, err := fs.Sub(l.files, root); err == nil {
		below = &tiringFS{FS: below, left: mostListed}
		for _, pattern := range l.manifest(root).table("workspace").texts("members") {
			add(path.Join(root, pattern))
			matches, _ := fs.Glob(below, path.Clean(pattern))
			for _, match := range matches {
				add(path.Join(root, match))
			}
		}
	}
	for i := 0; i < len(found); i++ {
		for _, dependency := range l.manifest(found[i]).pathDependencies() {
			add(path.Join(found[i], dependency))
		}
	}
	slices.Sort(found[1:])
	return found
}

// tiringFS lists only so many entries, because a pattern such as */*/*/* never ends among links that form a circle.
type tiringFS struct {
	fs.FS
	left int
}

func (t *tiringFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if t.left <= 0 {
		return nil, errTooLarge
	}
	entries, err := fs.ReadDir(t.FS, name)
	t.left -= len(entries)
	return entries, err
}

func (t *tiringFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(t.FS, name) }

// WorkspaceOf returns the root of the workspace above an absolute folder that has it as a member, or else the folder.
// It passes over a manifest that is larger than the default limit.
func WorkspaceOf(folder string) string {
	root, _ := Reader{}.WorkspaceOf(folder)
	return root
}

// WorkspaceOf is the function of that name, with a *Rejection for a file of the workspace that is over the limit.
func (r Reader) WorkspaceOf(folder string) (string, error) {
	host, dir := r.layout(os.DirFS("/")), path.Join(".", filepath.ToSlash(folder))
	root := host.workspaceRoot(dir)
	if !within(dir, root) {
		return folder, nil
	}
	read := lineage(dir)
	var members []string
	if host.manifest(root).table("workspace") != nil {
		// The search ended there.
		read, members = read[slices.Index(read, root):], host.packages(root)
	}
	for _, dir := range slices.Concat(read, members) {
		if rejection, tooLarge := errors.AsType[*Rejection](host.refuseLarge(path.Join(dir, manifestName))); tooLarge {
			return folder, rejectManifest("/%s", rejection.Detail)
		}
	}
	if !slices.Contains(members, dir) {
		return folder, nil
	}
	return filepath.Join("/", root), nil
}

// outermost lists the folders, from base down, that hold a manifest and lie in no other that does.
func (l layout) outermost(base string) (found []string, err error) {
	err = l.walkManifests(base, func(dir string) bool {
		found = append(found, dir)
		return false
	})
	return found, err
}

// walkManifests visits the folders that hold a manifest, outermost first. visit says whether to look below one.
func (l layout) walkManifests(start string, visit func(dir string) (descend bool)) error {
	return fs.WalkDir(l.files, start, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case dir != start && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case dir != start && l.has(path.Join(dir, ".cargo-checksum.json")):
			return fs.SkipDir
		case l.has(path.Join(dir, manifestName)) && !visit(dir):
			return fs.SkipDir
		}
		return nil
	})
}

// project picks the folder to build: the one named, the subject's root, or the only project below that.
func (l layout) project(base, manifestPath string) (string, error) {
	if manifestPath != "" {
		dir := path.Join(base, strings.TrimSuffix(manifestPath, manifestName))
		if !l.has(path.Join(dir, manifestName)) {
			return "", rejectManifest("there is no manifest at %s; correct the subject's manifest path", manifestPath)
		}
		return dir, nil
	}
	candidates, err := l.outermost(base)
	switch {
	case err != nil:
		return "", err
	case len(candidates) == 0:
		return "", rejectManifest("there is no %s; is this a Rust project?", manifestName)
	case len(candidates) > 1:
		const shown = 20
		return "", rejectManifest("there is no %s at the root, and %d projects below it: %s; choose one with ManifestPath",
			manifestName, len(candidates), strings.Join(candidates[:min(len(candidates), shown)], ", "))
	}
	return candidates[0], nil
}

func rejectManifest(format string, args ...any) error {
	return &Rejection{Reason: results.ReasonManifest, Detail: fmt.Sprintf(format, args...)}
}

// FindPackage returns the folder, relative to a tree, of the outermost package with that name.
func FindPackage(tree, name string) (string, error) {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return "", err
	}
	packages := layout{root.FS(), DefaultManifestSize}
	found := ""
	err = packages.walkManifests(".", func(dir string) bool {
		if packages.manifest(dir).packageTable().text("name") == name && (found == "" || len(dir) < len(found)) {
			found = dir
		}
		return true
	})
	if err = errors.Join(err, root.Close()); err == nil && found == "" {
		err = fmt.Errorf("it holds no package named %s", name)
	}
	return found, err
}
