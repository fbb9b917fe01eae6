package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check/pin"
	"cratequake/internal/fault"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/internal/toolchain"
	"cratequake/sandbox"
)

// Settings are what decides results. Experiments store them as JSON.
type Settings struct {
	Start    pin.Side   `json:"start"`
	End      pin.Side   `json:"end"`
	Mode     cargo.Mode `json:"mode"`
	CapLints string     `json:"cap_lints"`
	// Limits.CPUs of zero is a fair share.
	Limits          sandbox.Limits `json:"limits"`
	RegressionsOnly bool           `json:"regressions_only,omitempty"`
	// Thorough builds all that an owner ships.
	Thorough bool `json:"thorough,omitempty"`
	// ForcePatch uses a patch also where a subject asks for another version.
	ForcePatch bool `json:"force_patch,omitempty"`
	// AsIs makes no adjustments.
	AsIs bool `json:"as_is,omitempty"`
	// Candidates are tried in place of End on each regression.
	Candidates []Candidate `json:"candidates,omitempty"`
}

// Sides lists every pinned toolchain, for the caller to read or to replace.
func (s *Settings) Sides() []*pin.Side {
	sides := []*pin.Side{&s.Start, &s.End}
	for i := range s.Candidates {
		sides = append(sides, &s.Candidates[i].Side)
	}
	return sides
}

// Tuning may change from one run of an experiment to the next. Zero values are the defaults.
type Tuning struct {
	// Jobs is how many subjects build at once.
	Jobs    int
	NoCache bool
	// CacheSize is the disk budget of the home's caches.
	CacheSize                 int64
	SourceBytes, ManifestSize int64
	SourceFiles, LogSize      int
}

// Setup is all that a checker is made from.
type Setup struct {
	Settings Settings
	Image    images.Image
	Tuning   Tuning
	// Slots, if set, are shared with other checkers.
	Slots *Slots
	// Resolver lends the cargo that chooses dependencies; nil means the newer side's. It counts only with FixedResolver,
	// by which all machines of a fleet choose alike. Otherwise the machine looks for one.
	Resolver      *toolchain.Resolved
	FixedResolver bool
}

// Checker checks subjects under one setup, which never changes. It is safe for concurrent use.
type Checker struct {
	*Machine
	setup    Setup
	registry *registry.Client
	// widened maps a toolchain and the parts asked of it to the answer. See widen.
	widened sync.Map
	// resolver gives nil when a side's own cargo will do.
	resolver func() *cargo.Toolchain
	// candidates has a checker for each of the settings' candidates, with that as its end side.
	candidates []*Checker
	forecast   diskbudget.Forecast
}

// NewChecker makes sure that both sides run in the image, before any subject is blamed for it.
func (m *Machine) NewChecker(ctx context.Context, setup Setup) (*Checker, error) {
	if setup.Slots == nil {
		setup.Slots = m.NewSlots(setup.Tuning.Jobs, setup.Settings.Limits)
	}
	for _, warning := range m.config.Warnings() {
		m.noticeOnce(warning)
	}
	if err := m.MatchRustfmt(ctx, &setup.Settings.Start, &setup.Settings.End); err != nil {
		return nil, err
	}
	for _, side := range []pin.Side{setup.Settings.Start, setup.Settings.End} {
		// Without it, that side would fail every subject's documentation.
		if _, err := os.Stat(filepath.Join(side.Toolchain.Dir, "bin", "rustdoc")); err != nil && setup.Settings.Thorough {
			return nil, fault.Input("--thorough needs rustdoc, which %s lacks; in a Rust checkout, run `./x build library rustdoc`", side.Toolchain.Name)
		}
	}
	c := &Checker{Machine: m, setup: setup, registry: registry.New(m.config, m.Dirs.Registry())}
	c.registry.Cargo = filepath.Join(setup.Settings.End.Toolchain.Dir, "bin", "cargo")
	c.registry.MaxCrateSize = max(c.registry.MaxCrateSize, setup.Tuning.SourceBytes)
	c.resolver = sync.OnceValue(func() *cargo.Toolchain { return c.findResolver(ctx) })
	if err := c.preflight(ctx); err != nil {
		return nil, err
	}
	for _, candidate := range setup.Settings.Candidates {
		alone := setup
		alone.Settings.End, alone.Settings.Candidates = candidate.Side, nil
		checker, err := m.NewChecker(ctx, alone)
		if err != nil {
			return nil, fmt.Errorf("the candidate %s: %w", candidate.Name, err)
		}
		c.candidates = append(c.candidates, checker)
	}
	return c, nil
}

// preflight remembers only success.
func (c *Checker) preflight(ctx context.Context) error {
	type pairing struct {
		Image      string
		Mode       cargo.Mode
		Start, End cargo.Toolchain
	}
	image, settings := c.setup.Image, c.setup.Settings
	key := pairing{image.ID + image.Contents, settings.Mode, c.ForCargo(settings.Start), c.ForCargo(settings.End)}
	return buildcache.Once(c.Dirs.Probes(), key, func() error { return c.Preflight(ctx, image, key.Mode, key.Start, key.End) })
}

func (c *Checker) findResolver(ctx context.Context) *cargo.Toolchain {
	lender := c.setup.Resolver
	if !c.setup.FixedResolver {
		quiet := *c.Pinner
		quiet.Notice = c.noticeOnce
		lender = quiet.Resolver(ctx, c.setup.Settings.Start, c.setup.Settings.End)
	}
	if lender == nil {
		return nil
	}
	return new(c.ForCargo(pin.Side{Toolchain: *lender}))
}

// Settings returns a copy of the checker's settings.
func (c *Checker) Settings() Settings { return c.setup.Settings }

// Image is the image that builds run in.
func (c *Checker) Image() images.Image { return c.setup.Image }

// Slots admits the checker's builds.
func (c *Checker) Slots() *Slots { return c.setup.Slots }

// KeepBudget evicts from the caches what is over the disk budget. last marks the end of a run.
func (c *Checker) KeepBudget(last bool) {
	size := c.setup.Tuning.CacheSize
	if size == 0 {
		return
	}
	settings := c.setup.Settings
	toolchains := []string{settings.End.Toolchain.ID}
	if !settings.RegressionsOnly {
		toolchains = append(toolchains, settings.Start.Toolchain.ID)
	}
	if err := c.budget.Keep(size, last, func() diskbudget.Needed { return c.forecast.Needed(toolchains) }); err != nil {
		c.noticeOnce("the caches could not be shrunk: " + err.Error())
	}
}

func (c *Checker) limitsFor(options subject.Options) sandbox.Limits {
	limits := c.setup.Settings.Limits
	limits.Memory, limits.Disk = cmp.Or(options.Memory, limits.Memory), cmp.Or(options.Disk, limits.Disk)
	limits.CPUs, limits.Timeout = cmp.Or(options.CPUs, limits.CPUs), cmp.Or(options.Timeout, limits.Timeout)
	return limits
}
