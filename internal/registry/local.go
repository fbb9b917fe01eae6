package registry

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/text/tomlguard"
)

// localRegistry is a folder of .crate files with an index.
type localRegistry string

func (dir localRegistry) releases(_ context.Context, name string) ([]Release, error) {
	index := filepath.Join(string(dir), "index")
	if _, err := os.Stat(index); err != nil {
		return nil, fault.Input("cannot read the local-registry in cargo's configuration (%w); correct its path", err)
	}
	file, err := os.Open(filepath.Join(index, indexFile(name)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fault.Transient(err)
	}
	defer file.Close()
	return decodeIndex(file)
}

func (dir localRegistry) read(_ context.Context, release Release, save func(io.Reader) error) error {
	file, err := os.Open(filepath.Join(string(dir), release.Name+"-"+release.Version+".crate"))
	if err != nil {
		return err
	}
	defer file.Close()
	return save(file)
}

// directory is a folder of unpacked crates. Only their manifests say what they are.
type directory struct {
	folders func() (map[Release]string, error)
}

func newDirectory(dir string) directory {
	return directory{sync.OnceValues(func() (map[Release]string, error) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fault.Input("cannot read the directory source in cargo's configuration (%w); correct its path", err)
		}
		folders := map[Release]string{}
		for _, entry := range entries {
			var manifest struct {
				Package struct {
					Name, Version string
					RustVersion   string `toml:"rust-version"`
				}
			}
			folder := filepath.Join(dir, entry.Name())
			if err := tomlguard.DecodeFile(filepath.Join(folder, "Cargo.toml"), &manifest); err == nil {
				p := manifest.Package
				folders[Release{Name: p.Name, Version: p.Version, RustVersion: p.RustVersion}] = folder
			}
		}
		return folders, nil
	})}
}

func (d directory) releases(_ context.Context, name string) ([]Release, error) {
	folders, err := d.folders()
	var releases []Release
	for release := range folders {
		if strings.EqualFold(release.Name, name) {
			releases = append(releases, release)
		}
	}
	return releases, err
}

// read packs the folder, so that callers meet only one form of release.
func (d directory) read(_ context.Context, release Release, save func(io.Reader) error) error {
	folders, err := d.folders()
	if err != nil {
		return err
	}
	for known, folder := range folders {
		if known.Name == release.Name && known.Version == release.Version {
			reader, writer := io.Pipe()
			defer reader.Close()
			go func() { writer.CloseWithError(pack(writer, folder, release.Name+"-"+release.Version)) }()
			return save(reader)
		}
	}
	return ErrNotFound
}

func pack(to io.Writer, folder, prefix string) error {
	zipped := gzip.NewWriter(to)
	archive := tar.NewWriter(zipped)
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || name == ".cargo-checksum.json" {
			return err
		}
		return fileio.AddToTar(archive, path.Join(prefix, name), filepath.Join(folder, name))
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), zipped.Close())
}
