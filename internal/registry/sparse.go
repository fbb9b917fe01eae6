package registry

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const (
	sparsePrefix = "sparse+"
	// The largest real index files have a few megabytes.
	largestIndexFile = 256 << 20
)

// sparseIndex is a registry that is read over HTTP, as "Registry Index" in the Cargo book specifies.
type sparseIndex struct {
	client *Client
	index  string

	mutex    sync.Mutex
	settings *indexSettings
}

// indexSettings is an index's config.json, and the token if it asks for one.
type indexSettings struct {
	Download     string `json:"dl"`
	AuthRequired bool   `json:"auth-required"`
	token        string
}

func (s *sparseIndex) address(file string) string {
	return strings.TrimRight(strings.TrimPrefix(s.index, sparsePrefix), "/") + "/" + file
}

func (s *sparseIndex) readSettings(ctx context.Context) (*indexSettings, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.settings != nil {
		return s.settings, nil
	}
	settings := new(indexSettings)
	decode := func(body io.Reader) error {
		if err := json.NewDecoder(io.LimitReader(body, 1<<20)).Decode(settings); err != nil || settings.Download == "" {
			return fault.Transient(fmt.Errorf("%s is not a registry's configuration", redact.Secrets(s.address("config.json"))))
		}
		return nil
	}
	// Like cargo, show the token only to a registry that asks for it.
	err := s.client.get(ctx, s.address("config.json"), "", decode)
	if httpclient.Status(err) == http.StatusUnauthorized || err == nil && settings.AuthRequired {
		if settings.token, err = s.client.config.Token(s.index); err != nil {
			return nil, fault.Transient(err)
		}
		err = s.client.get(ctx, s.address("config.json"), settings.token, decode)
	}
	if httpclient.Status(err) == http.StatusNotFound {
		return nil, fault.Transient(fmt.Errorf("%w; check the index's address in cargo's configuration", err))
	}
	if err != nil {
		return nil, explainRefusal(err)
	}
	s.settings = settings
	return settings, nil
}

// explainRefusal marks a refusal as transient: it is no fault of the crate, and a resumed run should ask again.
func explainRefusal(err error) error {
	if code := httpclient.Status(err); code == http.StatusUnauthorized || code == http.StatusForbidden {
		return fault.Transient(fmt.Errorf("%w; if the registry needs a token, give it one with `cargo login --registry NAME`", err))
	}
	return err
}

func (s *sparseIndex) releases(ctx context.Context, name string) ([]Release, error) {
	settings, err := s.readSettings(ctx)
	if err != nil {
		return nil, err
	}
	var releases []Release
	err = s.client.get(ctx, s.address(indexFile(name)), settings.token, func(body io.Reader) (err error) {
		releases, err = decodeIndex(body)
		return fault.Transient(err)
	})
	switch httpclient.Status(err) {
	case http.StatusNotFound, http.StatusGone, http.StatusUnavailableForLegalReasons:
		return nil, ErrNotFound
	}
	return releases, explainRefusal(err)
}

func (s *sparseIndex) read(ctx context.Context, release Release, save func(io.Reader) error) error {
	if release.Checksum == "" {
		return errors.New("the index gives no checksum for it")
	}
	settings, err := s.readSettings(ctx)
	if err != nil {
		return err
	}
	return explainRefusal(s.client.get(ctx, s.withLogin(downloadAddress(settings.Download, release)), settings.token, save))
}

// withLogin lends the password in the index's URL to another address on the same server.
func (s *sparseIndex) withLogin(address string) string {
	index, errIndex := url.Parse(s.address(""))
	u, err := url.Parse(address)
	if errIndex != nil || err != nil || index.User == nil || u.Scheme != index.Scheme || u.Host != index.Host {
		return address
	}
	u.User = cmp.Or(u.User, index.User)
	return u.String()
}

func downloadAddress(template string, r Release) string {
	address := strings.NewReplacer("{crate}", r.Name, "{version}", r.Version, "{sha256-checksum}", r.Checksum,
		"{prefix}", indexFolder(r.Name), "{lowerprefix}", indexFolder(strings.ToLower(r.Name))).Replace(template)
	if address == template {
		return strings.TrimRight(template, "/") + "/" + r.Name + "/" + r.Version + "/download"
	}
	return address
}

func indexFile(name string) string { return path.Join(indexFolder(name), name) }

func indexFolder(name string) string {
	switch len(name) {
	case 1:
		return "1"
	case 2:
		return "2"
	case 3:
		return "3/" + name[:1]
	}
	return name[:2] + "/" + name[2:4]
}

var errNoIndex = errors.New("the registry's answer is not an index file")

// decodeIndex skips a line of an unknown form, as cargo does, unless it can read none. A line that is not even JSON
// was damaged on its way, and skipping it would pin an older release for good.
func decodeIndex(file io.Reader) ([]Release, error) {
	var releases []Release
	unreadable := false
	lines := bufio.NewScanner(io.LimitReader(file, largestIndexFile))
	lines.Buffer(nil, largestIndexFile)
	for lines.Scan() {
		var release Release
		if json.Unmarshal(lines.Bytes(), &release) == nil {
			releases = append(releases, release)
		} else if strings.TrimSpace(lines.Text()) != "" {
			if unreadable = true; !json.Valid(lines.Bytes()) {
				return nil, cmp.Or(lines.Err(), errNoIndex)
			}
		}
	}
	if lines.Err() == nil && unreadable && len(releases) == 0 {
		return nil, errNoIndex
	}
	return releases, lines.Err()
}
