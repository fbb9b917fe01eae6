package cargo

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"cratequake/results"
)

// metadata is what we use of `cargo metadata --no-deps`.
type metadata struct {
	Members []member `json:"packages"`
	Root    string   `json:"workspace_root"`
}

type member struct {
	Name         string              `json:"name"`
	Version      string              `json:"version"`
	ManifestPath string              `json:"manifest_path"`
	Targets      []targetInfo        `json:"targets"`
	Features     map[string][]string `json:"features"`
	Dependencies []dependency        `json:"dependencies"`
	// Metadata is free-form, so it is decoded only when needed.
	Metadata json.RawMessage `json:"metadata"`
}

type dependency struct {
	Name string `json:"name"`
	// Kind is "dev", "build" or empty.
	Kind        string   `json:"kind"`
	Requirement string   `json:"req"`
	Features    []string `json:"features"`
	Optional    bool     `json:"optional"`
	// Target and Rename are empty unless the manifest sets them.
	Target string `json:"target"`
	Rename string `json:"rename"`
}

// key is the dependency's name within the manifest.
func (d dependency) key() string { return cmp.Or(d.Rename, d.Name) }

type targetInfo struct {
	Kinds []string `json:"kind"`
	Name  string   `json:"name"`
	// Test, Doctest and Doc are missing from old cargos, and default to true.
	Test    *bool `json:"test"`
	Doctest *bool `json:"doctest"`
	Doc     *bool `json:"doc"`

	RequiredFeatures []string `json:"required-features"`
}

const (
	kindLib     = "lib"
	kindBin     = "bin"
	kindTest    = "test"
	kindExample = "example"
	kindBench   = "bench"
)

// identify spells a target the same on every release: libraries have many kinds, and lost their dashes in 1.79.
func (t targetInfo) identify(owner results.Target) results.Target {
	owner.Kind, owner.Name = kindLib, strings.ReplaceAll(t.Name, "-", "_")
	for _, kind := range []string{kindBin, kindTest, kindExample, kindBench} {
		if slices.Contains(t.Kinds, kind) {
			owner.Kind, owner.Name = kind, t.Name
		}
	}
	if slices.Contains(t.Kinds, "custom-build") {
		return buildScriptOf(owner)
	}
	return owner
}

// runsInBuild tells whether the target is a build script or a procedural macro.
func (t targetInfo) runsInBuild() bool {
	return slices.Contains(t.Kinds, "custom-build") || slices.Contains(t.Kinds, "proc-macro")
}

func buildScriptOf(owner results.Target) results.Target {
	owner.Kind, owner.Name = results.BuildScript, ""
	return owner
}

func (m member) dir() string { return path.Dir(m.ManifestPath) }

func (m member) target(info targetInfo) results.Target {
	return info.identify(results.Target{Package: m.Name, Version: m.Version})
}

// dependencyNames lists a member's dev-dependencies, or its others.
func (m member) dependencyNames(development bool) []string {
	var names []string
	for _, d := range m.Dependencies {
		if (d.Kind == "dev") == development {
			names = append(names, d.Name)
		}
	}
	return names
}

// spec names the member in the form that every cargo reads.
func (m member) spec() string { return m.Name + ":" + m.Version }

func enabled(flag *bool) bool { return flag == nil || *flag }

// docsRS is the table [package.metadata.docs.rs].
type docsRS struct {
	Features          []string `json:"features"`
	AllFeatures       bool     `json:"all-features"`
	NoDefaultFeatures bool     `json:"no-default-features"`
	RustcArgs         []string `json:"rustc-args"`
	RustdocArgs       []string `json:"rustdoc-args"`
}

// docsRS is nil for a package that has no library, or no such table.
func (m member) docsRS() *docsRS {
	var tables struct {
		Docs struct {
			RS *docsRS `json:"rs"`
		} `json:"docs"`
	}
	isLibrary := func(info targetInfo) bool { return m.target(info).Kind == kindLib }
	if !slices.ContainsFunc(m.Targets, isLibrary) || json.Unmarshal(m.Metadata, &tables) != nil {
		return nil
	}
	return tables.Docs.RS
}
