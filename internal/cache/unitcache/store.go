// Package unitcache is the dependency store: it compiles each unit of a downloaded package once for all builds,
// and lets nothing outside a unit's own dependencies influence it. docs/caches.md explains how.
//
// Importing it makes the executable act as the store's parts when it is started under their names in a container.
package unitcache

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/cache/unitcache/cwrapper"
	"cratequake/internal/cache/unitcache/entry"
	"cratequake/internal/cache/unitcache/supervisor"
	"cratequake/internal/cache/unitcache/wrapper"
	"cratequake/internal/files/atomicfile"
	"cratequake/sandbox"
)

// format is part of every key. Raise it when entries change their form, or when old ones may be wrong.
const format = "4"

// Store is a folder that any number of builds and processes may share.
type Store struct {
	// Dir is absolute, and is created when first needed.
	Dir string
}

// Inputs is what decides a unit beside its own command line.
type Inputs struct {
	ToolchainID, ImageContents, CargoRelease string
	// Lockfile gives the checksums and commits. A package that it lacks is not shared.
	Lockfile []byte
	// Scratch is a host folder of this one build that the container does not otherwise see.
	Scratch string
	// Rerun reuses no run of a build script, and no compilation that loads a macro.
	Rerun bool
}

// leastCargo is the first with --keep-going, without which the first pass would stop at the subject's first unit.
var leastCargo = semver.MustParse("1.74.0")

// Supports says why a release of cargo cannot use the store.
func Supports(cargoRelease string) error {
	if release, err := semver.NewVersion(cargoRelease); err == nil && release.LessThan(leastCargo) {
		return fmt.Errorf("the dependency store needs cargo 1.74 or later, not %s", cargoRelease)
	}
	return nil
}

// Check says in one line why the store cannot work with this engine and image. It starts one container.
func (s *Store) Check(ctx context.Context, engine *sandbox.Engine, image images.Image, owner string) error {
	if err := s.check(ctx, engine, image, owner); err != nil {
		return cmp.Or(ctx.Err(), errors.New("the dependency store cannot work: "+firstLine(err)))
	}
	return nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func (s *Store) check(ctx context.Context, engine *sandbox.Engine, image images.Image, owner string) error {
	scratch, remove, err := atomicfile.TemporaryFolder(s.Dir)
	if err != nil {
		return err
	}
	defer remove()
	mounts, err := s.layOut(scratch, supervisor.Plan{})
	if err != nil {
		return err
	}
	return try(ctx, engine, image, sandbox.Command{Args: []string{supervisor.Check}, Mounts: mounts, Owner: owner})
}

// try runs our executable in an image.
func try(ctx context.Context, engine *sandbox.Engine, image images.Image, command sandbox.Command) error {
	var complaint bytes.Buffer
	command.Image, command.Mounts, command.Stderr = image.ID, slices.Concat(image.Mounts, command.Mounts), &complaint
	command.Limits = sandbox.Limits{Memory: 256 << 20, Processes: 256, Timeout: time.Minute}
	exit, err := engine.Run(ctx, command)
	if err == nil && exit != (sandbox.Exit{}) {
		return errors.New(cmp.Or(complaint.String(), fmt.Sprintf("cratequake ends with status %d in the image %s", exit.Code, image.Name)))
	}
	return err
}

// Accelerate rewrites a container that runs a compile command into one that gives the same answer sooner.
// It returns the command as it is where the store has nothing to offer. Check must have passed.
func (s *Store) Accelerate(command sandbox.Command, in Inputs) (sandbox.Command, error) {
	plan := supervisor.Plan{
		Platform: format + " " + in.ImageContents, ToolchainID: in.ToolchainID, FirstPass: firstPass(command.Args), Rerun: in.Rerun,
		Packages: downloaded(in.Lockfile), Patience: cmp.Or(command.Limits.Timeout/3, 5*time.Minute),
	}
	canHelp := Supports(in.CargoRelease) == nil && plan.FirstPass != nil && len(plan.Packages) > 0 && hasKnownLayout(command)
	if !canHelp {
		return command, nil
	}
	if in.ToolchainID == "" || in.ImageContents == "" || in.Scratch == "" {
		return sandbox.Command{}, errors.New("the dependency store needs the toolchain's id, the image's contents and a scratch folder")
	}
	mounts, err := s.layOut(in.Scratch, plan)
	if err != nil {
		return sandbox.Command{}, fmt.Errorf("prepare the dependency store: %w", err)
	}
	command.Args, command.Mounts = slices.Concat([]string{supervisor.Build}, command.Args), slices.Concat(command.Mounts, mounts)
	return Measure(command)
}

// firstPass returns nothing for a command that it does not know.
func firstPass(plain []string) []string {
	if len(plain) < 2 || plain[0] != "cargo" || !slices.Contains(plain, "--keep-going") {
		return nil
	}
	switch plain[1] {
	case "check", "build", "clippy", "doc":
		return plain
	case "fix":
		// Fix runs the subject's units past any wrapper. Its dependencies are those of check.
		flags := slices.DeleteFunc(slices.Clone(plain[2:]), func(flag string) bool { return strings.HasPrefix(flag, "--allow-") })
		return append([]string{"cargo", "check"}, flags...)
	}
	return nil
}

func downloaded(lockfile []byte) []supervisor.Package {
	var packages []supervisor.Package
	for _, p := range cargo.Packages(lockfile) {
		if p.Source != "" {
			packages = append(packages, supervisor.Package(p))
		}
	}
	return packages
}

// hasKnownLayout is false for a build from a vendored copy, whose contents no checksum vouches for.
func hasKnownLayout(command sandbox.Command) bool {
	readOnly := func(target string) bool {
		return slices.ContainsFunc(command.Mounts, func(m sandbox.Mount) bool { return m.Target == target && !m.Writable })
	}
	return !command.Network && readOnly(supervisor.RegistryPath) && readOnly(supervisor.GitPath) && slices.Contains(command.Env, supervisor.TargetSetting)
}

// shelf is below Dir, so that a build cannot open Dir itself to the host's other users.
func (s *Store) shelf() entry.Shelf { return entry.Shelf(filepath.Join(s.Dir, "entries")) }

func runDir(scratch string) string { return filepath.Join(scratch, "unitcache") }

func (s *Store) layOut(scratch string, plan supervisor.Plan) ([]sandbox.Mount, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	run := runDir(scratch)
	// A build with several passes keeps one journal.
	journal := filepath.Join(run, path.Base(supervisor.JournalPath))
	earlier, _ := os.ReadFile(journal)
	err = errors.Join(s.makeShelf(), os.RemoveAll(run), os.MkdirAll(run, 0o755), os.WriteFile(journal, earlier, 0o644),
		os.WriteFile(filepath.Join(run, path.Base(supervisor.PlanPath)), encoded, 0o644))
	for _, role := range []string{supervisor.Build, supervisor.Check, wrapper.Compiler, wrapper.Script, wrapper.Refuser, cwrapper.Role} {
		err = errors.Join(err, os.Symlink(wrapper.Executable, filepath.Join(run, path.Base(role))))
	}
	return []sandbox.Mount{
		{Source: executable, Target: wrapper.Executable},
		{Source: run, Target: wrapper.Run, Writable: true},
		{Source: string(s.shelf()), Target: supervisor.StorePath, Writable: true},
	}, errors.Join(err, sandbox.Grant(run))
}

func (s *Store) makeShelf() error {
	shelf := string(s.shelf())
	if _, err := os.Stat(shelf); err == nil {
		return nil
	}
	// It appears with its owner, so that another worker never finds it without.
	_, err := atomicfile.Folder(s.Dir, func(draft string) (string, error) {
		return filepath.Base(shelf), errors.Join(os.Chmod(draft, 0o700), sandbox.Grant(draft))
	})
	return err
}
