package subject

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode"

	"cratequake/internal/text/redact"
)

const (
	gitHubHost = "github.com"
	gitHubURL  = "https://" + gitHubHost + "/"
)

func isGitHubHost(host string) bool {
	return strings.EqualFold(host, gitHubHost) || strings.EqualFold(host, "www."+gitHubHost)
}

func gitHubRepository(owner, repo, ref string) (Subject, error) {
	for strings.HasSuffix(repo, ".git") {
		repo = strings.TrimSuffix(repo, ".git")
	}
	if !isWord(owner, "-_") || owner[0] == '-' || !isWord(repo, "-_.") || repo == "." || repo == ".." {
		return Subject{}, errUnknownForm
	}
	return repository(gitHubURL+owner+"/"+repo, ref)
}

func repository(address, ref string) (Subject, error) {
	if strings.ContainsAny(ref, `~^:?*[\`) || strings.ContainsFunc(ref, unicode.IsSpace) || !isPlainText(ref) ||
		strings.HasPrefix(ref, "-") || strings.Contains(ref, "..") {
		return Subject{}, fmt.Errorf("%s is not the name of a branch, tag or commit", quote(ref))
	}
	return Subject{Kind: Repository, URL: address, Ref: ref}, nil
}

// parseAddress reads a git URL, a web page's address or git's short form for ssh.
func parseAddress(text string) (Subject, error) {
	address, ref, _ := strings.Cut(text, "#")
	if !strings.Contains(address, "://") {
		return parseShortSSH(address, ref)
	}
	u, err := url.Parse(strings.TrimPrefix(address, "git+"))
	if err != nil || u.Opaque != "" {
		return Subject{}, errors.New("it is not a valid URL")
	}
	rememberCredentials(u)
	u.Host = strings.ToLower(u.Host)
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	if u.Scheme != "file" && strings.ContainsFunc(address, unicode.IsSpace) {
		return Subject{}, errors.New("a URL cannot contain spaces; write one subject a line, and # before a comment")
	}
	switch u.Scheme {
	case "file":
		if u.Host != "" && u.Host != "localhost" || u.Path == "" || u.User != nil {
			return Subject{}, errors.New("write file:// and then an absolute path")
		}
		u.Host = ""
	case "http", "https", "git", "ssh":
		if u.Hostname() == "" || u.Host[0] == '-' || u.Path == "" {
			return Subject{}, errors.New("the URL needs a host and a repository's path")
		}
		if u.Scheme != "ssh" && isGitHubHost(u.Host) {
			return parseGitHubPage(u, ref)
		}
	default:
		return Subject{}, errors.New("a git URL starts with https://, http://, ssh://, git:// or file://")
	}
	if page, isCrate := strings.CutPrefix(u.Path, "/crates/"); isCrate && strings.HasPrefix(u.Host, "crates.") {
		name, version, pinned := strings.Cut(page, "/")
		return crate(name, version, pinned)
	}
	if repo, page, isGitLab := strings.Cut(u.Path, "/-/"); isGitLab && strings.HasPrefix(u.Scheme, "http") {
		u.Path, u.RawQuery = strings.TrimRight(repo, "/"), ""
		if u.Path == "" {
			return Subject{}, errors.New("the URL needs a repository's path")
		}
		return repositoryAtPage(u.String(), page, ref)
	}
	if u.RawQuery != "" || u.ForceQuery {
		return Subject{}, errors.New("a git URL has no ?query; name a branch, tag or commit with #REF")
	}
	return repository(u.String(), ref)
}

func parseShortSSH(address, ref string) (Subject, error) {
	login, repo, _ := strings.Cut(address, ":")
	user, host, _ := strings.Cut(login, "@")
	repo = strings.TrimRight(repo, "/")
	if !isWord(user, "-_.") || !isWord(host, "-_.") || user[0] == '-' || host[0] == '-' ||
		!isWord(repo, "-_./~+") || repo[0] == '-' {
		return Subject{}, errUnknownForm
	}
	return repository(user+"@"+strings.ToLower(host)+":"+repo, ref)
}

func parseGitHubPage(u *url.URL, fragment string) (Subject, error) {
	owner, rest, _ := strings.Cut(u.Path[1:], "/")
	repo, page, _ := strings.Cut(rest, "/")
	s, err := gitHubRepository(owner, repo, "")
	if err != nil {
		return s, errors.New("a GitHub address names an owner and a repository")
	}
	if u.User != nil {
		s.URL = "https://" + u.User.String() + "@" + strings.TrimPrefix(s.URL, "https://")
	}
	// Browsers leave these behind: they are places on the page, not branches.
	if fragment == "readme" && u.User == nil || u.Query().Has("tab") {
		fragment = ""
	}
	return repositoryAtPage(s.URL, page, fragment)
}

// repositoryAtPage takes the revision, and perhaps a manifest, from the part of a web address after the repository.
func repositoryAtPage(address, page, fragment string) (Subject, error) {
	kind, rest, _ := strings.Cut(page, "/")
	first, below, _ := strings.Cut(rest, "/")
	var ref, manifest string
	switch kind {
	case "":
		ref = fragment
	case "tree", "commits":
		// Nothing marks where a branch's name ends and a folder starts, except that these cannot go on.
		if first == "main" || first == "master" || first == "HEAD" || isCommit(first) {
			ref = first
			if kind == "tree" {
				manifest = below
			}
		} else {
			ref = cmp.Or(rest, fragment)
		}
	case "blob":
		ref = first
		if path.Base(below) == "Cargo.toml" {
			manifest = below
		}
	case "commit":
		ref = first
	case "releases":
		if first == "tag" {
			ref = below
		}
	case "pull":
		ref = "refs/pull/" + first + "/head"
	case "merge_requests":
		if first != "" {
			ref = "refs/merge-requests/" + first + "/head"
		}
	}
	s, err := repository(address, ref)
	s.Options.ManifestPath = manifest
	return s, err
}

func isCommit(text string) bool {
	return len(text) == 40 && strings.Trim(text, "0123456789abcdef") == ""
}

func rememberCredentials(u *url.URL) {
	if password, has := u.User.Password(); has {
		redact.Remember(password)
	}
}
