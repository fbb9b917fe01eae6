package planner

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"cratequake/cargo"
	"cratequake/gitrepo"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/fault"
	"cratequake/internal/home/caller"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/results"
)

// Survey finds the subjects' lockfiles before they are built. It reads a folder's, and uses each source below that is set.
type Survey struct {
	// Store has the experiments named in Earlier, whose lockfiles are taken first.
	Store   *results.Store
	Earlier []string
	// Crates and Mirrors fetch subjects, which the builds then find in the caches.
	Crates  func() (*registry.Client, error)
	Mirrors *gitrepo.Mirrors
	// Named lists what a crate without a lockfile depends on.
	Named func(crate string) []string
	// Exact is for machines that must agree. It fetches only crates with a version, which never change, and fails if it cannot.
	Exact bool
}

// Step is a subject in its planned place.
type Step struct {
	Entry results.Entry
	Uses  diskbudget.Uses
}

const (
	largestLockfile = 8 << 20
	// patience bounds the fetching for one plan, since no core works meanwhile.
	patience = 2 * time.Minute
	// typicalUnits is the space that one real project's compiled dependencies take.
	typicalUnits = 250 << 20
)

// WorthFetching tells whether a list may outgrow a store. If not, every order compiles the same.
func WorthFetching(subjects int, cacheSize int64) bool {
	return cacheSize > 0 && int64(subjects) > cacheSize/typicalUnits
}

// LatestOthers names the experiments that are likeliest to have lockfiles for this one.
func LatestOthers(ctx context.Context, store *results.Store, name string, first ...string) ([]string, error) {
	const most = 2
	names := slices.DeleteFunc(first, func(name string) bool { return name == "" })
	all, err := store.Experiments(ctx)
	for _, other := range slices.Backward(all) {
		if other.Name != name && !other.Temporary && !other.Imported && len(names) < most && !slices.Contains(names, other.Name) {
			names = append(names, other.Name)
		}
	}
	return names, err
}

// Plan arranges subjects, the first of which gets the given position. One that cannot be read is planned as unknown.
func (s Survey) Plan(ctx context.Context, entries []results.Entry, first int) []Step {
	packages, _ := s.Packages(ctx, entries)
	order, ordered := Order(packages), make([][]string, len(entries))
	for n, i := range order {
		ordered[n] = packages[i]
	}
	steps := make([]Step, len(entries))
	for n, uses := range Uses(ordered, first) {
		steps[n] = Step{entries[order[n]], uses}
	}
	return steps
}

// Packages lists each subject's downloads as "NAME VERSION". One that cannot be fetched has none, unless Exact is set.
func (s Survey) Packages(ctx context.Context, entries []results.Entry) ([][]string, error) {
	readers, fetching := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	if !s.Exact {
		var cancel func()
		fetching, cancel = context.WithTimeout(fetching, patience)
		defer cancel()
	}
	packages := make([][]string, len(entries))
	for i, entry := range entries {
		readers.Go(func() error {
			var listed subject.Subject
			if err := json.Unmarshal(entry.Spec, &listed); err != nil || listed.Options.Skip {
				return err
			}
			lockfile, err := s.known(ctx, entry, listed), error(nil)
			if len(lockfile) == 0 && fetching.Err() == nil {
				lockfile, err = s.fetch(fetching, entry, listed)
			}
			packages[i] = downloads(lockfile)
			if len(lockfile) == 0 && s.Named != nil && listed.Kind == subject.Crate {
				packages[i] = s.Named(listed.Name)
			}
			if s.Exact && (fault.IsTransient(err) || fault.IsShortage(err)) {
				return err
			}
			return nil
		})
	}
	return packages, cmp.Or(readers.Wait(), ctx.Err())
}

func downloads(lockfile []byte) (packages []string) {
	for _, locked := range cargo.Packages(lockfile) {
		if locked.Source != "" {
			// Thousands of subjects name the same ones.
			packages = append(packages, unique.Make(locked.Name+" "+locked.Version).Value())
		}
	}
	return packages
}

func lockfileName(listed subject.Subject) string {
	return path.Join(strings.TrimSuffix(listed.Options.ManifestPath, "Cargo.toml"), "Cargo.lock")
}

// known finds a lockfile that needs no fetching.
func (s Survey) known(ctx context.Context, entry results.Entry, listed subject.Subject) (lockfile []byte) {
	if listed.Kind == subject.Folder {
		file := filepath.Join(listed.Path, lockfileName(listed))
		caller.Bring(file)
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() && info.Size() <= largestLockfile {
			lockfile, _ = os.ReadFile(file)
		}
	}
	for i := 0; len(lockfile) == 0 && i < len(s.Earlier); i++ {
		record, _ := s.Store.Record(ctx, s.Earlier[i], entry.Subject)
		lockfile = record.Lockfile
	}
	return lockfile
}

func (s Survey) fetch(ctx context.Context, entry results.Entry, listed subject.Subject) ([]byte, error) {
	switch version := cmp.Or(entry.Revision, listed.Version); {
	case listed.Kind == subject.Repository && s.Mirrors != nil:
		return s.Mirrors.ReadFile(ctx, listed.URL, cmp.Or(entry.Revision, listed.Ref), lockfileName(listed), largestLockfile)
	case listed.Kind == subject.Crate && s.Crates != nil && (version != "" || !s.Exact):
		crates, err := s.Crates()
		if err != nil {
			return nil, err
		}
		return lockfileOfCrate(ctx, crates, listed.Name, version)
	}
	return nil, nil
}

func lockfileOfCrate(ctx context.Context, crates *registry.Client, name, version string) ([]byte, error) {
	release, err := crates.Resolve(ctx, name, version)
	if err != nil {
		return nil, err
	}
	archive, err := crates.Download(ctx, release)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(archive)
	if err != nil {
		return nil, fault.Transient(err)
	}
	defer func() { _ = file.Close() }()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	// Cargo packs the files in the order of their names, so the lockfile is near the front.
	files := tar.NewReader(io.LimitReader(unpacked, 4*largestLockfile))
	for {
		header, err := files.Next()
		if err != nil {
			return nil, err
		}
		if _, within, _ := strings.Cut(header.Name, "/"); within == "Cargo.lock" {
			return io.ReadAll(io.LimitReader(files, largestLockfile))
		}
	}
}
