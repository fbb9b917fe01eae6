// Package check takes one subject through both sides. It is the only copy of that pipeline.
package check

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check/pin"
	"cratequake/internal/home/scratch"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/toolchain"
	"cratequake/internal/wait"
	"cratequake/results"
	"cratequake/sandbox"
)

// Backend runs cargo: in Docker or, in tests of the rules, by a script. It is safe for concurrent use.
// Code that does not compile is a report. An error is a *cargo.Rejection or a fault of the machine.
type Backend interface {
	// Capacity is the size of the machine that builds.
	Capacity() (cpus int, memory int64)
	// Image returns the named image, once it is known that builds can run in it. No name means the default.
	Image(ctx context.Context, name string) (images.Image, error)
	// ImageID is empty for an image that the engine lacks, and fails if the engine does not answer.
	ImageID(ctx context.Context, name string) (string, error)
	// TrySandbox tests afresh that builds can run in an image.
	TrySandbox(ctx context.Context, image images.Image) error
	// PackageFor names the distribution's package that has a file, given in a form of cargotext.MissingFiles.
	// The name is empty if no package has it, if the image has no apt, or if the file is already there.
	PackageFor(ctx context.Context, image images.Image, file string) (name string, err error)
	// WithPackages returns the image with those packages installed, under the same Name. It builds that image only once.
	// For the host image the error is ErrHostImage. Failures of the network or the engine are fault.Transient in both methods.
	WithPackages(ctx context.Context, image images.Image, packages []string) (images.Image, error)
	// Preflight, Lock, Build and Sandbox are those of cargo.Runner.
	Preflight(ctx context.Context, image images.Image, mode cargo.Mode, start, end cargo.Toolchain) error
	Lock(ctx context.Context, image images.Image, project *cargo.Project, options cargo.LockOptions) (*cargo.Locked, []results.Line, error)
	Build(ctx context.Context, request BuildRequest) (cargo.Report, error)
	Sandbox(ctx context.Context, request BuildRequest) (sandbox.Command, error)
	// Close removes what the process left: its containers and its scratch folder.
	Close(ctx context.Context) error
}

// ErrHostImage means that only the user can install a package, because the image borrows the host's.
var ErrHostImage = errors.New("the host image has only the packages that are installed on this machine")

// BuildRequest is one build of one side.
type BuildRequest struct {
	cargo.BuildOptions
	Image     images.Image
	Toolchain toolchain.Resolved
	Locked    *cargo.Locked
	// Clean and Rerun are as in Rebuild.
	Clean, Rerun bool
}

// Machine is what all checks of one process share.
type Machine struct {
	*pin.Pinner
	Backend
	// Step, if set, hears what a subject begins next, in words for the user. It must be safe for concurrent use.
	Step func(subject, step string)

	config     *cargoconfig.Config
	area       *scratch.Area
	budget     *diskbudget.Budget
	noticeOnce func(string)
}

// NewMachine puts a machine together around any backend. docker.OpenMachine does so around Docker.
func NewMachine(pinner *pin.Pinner, backend Backend, config *cargoconfig.Config, area *scratch.Area) *Machine {
	return &Machine{
		Pinner: pinner, Backend: backend, config: config, area: area,
		budget: &diskbudget.Budget{Dirs: pinner.Dirs}, noticeOnce: WithoutRepeats(pinner.Notice),
	}
}

// WithoutRepeats passes on each remark only once.
func WithoutRepeats(notice func(string)) func(string) {
	var said sync.Map
	return func(text string) {
		if _, repeated := said.LoadOrStore(text, true); !repeated {
			notice(text)
		}
	}
}

// ScratchDir is a folder that is removed when the process ends, however it ends.
func (m *Machine) ScratchDir() string { return m.area.Dir }

// WhileAlone runs work if no other process is building in this home, and keeps any from starting meanwhile.
func (m *Machine) WhileAlone(work func() error) (alone bool, err error) {
	return m.area.WhileAlone(work)
}

// awaitEngine waits up to a minute for Docker to restart. Its error means that no further subject can be checked.
func (m *Machine) awaitEngine(ctx context.Context, image string) error {
	for deadline := time.Now().Add(time.Minute); ; {
		id, err := m.ImageID(ctx, image)
		switch {
		case err == nil && id == "":
			return errors.New("the build image has been removed; run the same command again to resume")
		case err == nil:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the Docker engine stopped answering (%w); start it and run the same command again to resume", err)
		case !wait.For(ctx, time.Second):
			return ctx.Err()
		}
	}
}
