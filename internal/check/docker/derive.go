package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/home"
	"cratequake/sandbox"
)

// packageName is Debian's pattern, less the names that end in a dash, which apt-get takes for a package to remove.
var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]{0,99}[a-z0-9+]$`)

const derivedRepository = "cratequake-derived"

// Pattern-Only keeps apt-get from reading an unknown name as a regular expression. For the delay, see aptConfig.
const derivedDockerfile = `FROM %s
USER 0
RUN apt-get update -o Acquire::Retries::Delay=false; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --no-remove \
    -o APT::Cmd::Pattern-Only=true -o Acquire::Retries::Delay=false %s \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
`

func (d *backend) WithPackages(ctx context.Context, image images.Image, packages []string) (images.Image, error) {
	if len(packages) == 0 {
		return image, nil
	}
	for _, name := range packages {
		if !packageName.MatchString(name) {
			return images.Image{}, fault.Input("%q is not the name of a Debian package; run with --as-is to install none", name)
		}
	}
	if image.Name == images.Host {
		return images.Image{}, check.ErrHostImage
	}
	names := strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " ")
	id, err := d.derive(ctx, image, names)
	if ctx.Err() != nil {
		return images.Image{}, ctx.Err()
	}
	if err != nil {
		const text = "cannot add %s to the image %s (%w); check the network and the image's apt sources"
		return images.Image{}, fault.Transient(fmt.Errorf(text, names, image.Name, err))
	}
	image.ID, image.Contents = id, id
	return image, nil
}

// derive returns the id of the base with the named packages, which it builds if the engine lacks it.
func (d *backend) derive(ctx context.Context, base images.Image, names string) (id string, err error) {
	dockerfile := fmt.Appendf(nil, derivedDockerfile, base.ID, names)
	digest := fmt.Sprintf("%.12x", sha256.Sum256(dockerfile))
	tag := derivedRepository + ":" + digest
	unlock, err := lockFile(ctx, filepath.Join(d.dirs.PackageIndexes(), digest+".lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	id, err = d.engine.ImageID(ctx, tag)
	if err != nil || id != "" {
		return id, err
	}
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	headerErr := writer.WriteHeader(&tar.Header{Name: "Dockerfile", Mode: 0o644, Size: int64(len(dockerfile))})
	_, writeErr := writer.Write(dockerfile)
	if err := errors.Join(headerErr, writeErr, writer.Close()); err != nil {
		return "", err
	}
	d.notice("adding " + names + " to a copy of the image " + base.Name)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	if err := d.engine.BuildImage(ctx, tag, &files); err != nil {
		return "", err
	}
	return d.engine.ImageID(ctx, tag)
}

// RemoveDerivedImages removes the images that this home made for system packages, except those that a container uses.
// They are built again when they are needed.
func RemoveDerivedImages(ctx context.Context, engine *sandbox.Engine, dirs home.Dirs) error {
	// Each has left the file that was locked while it was built.
	entries, _ := os.ReadDir(dirs.PackageIndexes())
	for _, entry := range entries {
		if digest, isLock := strings.CutSuffix(entry.Name(), ".lock"); isLock {
			if err := engine.RemoveImage(ctx, derivedRepository+":"+digest); err != nil {
				return fmt.Errorf("remove an image with system packages: %w", err)
			}
		}
	}
	return nil
}
