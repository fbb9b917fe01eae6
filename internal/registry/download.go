package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
	"cratequake/internal/subject"
)

// Download returns the path of a release's .crate file, a gzipped tar with everything below NAME-VERSION/.
// The file matches the release's checksum, and its modification time tells when it was last asked for.
func (c *Client) Download(ctx context.Context, release Release) (string, error) {
	if !release.valid() {
		return "", fmt.Errorf("%q at %q is not a release", release.Name, release.Version)
	}
	stem := c.stem(release.Name, release.Version)
	archive := stem + ".crate"
	if sum, err := fileio.SHA256(archive); err != nil || !strings.EqualFold(sum, release.Checksum) {
		source, err := c.openSource(ctx)
		if err != nil {
			return "", err
		}
		err = source.read(ctx, release, func(body io.Reader) error {
			return keep(archive, func(file io.Writer) error { return c.copyVerified(file, body, release.Checksum) })
		})
		if err != nil {
			return "", fmt.Errorf("downloading %s %s: %w", release.Name, release.Version, err)
		}
	}
	now := time.Now()
	if err := os.Chtimes(archive, now, now); err != nil {
		return "", fault.Transient(err)
	}
	return archive, keep(stem+".json", atomicfile.JSON(release))
}

func (c *Client) stem(name, version string) string {
	return filepath.Join(c.crateDir(), subject.FoldCrateName(name)+"@"+version)
}

// downloaded recalls a release from the note that Download left beside its archive.
func (c *Client) downloaded(name, version string) (Release, bool) {
	release := Release{Name: name, Version: version}
	if !release.valid() || fileio.ReadJSON(c.stem(name, version)+".json", &release) != nil {
		return Release{}, false
	}
	return release, release.Checksum != ""
}

func (c *Client) copyVerified(file io.Writer, body io.Reader, checksum string) error {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(body, c.MaxCrateSize+1))
	switch got := hex.EncodeToString(hash.Sum(nil)); {
	case err != nil:
		return fault.Transient(err)
	case size > c.MaxCrateSize:
		return fmt.Errorf("the archive is larger than the limit of %s on a subject's source; raise it with --max-source-size", units.BytesSize(float64(c.MaxCrateSize)))
	case checksum != "" && !strings.EqualFold(got, checksum):
		// Usually a proxy's error page or a mirror that is still copying.
		return fault.Transient(fmt.Errorf("the archive's checksum is %s, but the index says %s", got, checksum))
	}
	return nil
}

// keep writes a file of the cache. What fails beside fill is the machine's fault, and so transient.
func keep(path string, fill func(io.Writer) error) error {
	var fillErr error
	err := atomicfile.Write(path, atomicfile.Public, func(file io.Writer) error {
		fillErr = fill(file)
		return fillErr
	})
	if fillErr != nil {
		return fillErr
	}
	return fault.Transient(err)
}
