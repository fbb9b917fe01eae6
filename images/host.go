package images

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"cratequake/sandbox"
)

// hostFolders hold the host's programs and libraries. Most are links into /usr on a current system.
var hostFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}

// ensureHost makes an almost empty image that borrows the host's installed packages, so it needs no download.
func ensureHost(ctx context.Context, engine *sandbox.Engine) (Image, error) {
	accounts := "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n"
	if uid := os.Geteuid(); uid != 0 {
		accounts += fmt.Sprintf("builder:x:%d:%d::/tmp:/bin/sh\n", uid, os.Getegid())
	}
	entries := []entry{
		{header: tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}},
		{header: tar.Header{Name: "etc/", Typeflag: tar.TypeDir, Mode: 0o755}},
		{tar.Header{Name: "etc/passwd", Mode: 0o644}, []byte(accounts)},
	}
	var mounts []sandbox.Mount
	for _, path := range hostFolders {
		if target, err := os.Readlink(path); err == nil {
			entries = append(entries, entry{header: tar.Header{Name: path[1:], Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777}})
		} else if _, err := os.Stat(path); err == nil {
			mounts = append(mounts, sandbox.Mount{Source: path, Target: path})
		}
	}
	files, err := archive(entries)
	if err != nil {
		return Image{}, err
	}
	tag := tagFor(Host, files)
	image, err := ensure(ctx, engine, Host, tag, func() error { return engine.ImportImage(ctx, tag, bytes.NewReader(files)) })
	image.Mounts, image.Contents = mounts, installedPackages("/")
	return image, err
}

// packageRecords change when a package manager, or `make install`, changes what is installed.
var packageRecords = []string{
	"var/lib/dpkg/status", "var/lib/rpm/*", "usr/lib/sysimage/rpm/*", "var/lib/pacman/local", "lib/apk/db/installed",
	"etc/alternatives", "usr/bin", "usr/include", "usr/lib", "usr/local/*/*", "usr/local/lib/pkgconfig/*",
}

func installedPackages(root string) string {
	sum := sha256.New()
	for _, pattern := range packageRecords {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				_, _ = fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("host:%x", sum.Sum(nil))
}
