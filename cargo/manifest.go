package cargo

import (
	"errors"
	"fmt"
	"io/fs"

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

func readTable(files fs.FS, name string, limit int64) (table, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return nil, err
	}
	if err := checkSize(files, name, limit); err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	text, err := fs.ReadFile(files, name)
	if err == nil {
		err = tomlguard.Check(string(text))
	}
	var decoded table
	if err == nil {
		err = toml.Unmarshal(text, &decoded)
	}
	return decoded, err
}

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
