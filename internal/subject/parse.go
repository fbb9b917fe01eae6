package subject

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/fault"
	"cratequake/internal/home/caller"
	"cratequake/internal/text/decode"
	"cratequake/internal/text/redact"
)

// The registry's own limit.
const longestCrateName = 64

var errUnknownForm = errors.New("write owner/repo, a git URL, a crate's name or name@1.2.3, or ./folder")

// Parse reads one subject. Relative folders start from baseDir, or from the current folder if that is empty.
// Whether the subject exists is found out when it is fetched.
func Parse(text, baseDir string) (Subject, error) {
	base, err := filepath.Abs(baseDir)
	if err != nil {
		return Subject{}, fmt.Errorf("finding the current folder: %w", err)
	}
	return parser{baseDir: base}.parse(text)
}

// ParseCrate reads name or name@version where nothing but a registry crate can be meant.
func ParseCrate(text string) (Subject, error) {
	name, version, pinned := strings.Cut(strings.TrimSpace(text), "@")
	s, err := crate(name, version, pinned)
	if errors.Is(err, errUnknownForm) {
		err = errors.New("write a crate's name or name@1.2.3")
	}
	if err != nil {
		return Subject{}, fault.Input("%s is not a crate: %w", quote(text), err)
	}
	return s, nil
}

type parser struct {
	baseDir string
	// remote text was written by a stranger, so it may name nothing on this machine.
	remote bool
	// neighbours, if not nil, are the names in baseDir. They save a long list one system call a line.
	neighbours map[string]bool
}

func (p parser) parse(text string) (Subject, error) {
	text = strings.TrimSpace(text)
	s, err := p.parseWithOptions(text)
	if err != nil {
		return Subject{}, fault.Input("cannot use %s as a subject: %w", quote(text), err)
	}
	return s, nil
}

func (p parser) parseWithOptions(text string) (Subject, error) {
	if !isPlainText(text) {
		return Subject{}, errors.New("it contains a control character or is not UTF-8; type it again")
	}
	rest, suffixes := cutOptions(text)
	s, err := p.parseForm(rest)
	if err != nil {
		return s, err
	}
	if p.remote && (s.Kind == Folder || strings.HasPrefix(s.URL, "file:")) {
		return s, errors.New("a list from a URL may not name anything on this machine; save the list to a file if you trust it")
	}
	// Percent-encoding may have hidden some from the first look.
	if !isPlainText(s.Path) || !isPlainText(s.URL) {
		return s, errors.New("it encodes a control character")
	}
	for _, suffix := range suffixes {
		if err := s.Options.setFromSuffix(suffix); err != nil {
			return s, err
		}
	}
	return s, s.Options.normalise()
}

func (p parser) parseForm(text string) (Subject, error) {
	switch {
	case text == "":
		return Subject{}, errUnknownForm
	case isPath(text):
		return p.folder(text)
	case strings.Contains(text, ":"):
		return parseAddress(text)
	case filepath.Base(text) == "Cargo.toml" && !isGitHubHost(strings.Split(text, "/")[0]):
		return p.folder(text)
	case !strings.Contains(text, "/"):
		if err := p.refuseAmbiguous(text, "a registry crate"); err != nil {
			return Subject{}, err
		}
		name, version, pinned := strings.Cut(text, "@")
		return crate(name, version, pinned)
	}
	first, rest, _ := strings.Cut(text, "/")
	if isGitHubHost(first) {
		return parseAddress("https://" + text)
	}
	if err := p.refuseAmbiguous(text, "a repository"); err != nil {
		return Subject{}, err
	}
	rest, ref, _ := strings.Cut(rest, "#")
	rest = strings.TrimRight(rest, "/")
	if s, isID, err := p.craterID(first, rest, ref); isID {
		return s, err
	}
	return gitHubRepository(first, rest, ref)
}

// craterID reads reg/NAME/VERSION, gh/OWNER/REPO[/SHA], git/URL[/SHA] and path/PATH. The last two are percent-encoded.
func (p parser) craterID(kind, rest, ref string) (s Subject, isID bool, err error) {
	second, third, hasThird := strings.Cut(rest, "/")
	switch {
	case kind == "reg" && hasThird && ref == "":
		s, err = crate(second, decode.Percent(third), true)
	case kind == "gh" && hasThird:
		repo, sha, hasSHA := strings.Cut(third, "/")
		if hasSHA && ref != "" {
			return s, true, errors.New("it names two revisions; keep one")
		}
		s, err = gitHubRepository(second, repo, sha+ref)
	case kind == "git" && strings.Contains(second, "%"):
		s, err = parseAddress(decode.Percent(second) + "#" + third + ref)
	case kind == "path" && strings.Contains(rest, "%") && ref == "":
		s, err = p.folder(decode.Percent(rest))
	default:
		return s, false, nil
	}
	return s, true, err
}

func isPath(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	return first == "" || first == "." || first == ".." || first == "~"
}

func (p parser) folder(path string) (Subject, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return Subject{}, fmt.Errorf("%w; write the folder's full path", err)
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.baseDir, path)
	}
	path = filepath.Clean(path)
	if !p.remote && filepath.Base(path) == "Cargo.toml" && !isFolder(path) {
		path = filepath.Dir(path)
	}
	return Subject{Kind: Folder, Path: path}, nil
}

func (p parser) refuseAmbiguous(text, other string) error {
	first, _, _ := strings.Cut(text, "/")
	if p.remote || p.neighbours != nil && !p.neighbours[first] || !isFolder(filepath.Join(p.baseDir, text)) {
		return nil
	}
	name := strings.TrimRight(text, "/")
	switch {
	case IsCrateName(text):
		return fmt.Errorf("it is a folder and could also be %s; write ./%s for the folder or %[2]s@VERSION for the crate", other, name)
	case strings.Count(name, "/") == 1:
		return fmt.Errorf("it is a folder and could also be %s; write ./%s for the folder or gh/%[2]s for the repository", other, name)
	case strings.Contains(text, "@") || first == "gh" || first == "reg":
		return nil
	}
	return fmt.Errorf("write ./%s for the folder", name)
}

func isFolder(path string) bool {
	caller.Bring(path)
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func crate(name, version string, pinned bool) (Subject, error) {
	if !IsCrateName(name) {
		return Subject{}, errUnknownForm
	}
	if pinned {
		version = strings.TrimLeft(version, "=v")
		if _, err := semver.StrictNewVersion(version); err != nil {
			return Subject{}, fmt.Errorf("a version has three numbers, as in %s@1.2.3; leave it out for the newest release", name)
		}
	}
	return Subject{Kind: Crate, Name: name, Version: version}, nil
}

// IsCrateName tells whether a registry could hold a crate of that name. Such a name is safe in paths and URLs.
func IsCrateName(name string) bool {
	return isWord(name, "-_") && len(name) <= longestCrateName && name[0] != '-' && (name[0] < '0' || name[0] > '9')
}

// isWord tells whether text is one or more ASCII letters, digits and extra characters.
func isWord(text, extra string) bool {
	for i := range len(text) {
		c := text[i]
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return text != ""
}

func isPlainText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~' && (r == utf8.RuneError || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
	})
}

// quote makes a stranger's text fit in a one-line error.
func quote(text string) string {
	const longest = 120
	text = redact.Secrets(text)
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return fmt.Sprintf("%q", text)
}
