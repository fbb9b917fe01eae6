package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

var releases = append([]string{startRelease, endRelease, oldRelease}, candidates...)

// command asks the program to stop when ctx ends, so that it can remove its containers.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	return cmd
}

// output runs a program to its end. An error carries the end of its stderr.
func output(ctx context.Context, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := command(ctx, name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	return strings.TrimSpace(string(stdout)), failure(name, err, &stderr)
}

func failure(program string, err error, stderr *bytes.Buffer) error {
	if err == nil {
		return nil
	}
	const most = 2000
	return fmt.Errorf("%s: %w\n%s", program, err, stderr.Bytes()[max(0, stderr.Len()-most):])
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// setUp provides whatever is missing. None of it is timed.
func (b *bench) setUp(ctx context.Context) error {
	if !exists(b.binary) {
		return fmt.Errorf("%s is missing; run `make bench`, which builds it", b.binary)
	}
	for _, step := range []func(context.Context) error{b.installToolchains, b.makeImage, b.buildPeer, b.layOutPeer, b.warmDownloads} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) toolchain(release string) string {
	dir := filepath.Join(b.dev, "rust", release)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

func (b *bench) installToolchains(ctx context.Context) error {
	for _, release := range releases {
		if dir := b.toolchain(release); !exists(filepath.Join(dir, "bin", "rustc")) {
			log.Printf("installing Rust %s", release)
			if _, err := output(ctx, "micromamba", "create", "-q", "-y", "-p", dir, "-c", "conda-forge", "rust="+release); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeImage needs no image registry: it bootstraps Debian from the mirror that this machine's apt uses.
func (b *bench) makeImage(ctx context.Context) error {
	if id, err := output(ctx, "docker", "images", "--quiet", image); err != nil || id != "" {
		return err
	}
	log.Printf("making the image %s", image)
	sources, err := output(ctx, "apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)", "Label: Debian", "Component: main")
	if err != nil {
		return err
	}
	for source := range strings.Lines(sources) {
		suite, mirror, _ := strings.Cut(strings.TrimSpace(source), " ")
		if strings.Contains(suite, "-") {
			continue
		}
		tarball := filepath.Join(b.work, "image.tar")
		_, err := output(ctx, "mmdebstrap", "--variant=apt", "--include=gcc,g++,libc6-dev,make,pkg-config,ca-certificates", suite, tarball, mirror)
		if errors.Is(err, exec.ErrNotFound) {
			return errors.New("mmdebstrap is missing; install it with `apt-get install mmdebstrap`")
		} else if err != nil {
			return err
		}
		_, err = output(ctx, "docker", "import", tarball, image)
		return errors.Join(err, os.Remove(tarball))
	}
	return fmt.Errorf("apt knows no Debian mirror; run `apt-get update`, or tag an image that has a C toolchain as %s", image)
}

// warmDownloads has both programs fetch every crate and dependency, once for a given list.
func (b *bench) warmDownloads(ctx context.Context) error {
	list := []byte(strings.Join(b.withRegression(), "\n") + "\n")
	for _, side := range []struct {
		dir  string
		warm func(context.Context) error
	}{{b.peerWorkspace(), b.warmPeer}, {b.home(), b.warmOurs}} {
		marker := filepath.Join(side.dir, "downloaded")
		if done, _ := os.ReadFile(marker); bytes.Equal(done, list) {
			continue
		}
		log.Printf("downloading %d crates and their dependencies into %s", len(b.crates), side.dir)
		if err := side.warm(ctx); err != nil {
			return err
		}
		if err := os.WriteFile(marker, list, 0o644); err != nil {
			return err
		}
	}
	return nil
}
