package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"cratequake/internal/fault"
)

// cargoProject is the folder of the given manifest, or else of the nearest one in the working folder or above.
func cargoProject(manifest string) (string, error) {
	if manifest != "" {
		if _, err := os.Stat(manifest); err != nil || filepath.Base(manifest) != "Cargo.toml" {
			return "", fault.Input("there is no manifest %s; give --manifest-path the path of a Cargo.toml", manifest)
		}
		return filepath.Abs(filepath.Dir(manifest))
	}
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "Cargo.toml")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fault.Input("there is no Cargo.toml in %s or above; go to a project, or name a subject with `cargo quake check SUBJECT`", start)
		}
	}
}

// defaultSubject is the working folder, unless it is inside a project and has no manifest in or below it.
func defaultSubject(manifest string) string {
	above, err := cargoProject("")
	if err != nil || manifest != "" || holdsManifest(".") {
		return "."
	}
	return above
}

func holdsManifest(dir string) bool {
	return filepath.WalkDir(dir, func(_ string, found fs.DirEntry, err error) error {
		if err == nil && found.Name() == "Cargo.toml" {
			return fs.ErrExist
		}
		return nil
	}) != nil
}
