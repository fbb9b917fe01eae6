package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Digest identifies a tree by its names, contents, executable bits and link targets, in hexadecimal.
func Digest(dir string) (string, error) {
	sum, err := digestFolder(os.OpenRoot, dir, make([]byte, 64<<10))
	return hex.EncodeToString(sum), machineFault(err)
}

func digestFolder(open opener, name string, buffer []byte) ([]byte, error) {
	folder, err := open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	for _, entry := range entries {
		kind, value, err := digestEntry(folder, entry, buffer)
		if err != nil {
			return nil, err
		}
		_, _ = fmt.Fprintf(hash, "%s %q %x\n", kind, entry.Name(), value)
	}
	return hash.Sum(nil), nil
}

func digestEntry(folder *os.Root, entry fs.DirEntry, buffer []byte) (kind string, value []byte, err error) {
	switch {
	case entry.IsDir():
		value, err = digestFolder(folder.OpenRoot, entry.Name(), buffer)
		return "folder", value, err
	case entry.Type()&fs.ModeSymlink != 0:
		target, err := folder.Readlink(entry.Name())
		return "link", []byte(target), err
	case !entry.Type().IsRegular():
		return "special", nil, nil
	}
	file, err := folder.Open(entry.Name())
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", nil, err
	}
	kind = "file"
	if isExecutable(info) {
		kind = "program"
	}
	hash := sha256.New()
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer)
	return kind, hash.Sum(nil), err
}
