package check

import (
	"context"
	"errors"
	"math"

	"cratequake/cargo"
	"cratequake/internal/files/tree"
	"cratequake/internal/toolchain"
	"cratequake/sandbox"
)

// FolderCopy is a folder subject as CopyFolder took it.
type FolderCopy struct {
	// Dir holds the copy, and Base is the subject's own folder within it.
	Dir, Base string
	// Problem says why there is no copy.
	Problem string
}

// CopyFolder takes of a folder subject what a trial would, and returns the folder's place in the copy. It needs no engine.
func (m *Machine) CopyFolder(ctx context.Context, folder, to string, tuning Tuning) (base string, err error) {
	return m.copyFolder(ctx, folder, to, tree.Options{MaxBytes: tuning.SourceBytes, MaxFiles: tuning.SourceFiles})
}

func (t *Trial) takeFolder(ctx context.Context, options tree.Options) (err error) {
	switch copied := t.job.Copy; {
	case copied == nil:
		t.base, err = t.checker.copyFolder(ctx, t.job.Subject.Path, t.Tree(), options)
		return err
	case copied.Problem != "":
		return errors.New(copied.Problem)
	default:
		t.base = copied.Base
		return tree.Clone(ctx, copied.Dir, t.Tree())
	}
}

// Resolver finds the cargo that this machine would borrow to choose dependencies, if the sides need one. It needs no engine.
func (m *Machine) Resolver(ctx context.Context, settings Settings) (toolchain.Toolchain, bool) {
	if m.resolverFor(ctx, m.forCargo(settings.Start), m.forCargo(settings.End)) == nil {
		return toolchain.Toolchain{}, false
	}
	newest, found, _ := m.Toolchains.NewestCargo(ctx)
	return newest, found
}

// UseResolver sets the cargo that chooses dependencies, so that all machines of a fleet choose alike. With none, it is the newer side's.
func (c *Checker) UseResolver(resolver *toolchain.Toolchain) {
	var converted *cargo.Toolchain
	if resolver != nil {
		converted = new(c.forCargo(Side{Toolchain: *resolver}))
	}
	c.resolver = func() *cargo.Toolchain { return converted }
}

// NewSlots makes slots for several checkers to share. With no number of jobs, the limits decide it.
func (m *Machine) NewSlots(jobs int, limits sandbox.Limits) *Slots {
	slots := newSlots(jobs, m.Engine, limits)
	// A fleet's work has no last subjects.
	slots.Remaining.Store(math.MaxInt64)
	return slots
}
