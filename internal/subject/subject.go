// Package subject reads what users type and list: repositories, registry crates and folders.
package subject

import "time"

// Kind says where a subject's source comes from.
type Kind string

// The kinds of subject.
const (
	Repository Kind = "repository"
	Crate      Kind = "crate"
	Folder     Kind = "folder"
)

// Subject is one thing to build. Experiments store it as JSON, so the field names are a file format.
type Subject struct {
	Kind Kind `json:"kind"`
	// URL is what a Repository is cloned from. Ref is a branch, tag or commit; empty is the default branch.
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
	// Name is a Crate's name. An empty Version is its newest release.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// Path is a Folder's absolute path.
	Path    string  `json:"path,omitempty"`
	Options Options `json:"options,omitzero"`
	// Downloads is the registry's count for a Crate, where that is known. It is no part of the subject's identity.
	Downloads int64 `json:"downloads,omitempty"`
}

// Options are what a list may say about one subject. Zero values leave the experiment's settings in force.
type Options struct {
	// ManifestPath leads from the subject's root to the Cargo.toml to build.
	ManifestPath      string        `json:"manifest_path,omitempty"`
	Features          []string      `json:"features,omitempty"`
	AllFeatures       bool          `json:"all_features,omitempty"`
	NoDefaultFeatures bool          `json:"no_default_features,omitempty"`
	Target            string        `json:"target,omitempty"`
	Memory            int64         `json:"memory,omitempty"`
	Disk              int64         `json:"disk,omitempty"`
	CPUs              float64       `json:"cpus,omitempty"`
	Timeout           time.Duration `json:"timeout,omitempty"`
	Skip              bool          `json:"skip,omitempty"`
	// SkipTests builds the tests in test mode and does not run them.
	SkipTests bool `json:"skip_tests,omitempty"`
}
