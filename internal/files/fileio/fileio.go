// Package fileio holds the whole-file operations that package os lacks.
package fileio

import (
	"crypto/sha256"
	"encoding/hex"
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
