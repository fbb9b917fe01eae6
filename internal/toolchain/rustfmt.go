package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// rustfmtPrograms are pinned because build scripts run them on the code that they generate.
var rustfmtPrograms = []string{"bin/rustfmt", "bin/cargo-fmt"}

var errRustfmtBroken = errors.New("its rustfmt does not run")

// HasRustfmt tells whether builds on this toolchain can run rustfmt.
func (t Resolved) HasRustfmt() bool { return exists(filepath.Join(t.Dir, "bin/rustfmt")) }

// WithoutRustfmt returns a pinned copy of a toolchain that lacks rustfmt and is otherwise the same.
func (m *Manager) WithoutRustfmt(ctx context.Context, t Resolved) (Resolved, error) {
	t.Needs.Rustfmt = false
	from := source{layers: []string{t.Dir}, rustc: version{Host: t.Host}, released: true, hidden: rustfmtPrograms}
	pin, err := m.pin(ctx, from, t.Needs)
	if err != nil {
		return Resolved{}, err
	}
	t.ID, t.Dir = pin.ID, m.snapshotDir(pin.ID)
	return t, nil
}

// downloadRustfmt adds rustfmt to a downloaded toolchain. Few builds run it, so the toolchain is used without it
// where it cannot be had.
func (m *Manager) downloadRustfmt(ctx context.Context, from *source) error {
	part := component{"rustfmt", HostTriple()}
	err := m.addComponents(ctx, from, []component{part})
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrUnavailable):
		// An empty folder beside the other components keeps the server from being asked again.
		return os.MkdirAll(filepath.Join(filepath.Dir(from.layers[0]), part.String()), 0o755)
	}
	m.notice("continuing without rustfmt: %v", err)
	return nil
}

// pinWorkingParts pins a source, without its rustfmt if that does not run.
func (m *Manager) pinWorkingParts(ctx context.Context, from source, needs Needs) (snapshot, error) {
	pin, err := m.pin(ctx, from, needs)
	if !errors.Is(err, errRustfmtBroken) {
		return pin, err
	}
	m.notice("the rustfmt of %s does not run, so it is left out", from.pinned)
	from.hidden = rustfmtPrograms
	return m.pin(ctx, from, needs)
}

// tryRustfmt runs the rustfmt in a toolchain's folder, if there is one.
func tryRustfmt(ctx context.Context, dir string) error {
	program := filepath.Join(dir, "bin/rustfmt")
	if !exists(program) {
		return nil
	}
	_, err := runOnHost(ctx, program, "--version")
	if err != nil && ctx.Err() == nil {
		return errRustfmtBroken
	}
	return err
}
