package crater

import (
	"archive/tar"
	"errors"
	"io"
	"time"

	"cratequake/internal/files/compress"
)

// archive is a log archive that is being written.
type archive struct {
	tar  *tar.Writer
	zstd io.WriteCloser
}

func archiveName(verdict string) string { return archiveFolder + "/" + verdict + archiveEnding }

// archive starts the archive of that name when it is first asked for.
func (e *exporter) archive(name string) (*archive, error) {
	if a := e.archives[name]; a != nil {
		return a, nil
	}
	file, err := e.draft(archiveName(name))
	if err != nil {
		return nil, err
	}
	packer := compress.Writer(file, compress.Small)
	if e.archives == nil {
		e.archives = map[string]*archive{}
	}
	e.archives[name] = &archive{tar.NewWriter(packer), packer}
	return e.archives[name], nil
}

func (a *archive) add(name string, text []byte, modified time.Time) error {
	header := &tar.Header{Name: name, Size: int64(len(text)), Mode: 0o644, ModTime: modified, Format: tar.FormatGNU}
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := a.tar.Write(text)
	return err
}

func (a *archive) close() error { return errors.Join(a.tar.Close(), a.zstd.Close()) }
