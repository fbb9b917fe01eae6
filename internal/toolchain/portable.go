package toolchain

import (
	"context"
	"debug/macho"
	"os"
	"path/filepath"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/home/caller"
)

// FilesOf lists all that any build could need of a toolchain's folder, by name within it, without running the compiler.
// The signature changes when one of the files does.
func FilesOf(dir string) (paths map[string]string, signed string, err error) {
	from := source{layers: []string{dir}}
	if program, err := macho.Open(from.path("bin/rustc")); err == nil {
		_ = program.Close()
		return nil, "", fault.Input("%s is a compiler for macOS, and builds run in Linux containers; name a release, or a folder for %s",
			dir, HostTriple())
	}
	found := contents{}
	targets, _ := names(filepath.Join(dir, "lib/rustlib"))
	for _, target := range append(targets, HostTriple()) {
		if info, err := os.Stat(from.path("lib/rustlib/" + target)); err == nil && !info.IsDir() {
			continue
		}
		from.rustc.Host = target
		files, err := from.files(Needs{Clippy: true, Rustfmt: true, StdSource: true})
		if err != nil {
			return nil, "", err
		}
		for _, f := range files {
			found[f.name] = f
		}
	}
	for _, name := range []string{"lib/rustlib/components", "lib/rustlib/multirust-channel-manifest.toml"} {
		if err := found.add(name, filepath.Join(dir, name), nil); err != nil {
			return nil, "", err
		}
	}
	paths = map[string]string{}
	for name, f := range found {
		paths[name] = f.path
	}
	files := found.sorted()
	signed = signature(files)
	// An installer never rewrites a file, and each hard link that pins one moves its change time.
	if !from.has("lib/rustlib/components") {
		signed += lastChange(files)
	}
	return paths, signed, nil
}

// RustupFolders lists rustup's toolchains, but for those that are for macOS by their names.
func RustupFolders() (dirs []string) {
	all, _ := names(rustupToolchains())
	for _, name := range all {
		if !strings.HasSuffix(name, "-apple-darwin") {
			dirs = append(dirs, filepath.Join(rustupToolchains(), name))
		}
	}
	return dirs
}

// hasManifest looks into a folder that the user named.
func hasManifest(dir string) bool {
	manifest := filepath.Join(dir, "Cargo.toml")
	caller.Bring(manifest)
	return exists(manifest)
}

// readable is where this process can read a toolchain's folder that the user named.
func readable(ctx context.Context, dir string) (string, error) {
	if caller.Remote == nil {
		return dir, nil
	}
	return caller.Remote.BringToolchain(ctx, dir)
}
