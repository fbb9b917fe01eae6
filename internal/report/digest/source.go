package digest

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/subject"
	"cratequake/results"
)

// Source is a subject at the revision that was built.
type Source struct {
	// Pinned names that revision in a command.
	Pinned string
	// URL is a web page that shows it. It is empty for a folder and for a host whose addresses are unknown.
	URL string
	// Folder is the path of a subject that is one.
	Folder string
	// Local means that only the machine of the run has the subject.
	Local    bool
	Revision string
	// Manifest is the Cargo.toml that was built, relative to the subject's root.
	Manifest string
	// Adjustments are those with which it was built.
	Adjustments []results.Adjustment

	options subject.Options
	files   browser
}

// browser is a web view of a tree of files.
type browser struct {
	// root ends in a slash.
	root, lineAnchor string
}

// SourceOf locates a result's source.
func SourceOf(result Result) Source {
	source := Source{Pinned: result.Subject, Manifest: cmp.Or(result.DecidingProject().Manifest, "Cargo.toml")}
	source.Adjustments = result.Adjustments
	// Nothing lies below the null device, so no folder of this machine can make a name ambiguous.
	s, err := subject.Parse(result.Subject, os.DevNull)
	if err != nil {
		return source
	}
	source.Local, source.Revision, source.options = s.Kind == subject.Folder || strings.HasPrefix(s.URL, "file:"), result.Revision, s.Options
	switch s.Kind {
	case subject.Folder:
		source.Folder = s.Path
	case subject.Crate:
		if result.Revision != "" {
			s.Version = result.Revision
		}
		source.files = crateBrowser(s.Name, s.Version)
		source.URL = strings.TrimSuffix(source.files.root, "source/")
	case subject.Repository:
		if isCommit(result.Revision) {
			s.Ref = result.Revision
		}
		source.URL, source.files = repositoryPages(s.URL, s.Ref)
	}
	if s.Options.ManifestPath != "" {
		source.Manifest = s.Options.ManifestPath
	}
	source.Pinned = s.String()
	return source
}

func isCommit(text string) bool {
	return len(text) >= 40 && strings.Trim(text, "0123456789abcdef") == ""
}

func crateBrowser(name, version string) browser {
	if _, err := semver.StrictNewVersion(version); err != nil || !subject.IsCrateName(name) {
		return browser{}
	}
	return browser{"https://docs.rs/crate/" + name + "/" + version + "/source/", "#"}
}

// repositoryPages gives the repository's page and, only for a commit, a view of its files: a branch's lines move.
func repositoryPages(address, ref string) (string, browser) {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "", browser{}
	}
	host, origin := u.Hostname(), u.Scheme+"://"+u.Host
	if !strings.HasPrefix(u.Scheme, "http") {
		origin = "https://" + host
	}
	home := origin + EscapePath(strings.TrimSuffix(u.Path, ".git"))
	var tree, blob string
	anchor := "#L"
	switch first, _, _ := strings.Cut(host, "."); {
	case first == "github":
		tree, blob = "/tree/", "/blob/"
	case first == "gitlab" || host == "salsa.debian.org" || host == "invent.kde.org" || host == "framagit.org":
		tree, blob = "/-/tree/", "/-/blob/"
	case first == "gitea" || first == "forgejo" || host == "codeberg.org":
		tree, blob = "/src/commit/", "/src/commit/"
	case host == "bitbucket.org":
		tree, blob, anchor = "/src/", "/src/", "#lines-"
	default:
		return "", browser{}
	}
	if !isCommit(ref) {
		return home, browser{}
	}
	return home + tree + ref, browser{home + blob + ref + "/", anchor}
}

// FilesURL is the web address that the subject's files are relative to, or nothing.
func (s Source) FilesURL() string { return s.files.root }

// Place is where a message points.
type Place struct {
	Label string `json:"label"`
	// URL shows that line as it was built, where a known site does.
	URL string `json:"url,omitempty"`
}

// Place locates a message of the subject or of one of its dependencies.
func (s Source) Place(m results.Message) Place {
	if m.File == "" {
		return Place{}
	}
	place, files := Place{Label: m.File}, s.files
	if m.External {
		place.Label, files = m.Package+" "+m.Version+": "+m.File, crateBrowser(m.Package, m.Version)
	}
	if files.root != "" && filepath.IsLocal(m.File) {
		place.URL = files.root + EscapePath(path.Clean(m.File))
	}
	if m.Line > 0 {
		place.Label += ":" + strconv.Itoa(m.Line)
		if place.URL != "" {
			place.URL += files.lineAnchor + strconv.Itoa(m.Line)
		}
	}
	return place
}

// EscapePath makes a file's path fit in a URL, also as its first part.
func EscapePath(file string) string {
	parts := strings.Split(file, "/")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(url.PathEscape(part), ":", "%3A")
	}
	return strings.Join(parts, "/")
}
