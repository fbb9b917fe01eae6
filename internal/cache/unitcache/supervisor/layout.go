//go:build linux

package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"cratequake/internal/cache/unitcache/confine"
	"cratequake/internal/cache/unitcache/wrapper"
	"cratequake/internal/files/tree"
)

// privatePath holds a folder for each unit. It is inside the target folder so that files can be moved there.
const privatePath = targetPath + "/.cratequake"

// basePolicy closes all that differs from one subject to the next.
func basePolicy() confine.Policy {
	return confine.Policy{
		Guarded:  []string{"/work", "/tmp", "/patches", "/vendor", homePath, wrapper.Root},
		Writable: []string{"/work", "/tmp", "/dev/shm", "/dev/mqueue"},
		Secret:   []string{subjectPath, "/work/.cargo", "/patches", "/vendor"},
	}
}

func inTarget(path string) bool {
	return path == filepath.Clean(path) && strings.HasPrefix(path, targetPath+"/") && !strings.HasPrefix(path, privatePath)
}

// empty removes what is in a folder, even what a unit has made read-only.
func empty(dir string) error {
	_ = os.Chmod(dir, 0o755)
	found, err := os.ReadDir(dir)
	for _, child := range found {
		err = errors.Join(err, tree.Remove(filepath.Join(dir, child.Name())))
	}
	return err
}

func isEmpty(dir string) bool {
	found, err := os.ReadDir(dir)
	return err == nil && len(found) == 0
}

// source is a folder of downloaded code.
type source struct {
	dir string
	// contents is a checksum or a commit.
	contents string
}

// unpackedAt says when cargo finished unpacking each source, or 0. A missing file must not pass for an error in the code.
func unpackedAt(sources []source) []int64 {
	times := make([]int64, len(sources))
	for i, source := range sources {
		if marker, err := os.Stat(filepath.Join(source.dir, ".cargo-ok")); err == nil {
			times[i] = marker.ModTime().UnixNano()
		}
	}
	return times
}

// sources maps NAME-VERSION to its checksums, and lists the locked commits.
type sources struct {
	checksums map[string]string
	commits   []string
}

func newSources(packages []Package) sources {
	s := sources{checksums: map[string]string{}}
	for _, p := range packages {
		if _, commit, found := strings.Cut(p.Source, "#"); found && strings.HasPrefix(p.Source, "git+") {
			s.commits = append(s.commits, commit)
		} else if p.Checksum != "" {
			// Two registries can have the same name and version. The folder, which is in the key too, tells them apart.
			s.checksums[p.Name+"-"+p.Version] += p.Checksum
		}
	}
	return s
}

// holding finds the locked download in which a path lies.
func (s sources) holding(path string) (source, bool) {
	// The parts are "", cargo-home, registry, src, the registry and NAME-VERSION; or git, checkouts, the repository and a short commit.
	const depth = 6
	parts := strings.SplitN(filepath.Clean(path), "/", depth+1)
	if len(parts) < depth {
		return source{}, false
	}
	found, name := source{dir: strings.Join(parts[:depth], "/")}, parts[depth-1]
	switch strings.Join(parts[:4], "/") {
	case RegistryPath + "/src":
		found.contents = s.checksums[name]
	case GitPath + "/checkouts":
		// Two commits can share a short name, so the checkout must be at the locked one.
		head := checkedOut(found.dir)
		for _, commit := range s.commits {
			if commit == head {
				found.contents = commit
			}
		}
	}
	return found, found.contents != ""
}

// checkedOut returns the commit that a checkout is at, or nothing.
func checkedOut(dir string) string {
	head, _ := os.ReadFile(filepath.Join(dir, ".git", "HEAD"))
	if ref, symbolic := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "); symbolic {
		head, _ = os.ReadFile(filepath.Join(dir, ".git", ref))
	}
	return strings.TrimSpace(string(head))
}
