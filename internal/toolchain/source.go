package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/fault"
)

// source is where a toolchain's files are before they are pinned.
type source struct {
	layers []string // folders laid out like a sysroot; the first that has a file wins
	folder string   // the user's or rustup's folder; empty for a download
	pinned string
	rustc  version
	// released sources come from Rust's installer, which replaces files and never rewrites them.
	released bool
	lender   lender
	// hidden names files that are not to be pinned.
	hidden []string
}

// component is one of the archives that make up a toolchain.
type component struct{ name, target string }

func (c component) String() string {
	if c.name == "rust-std" {
		return c.name + "-" + c.target
	}
	return c.name
}

func (s source) path(name string) string {
	for _, layer := range s.layers {
		if path := filepath.Join(layer, name); exists(path) {
			return path
		}
	}
	return ""
}

func (s source) has(name string) bool { return s.path(name) != "" }

func (s source) hasStd(target string) bool {
	cores, _ := fs.Glob(os.DirFS(s.path("lib/rustlib/"+target+"/lib")), "libcore-*")
	return len(cores) > 0
}

func (c component) isIn(s source) bool {
	switch c.name {
	case "rust-std":
		return s.hasStd(c.target)
	case "rust-src":
		return s.has(stdSource)
	case "clippy":
		return s.has("bin/clippy-driver") && s.has("bin/cargo-clippy")
	}
	return s.has("bin/" + c.name)
}

func (s source) missing(needs Needs) []component {
	var parts []component
	if needs.Clippy {
		parts = append(parts, component{"clippy", HostTriple()})
	}
	if needs.StdSource {
		parts = append(parts, component{"rust-src", "*"})
	}
	for _, target := range needs.Targets {
		parts = append(parts, component{"rust-std", target})
	}
	return slices.DeleteFunc(parts, func(part component) bool { return part.isIn(s) })
}

func (m *Manager) find(ctx context.Context, spec Spec) (source, error) {
	if spec.Folder != "" {
		return openFolder(ctx, spec.Folder)
	}
	if spec.Name != "" {
		if dir, err := os.Readlink(m.linkPath(spec.Name)); err == nil {
			from, err := openFolder(ctx, dir)
			if err != nil {
				return source{}, fmt.Errorf("the link %s: %w", spec.Name, err)
			}
			return from, nil
		}
		if dir := rustupFolder(spec.Name); dir != "" {
			return openFolder(ctx, dir)
		}
	}
	return m.download(ctx, spec)
}

func rustupToolchains() string {
	dir, err := absolute(cmp.Or(os.Getenv("RUSTUP_HOME"), "~/.rustup"))
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "toolchains")
}

func rustupFolder(name string) string {
	root := rustupToolchains()
	for _, full := range []string{name, name + "-" + HostTriple()} {
		if _, err := os.Lstat(filepath.Join(root, full)); err == nil && root != "" {
			return filepath.Join(root, full)
		}
	}
	return ""
}

func openFolder(ctx context.Context, dir string) (source, error) {
	files, err := readable(ctx, dir)
	if err != nil {
		return source{}, err
	}
	if _, err := os.Stat(files); errors.Is(err, fs.ErrNotExist) {
		return source{}, fault.Input("there is no folder %s; check the path, or build or install that toolchain", dir)
	}
	from := source{layers: []string{files}, folder: dir, pinned: dir}
	if !from.has("bin/rustc") {
		return source{}, fault.Input("%s has no bin/rustc; name a toolchain's folder, such as build/host/stage1", dir)
	}
	// Checked before anything runs: rustup's proxy in ~/.cargo/bin would start a download.
	if !from.has("lib/rustlib") {
		return source{}, fault.Input("%s has no lib/rustlib; name the folder that `rustc --print sysroot` prints", dir)
	}
	if from.rustc, err = askVersion(ctx, from.path("bin/rustc")); err != nil {
		if ctx.Err() != nil {
			return source{}, ctx.Err()
		}
		return source{}, fault.Input("%w; install or build that toolchain again", err)
	}
	if !strings.Contains(from.rustc.Host, "-linux") {
		return source{}, fault.Input("%s is a compiler for %q, and builds run in Linux containers; use one for %s", dir, from.rustc.Host, HostTriple())
	}
	if !from.hasStd(from.rustc.Host) {
		return source{}, fault.Input("%s has no standard library for %s; in a Rust checkout, run `./x build library`", dir, from.rustc.Host)
	}
	from.released = from.has("lib/rustlib/components") && from.rustc.channel() != "dev" && isELF(from.path("bin/rustc"))
	if name := from.releaseName(); name != "" {
		from.pinned = name
	}
	return from, nil
}

var (
	manifestDate = regexp.MustCompile(`(?m)^date = "(\d{4}-\d\d-\d\d)"`)
	// Distributions add a remark of their own, and their libraries do not mix with the official ones.
	officialVersion = regexp.MustCompile(`^rustc \S+ \([0-9a-f]+ \d{4}-\d\d-\d\d\)$`)
)

// releaseName is the name under which the server has this compiler for good, if that can be told.
func (s source) releaseName() string {
	if !s.released || !officialVersion.MatchString(s.rustc.Line) {
		return ""
	}
	if s.rustc.channel() == "stable" {
		return s.rustc.Release
	}
	// The date that rustc prints is its commit's, not its release's.
	text, _ := os.ReadFile(s.path("lib/rustlib/multirust-channel-manifest.toml"))
	if date := manifestDate.FindSubmatch(text); date != nil {
		return s.rustc.channel() + "-" + string(date[1])
	}
	return ""
}

// complete adds to a source what it lacks.
func (m *Manager) complete(ctx context.Context, from *source, needs Needs) error {
	if needs.Rustdoc && !from.has("bin/rustdoc") {
		return fault.Input("%s has no bin/rustdoc; in a Rust checkout, run `./x build library rustdoc`", from.pinned)
	}
	if parts := from.missing(needs); len(parts) > 0 {
		if from.pinned == from.folder {
			return fault.Input("%s has no %s, and is not a release for which that could be downloaded; build or install it there",
				from.folder, parts[0])
		}
		if err := m.addComponents(ctx, from, parts); err != nil {
			return err
		}
	}
	if needs.Rustfmt && from.folder == "" {
		if err := m.downloadRustfmt(ctx, from); err != nil {
			return err
		}
	}
	if from.has("bin/cargo") {
		return nil
	}
	var err error
	name := cmp.Or(from.folder, from.pinned)
	if from.lender, err = m.findLender(ctx, *from); err != nil {
		return fmt.Errorf("%s has no cargo, and no other toolchain's cargo could be used: %w", name, err)
	}
	m.notice("%s has no cargo, so it uses cargo %s from %s", name, from.lender.cargo.Release, from.lender.name)
	return nil
}
