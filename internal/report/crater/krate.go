// Package crater reads and writes the reports of rust-lang/crater.
package crater

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"cratequake/internal/subject"
)

const (
	gitHubURL = "https://github.com/"
	// Crater's "local" crates are fixtures in its own repository.
	craterRepository = gitHubURL + "rust-lang/crater"
	craterFixtures   = "local-crates/"
)

// krate is crater's name for a subject. Exactly one field is set.
type krate struct {
	Registry *registryCrate `json:"Registry,omitempty"`
	GitHub   *gitHubCrate   `json:"GitHub,omitempty"`
	Git      *gitCrate      `json:"Git,omitempty"`
	Path     string         `json:"Path,omitempty"`
	Local    string         `json:"Local,omitempty"`
}

type registryCrate struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type gitHubCrate struct {
	Org  string  `json:"org"`
	Name string  `json:"name"`
	SHA  *string `json:"sha"`
}

type gitCrate struct {
	URL string  `json:"url"`
	SHA *string `json:"sha"`
}

// krateOf names a subject at a revision, which may be empty.
func krateOf(s subject.Subject, revision string) krate {
	switch s.Kind {
	case subject.Crate:
		// Crater has no word for "the newest release", which a crate that was never fetched still is.
		return krate{Registry: &registryCrate{s.Name, cmp.Or(s.Version, revision, unknownVersion)}}
	case subject.Folder:
		return krate{Path: s.Path}
	}
	if name, isFixture := strings.CutPrefix(path.Dir(s.Options.ManifestPath), craterFixtures); isFixture && s.URL == craterRepository {
		return krate{Local: name}
	}
	// The canonical form has no credentials, and is owner/repo on GitHub.
	address := subject.Subject{Kind: subject.Repository, URL: s.URL}.String()
	if org, name, _ := strings.Cut(address, "/"); !strings.Contains(address, ":") {
		return krate{GitHub: &gitHubCrate{org, name, optional(revision)}}
	}
	return krate{Git: &gitCrate{address, optional(revision)}}
}

const unknownVersion = "latest"

// subject is the same thing in our terms. A repository's commit is left to revision, as in a run of our own.
func (k krate) subject() (s subject.Subject, err error) {
	want := subject.Repository
	switch {
	case k.Registry != nil && k.Registry.Version == unknownVersion:
		return subject.ParseCrate(k.Registry.Name)
	case k.Registry != nil:
		return subject.ParseCrate(k.Registry.Name + "@" + k.Registry.Version)
	case k.GitHub != nil && !strings.ContainsAny(k.GitHub.Org+k.GitHub.Name, "/?%"):
		s, err = subject.Parse(gitHubURL+k.GitHub.Org+"/"+k.GitHub.Name, "/")
	case k.Git != nil:
		s, err = subject.Parse(k.Git.URL, "/")
	case k.Path != "":
		want = subject.Folder
		s, err = subject.Parse("/"+strings.TrimPrefix(k.Path, "file://")+"/", "/")
	case subject.IsCrateName(k.Local):
		s = subject.Subject{Kind: subject.Repository, URL: craterRepository}
		s.Options.ManifestPath = craterFixtures + k.Local + "/Cargo.toml"
	}
	if err == nil && (s.Kind != want || s.Ref != "" || strings.Trim(k.sha(), "0123456789abcdef") != "") {
		err = errors.New(`its "krate" names no crate, repository or folder`)
	}
	return s, err
}

func (k krate) sha() string {
	switch {
	case k.GitHub != nil && k.GitHub.SHA != nil:
		return *k.GitHub.SHA
	case k.Git != nil && k.Git.SHA != nil:
		return *k.Git.SHA
	}
	return ""
}

func (k krate) withSHA(text, separator string) string {
	if k.sha() == "" {
		return text
	}
	return text + separator + k.sha()
}

// spellings are the ways in which a report names one crate.
type spellings struct {
	name, url string
	// id is the crate's folder in a log archive, and its name in depends-on(...).
	id string
	// kind and folder are where its log lies below a toolchain's folder.
	kind, folder string
	// retry is its line in the retry list. Crater can select only two kinds by name.
	retry string
}

func (k krate) spelled() (s spellings) {
	switch {
	case k.Registry != nil:
		name, version := k.Registry.Name, k.Registry.Version
		s = spellings{kind: "reg", folder: name + "-" + version, id: "reg/" + fileName(name) + "/" + fileName(version), retry: name}
		s.name, s.url = s.folder, "https://docs.rs/crate/"+name+"/"+version
		return s
	case k.GitHub != nil:
		org, name := k.GitHub.Org, k.GitHub.Name
		s = spellings{kind: "gh", folder: org + "." + name, id: "gh/" + fileName(org) + "/" + fileName(name), retry: org + "/" + name}
		s.url = k.withSHA(gitHubURL+org+"/"+name, "/tree/")
	case k.Git != nil:
		s = spellings{kind: "git", folder: k.Git.URL, id: "git/" + shorten(escape(k.Git.URL, notAlphanumeric)), url: k.Git.URL}
	case k.Path != "":
		s = spellings{kind: "path", folder: k.Path, id: "path/" + shorten(escape(k.Path, notAlphanumeric)), url: escape(k.Path, unsafeInURL)}
	default:
		page := craterRepository + "/tree/HEAD/" + craterFixtures + k.Local
		return spellings{kind: "local", folder: k.Local, id: "local/" + fileName(k.Local), name: k.Local + " (local)", url: page}
	}
	s.id, s.name = k.withSHA(s.id, "/"), k.withSHA(escape(s.folder, unsafeInURL), ".")
	return s
}
