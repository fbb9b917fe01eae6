package gitrepo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"cratequake/internal/text/redact"
)

// address is where a repository lives. Its String holds no credentials.
type address struct {
	endpoint transport.Endpoint
	// bare is the text as typed, less its credentials: the form that git's configuration matches.
	bare string
	// anonymous keeps the user's credentials, and all that was fetched with them, away from it.
	anonymous bool
}

var defaultPorts = map[string]int{"http": 80, "https": 443, "ssh": 22, "git": 9418, "file": 0}

func parseAddress(text string) (address, error) {
	text = strings.TrimPrefix(text, "git+")
	endpoint, err := transport.NewEndpoint(text)
	if err == nil {
		if _, known := defaultPorts[endpoint.Protocol]; !known || text == "" ||
			endpoint.Protocol != "file" && endpoint.Host == "" ||
			strings.ContainsFunc(endpoint.User+endpoint.Host+endpoint.Path, unicode.IsControl) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		// The parser's own message would repeat the password.
		shown := text[strings.LastIndex(text, "@")+1:]
		return address{}, fmt.Errorf("%q is not a git address; use https://, ssh://, git@HOST:PATH or file://", shown)
	}
	a := address{endpoint: *endpoint, bare: text}
	redact.Remember(endpoint.Password)
	if parsed, err := url.Parse(text); err == nil && parsed.User != nil {
		parsed.User = nil
		if endpoint.Protocol == "ssh" {
			parsed.User = url.User(endpoint.User)
		}
		a.bare = parsed.String()
	}
	if a.endpoint.Path != "/" {
		a.endpoint.Path = strings.TrimRight(a.endpoint.Path, "/")
	}
	return a, nil
}

func (a address) String() string { return redact.Secrets(a.bare) }

func (a address) isHTTP() bool { return strings.HasPrefix(a.endpoint.Protocol, "http") }

func (a address) isLocal() bool { return a.endpoint.Protocol == "file" }

// host includes the port where it is not the usual one.
func (a address) host() string {
	host := strings.ToLower(a.endpoint.Host)
	if port := a.endpoint.Port; port != 0 && port != defaultPorts[a.endpoint.Protocol] {
		return fmt.Sprintf("%s:%d", host, port)
	}
	return host
}

var notInFolderNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// folderName names the mirror: a part for people to read, and a hash that keeps repositories apart.
func (a address) folderName() string {
	repository, _, _ := strings.Cut(a.endpoint.Path, "?")
	label := notInFolderNames.ReplaceAllString(strings.TrimSuffix(path.Base(repository), ".git"), "_")
	identity := a.endpoint.Protocol + "://" + a.host() + "/" + a.endpoint.Path
	if a.endpoint.Protocol == "ssh" {
		identity += "\n" + a.endpoint.User // a relative path starts at that user's home
	}
	if a.anonymous {
		identity += "\nanonymous"
	}
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%.40s-%x", label, sum[:10])
}

// submodule resolves the URL that a repository at a gives for one of its submodules.
func (a address) submodule(text string) (address, error) {
	relative := strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
	if relative {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return address{}, fmt.Errorf("%q is not a git address", text)
		}
		child := a.endpoint
		child.Path = path.Join(child.Path, text)
		resolved := child.String()
		if child.Protocol == "ssh" && !strings.Contains(a.bare, "://") {
			resolved = strings.TrimSuffix(strings.TrimRight(a.bare, "/"), a.endpoint.Path) + child.Path
		}
		if child.Protocol == "file" {
			resolved = (&url.URL{Scheme: "file", Path: child.Path}).String()
		}
		text = resolved
	}
	child, err := parseAddress(text)
	if err != nil {
		return address{}, err
	}
	if child.isLocal() && !a.isLocal() {
		return address{}, fmt.Errorf("a remote repository may not name a path on this machine (%q)", text)
	}
	if child.anonymous = !a.vouchesFor(child); child.anonymous && relative {
		child.endpoint.User, child.endpoint.Password = "", ""
	}
	return child, nil
}

// plainPath admits nothing that a server could read as another path, such as .. or an escape.
var plainPath = regexp.MustCompile(`^(/+\.?[\w~@+ -][\w.~@+ -]*)+$`)

// vouchesFor tells whether a's submodule may be fetched with the user's credentials. It must have the same owner,
// or a stranger's repository could name a private one and print its files into a log.
func (a address) vouchesFor(child address) bool {
	if a.isLocal() {
		return true
	}
	sameServer := a.host() == child.host() ||
		a.isHTTP() != child.isHTTP() && strings.EqualFold(a.endpoint.Host, child.endpoint.Host)
	owner, _ := path.Split(path.Join("/", a.endpoint.Path))
	place := "/" + child.endpoint.Path
	return !a.anonymous && sameServer && plainPath.MatchString(place) && strings.HasPrefix(strings.ToLower(path.Clean(place)), strings.ToLower(owner))
}

var publicForges = []string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org"}

// alternatives lists the ways to reach a submodule. Authors often name a public one by ssh,
// for which we may have no key, or by the git protocol, which the forges have turned off.
func (a address) alternatives() []address {
	if a.isHTTP() || !slices.Contains(publicForges, a.host()) {
		return []address{a}
	}
	web, err := parseAddress("https://" + a.host() + "/" + strings.TrimPrefix(a.endpoint.Path, "/"))
	web.anonymous = a.anonymous
	switch {
	case err != nil:
		return []address{a}
	case a.endpoint.Protocol == "git" || a.anonymous:
		return []address{web}
	}
	return []address{web, a}
}
