// Package toolchain finds or downloads Rust compilers and pins each as a folder that never changes.
package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/fault"
)

// ErrUnavailable is wrapped when the server answers that a toolchain or one of its parts
// does not exist or has expired. A server that cannot be reached gives a fault.Transient instead.
var ErrUnavailable = errors.New("not available")

// Resolved is a pinned compiler with the settings of its suffixes.
type Resolved struct {
	// Name is the text as typed, with suffixes.
	Name string `json:"name"`
	// Pinned names the same compiler later or elsewhere (1.80.1, nightly-DATE, try#SHA), else it is the folder.
	Pinned string `json:"pinned"`
	// ID is a digest of everything in Dir. Suffixes are not part of it.
	ID string `json:"id"`
	// Dir is self-contained, world-readable and free of symlinks. It holds bin/rustc, bin/cargo,
	// bin/rustdoc where the compiler has one, and what Needs asked for.
	Dir string `json:"dir"`
	// Source is the folder that Dir was taken from; it is empty for a download.
	Source string `json:"source,omitempty"`
	// Needs is what it was resolved for.
	Needs Needs `json:"needs,omitzero"`

	Version      string `json:"version"`           // the first line of rustc -vV
	Verbose      string `json:"verbose,omitempty"` // all its lines
	Release      string `json:"release"`           // 1.80.1, 1.97.0-nightly
	Host         string `json:"host"`              // a target triple
	CargoRelease string `json:"cargo_release"`     // as Release, for cargo
	// BorrowedCargo names the toolchain that lent its cargo to a compiler without one.
	BorrowedCargo string `json:"borrowed_cargo,omitempty"`

	RustFlags    string      `json:"rustflags,omitempty"`
	RustdocFlags string      `json:"rustdocflags,omitempty"`
	CargoFlags   string      `json:"cargoflags,omitempty"`
	Target       string      `json:"target,omitempty"`
	Patches      []PatchSpec `json:"patches,omitempty"`
}

// Needs lists what builds will use beside rustc, cargo and the host's standard library.
// Resolve adds what the suffixes imply. Other parts are left out even where they are installed,
// so that they cannot make the two sides differ.
type Needs struct {
	Clippy    bool     `json:"clippy,omitempty"`
	Rustdoc   bool     `json:"rustdoc,omitempty"`
	StdSource bool     `json:"std_source,omitempty"` // rust-src, for -Zbuild-std
	Targets   []string `json:"targets,omitempty"`
	// Rustfmt is pinned where the toolchain has one, and its absence is no error.
	Rustfmt bool `json:"rustfmt,omitempty"`
}

func (n Needs) union(other Needs) Needs {
	targets := slices.DeleteFunc(slices.Concat(n.Targets, other.Targets), func(t string) bool { return t == "" })
	slices.Sort(targets)
	return Needs{
		Clippy:    n.Clippy || other.Clippy,
		Rustdoc:   n.Rustdoc || other.Rustdoc,
		Rustfmt:   n.Rustfmt || other.Rustfmt,
		StdSource: n.StdSource || other.StdSource,
		Targets:   append([]string(nil), slices.Compact(targets)...),
	}
}

func (s Spec) needs() Needs {
	needs := Needs{Targets: []string{s.Target}, StdSource: strings.Contains(s.CargoFlags, "build-std")}
	if needs.StdSource {
		// Cargo compiles the target's library itself, and often none is published.
		return Needs{StdSource: true}
	}
	words := strings.Fields(strings.ReplaceAll(s.CargoFlags, "--target=", "--target "))
	if i := slices.Index(words, "--target"); i >= 0 && i+1 < len(words) {
		needs.Targets = append(needs.Targets, words[i+1])
	}
	return needs
}

// Manager keeps toolchains in one folder, which several goroutines and processes may share.
type Manager struct {
	// Dir is absolute, and is created when first needed.
	Dir string
	// Notice, if set, gets one-line remarks for the user.
	Notice func(string)
	// Progress, if set, follows each archive's download in bytes. The total is -1 while unknown,
	// done starts again at a retry, and a finished download ends with done == total.
	Progress func(name string, done, total int64)
}

func (m *Manager) notice(format string, args ...any) {
	if m.Notice != nil {
		m.Notice(fmt.Sprintf(format, args...))
	}
}

// Resolve pins what spec means now. A name is looked up among the links, then in rustup's
// toolchains, then in earlier downloads, and is downloaded last.
func (m *Manager) Resolve(ctx context.Context, spec Spec, needs Needs) (Resolved, error) {
	return m.resolve(ctx, spec, needs, m.find)
}

func (m *Manager) resolve(ctx context.Context, spec Spec, needs Needs, find func(context.Context, Spec) (source, error)) (Resolved, error) {
	needs = needs.union(spec.needs())
	for _, target := range needs.Targets {
		if !plainName.MatchString(target) {
			return Resolved{}, fault.Input("%q is not a target; use a name such as wasm32-unknown-unknown", target)
		}
	}
	for _, patch := range spec.Patches {
		if patch.Path != "" && !hasManifest(patch.Path) {
			return Resolved{}, fault.Input("the patch for %s has no Cargo.toml in %s; name the crate's folder", patch.Name, patch.Path)
		}
	}
	from, err := find(ctx, spec)
	if err != nil {
		return Resolved{}, err
	}
	if err := m.complete(ctx, &from, needs); err != nil {
		return Resolved{}, err
	}
	pin, err := m.pinWorkingParts(ctx, from, needs)
	if err != nil {
		return Resolved{}, fmt.Errorf("toolchain %s: %w", spec.Base(), err)
	}
	// A rustfmt that is installed later must not keep Reopen from making the same copy again.
	needs.Rustfmt = needs.Rustfmt && exists(filepath.Join(m.snapshotDir(pin.ID), "bin/rustfmt"))
	return Resolved{
		Name: spec.Text, Pinned: from.pinned, ID: pin.ID, Dir: m.snapshotDir(pin.ID), Source: from.folder, Needs: needs,
		Version: pin.Rustc.Line, Verbose: cmp.Or(pin.Rustc.Verbose, from.rustc.Verbose),
		Release: pin.Rustc.Release, Host: pin.Rustc.Host, CargoRelease: pin.Cargo.Release,
		BorrowedCargo: from.lender.name,
		RustFlags:     spec.RustFlags, RustdocFlags: spec.RustdocFlags, CargoFlags: spec.CargoFlags,
		Target: spec.Target, Patches: spec.Patches,
	}, nil
}

// Reopen returns the compiler that an earlier Resolve pinned, whatever its name means by now.
// The ID stays the same unless needs asks for parts that were not pinned.
func (m *Manager) Reopen(ctx context.Context, pinned Resolved, needs Needs) (Resolved, error) {
	needs = needs.union(pinned.Needs)
	if _, ok := m.intactSnapshot(ctx, pinned.ID); ok {
		pinned.Dir = m.snapshotDir(pinned.ID)
		kept := source{layers: []string{pinned.Dir}}
		if len(kept.missing(needs)) == 0 && (!needs.Rustdoc || kept.has("bin/rustdoc")) {
			return pinned, nil
		}
	}
	cause := errors.New("it has changed since")
	for _, base := range slices.Compact([]string{pinned.Source, pinned.Pinned}) {
		if base == "" {
			continue
		}
		spec, err := Parse(base)
		if err != nil {
			return Resolved{}, err
		}
		again, err := m.Resolve(ctx, spec, pinned.Needs)
		if err != nil {
			cause = err
		} else if again.ID == pinned.ID {
			if again, err = m.Resolve(ctx, spec, needs); err != nil {
				return Resolved{}, err
			}
			pinned.ID, pinned.Dir, pinned.Needs = again.ID, again.Dir, again.Needs
			return pinned, nil
		}
	}
	if ctx.Err() != nil || fault.IsTransient(cause) {
		return Resolved{}, fmt.Errorf("the saved copy of %s is gone: %w", pinned.Pinned, cause)
	}
	return Resolved{}, fault.Input("the compiler that was pinned as %s (%s) cannot be found again (%w); restore it or start a new experiment",
		pinned.Pinned, pinned.Version, cause)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
