package cargo

import (
	"errors"
	"os"
	"path"
	"slices"
)

// tweak repairs what publishing and time do to a manifest. It writes only after a change, because encoding
// would also repair syntax that a side is right to refuse.
func (e editor) tweak(dir string) error {
	name := path.Join(dir, manifestName)
	manifest, err := readTable(e.files, name, e.manifestSize)
	if errors.Is(err, errTooLarge) {
		return rejectManifest("%s", err)
	}
	if err != nil || e.has(path.Join(dir, ".cargo-checksum.json")) {
		return nil //nolint:nilerr // cargo names what is wrong with a manifest better than we could
	}
	changes := slices.Concat(e.dropMissingTargets(dir, manifest), e.dropMissingWorkspace(dir, manifest), dropObsoleteFeatures(manifest))
	if len(changes) == 0 {
		return nil
	}
	for _, change := range changes {
		e.logf("%s: dropped %s", name, change)
	}
	return writeTable(e.root, name, manifest)
}

func writeTable(root *os.Root, name string, content table) error {
	text, err := content.encode()
	if err != nil {
		return rejectManifest("%s cannot be written again: %s", name, err)
	}
	return root.WriteFile(name, text, 0o644)
}

var optionalTargets = []struct{ kind, folder string }{{"example", "examples"}, {"test", "tests"}, {"bench", "benches"}}

func (e editor) dropMissingTargets(dir string, manifest table) (dropped []string) {
	for _, optional := range optionalTargets {
		declared := manifest.tables(optional.kind)
		var kept []table
		for _, target := range declared {
			name := target.text("name")
			places := []string{path.Join(optional.folder, name+".rs"), path.Join(optional.folder, name, "main.rs")}
			if optional.kind == "bench" && name == "bench" {
				places = append(places, "src/bench.rs")
			}
			if file := target.text("path"); file != "" {
				places = []string{file}
			}
			if slices.ContainsFunc(places, func(file string) bool { return !path.IsAbs(file) && e.has(path.Join(dir, file)) }) {
				kept = append(kept, target)
			} else {
				dropped = append(dropped, "the "+optional.kind+" "+name+", whose file is missing")
			}
		}
		if len(kept) < len(declared) {
			delete(manifest, optional.kind)
			if len(kept) > 0 {
				manifest[optional.kind] = kept
			}
		}
	}
	return dropped
}

func (e editor) dropMissingWorkspace(dir string, manifest table) []string {
	pointer := manifest.packageTable().text("workspace")
	if pointer == "" || (!path.IsAbs(pointer) && e.manifest(path.Join(dir, pointer)).table("workspace") != nil) {
		return nil
	}
	delete(manifest.packageTable(), "workspace")
	return []string{"the parent workspace " + pointer + ", which is not there"}
}

// obsoleteFeatures were removed, or became stable by Rust 1.64. Stable releases of that time refuse them.
var obsoleteFeatures = []string{
	"alternative-registries", "default-run", "edition", "edition2021", "named-profiles", "namespaced-features",
	"profile-overrides", "publish-lockfile", "rename-dependency", "resolver", "rust-version", "strip", "workspace-inheritance",
}

func dropObsoleteFeatures(manifest table) (dropped []string) {
	const key = "cargo-features"
	var kept []string
	for _, feature := range manifest.texts(key) {
		if !slices.Contains(obsoleteFeatures, feature) {
			kept = append(kept, feature)
			continue
		}
		dropped = append(dropped, "the obsolete cargo feature "+feature)
		if feature == "publish-lockfile" {
			delete(manifest.packageTable(), feature)
		}
	}
	if len(dropped) > 0 {
		delete(manifest, key)
		if len(kept) > 0 {
			manifest[key] = kept
		}
	}
	return dropped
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
		delete(manifest.packageTable(), "rust-version")
		if err := writeTable(root, name, manifest); err != nil {
			return err
		}
	}
	return resolve()
}
