// Package checktest gives tests of the rules a machine whose builds follow a script, with no engine and no compiler.
// Sources, pinning, caches and the registry client are the real ones.
package checktest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/home"
	"cratequake/internal/home/scratch"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// Build is a build that the script is asked about.
type Build struct {
	check.BuildRequest
	// Code is the subject's src/lib.rs, by which a script tells subjects apart.
	Code string
	// Nth counts the builds of this code on this side, from 1.
	Nth int
}

// Script says what a build gives. Builds call it concurrently.
type Script func(Build) (cargo.Report, error)

// Backend is a check.Backend that several machines may share. Set its fields before any of them builds.
type Backend struct {
	Script Script
	// Fetch, if set, may fail the locking of a subject.
	Fetch func(code string, options cargo.LockOptions) error
	// CargoHome, if set, holds cargo's configuration.
	CargoHome string
	// Packages maps a file, such as alsa.pc, to the distribution's package that has it.
	Packages map[string]string

	mutex   sync.Mutex
	builds  []Build
	sources map[*cargo.Locked]string
}

// Machine returns a machine with the given home.
func (b *Backend) Machine(tb testing.TB, dirs home.Dirs) *check.Machine {
	tb.Helper()
	config, configErr := cargoconfig.LoadEnv([]string{"CARGO_HOME=" + cmp.Or(b.CargoHome, tb.TempDir())})
	noContainers := func(context.Context, string) error { return nil }
	area, err := scratch.Open(tb.Context(), dirs.Scratch(), noContainers)
	if err := errors.Join(configErr, err); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = area.Close(context.Background(), noContainers) })
	pinner := &pin.Pinner{Dirs: dirs, Toolchains: &toolchain.Manager{Dir: dirs.Toolchains()}, Notice: func(string) {}}
	return check.NewMachine(pinner, scripted{b}, config, area)
}

// Builds lists the builds so far, in the order in which they began.
func (b *Backend) Builds() []Build {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.builds)
}

type scripted struct{ *Backend }

func (scripted) Capacity() (int, int64)                                 { return 2, 8 << 30 }
func (scripted) ImageID(_ context.Context, name string) (string, error) { return name, nil }
func (scripted) TrySandbox(context.Context, images.Image) error         { return nil }
func (scripted) Close(context.Context) error                            { return nil }

func (scripted) Image(_ context.Context, name string) (images.Image, error) {
	name = cmp.Or(name, "scripted")
	return images.Image{Name: name, ID: name, Contents: name}, nil
}

func (s scripted) PackageFor(_ context.Context, image images.Image, file string) (string, error) {
	if HasPackage(image, s.Packages[file]) {
		return "", nil
	}
	return s.Packages[file], nil
}

// WithPackages appends " +NAME" to the image's ID and Contents for each package, in the order of their names.
func (scripted) WithPackages(_ context.Context, image images.Image, packages []string) (images.Image, error) {
	if image.Name == images.Host && len(packages) > 0 {
		return images.Image{}, check.ErrHostImage
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(packages))) {
		image.ID += " +" + name
		image.Contents += " +" + name
	}
	return image, nil
}

// HasPackage tells whether a scripted image was derived with a package.
func HasPackage(image images.Image, name string) bool {
	return slices.Contains(strings.Fields(image.ID), "+"+name)
}

func (scripted) Preflight(context.Context, images.Image, cargo.Mode, cargo.Toolchain, cargo.Toolchain) error {
	return nil
}

func (scripted) Sandbox(context.Context, check.BuildRequest) (sandbox.Command, error) {
	return sandbox.Command{}, errors.New("a scripted machine has no containers")
}

// Lock keeps the subject's own lockfile, and makes a move by changing the version in it.
func (s scripted) Lock(
	ctx context.Context, _ images.Image, project *cargo.Project, options cargo.LockOptions,
) (*cargo.Locked, []results.Line, error) {
	dir, err := os.MkdirTemp(options.Scratch, "scripted-")
	if err != nil {
		return nil, nil, err
	}
	dir = filepath.Join(dir, "source")
	if err := project.Export(ctx, dir, nil); err != nil {
		return nil, nil, err
	}
	dir = filepath.Join(dir, filepath.Dir(project.Manifest()))
	if s.Fetch != nil {
		if err := s.Fetch(read(dir, "src/lib.rs"), options); err != nil {
			return nil, nil, err
		}
	}
	locked := &cargo.Locked{Lockfile: options.Lockfile}
	if locked.Lockfile == nil {
		locked.Lockfile = []byte("version = 3\n" + read(dir, lockedFile))
	}
	if move := options.Move; move != nil {
		from, to := lockEntry(move.Package.Name, move.Package.Version), lockEntry(move.Package.Name, move.To)
		locked.Lockfile = bytes.Replace(locked.Lockfile, []byte(from), []byte(to), 1)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.sources == nil {
		s.sources = map[*cargo.Locked]string{}
	}
	s.sources[locked] = dir
	return locked, nil, nil
}

func (s scripted) Build(ctx context.Context, request check.BuildRequest) (cargo.Report, error) {
	release, err := request.Admit(ctx)
	if err != nil {
		return cargo.Report{}, err
	}
	defer release()
	s.mutex.Lock()
	build := Build{BuildRequest: request, Code: read(cmp.Or(request.Source, s.sources[request.Locked]), "src/lib.rs"), Nth: 1}
	for _, earlier := range s.builds {
		if earlier.Code == build.Code && earlier.Side == build.Side {
			build.Nth++
		}
	}
	s.builds = append(s.builds, build)
	s.mutex.Unlock()
	report, err := s.Script(build)
	report.Stages = []results.Stage{{Side: request.Side, Name: "build", Complete: err == nil, Failed: report.Build.Outcome != results.Pass}}
	return report, err
}

func read(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

// lockedFile holds what a scripted Lock resolves to.
const lockedFile = "locked.toml"

func lockEntry(name, version string) string {
	return fmt.Sprintf("[[package]]\nname = %q\nversion = %q\nsource = \"registry+/rust-lang/crates.io-index\"\n", name, version)
}

// Crate makes a folder subject with the given src/lib.rs and locked dependencies.
func Crate(tb testing.TB, code string, dependencies ...cargo.Package) subject.Subject {
	files := map[string]string{"Cargo.toml": "[package]\nname = \"demo\"\nversion = \"0.1.0\"\n", "src/lib.rs": code}
	for _, locked := range dependencies {
		files[lockedFile] += lockEntry(locked.Name, locked.Version)
	}
	dir := tb.TempDir()
	testenv.WriteFiles(tb, dir, files)
	return subject.Subject{Kind: subject.Folder, Path: dir}
}

// Toolchain makes a folder that can be pinned as a release, and whose programs only tell their version.
func Toolchain(tb testing.TB, release string) string {
	return testenv.StandInRust(tb, release, toolchain.HostTriple())
}

// Library is the one target of every scripted subject.
var Library = results.Target{Package: "demo", Version: "0.1.0", Kind: "lib", Name: "demo"}

// Passes is a build that works, with the given outcomes of tests.
func Passes(tests ...results.TestRun) cargo.Report {
	build := results.Build{Side: results.Side{Outcome: results.Pass}, Compiled: true, Built: []results.Unit{{Target: Library}}, Tests: tests}
	if slices.ContainsFunc(tests, func(test results.TestRun) bool { return !test.Passed }) {
		build.Outcome = results.Fail
	}
	return cargo.Report{Build: build}
}

// Fails is a build with one compiler error in a target.
func Fails(target results.Target, code string) cargo.Report {
	message := results.Message{
		Level: results.Error, Code: code, Message: "trouble " + code, Rendered: "error: trouble " + code,
		Package: target.Package, Version: target.Version, External: target.Dependency, File: "src/lib.rs", Line: 1,
	}
	return cargo.Report{Build: results.Build{
		Side: results.Side{Outcome: results.Fail}, Diagnostics: []results.Diagnostic{{Message: message, Target: target}},
	}}
}

// AfterScripts marks a build as one in which a build script of the subject's own ran, or else one of a dependency.
func AfterScripts(report cargo.Report, own bool) cargo.Report {
	report.Build.RanOwnCode, report.Build.RanDependencyCode = own, !own
	return report
}

// Regresses is the script by which every subject passes on the start side, and has the same error on the end side.
func Regresses(build Build) (cargo.Report, error) {
	if build.Side == results.StartSide {
		return Passes(), nil
	}
	return Fails(Library, "E0282"), nil
}
