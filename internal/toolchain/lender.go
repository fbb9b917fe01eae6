package toolchain

import (
	"context"
	"path/filepath"
	"slices"
)

// lender is a toolchain whose cargo serves a compiler that has none.
type lender struct {
	name  string
	from  *source
	cargo version
}

// findLender picks the newest cargo that is not newer than the compiler, because a newer
// one passes flags that the compiler does not know. Failing that, it picks the nearest.
func (m *Manager) findLender(ctx context.Context, borrower source) (lender, error) {
	known, err := m.known()
	if err != nil {
		return lender{}, err
	}
	// A checkout keeps the beta that bootstraps it beside its stage1.
	if dir, err := filepath.EvalSymlinks(borrower.folder); err == nil {
		stage0 := filepath.Join(filepath.Dir(dir), "stage0")
		known = append(known, knownSource{Entry{Name: stage0}, source{layers: []string{stage0}}})
	}
	var lenders []lender
	for _, candidate := range known {
		if candidate.Origin != Downloaded {
			files, err := readable(ctx, candidate.from.layers[0])
			if err != nil {
				continue
			}
			candidate.from.layers = []string{files}
		}
		if !candidate.from.has("bin/cargo") || !candidate.from.has("lib/rustlib") {
			continue
		}
		if cargo, err := askVersion(ctx, candidate.from.path("bin/cargo")); err == nil {
			lenders = append(lenders, lender{candidate.Name, &candidate.from, cargo})
		}
	}
	if len(lenders) == 0 {
		return m.downloadLender(ctx, borrower.rustc)
	}
	slices.SortStableFunc(lenders, func(a, b lender) int { return b.cargo.number().Compare(a.cargo.number()) })
	for _, candidate := range lenders {
		if candidate.cargo.number().Minor() <= borrower.rustc.number().Minor() {
			return candidate, nil
		}
	}
	return lenders[len(lenders)-1], nil
}

func (m *Manager) downloadLender(ctx context.Context, rustc version) (lender, error) {
	name := "nightly"
	if rustc.channel() == "stable" {
		name = rustc.Release
	}
	from, err := m.download(ctx, Spec{Name: name})
	if err != nil {
		return lender{}, err
	}
	cargo, err := askVersion(ctx, from.path("bin/cargo"))
	return lender{from.pinned, &from, cargo}, err
}

// NewestCargo pins the newest stable toolchain that is already on this machine. It downloads nothing.
func (m *Manager) NewestCargo(ctx context.Context) (Resolved, bool, error) {
	known, err := m.known()
	if err != nil {
		return Resolved{}, false, err
	}
	var newest knownSource
	for _, candidate := range known {
		from, err := candidate.open(ctx)
		if err != nil || from.rustc.channel() != "stable" || !from.has("bin/cargo") || !isELF(from.path("bin/rustc")) {
			continue
		}
		if newest.Name == "" || from.rustc.number().GreaterThan(newest.from.rustc.number()) {
			newest = knownSource{candidate.Entry, from}
		}
	}
	if newest.Name == "" || ctx.Err() != nil {
		return Resolved{}, false, ctx.Err()
	}
	found, err := m.resolve(ctx, Spec{Text: newest.Name, Name: newest.Name}, Needs{},
		func(context.Context, Spec) (source, error) { return newest.from, nil })
	return found, err == nil, err
}
