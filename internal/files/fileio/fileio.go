// Package fileio holds the whole-file operations that package os lacks.
package fileio

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// CopyTo writes the contents of the file at path.
func CopyTo(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}

// AddToTar puts the file at path into an archive, with its permissions and no time, so that it packs alike each time.
func AddToTar(archive *tar.Writer, name, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err != nil {
		return err
	}
	return CopyTo(archive, path)
}

// ReadJSON decodes a whole file.
func ReadJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// SHA256 digests a file, in hexadecimal. With an error the result is empty.
func SHA256(path string) (string, error) {
	sum := sha256.New()
	if err := CopyTo(sum, path); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Append adds text to a file, which it creates if need be.
func Append(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// Nameless makes a temporary file that goes with the process, however that ends. An empty dir is the system's.
func Nameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "cratequake-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
