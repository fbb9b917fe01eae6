// Package registry finds and downloads registry crates, and selects crates from the registry's database dump.
package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/text/redact"
)

// ErrNotFound is wrapped by the errors for a crate or a release that the registry does not have.
var ErrNotFound = errors.New("not in the registry")

// Client reads the default registry, or whatever the user's cargo configuration replaces it with.
// It is safe for concurrent use, also by several processes on one cache folder.
type Client struct {
	// Cargo is the path of a cargo, 1.68 or later, that is asked once for the default registry's address.
	// Without it, or if it is too old, the cargo on PATH is asked. Set it before the first call.
	Cargo string
	// MaxCrateSize bounds one download, in bytes. New sets it to 2 GiB.
	MaxCrateSize int64

	config   *cargoconfig.Config
	cacheDir string
	web      httpclient.Client

	mutex  sync.Mutex
	source source
}

// source is one of the kinds of place that cargo takes registry crates from.
type source interface {
	// releases lists the crate with exactly this name, in any order, or returns ErrNotFound.
	releases(ctx context.Context, name string) ([]Release, error)
	// read hands a release's archive to save, and again from its start after a passing failure.
	read(ctx context.Context, release Release, save func(io.Reader) error) error
}

// New returns a client that keeps its downloads under cacheDir. It touches neither the disk nor the network.
func New(config *cargoconfig.Config, cacheDir string) *Client {
	web := httpclient.New("correct it")
	web.Transport = sync.OnceValues(func() (*http.Transport, error) { return config.Transport(config.Timeout()) })
	web.Silence, web.Retries = config.Timeout(), config.Retries()
	web.LongestPause, web.Persistent = 30*time.Second, true
	return &Client{MaxCrateSize: 2 << 30, config: config, cacheDir: cacheDir, web: web}
}

// get hands the body at an address to use. It starts again whenever the error, also one from use, is transient.
func (c *Client) get(ctx context.Context, address, token string, use func(io.Reader) error) error {
	if c.config.Offline() {
		return fault.Transient(errors.New("cargo's configuration forbids using the network; unset net.offline or CARGO_NET_OFFLINE"))
	}
	web := c.web
	if token != "" {
		web.Header = http.Header{"Authorization": {token}}
	}
	err := web.Fetch(ctx, http.MethodGet, address, func(response *http.Response) error { return use(response.Body) })
	if httpclient.Status(err) == http.StatusProxyAuthRequired {
		return fault.Transient(err)
	}
	return err
}

func (c *Client) openSource(ctx context.Context) (source, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.source != nil {
		return c.source, nil
	}
	replacement, err := c.config.Replacement()
	if err != nil {
		return nil, err
	}
	switch {
	case replacement.Directory != "":
		c.source = newDirectory(replacement.Directory)
	case replacement.LocalRegistry != "":
		c.source = localRegistry(replacement.LocalRegistry)
	case strings.HasPrefix(replacement.Index, sparsePrefix):
		c.source = &sparseIndex{client: c, index: replacement.Index}
	case replacement.Index != "":
		return nil, fault.Input("cargo's configuration replaces the default registry with the git index %s, and crates that are "+
			"subjects cannot come from a git index; use the mirror's sparse+https:// address", redact.Secrets(replacement.Index))
	default:
		index, err := c.findDefaultIndex(ctx)
		if err != nil {
			return nil, err
		}
		c.source = &sparseIndex{client: c, index: index}
	}
	return c.source, nil
}

// crateDir keeps each source's downloads apart, because two may hold different crates under one name.
func (c *Client) crateDir() string {
	replacement, _ := c.config.Replacement() // openSource reports the error.
	return filepath.Join(c.cacheDir, "crates", shortHash(replacement.Index+"\n"+replacement.LocalRegistry+"\n"+replacement.Directory))
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
