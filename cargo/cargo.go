// Package cargo prepares a Rust project, locks and fetches its dependencies, builds it in the sandbox and
// decodes what cargo says. No cargo command ever runs on the host.
package cargo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cratequake/images"
	"cratequake/results"
	"cratequake/sandbox"
)

// Where things are inside a container. Both sides see the same paths, so their messages can be compared.
const (
	workPath    = "/work"
	sourcePath  = "/work/src"
	targetPath  = "/work/target"
	homePath    = "/cargo-home"
	rustPath    = "/rust"
	vendorPath  = "/vendor"
	patchesPath = "/patches"
	systemPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	buildPath   = rustPath + "/bin:" + systemPath
)

// Runner runs cargo in containers.
type Runner struct {
	Engine     *sandbox.Engine
	Image      images.Image
	Registries Registries
	// Downloads is the folder that holds every subject's fetched dependencies.
	Downloads string
	// Owner labels the containers.
	Owner string
}

// Registries is the user's own cargo configuration: in full for fetching, and without secrets for building.
type Registries struct {
	FetchConfig, BuildConfig []byte
	FetchEnv                 []string
	// FetchPaths and BuildPaths are files of the host that the configuration names.
	FetchPaths, BuildPaths []string
	// Vendor copies each subject's dependencies for its builds, because BuildConfig cannot find them without a secret.
	Vendor bool
}

// Toolchain is one side's compiler and cargo, with its extra settings.
type Toolchain struct {
	// Dir is self-contained and holds bin/rustc and bin/cargo.
	Dir                                 string
	Release, CargoRelease, Host         string
	RustFlags, RustdocFlags, CargoFlags []string
	// Target defaults to those of the project's configuration, and then to Host.
	Target string
	// BuildStd has cargo compile the target's standard library from the sources in Dir, on a stable release too.
	BuildStd bool
	Patches  []Patch
	// ForcePatches uses them also where the subject asks for another version.
	ForcePatches bool

	// unlocked lets a stable cargo take unstable settings: by an adjustment, or for the nightly side that it resolves for.
	unlocked bool
}

// Patch replaces a crate of the default registry with a package in a folder.
// The other packages of its workspace replace their crates too.
type Patch struct {
	Name string
	// Dir is the whole tree, which may be a workspace, and Package is the package's folder within it.
	Dir, Package string
}

// The first releases of cargo with each ability.
const (
	printsUnitGraph      = "1.45.0"
	readsLockfileV3      = "1.53.0"
	ignoresRustVersion   = "1.56.0"
	takesConfigFlag      = "1.63.0"
	namesFailedSuites    = "1.65.0"
	readsSparseIndex     = "1.68.0"
	marksUnpackedAsJSON  = "1.72.0"
	keepsGoing           = "1.74.0"
	readsLockfileV4      = "1.78.0"
	resolvesForOldRust   = "1.84.0"
	keepsDownloadFolders = "1.85.0"
)

// compareReleases sorts a nightly before its release, since it may predate that release's features.
// A release that cannot be read is taken to be new.
func compareReleases(a, b string) int {
	parse := func(release string) *semver.Version {
		if version, err := semver.NewVersion(release); err == nil {
			return version
		}
		return semver.New(1<<31, 0, 0, "", "")
	}
	return parse(a).Compare(parse(b))
}

func (t Toolchain) cargoSince(release string) bool {
	return compareReleases(t.CargoRelease, release) >= 0
}

// ResolvesForOldRust tells whether this cargo can choose dependencies that an older compiler builds.
func (t Toolchain) ResolvesForOldRust() bool { return t.cargoSince(resolvesForOldRust) }

// Oldest returns the older of two toolchains' releases of Rust and of cargo, which is all that locking asks of them.
func Oldest(a, b Toolchain) (rust, cargo string) {
	return slices.MinFunc([]string{a.Release, b.Release}, compareReleases), slices.MinFunc([]string{a.CargoRelease, b.CargoRelease}, compareReleases)
}

// Rejection is the error for a subject that neither side can build as it stands.
type Rejection struct {
	// Reason is results.ReasonManifest or results.ReasonResolve.
	Reason results.Reason
	Detail string
}

func (r *Rejection) Error() string { return r.Detail }

func samePathMounts(paths []string) []sandbox.Mount {
	mounts := make([]sandbox.Mount, len(paths))
	for i, path := range paths {
		mounts[i] = sandbox.Mount{Source: path, Target: path}
	}
	return mounts
}

var containerPrefix = regexp.MustCompile(homePath + `/registry/src/[^/\s]+/|(?m:^|\B)` + sourcePath + `/`)

// shortenPaths leaves out the parts of paths that mean nothing outside the container.
func shortenPaths(text string) string {
	if !strings.Contains(text, homePath) && !strings.Contains(text, sourcePath) {
		return text
	}
	return containerPrefix.ReplaceAllString(text, "")
}
