package toolchain

import (
	"context"
	"fmt"
	"path/filepath"
)

// Folder finds the intact copy of a toolchain by its ID.
func (m *Manager) Folder(ctx context.Context, id string) (dir string, found bool) {
	if _, ok := m.intactSnapshot(ctx, id); !ok {
		return "", false
	}
	return m.snapshotDir(id), true
}

// Adopt keeps a toolchain that another machine pinned. unpack is called, unless it is here already, to fill a new folder.
func (m *Manager) Adopt(ctx context.Context, id string, unpack func(dir string) error) error {
	if !validID.MatchString(id) {
		return fmt.Errorf("%q is no toolchain's ID", id)
	}
	unlock, err := m.lock(ctx, "adopt-"+id)
	if err != nil {
		return err
	}
	defer unlock()
	if _, found := m.Folder(ctx, id); found {
		return nil
	}
	staging, discard, err := m.stage()
	if err != nil {
		return err
	}
	defer discard()
	arrived, placed := filepath.Join(staging, "arrived"), filepath.Join(staging, "placed")
	if err := unpack(arrived); err != nil {
		return err
	}
	files, err := listFolder(arrived)
	if err != nil {
		return err
	}
	var made snapshot
	if made.ID, err = gather(ctx, files, placed, true); err != nil {
		return err
	}
	if made.ID != id {
		return fmt.Errorf("the toolchain %s arrived with different contents than expected", id)
	}
	return m.keep(ctx, &made, placed, Needs{})
}
