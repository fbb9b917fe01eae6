package toolchain

import (
	"debug/elf"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const stdSource = "lib/rustlib/src/rust/library"

// file is one file of a snapshot.
type file struct {
	name string // within the snapshot
	path string // where it is now, with symlinks resolved
	info fs.FileInfo
}

// contents collects the files of a snapshot by name.
type contents map[string]file

var (
	// The C library must be the image's own, since it belongs with the image's loader.
	cLibrary = regexp.MustCompile(`^(ld-linux|ld64\.|lib(c|m|dl|rt|pthread|util)\.so)`)
	// The llvm-tools component, which no build uses and which repeats the largest library.
	llvmTool = regexp.MustCompile(`/bin/(llc|opt|llvm-[^/]*)$|/lib/libLLVM[^/]*$`)
)

// files lists, in order of name, what builds need from a source.
func (s source) files(needs Needs) ([]file, error) {
	found := contents{}
	programs := []string{"bin/rustc", "bin/rustdoc", "bin/cargo"}
	if needs.Clippy {
		programs = append(programs, "bin/cargo-clippy", "bin/clippy-driver")
	}
	if needs.Rustfmt {
		programs = append(programs, rustfmtPrograms...)
	}
	if !isELF(s.path("bin/rustc")) {
		// A wrapper script may run anything that lies beside it.
		programs = []string{"bin", "libexec"}
	}
	folders := []string{"lib/rustlib/" + s.rustc.Host + "/bin", "lib/rustlib/" + s.rustc.Host + "/codegen-backends"}
	for _, target := range append([]string{s.rustc.Host}, needs.Targets...) {
		folders = append(folders, "lib/rustlib/"+target+"/lib")
	}
	if needs.StdSource {
		// Older releases keep the library's lockfile beside its folder.
		folders = append(folders, stdSource, path.Join(path.Dir(stdSource), "Cargo.lock"))
	}
	for _, layer := range s.layers {
		for _, name := range slices.Concat(programs, folders) {
			if err := found.add(name, filepath.Join(layer, name), nil); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range s.hidden {
		delete(found, name)
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if strings.Contains(name, "bin/") || strings.HasPrefix(name, "libexec/") || strings.Contains(name, "/codegen-backends/") {
			if err := found.addLibraries(name, s); err != nil {
				return nil, err
			}
		}
	}
	if s.lender.name != "" {
		if err := errors.Join(found.add("bin/cargo", s.lender.from.path("bin/cargo"), nil), found.addLibraries("bin/cargo", *s.lender.from)); err != nil {
			return nil, err
		}
	}
	return found.sorted(), nil
}

func (c contents) sorted() []file {
	return slices.SortedFunc(maps.Values(c), func(a, b file) int { return strings.Compare(a.name, b.name) })
}

// add takes a file or a whole folder, following symlinks. Those that dangle or lead back to a parent are left out.
func (c contents) add(name, from string, parents []string) error {
	if _, taken := c[name]; taken || strings.HasPrefix(name, "lib/rustlib/") && llvmTool.MatchString(name) {
		return nil
	}
	resolved, err := filepath.EvalSymlinks(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		c[name] = file{name, resolved, info}
	}
	leadsBack := func(parent string) bool { return strings.HasPrefix(parent+"/", strings.TrimSuffix(resolved, "/")+"/") }
	if !info.IsDir() || slices.ContainsFunc(parents, leadsBack) {
		return nil
	}
	entries, err := os.ReadDir(resolved)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.add(path.Join(name, entry.Name()), filepath.Join(resolved, entry.Name()), append(parents, resolved)); err != nil {
			return err
		}
	}
	return nil
}

// addLibraries takes the shared libraries that a program loads from the source's lib folder,
// which in a conda prefix also holds a C compiler's.
func (c contents) addLibraries(name string, from source) error {
	for _, library := range neededLibraries(c[name].path) {
		name := "lib/" + library
		if _, taken := c[name]; taken || strings.Contains(library, "/") || cLibrary.MatchString(library) || !from.has(name) {
			continue
		}
		if err := errors.Join(c.add(name, from.path(name), nil), c.addLibraries(name, from)); err != nil {
			return err
		}
	}
	return nil
}

// neededLibraries is empty for scripts and static programs.
func neededLibraries(path string) []string {
	program, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer program.Close()
	// ImportedLibraries would read the whole string table, many megabytes in rustc's driver.
	offsets, _ := program.DynValue(elf.DT_NEEDED)
	table := program.Section(".dynstr")
	if table == nil || table.ReaderAt == nil {
		return nil
	}
	var libraries []string
	for _, offset := range offsets {
		var text [256]byte
		n, _ := table.ReadAt(text[:], int64(offset))
		if name, _, _ := strings.Cut(string(text[:n]), "\x00"); name != "" {
			libraries = append(libraries, name)
		}
	}
	return libraries
}

func isELF(path string) bool {
	program, err := elf.Open(path)
	return err == nil && program.Close() == nil
}
