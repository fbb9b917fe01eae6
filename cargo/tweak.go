package cargo

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
)

// tweak repairs what publishing and time do to a manifest, and what no cargo accepts.
func (e editor) tweak(dir string) error {
	name := path.Join(dir, manifestName)
	manifest, err := e.readTable(name)
	if err != nil || e.has(path.Join(dir, ".cargo-checksum.json")) {
		return nil //nolint:nilerr // cargo names what is wrong with a manifest better than we could
	}
	changes := slices.Concat(e.dropMissingTargets(dir, manifest), e.dropMissingWorkspace(dir, manifest), dropRemovedFeature(manifest))
	if len(changes) == 0 {
		return nil
	}
	text, err := fs.ReadFile(e.files, name)
	if err != nil {
		return err
	}
	edited := manifestText(text)
	for _, change := range changes {
		var applied bool
		edited, applied = change.apply(edited)
		if !applied {
			continue
		}
		for _, what := range change.dropped {
			e.logf("%s: dropped %s", name, what)
		}
	}
	return e.root.WriteFile(name, []byte(edited), 0o644)
}

var optionalTargets = []struct{ kind, folder string }{{"example", "examples"}, {"test", "tests"}, {"bench", "benches"}}

func (e editor) dropMissingTargets(dir string, manifest table) (changes []keyChange) {
	for _, optional := range optionalTargets {
		change := keyChange{key: optional.kind}
		for _, target := range manifest.tables(optional.kind) {
			name := target.text("name")
			places := []string{path.Join(optional.folder, name+".rs"), path.Join(optional.folder, name, "main.rs")}
			if optional.kind == "bench" && name == "bench" {
				places = append(places, "src/bench.rs")
			}
			if file := target.text("path"); file != "" {
				places = []string{file}
			}
			if slices.ContainsFunc(places, func(file string) bool { return !path.IsAbs(file) && e.has(path.Join(dir, file)) }) {
				change.tables = append(change.tables, target)
			} else {
				change.dropped = append(change.dropped, "the "+optional.kind+" "+name+", whose file is missing")
			}
		}
		if len(change.dropped) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

func (e editor) dropMissingWorkspace(dir string, manifest table) []keyChange {
	pointer := manifest.packageTable().text("workspace")
	if pointer == "" || (!path.IsAbs(pointer) && e.manifest(path.Join(dir, pointer)).table("workspace") != nil) {
		return nil
	}
	return []keyChange{{key: "workspace", inPackage: true, dropped: []string{"the parent workspace " + pointer + ", which is not there"}}}
}

// dropRemovedFeature leaves the features that became stable: a cargo that refuses one of those is too old for the project.
func dropRemovedFeature(manifest table) []keyChange {
	const key, removed = "cargo-features", "publish-lockfile"
	features := manifest.texts(key)
	if !slices.Contains(features, removed) {
		return nil
	}
	kept := slices.DeleteFunc(features, func(feature string) bool { return feature == removed })
	return []keyChange{{key: key, texts: kept, dropped: []string{"the obsolete cargo feature " + removed}}, {key: removed, inPackage: true}}
}

// withoutRustVersion hides the declared rust-version while resolve runs. Cargo would choose dependencies for
// that release, and they must suit the older side instead.
func (p *Project) withoutRustVersion(root *os.Root, resolve func() error) (err error) {
	packages := layout{root.FS(), p.manifestSize}
	for _, dir := range p.packages {
		manifest, name := packages.manifest(dir), path.Join(dir, manifestName)
		if _, declared := manifest.packageTable()["rust-version"]; !declared || packages.has(path.Join(dir, ".cargo-checksum.json")) {
			continue
		}
		original, readErr := root.ReadFile(name)
		if readErr != nil {
			return readErr
		}
		defer func() { err = errors.Join(err, root.WriteFile(name, original, 0o644)) }()
		hidden, _ := keyChange{key: "rust-version", inPackage: true}.apply(manifestText(original))
		if err := root.WriteFile(name, []byte(hidden), 0o644); err != nil {
			return err
		}
	}
	return resolve()
}
