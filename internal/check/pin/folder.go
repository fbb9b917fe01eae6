package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/cargo"
	"cratequake/internal/files/tree"
	"cratequake/internal/files/worktree"
	"cratequake/internal/home/caller"
)

// CopyFolder copies a folder into dst, and returns the folder's place in the copy. The folder, or the workspace that
// it is a member of, is copied whole. Of a git repository around that, it takes what git does not ignore: all path
// dependencies, and as many other files as a small share of the limits allows. Each repository gets a stub of its .git.
func (p *Pinner) CopyFolder(ctx context.Context, folder, dst string, options tree.Options, manifestSize int64) (base string, err error) {
	if caller.Remote != nil {
		return caller.Remote.CopySubject(ctx, folder, dst, options, manifestSize)
	}
	folder, err = filepath.EvalSymlinks(folder)
	if err != nil {
		return "", fmt.Errorf("the folder cannot be read: %w", err)
	}
	if options.Log == nil {
		options.Log = func(string) {}
	}
	options.Exclude = p.ownFolders()
	manifests := cargo.Reader{ManifestSize: manifestSize, Cancel: ctx.Done()}
	root, err := manifests.WorkspaceOf(folder)
	if err != nil {
		return "", err
	}
	if root != folder {
		options.Log("the folder is built within the workspace at " + root)
	}
	top := root
	outer, inRepository := worktree.Find(root)
	inRepository = inRepository && !liesInCache(root, outer.Top, options.Exclude)
	if inRepository && outer.Top != root {
		top = outer.Top
		options.Log("the folder is built within the git repository at " + top)
		options.Select = selectAround(ctx, outer, root, manifests, options).includes
	}
	if err := tree.CopyFolder(ctx, top, dst, options); err != nil {
		return "", err
	}
	if inRepository {
		if err := writeStub(ctx, outer, top, dst, options.Log); err != nil {
			return "", err
		}
	}
	// A member of a workspace may be a repository of its own.
	if inner, found := worktree.Find(folder); found && inner != outer {
		if err := writeStub(ctx, inner, top, dst, options.Log); err != nil {
			return "", err
		}
	}
	return filepath.Rel(top, folder)
}

// ownFolders are never copied, also where the user keeps them inside a subject.
func (p *Pinner) ownFolders() []string { return []string{p.Dirs.Data, p.Dirs.Cache} }

// writeStub goes on without a repository that cannot be read, since few builds ask for it.
func writeStub(ctx context.Context, repository worktree.Worktree, top, dst string, log func(string)) error {
	at, _ := relative(top, repository.Top)
	err := repository.WriteStub(ctx, dst, at)
	if errors.Is(err, worktree.ErrUnreadable) {
		log("left out .git: " + err.Error())
		return nil
	}
	return err
}

func relative(top, name string) (_ string, inside bool) {
	name, err := filepath.Rel(top, name)
	return name, err == nil && filepath.IsLocal(name)
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// selection is what to copy of a repository. Names are relative to its top.
type selection struct {
	top string
	git *worktree.Files
	// own is the subject's folder or workspace, and needed are the folders and manifests that cargo reads outside it.
	own    string
	needed []string
	// others has the further files and folders that fit.
	others map[string]bool
}

func selectAround(ctx context.Context, repository worktree.Worktree, root string, manifests cargo.Reader, options tree.Options) *selection {
	s := &selection{top: repository.Top, git: repository.Files(ctx), others: map[string]bool{}}
	s.own, _ = relative(s.top, root)
	needed, rivals := manifests.Surroundings(root)
	for _, name := range needed {
		if name, inside := relative(s.top, name); inside {
			s.needed = append(s.needed, name)
		}
	}
	if !s.addOthers(ctx, options) {
		options.Log(fmt.Sprintf("left out some of the repository's other files, which get 1/%d of --max-source-size and --max-source-files", othersShare))
	}
	// Cargo refuses a package below a workspace that does not list it, so such a package is built alone.
	for _, name := range rivals {
		name, _ = relative(s.top, name)
		delete(s.others, name)
	}
	return s
}

func (s *selection) includes(name string, isDir bool) bool {
	if within(name, s.own) || within(s.own, name) || s.others[name] {
		return true
	}
	isNeeded := slices.ContainsFunc(s.needed, func(needed string) bool { return within(name, needed) || within(needed, name) })
	return isNeeded && !s.git.Ignored(name, isDir)
}

// othersShare keeps a large repository from slowing down the builds of a small folder in it.
const othersShare = 32

// addOthers takes files outside the subject, the nearest first, and tells whether all of them fit.
func (s *selection) addOthers(ctx context.Context, options tree.Options) (complete bool) {
	entries := cmp.Or(options.MaxFiles, tree.DefaultMaxFiles) / othersShare
	bytes := cmp.Or(options.MaxBytes, tree.DefaultMaxBytes) / othersShare
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	home, holdsHome := relative(s.top, home)
	var queue []string
	for dir := s.own; dir != "."; {
		dir = path.Dir(dir)
		queue = append(queue, dir)
	}
	complete = true
	for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		listing, _ := os.ReadDir(filepath.Join(s.top, queue[0]))
		for _, entry := range listing {
			name := path.Join(queue[0], entry.Name())
			if within(s.own, name) || holdsHome && s.isPrivate(name, home) || s.git.Ignored(name, entry.IsDir()) {
				continue
			}
			if entry.Name() == ".git" || entry.IsDir() && isCache(filepath.Join(s.top, name), options.Exclude) {
				continue
			}
			info, err := entry.Info()
			switch {
			case err != nil:
				continue
			case entries == 0:
				return false
			case entry.IsDir():
				queue = append(queue, name)
			case info.Size() > bytes:
				complete = false
				continue
			default:
				bytes -= info.Size()
			}
			entries--
			s.others[name] = true
		}
	}
	return complete
}

// isCache tells whether a folder is one that is never copied: cargo's output, or cratequake's own.
func isCache(dir string, excluded []string) bool {
	return tree.IsBuildFolder(dir) || slices.Contains(excluded, dir)
}

// liesInCache tells whether a copy from top would leave out the folder, as it does target/package/NAME.
func liesInCache(folder, top string, excluded []string) bool {
	for dir := folder; dir != top; dir = filepath.Dir(dir) {
		if isCache(dir, excluded) || filepath.Base(dir) == ".git" {
			return true
		}
	}
	return false
}

// isPrivate guards a home folder that is a repository. Its owner seldom tells git to ignore the rest, and keeps keys there.
func (s *selection) isPrivate(name, home string) bool {
	return !s.git.Tracked(name) || path.Dir(name) == home && strings.HasPrefix(path.Base(name), ".")
}
