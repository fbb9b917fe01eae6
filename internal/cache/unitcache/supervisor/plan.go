// Package supervisor runs a build's two passes inside its container.
//
// In the first, cargo hands every call of rustc and of a build script to the supervisor, which serves those of
// downloaded packages from the store or runs them confined, and refuses the rest. So none of the subject's code runs.
// Then the supervisor shuts itself out of the store and becomes the plain command, which alone is heard.
package supervisor

import (
	"crypto/sha256"
	"fmt"
	"time"

	"cratequake/internal/cache/unitcache/wrapper"
)

// Our paths in the container.
const (
	// Build and Check are links to our executable. Build takes the plain command as its arguments.
	Build = wrapper.Run + "/build"
	Check = wrapper.Run + "/check"

	StorePath = wrapper.Root + "/store"
	PlanPath  = wrapper.Run + "/plan.json"
	// JournalPath gets one Event a line.
	JournalPath = wrapper.Run + "/journal"
)

// Plan is what the supervisor is told. None of it comes through the environment, to which a subject can add.
type Plan struct {
	// Platform stands for the image and the form of entries.
	Platform, ToolchainID string
	// Rerun reuses no unit that runs a build script or a macro.
	Rerun bool
	// FirstPass is the cargo command that reaches the plain command's dependencies.
	FirstPass []string
	Packages  []Package
	// Patience is for how long after its start the build will wait for others, which a stranger's code can stall.
	Patience time.Duration
}

// Outcome is what became of a unit.
type Outcome string

// The outcomes.
const (
	Compiled Outcome = "compiled"
	Reused   Outcome = "reused"
	Replayed Outcome = "replayed"
	// LeftPlain is for a dependency that the plain pass has to build.
	LeftPlain Outcome = "plain"
	// CompiledC and ReusedC are for one file of C or C++.
	CompiledC Outcome = "c-compiled"
	ReusedC   Outcome = "c-reused"
)

// Event is one line of the journal.
type Event struct {
	Outcome Outcome
	Key     string
	Package string
	Script  bool   `json:",omitempty"`
	Why     string `json:",omitempty"`
}

// Where package cargo puts things in a container.
const (
	subjectPath = "/work/src"
	targetPath  = "/work/target"
	homePath    = "/cargo-home"
	systemPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// RegistryPath and GitPath are the read-only mounts of what cargo has downloaded.
	RegistryPath = homePath + "/registry"
	GitPath      = homePath + "/git"
	// TargetSetting is the variable of a container that is laid out so.
	TargetSetting = "CARGO_TARGET_DIR=" + targetPath
)

// Package is an entry of the lockfile that is downloaded.
type Package struct {
	Name, Version, Source, Checksum string
}

// AnyToolchain stands for the toolchain of what no Rust compiler has a hand in.
const AnyToolchain = "any"

// Tag ends the keys of one package's units, so that the host can tell whose an entry is without opening it.
func Tag(toolchainID, nameAndVersion string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(toolchainID+" "+nameAndVersion)))
}
