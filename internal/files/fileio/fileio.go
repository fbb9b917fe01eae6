// Package fileio holds the whole-file operations that package os lacks.
package fileio

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/docker/go-units"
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

// ReadAtMost reads a whole file, which may be a pipe or a device. It fails for one that is larger than the limit.
func ReadAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		content, err = nil, fmt.Errorf("%s is larger than the limit of %s", path, units.BytesSize(float64(limit)))
	}
	return content, errors.Join(err, file.Close())
}

// Interruptible lets the end of the context end a read, also one that waits for a terminal or a pipe.
func Interruptible(ctx context.Context, from io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, from)
		writer.CloseWithError(err)
	}()
	return reader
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
