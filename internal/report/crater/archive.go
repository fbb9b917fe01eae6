package crater

import (
	"archive/tar"

	"cratequake/internal/files/compress"
)

func archiveName(verdict string) string { return archiveFolder + "/" + verdict + archiveEnding }

// archive starts the archive of that name when it is first asked for.
func (e *exporter) archive(name string) (*tar.Writer, error) {
	if e.archives[name] == nil {
		file, err := e.draft(archiveName(name))
		if err != nil {
			return nil, err
		}
		packer := compress.Writer(file, compress.Small)
		e.archives[name] = tar.NewWriter(packer)
		e.packers = append(e.packers, e.archives[name], packer)
	}
	return e.archives[name], nil
}

func (e *exporter) addToArchive(name, member string, text []byte) error {
	archive, err := e.archive(name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: member, Size: int64(len(text)), Mode: 0o644, ModTime: e.config.CreatedAt, Format: tar.FormatGNU}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(text)
	return err
}
