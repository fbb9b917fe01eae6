package subject

import (
	"strings"
	"unicode"
)

// String is the canonical form, which results show and Parse reads back. It leaves out credentials, and the
// options that do not change what is built: limits and skips. Remove duplicates by Key, not by String.
func (s Subject) String() string {
	switch s.Kind {
	case Crate:
		return join(s.Name, "@", s.Version) + s.Options.Suffixes()
	case Folder:
		// A closing slash keeps the end of an odd name from being read as an option or trimmed.
		if strings.HasSuffix(s.Path, "]") || strings.TrimRightFunc(s.Path, unicode.IsSpace) != s.Path {
			return s.Path + "/" + s.Options.Suffixes()
		}
		return s.Path + s.Options.Suffixes()
	default:
		return join(strings.TrimPrefix(withoutCredentials(s.URL), gitHubURL), "#", s.Ref) + s.Options.Suffixes()
	}
}

// Key is the same for all spellings of one subject: GitHub ignores letter case and the protocol,
// git servers a closing .git, and the registry letter case and the difference between - and _.
func (s Subject) Key() string {
	switch s.Kind {
	case Crate:
		return join(FoldCrateName(s.Name), "@", s.Version) + s.Options.Suffixes()
	case Folder:
		return s.String()
	default:
		return join(foldRepository(s.URL), "#", s.Ref) + s.Options.Suffixes()
	}
}

// FoldCrateName gives one spelling to the names that the registry takes for the same crate.
func FoldCrateName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func foldRepository(address string) string {
	address = withoutCredentials(address)
	if strings.HasPrefix(address, "file:") {
		return address
	}
	address = strings.TrimSuffix(address, ".git")
	for _, prefix := range []string{gitHubURL, "git@" + gitHubHost + ":", "ssh://git@" + gitHubHost + "/"} {
		if name, onGitHub := strings.CutPrefix(address, prefix); onGitHub && strings.Count(name, "/") == 1 && name[0] != '/' {
			return strings.ToLower(name)
		}
	}
	return address
}

// withoutCredentials keeps only the user name of ssh, because over HTTP a user name is often a token.
func withoutCredentials(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return address
	}
	if scheme == "ssh" {
		user, _, _ := strings.Cut(rest[:at], ":")
		return scheme + "://" + user + rest[at:]
	}
	return scheme + "://" + rest[at+1:]
}

func join(name, separator, optional string) string {
	if optional == "" {
		return name
	}
	return name + separator + optional
}

// WithoutCredentials is the subject as it may be stored.
func (s Subject) WithoutCredentials() Subject {
	s.URL = withoutCredentials(s.URL)
	return s
}
