// Package images chooses the image that builds run in, and builds or pulls it.
package images

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"

	"cratequake/sandbox"
)

// The images that have a short name. Any other name is an image reference.
const (
	Slim   = "slim"
	Host   = "host"
	Crater = "crater"
)

const craterReference = "ghcr.io/rust-lang/crates-build-env/linux:latest"

//go:embed Dockerfile
var dockerfile []byte

// Image is a build image that the engine has.
type Image struct {
	Name string
	ID   string
	// Mounts must go with every container of the image.
	Mounts []sandbox.Mount
	// Contents changes whenever the programs and libraries that a build can see do.
	Contents string
}

// Ensure returns the named image, which it first builds or pulls if the engine lacks it.
// It calls notice before a step that takes long.
func Ensure(ctx context.Context, engine *sandbox.Engine, name string, notice func(string)) (Image, error) {
	switch name {
	case Host:
		return ensureHost(ctx, engine)
	case Slim:
		files, err := archive([]entry{{tar.Header{Name: "Dockerfile", Mode: 0o644}, dockerfile}})
		if err != nil {
			return Image{}, err
		}
		tag := tagFor(Slim, files)
		return ensure(ctx, engine, name, tag, func() error {
			notice("building the slim image, which takes a few minutes the first time")
			return engine.BuildImage(ctx, tag, bytes.NewReader(files))
		})
	}
	reference := name
	if name == Crater {
		reference = craterReference
	}
	return ensure(ctx, engine, name, reference, func() error {
		notice("pulling " + reference)
		return engine.PullImage(ctx, reference)
	})
}

func ensure(ctx context.Context, engine *sandbox.Engine, name, reference string, obtain func() error) (Image, error) {
	id, err := engine.ImageID(ctx, reference)
	if err == nil && id == "" {
		if err = obtain(); err == nil {
			id, err = engine.ImageID(ctx, reference)
		}
	}
	if err != nil {
		verb := "pulled"
		if name == Slim || name == Host {
			verb = "built"
		}
		return Image{}, fmt.Errorf("the image %s cannot be %s: %w", name, verb, err)
	}
	return Image{Name: name, ID: id, Contents: id}, nil
}

// tagFor names an image by what it is made from, so that a new release never picks up an old one.
func tagFor(name string, files []byte) string {
	return fmt.Sprintf("cratequake-%s:%.6x", name, sha256.Sum256(files))
}

type entry struct {
	header  tar.Header
	content []byte
}

func archive(entries []entry) ([]byte, error) {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	for _, e := range entries {
		e.header.Size = int64(len(e.content))
		if err := writer.WriteHeader(&e.header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return files.Bytes(), err
}
