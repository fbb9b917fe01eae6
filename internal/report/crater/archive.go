package crater

import (
	"archive/tar"
	"errors"
	"time"

	"github.com/klauspost/compress/zstd"
)

// archive is a log archive that is being written.
type archive struct {
	tar  *tar.Writer
	zstd *zstd.Encoder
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
	// Fourteen of these can be open at once.
	packer, err := zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return nil, err
	}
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
