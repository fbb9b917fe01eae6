package fleet

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"cratequake/internal/fault"
)

// archive is the coordinator's copy of a submitted parcel, from which a lost object store is filled again.
func (h *hub) archive(p parcel) string { return filepath.Join(h.archives(), string(p)) }

func (h *hub) archives() string { return filepath.Join(fleetDir(h.dirs), "archives") }

func (h *hub) has(ctx context.Context, p parcel) bool {
	if touch(h.archive(p)) {
		return true
	}
	_, found := p.find(ctx, h.dirs)
	return found
}

// provide sees to it that a parcel is in the object store. One of the coordinator's own home is put there only
// now, because workers under that home never ask.
func (h *hub) provide(ctx context.Context, _ string, p parcel) (nothing, error) {
	if !h.needed()[p] {
		return nothing{}, fault.Input("no running experiment uses %s", p)
	}
	return nothing{}, h.slowWork(string(p), func() error {
		if whole, err := h.link.hasObject(ctx, string(p)); whole || err != nil {
			return err
		}
		if archive, err := os.Open(h.archive(p)); err == nil {
			defer func() { _ = archive.Close() }()
			return h.link.putObject(ctx, string(p), contentsOf(archive))
		}
		dir, found := p.find(ctx, h.dirs)
		if !found {
			return fault.Input("the coordinator's copy of %s is gone; cancel the experiment and run the same command again", p)
		}
		return h.link.putObject(ctx, string(p), archiveOf(dir))
	})
}

func (h *hub) needed() map[parcel]bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	needed := map[parcel]bool{}
	for _, r := range h.runs {
		if r.State == runRunning {
			for _, p := range slices.Concat(r.Brief.Parcels, r.Folders) {
				needed[p] = true
			}
		}
	}
	return needed
}

func (h *hub) pruneParcels(ctx context.Context) {
	for p := range h.needed() {
		h.has(ctx, p)
	}
	prune(foldersDir(h.dirs))
	for _, name := range prune(h.archives()) {
		h.deleteObject(ctx, name)
	}
}

// deleteObject may fail, since every object expires.
func (h *hub) deleteObject(ctx context.Context, name string) {
	if bucket, err := h.link.js.ObjectStore(ctx, objectBucket); err == nil {
		_ = bucket.Delete(ctx, name)
	}
}
