package cargo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/BurntSushi/toml"
	"github.com/docker/go-units"

	"cratequake/internal/text/tomlguard"
)

const (
	manifestName = "Cargo.toml"
	lockfileName = "Cargo.lock"
)

// DefaultManifestSize is the largest manifest that is read, unless PrepareOptions says otherwise.
const DefaultManifestSize = 8 << 20

var errTooLarge = errors.New("over the limit")

func checkSize(files fs.FS, name string, limit int64) error {
	if info, err := fs.Stat(files, name); err == nil && !info.IsDir() && info.Size() > limit {
		return fmt.Errorf("%s is %w of %s; raise it with --max-manifest-size", name, errTooLarge, units.BytesSize(float64(limit)))
	}
	return nil
}

// readTOML returns a file that is safe to decode. Its limit on bytes is given, and that on entries rises with the manifests'.
func (l layout) readTOML(name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(l.files, name)
	if err != nil {
		return nil, err
	}
	if err := checkSize(l.files, name, limit); err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	text, err := fs.ReadFile(l.files, name)
	if err != nil {
		return nil, err
	}
	entries := max(l.manifestSize, DefaultManifestSize) / (DefaultManifestSize / tomlguard.DefaultEntries)
	err = tomlguard.CheckUpTo(string(text), int(entries))
	if errors.Is(err, tomlguard.ErrTooMany) {
		return nil, fmt.Errorf("%s is %w of %d keys, tables and items; raise it with --max-manifest-size", name, errTooLarge, entries)
	}
	return text, err
}

func (l layout) readTable(name string) (decoded table, err error) {
	text, err := l.readTOML(name, l.manifestSize)
	if err == nil {
		err = toml.Unmarshal(text, &decoded)
	}
	return decoded, err
}

// refuseLarge rejects a file that is over its limit, which would otherwise pass for absent and so change what is built.
func (l layout) refuseLarge(name string) error {
	limit := l.manifestSize
	if path.Base(name) == lockfileName {
		limit = lockfileSize(l.manifestSize)
	}
	if _, err := l.readTOML(name, limit); errors.Is(err, errTooLarge) {
		return rejectManifest("%s", err)
	}
	return nil
}

// lockfileSize follows the limit on a manifest, so that one flag raises both.
func lockfileSize(manifestSize int64) int64 { return 8 * min(manifestSize, 1<<50) }

// packageTable also finds the old spelling.
func (t table) packageTable() table {
	if found := t.table("package"); found != nil {
		return found
	}
	return t.table("project")
}

// allDependencies lists the tables of every kind and platform that are not empty.
func (t table) allDependencies() (tables []table) {
	owners := []table{t, t.table("workspace")}
	for platform := range t.table("target") {
		owners = append(owners, t.table("target", platform))
	}
	for _, owner := range owners {
		for _, kind := range []string{"dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"} {
			if found := owner.table(kind); len(found) > 0 {
				tables = append(tables, found)
			}
		}
	}
	return tables
}

// pathDependencies lists the folders that a manifest depends on, relative to its own.
func (t table) pathDependencies() (folders []string) {
	for _, dependencies := range t.allDependencies() {
		for name := range dependencies {
			if folder := dependencies.table(name).text("path"); folder != "" {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
