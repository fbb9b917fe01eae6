// Package diskbudget keeps a home's caches within a size, by evicting what is not in use: first what a run's plan does not
// need, from the least recently used on, then its downloads, and then the compiled units that it needs last.
package diskbudget

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cratequake/internal/cache/buildcache"
	"cratequake/internal/files/disk"
	"cratequake/internal/home"
)

// Budget watches one home. Goroutines share one Budget; processes each have their own.
type Budget struct {
	Dirs home.Dirs

	// downloading lets a waiting eviction in ahead of new downloads, which a file lock alone does not.
	downloading sync.RWMutex
	scanning    sync.Mutex
}

// Usage is one kind of cache, after an eviction.
type Usage struct {
	Kind  string `json:"kind"`
	Bytes int64  `json:"bytes"`
	Freed int64  `json:"freed"`
}

// fileLock keeps downloads and evictions apart across processes. take is the shared or the exclusive way to lock.
func (b *Budget) fileLock(take func(*flock.Flock) error) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(b.Dirs.Cache, "downloads.lock"))
	return lock, cmp.Or(os.MkdirAll(b.Dirs.Cache, 0o755), take(lock))
}

// Downloading runs work while no download can be evicted. What must outlast it needs a Lease.
func (b *Budget) Downloading(work func() error) error {
	b.downloading.RLock()
	defer b.downloading.RUnlock()
	lock, err := b.fileLock((*flock.Flock).RLock)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return work()
}

// Shrink evicts until the caches take at most limit bytes, or all that is left is in use.
func (b *Budget) Shrink(limit int64) ([]Usage, error) {
	entries := b.entries()
	return b.evict(entries, totalOf(entries)-limit, nil)
}

func totalOf(entries []entry) (total int64) {
	for _, e := range entries {
		total += e.size
	}
	return total
}

func (b *Budget) evict(entries []entry, excess int64, needed Needed) (usage []Usage, err error) {
	var leased leases
	if excess > 0 {
		b.downloading.Lock()
		defer b.downloading.Unlock()
		lock, lockErr := b.fileLock((*flock.Flock).Lock)
		if lockErr != nil {
			return nil, lockErr
		}
		defer func() { err = errors.Join(err, lock.Close()) }()
		leased = b.leases()
	}
	for _, kind := range kinds {
		usage = append(usage, Usage{Kind: kind})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(needed.Rank(a.lease), needed.Rank(b.lease)), a.used.Compare(b.used))
	})
	for _, e := range entries {
		counted := &usage[slices.Index(kinds, e.kind)]
		if excess > 0 && !leased[e.lease] && e.remove() {
			excess, counted.Freed = excess-e.size, counted.Freed+e.size
		} else {
			counted.Bytes += e.size
		}
	}
	return usage, nil
}

// scan is what the last measurement found. It is kept on disk, so that short runs need not each measure.
type scan struct {
	At    time.Time
	Took  time.Duration
	Total int64
}

// Keep is Shrink for use during a run. It also yields to a disk that is filling up, and it measures only as often
// as is cheap: at most a twentieth of the time, and far less while the caches are well within the limit.
// The last call of a run measures in any case unless they are.
//
// What the subjects in progress have leased are working files, and do not count against the limit. They cannot be evicted,
// so one big subject would otherwise push out everything else.
func (b *Budget) Keep(limit int64, last bool, needed func() Needed) error {
	if !b.scanning.TryLock() {
		return nil
	}
	defer b.scanning.Unlock()
	const key = "cache size"
	scans := buildcache.Cache[string, scan]{Dir: b.Dirs.Probes()}
	before, _ := scans.Get(key)
	pause := 1000 * before.Took
	if before.Total > b.affordable(limit, before.Total)/2 {
		if pause = 20 * before.Took; last {
			pause = 0
		}
	}
	if since := time.Since(before.At); since >= 0 && since < pause {
		return nil
	}
	began := time.Now()
	entries := b.entries()
	total, took := totalOf(entries), time.Since(began)
	_ = scans.Put(key, scan{time.Now(), took, total})
	room := limit
	if total > limit {
		room += b.leases().size(entries)
	}
	if room = b.affordable(room, total); total <= room {
		return nil
	}
	// Going a little further spares the next subject another eviction.
	_, err := b.evict(entries, total-room+min(limit, room)/10, needed())
	return err
}

// affordable lowers the limit where builds would otherwise find the disk full.
func (b *Budget) affordable(limit, total int64) int64 {
	space, _ := disk.Of(b.Dirs.Cache)
	if space.Size == 0 {
		return limit
	}
	reserve := min(space.Size/4, 10<<30)
	return max(min(limit, total+space.Available-reserve), 0)
}
