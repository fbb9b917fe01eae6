package cargo

import (
	"bytes"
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

// table is TOML of unknown shape. Manifests are held so because an edit must keep the keys that we do not know.
type table map[string]any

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

func (t table) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(t)
	return text.Bytes(), err
}

// table follows keys to a nested table, and is nil where there is none.
func (t table) table(keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

func (t table) text(key string) string {
	text, _ := t[key].(string)
	return text
}

func (t table) texts(key string) []string {
	items, _ := t[key].([]any)
	var texts []string
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// tables reads a list of tables, whether it is written as [[key]] or inline.
func (t table) tables(key string) []table {
	var tables []table
	switch list := t[key].(type) {
	case []map[string]any:
		for _, item := range list {
			tables = append(tables, item)
		}
	case []any:
		for _, item := range list {
			if entry, ok := item.(map[string]any); ok {
				tables = append(tables, entry)
			}
		}
	}
	return tables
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
