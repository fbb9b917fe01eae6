// Package pin fixes what a run builds with, so that nothing moves under it: toolchains, patches and copies of folders.
// It needs no engine.
package pin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/cargo"
	"cratequake/gitrepo"
	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/home"
	"cratequake/internal/home/caller"
	"cratequake/internal/subject"
	"cratequake/internal/text/plainlog"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// Pinner keeps pinned toolchains and patches in one home. It is safe for concurrent use.
type Pinner struct {
	Dirs       home.Dirs
	Toolchains *toolchain.Manager
	// Notice gets one-line remarks for the user.
	Notice func(string)
}

// Side is a pinned toolchain with pinned copies of its patches. Experiments store it as JSON.
type Side struct {
	Toolchain toolchain.Resolved `json:"toolchain"`
	// Suffixes are as typed, but for the absolute paths of patches.
	Suffixes string      `json:"suffixes,omitempty"`
	Patches  []PatchCopy `json:"patches,omitempty"`
}

// PatchCopy is a copy of a patching crate's tree, kept under its digest.
type PatchCopy struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Package is the crate's folder within the tree.
	Package string `json:"package"`
}

// Describe names the side for reports.
func (s Side) Describe() results.Toolchain {
	t := s.Toolchain
	described := results.Toolchain{Name: t.Name, Pinned: t.Pinned + s.Suffixes, Version: t.Version, Verbose: t.Verbose}
	if spec, err := toolchain.Parse(t.Name); err == nil && spec.Folder != "" {
		described.Folder = t.Source
	}
	return described
}

// NeedsOf lists the components that a mode uses.
func NeedsOf(mode cargo.Mode) toolchain.Needs {
	return toolchain.Needs{Clippy: mode == cargo.Clippy, Rustdoc: mode == cargo.Doc || mode == cargo.Test, Rustfmt: true}
}

// TargetsOf lists the target that a subject asks for, if it does.
func TargetsOf(s subject.Subject) []string { return strings.Fields(s.Options.Target) }

// PinSide resolves a toolchain and copies its patches, so that neither can move under a run.
// A target that only some subjects want is left out if it cannot be installed.
func (p *Pinner) PinSide(ctx context.Context, spec toolchain.Spec, mode cargo.Mode, subjectTargets []string) (Side, error) {
	needs := NeedsOf(mode)
	pinned, err := p.Toolchains.Resolve(ctx, spec, needs)
	if err != nil {
		return Side{}, err
	}
	for _, target := range subjectTargets {
		wider := needs
		wider.Targets = append([]string{target}, needs.Targets...)
		if with, err := p.Toolchains.Resolve(ctx, spec, wider); err == nil {
			pinned, needs = with, wider
		} else if ctx.Err() == nil {
			p.Notice(err.Error())
		}
	}
	// A side is stored and shown, and a patch's URL may hold a password. The copies below take the patches' place.
	pinned.Name, pinned.Patches = redact.Secrets(pinned.Name), nil
	side := Side{Toolchain: pinned, Suffixes: redact.Secrets(spec.AbsoluteSuffixes())}
	for _, patch := range spec.Patches {
		copied, err := p.pinPatch(ctx, patch)
		if err != nil {
			return Side{}, fault.Input("the patch for %s cannot be used: %w", patch.Name, err)
		}
		side.Patches = append(side.Patches, copied)
	}
	return side, ctx.Err()
}

func (p *Pinner) pinPatch(ctx context.Context, patch toolchain.PatchSpec) (pinned PatchCopy, err error) {
	pinned.Name = patch.Name
	pinned.Digest, err = atomicfile.Folder(p.Dirs.Patches(), func(draft string) (digest string, err error) {
		if err := p.copyPatch(ctx, patch, draft); err != nil {
			return "", err
		}
		if pinned.Package, err = cargo.FindPackage(draft, patch.Name); err != nil {
			return "", err
		}
		return tree.Digest(draft)
	})
	return pinned, err
}

// Mirrors are the home's git mirrors. maxBytes is as in gitrepo.Mirrors.
func (p *Pinner) Mirrors(maxBytes int64) gitrepo.Mirrors {
	return gitrepo.Mirrors{Dir: p.Dirs.Mirrors(), MaxBytes: maxBytes, Log: plainlog.New(p.Notice)}
}

func (p *Pinner) copyPatch(ctx context.Context, patch toolchain.PatchSpec, to string) error {
	if patch.Path != "" {
		return p.CopyPatchFolder(ctx, patch.Path, to)
	}
	mirrors := p.Mirrors(0)
	commit, err := mirrors.Pin(ctx, patch.URL, patch.Branch)
	if err != nil {
		return err
	}
	return mirrors.Export(ctx, patch.URL, commit, to, gitrepo.ExportOptions{})
}

// CopyPatchFolder copies a patch's folder. A patch stands in for a published crate, so it gets no .git, and beyond its
// workspace only its path dependencies.
func (p *Pinner) CopyPatchFolder(ctx context.Context, folder, to string) error {
	if caller.Remote != nil {
		return caller.Remote.CopyPatch(ctx, folder, to)
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return err
	}
	root := cargo.WorkspaceOf(folder)
	needed, _ := cargo.Surroundings(root)
	top := root
	for _, name := range needed {
		for top != "/" && !within(name, top) {
			top = filepath.Dir(top)
		}
	}
	needed = append(needed, root)
	isNeeded := func(name string, _ bool) bool {
		name = filepath.Join(top, name)
		return slices.ContainsFunc(needed, func(needed string) bool { return within(name, needed) || within(needed, name) })
	}
	return tree.CopyFolder(ctx, top, to, tree.Options{Exclude: p.ownFolders(), Select: isNeeded})
}

// ReopenSide finds again what PinSide pinned.
func (p *Pinner) ReopenSide(ctx context.Context, side Side) (Side, error) {
	for _, patch := range side.Patches {
		if _, err := os.Stat(filepath.Join(p.Dirs.Patches(), patch.Digest)); err != nil {
			return Side{}, fmt.Errorf("the saved copy of the patch for %s is gone; start an experiment under a new name", patch.Name)
		}
	}
	var err error
	side.Toolchain, err = p.Toolchains.Reopen(ctx, side.Toolchain, side.Toolchain.Needs)
	return side, err
}

// MatchRustfmt takes rustfmt from a side if the other has none. A build script that runs it would otherwise fail on one side only.
func (p *Pinner) MatchRustfmt(ctx context.Context, start, end *Side) (err error) {
	having, lacking := start, end
	if end.Toolchain.HasRustfmt() {
		having, lacking = end, start
	}
	if !having.Toolchain.HasRustfmt() || lacking.Toolchain.HasRustfmt() {
		return nil
	}
	p.Notice(lacking.Toolchain.Name + " has no rustfmt, so build scripts get it on neither side")
	having.Toolchain, err = p.Toolchains.WithoutRustfmt(ctx, having.Toolchain)
	return err
}

// ForCargo describes a side to package cargo.
func (p *Pinner) ForCargo(side Side) cargo.Toolchain {
	t := side.Toolchain
	converted := cargo.Toolchain{
		Dir: t.Dir, Release: t.Release, CargoRelease: t.CargoRelease, Host: t.Host, Target: t.Target,
		RustFlags: strings.Fields(t.RustFlags), RustdocFlags: strings.Fields(t.RustdocFlags), CargoFlags: strings.Fields(t.CargoFlags),
	}
	for _, patch := range side.Patches {
		converted.Patches = append(converted.Patches,
			cargo.Patch{Name: patch.Name, Dir: filepath.Join(p.Dirs.Patches(), patch.Digest), Package: patch.Package})
	}
	return converted
}

// Resolver finds an installed cargo that can choose dependencies for an old compiler. It returns nil where a side's
// own cargo can do that, and where none is installed.
func (p *Pinner) Resolver(ctx context.Context, start, end Side) *toolchain.Resolved {
	if p.ForCargo(start).ResolvesForOldRust() || p.ForCargo(end).ResolvesForOldRust() {
		return nil
	}
	newest, found, err := p.Toolchains.NewestCargo(ctx)
	if err == nil && found && p.ForCargo(Side{Toolchain: newest}).ResolvesForOldRust() {
		return &newest
	}
	p.Notice("a subject without a lockfile may get dependencies that are too new for both sides; " +
		"`cratequake toolchain install stable` prevents that")
	return nil
}
