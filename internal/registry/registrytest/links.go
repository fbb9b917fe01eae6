package registrytest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
)

// AddLinks puts symbolic links, given as name and target, before the files of the release that was published last.
func (r *Registry) AddLinks(links map[string]string) {
	r.tb.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	last := r.releases[len(r.releases)-1]
	files, err := gzip.NewReader(bytes.NewReader(last.archive))
	if err != nil {
		r.tb.Fatal(err)
	}
	// Writing to memory cannot fail.
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for name, target := range links {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: last.Name + "-" + last.Version + "/" + name, Linkname: target})
	}
	_, _ = io.Copy(zipped, files)
	_ = zipped.Close()
	last.archive, last.Checksum = buffer.Bytes(), fmt.Sprintf("%x", sha256.Sum256(buffer.Bytes()))
}
