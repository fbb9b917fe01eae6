package registry

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

// The registry makes one dump a day.
const dumpLifetime = 24 * time.Hour

// digest is the little that selections need from a dump of several gigabytes. It is what gets cached.
type digest struct {
	Date string
	// Crates has the most downloaded first.
	Crates []dumpCrate
	// Stamp is the size and time of the file that this was read from. Fetched is when it was read from a URL.
	Stamp   string
	Fetched time.Time
}

type dumpCrate struct {
	ID        uint32
	Name      string
	Downloads uint64
	// Version is the newest release, or empty if all are yanked. Dependencies are the crates that it names.
	Version      string
	Dependencies []uint32
}

func (c *Client) loadDigest(ctx context.Context, options SelectOptions) (*digest, error) {
	if options.Dump != "" && !strings.HasPrefix(options.Dump, "http://") && !strings.HasPrefix(options.Dump, "https://") {
		return c.digestOfFile(ctx, strings.TrimPrefix(options.Dump, "file://"))
	}
	key := cmp.Or(options.Dump, c.crateDir())
	cached := c.cachedDigest(key)
	if cached != nil && time.Since(cached.Fetched) < dumpLifetime {
		return cached, nil
	}
	fresh, err := c.fetchDigest(ctx, options)
	if cached != nil && fault.IsTransient(err) {
		options.Notice(fmt.Sprintf("cannot refresh the database dump, so the previous one is used: %v", err))
		return cached, nil
	}
	if err != nil {
		return nil, err
	}
	return fresh, c.storeDigest(key, fresh)
}

func (c *Client) digestOfFile(ctx context.Context, path string) (*digest, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("cannot read the database dump (%w); pass --dump the path or URL of db-dump.tar.gz", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	stamp := fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	if cached := c.cachedDigest(path); cached != nil && cached.Stamp == stamp && info.Mode().IsRegular() {
		return cached, nil
	}
	stop := context.AfterFunc(ctx, func() { _ = file.Close() })
	defer stop()
	d, err := readDump(file)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, notADump(path, err)
	}
	d.Stamp = stamp
	return d, c.storeDigest(path, d)
}

func (c *Client) fetchDigest(ctx context.Context, options SelectOptions) (d *digest, err error) {
	address, token := options.Dump, ""
	if address == "" {
		if address, token, err = c.defaultDump(ctx); err != nil {
			return nil, err
		}
	}
	shown := redact.Secrets(address)
	options.Notice("reading the registry's database dump from " + shown + "; this can take minutes, once a day")
	err = c.get(ctx, address, token, func(body io.Reader) (err error) {
		if d, err = readDump(body); err != nil && !fault.IsTransient(err) {
			return notADump(shown, err)
		}
		return err
	})
	switch {
	case err == nil:
		d.Fetched = time.Now()
		return d, nil
	case httpclient.Status(err) != 0 && !fault.IsTransient(err):
		return nil, fault.Input("found no database dump (%w); pass --dump the path or URL of db-dump.tar.gz", err)
	case fault.IsTransient(err):
		return nil, fmt.Errorf("downloading the database dump: %w", err)
	}
	return nil, err
}

// defaultDump finds the dump at the root of the server that crates are downloaded from.
func (c *Client) defaultDump(ctx context.Context) (address, token string, err error) {
	source, err := c.openSource(ctx)
	if err != nil {
		return "", "", err
	}
	index, isSparse := source.(*sparseIndex)
	if !isSparse {
		return "", "", fault.Input("cargo's configuration takes crates from a folder, which has no database dump; pass --dump FILE or URL")
	}
	settings, err := index.readSettings(ctx)
	if err != nil {
		return "", "", err
	}
	server, err := url.Parse(settings.Download)
	if err != nil {
		return "", "", errors.New("the registry's download address is not a URL; pass --dump FILE or URL")
	}
	return index.withLogin(server.ResolveReference(&url.URL{Path: "/db-dump.tar.gz"}).String()), settings.token, nil
}

func notADump(name string, err error) error {
	return fault.Input("%s is not a complete database dump (%w); pass --dump the registry's db-dump.tar.gz", name, err)
}

func (c *Client) digestPath(key string) string {
	return filepath.Join(c.cacheDir, "dumps", shortHash(key)+".v1")
}

// cachedDigest returns nil for a missing or damaged file, which is then made again.
func (c *Client) cachedDigest(key string) *digest {
	file, err := os.Open(c.digestPath(key))
	if err != nil {
		return nil
	}
	defer file.Close()
	d := new(digest)
	if gob.NewDecoder(file).Decode(d) != nil {
		return nil
	}
	return d
}

func (c *Client) storeDigest(key string, d *digest) error {
	return keep(c.digestPath(key), func(file io.Writer) error { return fault.Transient(gob.NewEncoder(file).Encode(d)) })
}
