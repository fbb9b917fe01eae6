package registrytest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// release is one line of the index.
type release struct {
	Name        string              `json:"name"`
	Version     string              `json:"vers"`
	Deps        []dependency        `json:"deps"`
	Checksum    string              `json:"cksum"`
	Features    map[string][]string `json:"features"`
	Yanked      bool                `json:"yanked"`
	Links       string              `json:"links,omitempty"`
	RustVersion string              `json:"rust_version,omitempty"`
	files       map[string]string
	archive     []byte
}

type dependency struct {
	Name            string   `json:"name"`
	Requirement     string   `json:"req" toml:"version"`
	Features        []string `json:"features"`
	Optional        bool     `json:"optional"`
	DefaultFeatures bool     `json:"default_features" toml:"default-features"`
	Target          string   `json:"target,omitempty"`
	Kind            string   `json:"kind"`
	Package         string   `json:"package,omitempty"`
}

type dependencyTables struct {
	Normal map[string]toml.Primitive `toml:"dependencies"`
	Build  map[string]toml.Primitive `toml:"build-dependencies"`
	Dev    map[string]toml.Primitive `toml:"dev-dependencies"`
}

type manifest struct {
	Package struct {
		Name, Version, Links string
		RustVersion          string `toml:"rust-version"`
	}
	dependencyTables
	Target   map[string]dependencyTables
	Features map[string][]string
}

// Publish adds a crate made of the files. Its name, version, dependencies and features come from files["Cargo.toml"].
func (r *Registry) Publish(files map[string]string) {
	r.tb.Helper()
	m := manifest{Features: map[string][]string{}}
	meta, err := toml.Decode(files["Cargo.toml"], &m)
	if err != nil || m.Package.Name == "" || m.Package.Version == "" {
		r.tb.Fatalf("a published crate needs a Cargo.toml with a name and a version: %v", err)
	}
	published := &release{
		Name: m.Package.Name, Version: m.Package.Version, Links: m.Package.Links, RustVersion: m.Package.RustVersion,
		Features: m.Features, Deps: []dependency{}, files: files,
	}
	published.pack(nil)
	targets := map[string]dependencyTables{"": m.dependencyTables}
	maps.Copy(targets, m.Target)
	for target, tables := range targets {
		for kind, table := range map[string]map[string]toml.Primitive{"normal": tables.Normal, "build": tables.Build, "dev": tables.Dev} {
			for name, value := range table {
				d := dependency{Name: name, Kind: kind, Target: target, DefaultFeatures: true, Features: []string{}}
				if meta.PrimitiveDecode(value, &d.Requirement) != nil && meta.PrimitiveDecode(value, &d) != nil || d.Requirement == "" {
					r.tb.Fatalf("the dependency %s of %s needs a version", name, published.Name)
				}
				published.Deps = append(published.Deps, d)
			}
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.releases = append(r.releases, published)
}

// PublishLibrary adds a crate with the given src/lib.rs. Each dependency is a manifest line, such as `log = "0.4"`.
func (r *Registry) PublishLibrary(name, version, source string, dependencies ...string) {
	r.tb.Helper()
	r.Publish(map[string]string{
		"Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = %q\nedition = \"2021\"\n\n[dependencies]\n%s\n",
			name, version, strings.Join(dependencies, "\n")),
		"src/lib.rs": source,
	})
}

// AddLinks puts symbolic links, given as name and target, before the files of the release that was published last.
func (r *Registry) AddLinks(links map[string]string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.releases[len(r.releases)-1].pack(links)
}

func (r *release) pack(links map[string]string) {
	r.archive = tarball(r.Name+"-"+r.Version, r.files, links)
	r.Checksum = fmt.Sprintf("%x", sha256.Sum256(r.archive))
}

// Yank marks a published release as yanked.
func (r *Registry) Yank(name, version string) {
	r.tb.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	i := slices.IndexFunc(r.releases, func(known *release) bool { return known.Name == name && known.Version == version })
	if i < 0 {
		r.tb.Fatalf("%s %s was never published", name, version)
	}
	r.releases[i].Yanked = true
}

// tarball packs links and then files below a folder, in the order of their names. Writing to memory cannot fail.
func tarball(folder string, files, links map[string]string) []byte {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(links)) {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: folder + "/" + name, Linkname: links[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = archive.Write([]byte(files[name]))
	}
	_ = archive.Close()
	_ = zipped.Close()
	return buffer.Bytes()
}
