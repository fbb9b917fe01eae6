// Package scratch gives each process a working folder, and clears away what dead processes left.
package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"cratequake/internal/files/tree"
)

const (
	aliveName = "alive"
	// inheritedName lists the dead owners that this process swept. The engine finishes creating a container even
	// for a client that has died, so one of theirs may appear after the sweep.
	inheritedName = "inherited"
)

// Area is one process's folder. The kernel holds its lock for exactly as long as the process lives.
type Area struct {
	Dir string
	// Owner labels the process's containers.
	Owner string
	alive *flock.Flock
}

// RemoveContainers removes those that an owner started.
type RemoveContainers func(ctx context.Context, owner string) error

// Open clears the areas of dead processes under root, with their containers, and makes a new one.
func Open(ctx context.Context, root string, removeContainers RemoveContainers) (area *Area, err error) {
	// Subjects' sources may be private.
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// Without this lock, an area that is being made would look dead.
	guard := flock.New(root + ".lock")
	if err := guard.Lock(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()
	swept, err := sweep(ctx, root, removeContainers)
	if err != nil {
		return nil, err
	}
	area = &Area{Owner: rand.Text()}
	area.Dir = filepath.Join(root, area.Owner)
	if err := os.Mkdir(area.Dir, 0o700); err != nil {
		return nil, err
	}
	// A full disk must not stop gc.
	_ = os.WriteFile(filepath.Join(area.Dir, inheritedName), []byte(strings.Join(swept, "\n")), 0o600)
	area.alive = flock.New(filepath.Join(area.Dir, aliveName))
	return area, area.alive.Lock()
}

func sweep(ctx context.Context, root string, removeContainers RemoveContainers) (swept []string, err error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		alive := flock.New(filepath.Join(dir, aliveName))
		if dead, _ := alive.TryLock(); !dead {
			continue
		}
		// What cannot be removed now stays for the next process to try: it is no reason to refuse work.
		if remove(ctx, dir, removeContainers) == nil {
			swept = append(swept, entry.Name())
		}
		_ = alive.Close()
	}
	return swept, nil
}

// remove leaves an area whose containers cannot be removed, as the record of whose they are.
func remove(ctx context.Context, dir string, removeContainers RemoveContainers) error {
	inherited, _ := os.ReadFile(filepath.Join(dir, inheritedName))
	for _, owner := range append(strings.Fields(string(inherited)), filepath.Base(dir)) {
		if err := removeContainers(ctx, owner); err != nil {
			return err
		}
	}
	return tree.Remove(dir)
}

// Close removes the area. What cannot be removed is left to the next process.
func (a *Area) Close(ctx context.Context, removeContainers RemoveContainers) error {
	return errors.Join(remove(ctx, a.Dir, removeContainers), a.alive.Close())
}

// WhileAlone runs work if no other process has an area, and keeps any from opening one meanwhile.
func (a *Area) WhileAlone(work func() error) (alone bool, err error) {
	root := filepath.Dir(a.Dir)
	guard := flock.New(root + ".lock")
	if err := guard.Lock(); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()
	if entries, err := os.ReadDir(root); err != nil || len(entries) > 1 {
		return false, err
	}
	return true, work()
}
