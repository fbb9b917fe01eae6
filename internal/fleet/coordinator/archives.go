package coordinator

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/fleet/wire"
)

// archive is the coordinator's copy of a submitted bundle, from which a lost object store is filled again.
func (c *coordinator) archive(bundle wire.Bundle) string {
	return filepath.Join(c.archives(), string(bundle))
}

func (c *coordinator) archives() string { return filepath.Join(wire.Dir(c.dirs), "archives") }

func (c *coordinator) has(ctx context.Context, bundle wire.Bundle) bool {
	if wire.Touch(c.archive(bundle)) {
		return true
	}
	_, found := bundle.Find(ctx, c.dirs)
	return found
}

// provide sees to it that a bundle is in the object store. One of the coordinator's own home is put there only
// now, because workers under that home never ask.
func (c *coordinator) provide(ctx context.Context, _ string, bundle wire.Bundle) (wire.Empty, error) {
	if !c.needed()[bundle] {
		return wire.Empty{}, fault.Input("no running experiment uses %s", bundle)
	}
	return wire.Empty{}, c.slowWork(string(bundle), func() error {
		if whole, err := c.link.HasObject(ctx, string(bundle)); whole || err != nil {
			return err
		}
		if archive := c.archive(bundle); wire.Touch(archive) {
			return c.link.PutObject(ctx, string(bundle), func(to io.Writer) error { return fileio.CopyTo(to, archive) })
		}
		dir, found := bundle.Find(ctx, c.dirs)
		if !found {
			return fault.Input("the coordinator's copy of %s is gone; cancel the experiment and run the same command again", bundle)
		}
		return c.link.PutObject(ctx, string(bundle), wire.ArchiveOf(dir))
	})
}

func (c *coordinator) needed() map[wire.Bundle]bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	needed := map[wire.Bundle]bool{}
	for _, r := range c.runs {
		if r.State == wire.RunRunning {
			for _, bundle := range slices.Concat(r.Spec.Bundles, r.Folders) {
				needed[bundle] = true
			}
		}
	}
	return needed
}

func (c *coordinator) pruneBundles(ctx context.Context) {
	for bundle := range c.needed() {
		c.has(ctx, bundle)
	}
	wire.Prune(wire.FoldersDir(c.dirs))
	for _, name := range wire.Prune(c.archives()) {
		// This may fail, since every object expires.
		_ = c.link.DeleteObject(ctx, name)
	}
}
