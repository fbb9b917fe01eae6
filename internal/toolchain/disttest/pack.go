package disttest

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"cratequake/internal/files/fileio"
)

// component is the contents of one archive.
type component struct {
	name     string // in the archive's name
	inner    string // the archive's second folder
	target   string
	sysroot  string
	patterns []string
}

func (c component) fileName(channel string) string {
	return fmt.Sprintf("%s-%s-%s.tar.xz", c.name, channel, c.target)
}

// pkg is the component's name in a manifest.
func (c component) pkg() string {
	if c.name == "clippy" || c.name == "rustfmt" {
		return c.inner
	}
	return c.name
}

// components splits a toolchain's folder, which may be a conda prefix, as Rust's release process does.
func components(sysroot, host string) []component {
	tools := "lib/rustlib/" + host + "/bin/"
	all := []component{
		{"rustc", "rustc", host, sysroot, []string{
			"bin/rustc", "bin/rustdoc", "lib/librustc_driver-*", "lib/libLLVM*", "lib/libstd-*",
			tools + "rust-*", tools + "gcc-ld", tools + "wasm-component-ld",
		}},
		{"cargo", "cargo", host, sysroot, []string{"bin/cargo"}},
		{"clippy", "clippy-preview", host, sysroot, []string{"bin/cargo-clippy", "bin/clippy-driver"}},
		{"rustfmt", "rustfmt-preview", host, sysroot, []string{"bin/rustfmt", "bin/cargo-fmt"}},
	}
	libraries, _ := filepath.Glob(filepath.Join(sysroot, "lib/rustlib/*/lib"))
	for _, dir := range libraries {
		target := filepath.Base(filepath.Dir(dir))
		all = append(all, component{"rust-std", "rust-std-" + target, target, sysroot, []string{"lib/rustlib/" + target + "/lib"}})
	}
	return slices.DeleteFunc(all, func(part component) bool {
		_, err := os.Stat(filepath.Join(sysroot, part.patterns[0]))
		return err != nil
	})
}

func (c component) files() (names []string, err error) {
	root := os.DirFS(c.sysroot)
	for _, pattern := range c.patterns {
		matches, _ := fs.Glob(root, pattern)
		for _, match := range matches {
			err := fs.WalkDir(root, match, func(name string, entry fs.DirEntry, err error) error {
				// The copy of LLVM beside the standard library belongs to llvm-tools.
				if err == nil && !entry.IsDir() && !strings.Contains(name, "/lib/libLLVM") {
					names = append(names, name)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

// pack writes the archive, the same bytes each time.
func (c component) pack(w io.Writer, channel string) error {
	names, err := c.files()
	if err != nil {
		return err
	}
	stream := &storedXZ{out: w}
	chunks := bufio.NewWriterSize(stream, largestChunk)
	archive := tar.NewWriter(chunks)
	top := strings.TrimSuffix(c.fileName(channel), ".tar.xz") + "/"
	err = archive.AddFS(fstest.MapFS{
		top + "rust-installer-version": {Data: []byte("3\n")},
		top + "components":             {Data: []byte(c.inner + "\n")},
		top + c.inner + "/manifest.in": {Data: []byte("file:" + strings.Join(names, "\nfile:") + "\n")},
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := fileio.AddToTar(archive, top+c.inner+"/"+name, filepath.Join(c.sysroot, name)); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), chunks.Flush(), stream.Close())
}
