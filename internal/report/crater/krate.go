// Package crater reads and writes the reports of rust-lang/crater.
package crater

import (
	"cmp"
	"errors"
	"fmt"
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
	var sha *string
	if revision != "" {
		sha = &revision
	}
	// The canonical form has no credentials, and is owner/repo on GitHub.
	address := subject.Subject{Kind: subject.Repository, URL: s.URL}.String()
	if org, name, _ := strings.Cut(address, "/"); !strings.Contains(address, ":") {
		return krate{GitHub: &gitHubCrate{org, name, sha}}
	}
	return krate{Git: &gitCrate{address, sha}}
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

// id is the crate's folder in a log archive, and its name in depends-on(...).
func (k krate) id() string {
	switch {
	case k.Registry != nil:
		return "reg/" + fileName(k.Registry.Name) + "/" + fileName(k.Registry.Version)
	case k.GitHub != nil:
		return k.withSHA("gh/"+fileName(k.GitHub.Org)+"/"+fileName(k.GitHub.Name), "/")
	case k.Git != nil:
		return k.withSHA("git/"+shorten(escape(k.Git.URL, notAlphanumeric)), "/")
	case k.Path != "":
		return "path/" + shorten(escape(k.Path, notAlphanumeric))
	}
	return "local/" + fileName(k.Local)
}

// folder is where the crate's log lies below a toolchain's folder.
func (k krate) folder() (kind, name string) {
	switch {
	case k.Registry != nil:
		return "reg", k.Registry.Name + "-" + k.Registry.Version
	case k.GitHub != nil:
		return "gh", k.GitHub.Org + "." + k.GitHub.Name
	case k.Git != nil:
		return "git", k.Git.URL
	case k.Path != "":
		return "path", k.Path
	}
	return "local", k.Local
}

func (k krate) name() string {
	if k.Local != "" {
		return k.Local + " (local)"
	}
	_, name := k.folder()
	if k.Registry != nil {
		return name
	}
	return k.withSHA(escape(name, unsafeInURL), ".")
}

func (k krate) url() string {
	switch {
	case k.Registry != nil:
		return fmt.Sprintf("https://docs.rs/crate/%s/%s", k.Registry.Name, k.Registry.Version)
	case k.GitHub != nil:
		return k.withSHA(gitHubURL+k.GitHub.Org+"/"+k.GitHub.Name, "/tree/")
	case k.Git != nil:
		return k.Git.URL
	case k.Path != "":
		return escape(k.Path, unsafeInURL)
	}
	return craterRepository + "/tree/HEAD/" + craterFixtures + k.Local
}

// retryName is the crate's line in the retry list. Crater can select only two kinds by name.
func (k krate) retryName() string {
	switch {
	case k.Registry != nil:
		return k.Registry.Name
	case k.GitHub != nil:
		return k.GitHub.Org + "/" + k.GitHub.Name
	}
	return ""
}
