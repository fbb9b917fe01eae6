package submitter

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/subject"
	"cratequake/results"
)

// dependencyKey is four MinHashes of a set of dependencies. The more two sets share, the longer their common prefix
// is likely to be, so sorting by it brings them together. It is zero for none.
func dependencyKey(dependencies []string) (key uint64) {
	if len(dependencies) == 0 {
		return 0
	}
	least := [4]uint16{math.MaxUint16, math.MaxUint16, math.MaxUint16, math.MaxUint16}
	for _, name := range dependencies {
		sum := sha256.Sum256([]byte(name))
		for i := range least {
			least[i] = min(least[i], binary.BigEndian.Uint16(sum[2*i:]))
		}
	}
	for _, part := range least {
		key = key<<16 | uint64(part)
	}
	return key
}

// dependenciesOf tells what is known of a subject's dependencies without fetching it.
func (s *submitter) dependenciesOf(ctx context.Context, job check.Job) (names []string) {
	lockfile := job.Lockfile
	switch {
	case lockfile != nil:
	case job.Subject.Kind == subject.Crate:
		return s.Dependencies(job.Subject.Name)
	case job.Subject.Kind == subject.Folder:
		lockfile = readLockfile(job.Subject.Path)
	}
	for i := 0; len(lockfile) == 0 && i < len(s.earlier); i++ {
		record, _ := s.Store.Record(ctx, s.earlier[i], job.Subject.String())
		lockfile = record.Lockfile
	}
	for _, locked := range cargo.Packages(lockfile) {
		if locked.Source != "" {
			names = append(names, locked.Name)
		}
	}
	return names
}

// readLockfile passes over what is no plain file of a likely size.
func readLockfile(folder string) (text []byte) {
	path := filepath.Join(folder, "Cargo.lock")
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() <= 8<<20 {
		text, _ = os.ReadFile(path)
	}
	return text
}

func latestOthers(ctx context.Context, store *results.Store, name string) (names []string, err error) {
	const most = 2
	all, err := store.Experiments(ctx)
	for _, other := range slices.Backward(all) {
		if other.Name != name && !other.Temporary && !other.Imported && len(names) < most {
			names = append(names, other.Name)
		}
	}
	return names, err
}
