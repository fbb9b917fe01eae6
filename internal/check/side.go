package check

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cratequake/cargo"
	"cratequake/gitrepo"
	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// Side is a pinned toolchain with pinned copies of its patches. Experiments store it as JSON.
type Side struct {
	Toolchain toolchain.Toolchain `json:"toolchain"`
	// Suffixes are as typed.
	Suffixes string  `json:"suffixes,omitempty"`
	Patches  []Patch `json:"patches,omitempty"`
}

// Patch is a copy of a patching crate's tree, kept under its digest.
type Patch struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Package is the crate's folder within the tree.
	Package string `json:"package"`
}

// Describe names the side for reports.
func (s Side) Describe() results.Toolchain {
	return results.Toolchain{Name: s.Toolchain.Name, Pinned: s.Toolchain.Pinned + s.Suffixes, Version: s.Toolchain.Version}
}

// NeedsOf lists the components that a mode uses.
func NeedsOf(mode cargo.Mode) toolchain.Needs {
	return toolchain.Needs{Clippy: mode == cargo.Clippy, Rustdoc: mode == cargo.Doc || mode == cargo.Test}
}

// TargetsOf lists the target that a subject asks for, if it does.
func TargetsOf(s subject.Subject) []string { return strings.Fields(s.Options.Target) }

// PinSide resolves a toolchain and copies its patches, so that neither can move under a run.
// A target that only some subjects want is left out if it is not to be had.
func (m *Machine) PinSide(ctx context.Context, spec toolchain.Spec, mode cargo.Mode, subjectTargets []string) (Side, error) {
	needs := NeedsOf(mode)
	pinned, err := m.Toolchains.Resolve(ctx, spec, needs)
	if err != nil {
		return Side{}, err
	}
	for _, target := range subjectTargets {
		wider := needs
		wider.Targets = append([]string{target}, needs.Targets...)
		if with, err := m.Toolchains.Resolve(ctx, spec, wider); err == nil {
			pinned, needs = with, wider
		} else if ctx.Err() == nil {
			m.Notice(err.Error())
		}
	}
	// A side is stored and shown, and a patch's URL may hold a password. The copies below take the patches' place.
	pinned.Name, pinned.Patches = redact.Secrets(pinned.Name), nil
	side := Side{Toolchain: pinned, Suffixes: redact.Secrets(spec.Suffixes())}
	for _, patch := range spec.Patches {
		copied, err := m.pinPatch(ctx, patch)
		if err != nil {
			return Side{}, fault.Input("the patch for %s cannot be used: %w", patch.Name, err)
		}
		side.Patches = append(side.Patches, copied)
	}
	return side, ctx.Err()
}

func (m *Machine) pinPatch(ctx context.Context, patch toolchain.Patch) (pinned Patch, err error) {
	pinned.Name = patch.Name
	pinned.Digest, err = atomicfile.Folder(m.Dirs.Patches(), func(draft string) (digest string, err error) {
		if err := m.copyPatch(ctx, patch, draft); err != nil {
			return "", err
		}
		if pinned.Package, err = cargo.FindPackage(draft, patch.Name); err != nil {
			return "", err
		}
		return tree.Digest(draft)
	})
	return pinned, err
}

func (m *Machine) copyPatch(ctx context.Context, patch toolchain.Patch, to string) error {
	if patch.Path != "" {
		_, err := m.copyFolder(ctx, patch.Path, to, tree.Options{})
		return err
	}
	commit, err := m.mirrors(0).Pin(ctx, patch.URL, patch.Branch)
	if err != nil {
		return err
	}
	return m.mirrors(0).Export(ctx, patch.URL, commit, to, gitrepo.ExportOptions{})
}

// ReopenSide finds again what PinSide pinned.
func (m *Machine) ReopenSide(ctx context.Context, side Side) (Side, error) {
	for _, patch := range side.Patches {
		if _, err := os.Stat(filepath.Join(m.Dirs.Patches(), patch.Digest)); err != nil {
			return Side{}, fmt.Errorf("the pinned copy of the patch for %s is gone; start an experiment under a new name", patch.Name)
		}
	}
	var err error
	side.Toolchain, err = m.Toolchains.Reopen(ctx, side.Toolchain, side.Toolchain.Needs)
	return side, err
}

func (m *Machine) forCargo(side Side) cargo.Toolchain {
	t := side.Toolchain
	converted := cargo.Toolchain{
		Dir: t.Dir, Release: t.Release, CargoRelease: t.CargoRelease, Host: t.Host, Target: t.Target,
		RustFlags: strings.Fields(t.RustFlags), RustdocFlags: strings.Fields(t.RustdocFlags), CargoFlags: strings.Fields(t.CargoFlags),
	}
	for _, patch := range side.Patches {
		converted.Patches = append(converted.Patches,
			cargo.Patch{Name: patch.Name, Dir: filepath.Join(m.Dirs.Patches(), patch.Digest), Package: patch.Package})
	}
	return converted
}
