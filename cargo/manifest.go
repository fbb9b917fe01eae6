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

// pathDependencies lists the folders that a manifest depends on, relative to its own.
func (t table) pathDependencies() []string {
	owners := []table{t, t.table("workspace")}
	for platform := range t.table("target") {
		owners = append(owners, t.table("target", platform))
	}
	var folders []string
	for _, owner := range owners {
		for _, kind := range []string{"dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"} {
			for name := range owner.table(kind) {
				if folder := owner.table(kind, name).text("path"); folder != "" {
					folders = append(folders, folder)
				}
			}
		}
	}
	return folders
}
