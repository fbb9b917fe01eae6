package experiment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/pin"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/home"
	"cratequake/internal/registry"
	"cratequake/internal/text/redact"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

// Options say which experiment to create or resume.
type Options struct {
	Name     string
	Request  Request
	Subjects Subjects
	// Typed tells whether the user gave a flag. Where no subjects are given, only such flags must match the stored ones.
	Typed func(flag string) bool
	// Defaulted names the flags that the environment or a cratequake.toml gave. These may change under an experiment.
	Defaulted []string
	Tuning    check.Tuning
	Temporary bool
	// Shard, if set, keeps only a part of the subjects.
	Shard Shard
	// Elsewhere means that a fleet does the building. The run then has no Checker, and its machine needs no engine.
	Elsewhere bool
	// Budget, if set, has this run take the subjects in a random order, and begin none after that time.
	Budget time.Duration
	// TryBuildOf names the pull request, if the caller has already put its try build in the request's Start and End.
	TryBuildOf string
}

// Host supplies what an experiment needs. Each function is called only when needed, so that a mistake in a
// list is reported without Docker, and one in the flags without a download.
type Host struct {
	Dirs     home.Dirs
	Store    *results.Store
	Registry func() (*registry.Client, error)
	Pinner   *pin.Pinner
	Machine  func() (*check.Machine, error)
}

// Run is an experiment that this process may work on.
type Run struct {
	Experiment results.Experiment
	Checker    *check.Checker

	// Earlier is what the experiment draws on.
	Earlier schedule.Earlier

	host    Host
	options Options
	lock    *flock.Flock
	// withCredentials is the spool's, for a list that was given again.
	withCredentials map[string]string
}

// Open creates the named experiment, or resumes it if its settings are the same.
func Open(ctx context.Context, host Host, options Options) (run *Run, err error) {
	if err := CheckName(options.Name); err != nil {
		return nil, err
	}
	run = &Run{host: host, options: options}
	if !options.Elsewhere {
		if run.lock, err = Claim(host.Dirs, options.Name); err != nil {
			return nil, err
		}
	}
	if run.Experiment, err = host.Store.Experiment(ctx, options.Name); errors.Is(err, results.ErrNotFound) {
		err = run.create(ctx, host, options)
	} else if err == nil {
		err = run.resume(ctx, host, options)
	}
	if err == nil {
		err = run.findEarlier(ctx)
	}
	if err == nil && options.Budget > 0 {
		err = run.settleSeed(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, run.Close())
	}
	return run, nil
}

// settleSeed keeps an earlier budget's order, so that the sample grows.
func (r *Run) settleSeed(ctx context.Context) error {
	if r.Experiment.SampleSeed != nil && !r.options.Typed("seed") {
		return nil
	}
	r.Experiment.SampleSeed = new(r.options.Subjects.SelectOptions.Seed)
	return r.host.Store.SetSampleSeed(ctx, r.Experiment.Name, *r.Experiment.SampleSeed)
}

// Close lets other processes at the experiment.
func (r *Run) Close() error {
	if r.lock == nil {
		return nil
	}
	return r.lock.Close()
}

func (r *Run) readSubjects(ctx context.Context, host Host, subjects Subjects) (*Spool, error) {
	spool, err := subjects.Read(ctx, host.Registry, func() (*results.Store, error) { return host.Store, nil })
	if err == nil {
		r.withCredentials = spool.withCredentials
	}
	return spool, err
}

func (r *Run) create(ctx context.Context, host Host, options Options) (err error) {
	if !options.Subjects.given() {
		return fault.Input("there is no experiment %q yet; to start it, give its subjects with --list or --crates", options.Name)
	}
	if _, err := findBaseline(ctx, host.Store, options.Request); err != nil {
		return err
	}
	spool, err := r.readSubjects(ctx, host, options.Subjects)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, spool.Close()) }()
	hand, err := options.Shard.Deal(ctx, spool, host.Registry)
	if err != nil {
		return err
	}
	// A missing engine is reported before any toolchain is downloaded.
	var machine *check.Machine
	if !options.Elsewhere {
		if machine, err = host.Machine(); err != nil {
			return err
		}
	}
	settings, err := pinSides(ctx, host.Pinner, options.Request, spool.targets)
	if err != nil {
		return err
	}
	image, subjects := images.Image{Name: options.Request.Image}, options.Subjects.originOf(spool)
	if !options.Elsewhere {
		if r.Checker, err = checkerFor(ctx, machine, settings, image.Name, options.Tuning); err != nil {
			return err
		}
		image = r.Checker.Image()
	}
	encoded, err := json.Marshal(plan{
		Request: options.Request.masked(), Settings: settings, Subjects: subjects, Shard: options.Shard, Places: hand.places,
		Defaulted: options.Defaulted,
	})
	if err != nil {
		return err
	}
	r.Experiment = results.Experiment{
		Name: options.Name, Created: time.Now().UTC().Truncate(time.Second), Start: settings.Start.Describe(), End: settings.End.Describe(),
		Mode: string(settings.Mode), CapLints: settings.CapLints, Image: image.Name, ImageID: image.ID,
		PullRequest: cmp.Or(options.Request.PullRequest, options.TryBuildOf), RegressionsOnly: settings.RegressionsOnly, AsIs: settings.AsIs,
		Thorough: settings.Thorough, ForcePatch: settings.ForcePatch, Temporary: options.Temporary, Plan: encoded,
		Baseline: options.Request.Baseline,
	}
	for _, candidate := range settings.Candidates {
		described := candidate.Side.Describe()
		described.Name = candidate.Name
		r.Experiment.Candidates = append(r.Experiment.Candidates, described)
	}
	if err := host.Store.Create(ctx, r.Experiment, hand.Entries()); err != nil || !options.Temporary {
		return err
	}
	return pruneChecks(ctx, host.Store, host.Dirs)
}

// Toolchains returns the two that a request names, asking GitHub for those of a pull request.
func (r Request) Toolchains(ctx context.Context, pinner *pin.Pinner) (start, end string, err error) {
	if r.PullRequest == "" {
		return r.Start, r.End, nil
	}
	pull, err := github.ParsePullRequest(r.PullRequest)
	if err != nil {
		return "", "", err
	}
	client := github.NewClient()
	client.Notice = pinner.Notice
	// With a pull request, Start and End hold only suffixes.
	usable := github.Usable{Toolchains: pinner.Toolchains, Needs: pin.NeedsOf(r.Mode), StartSuffixes: r.Start, EndSuffixes: r.End}
	build, err := client.LastTryBuild(ctx, pull, usable)
	if err == nil && build.Stale {
		pinner.Notice(fmt.Sprintf("%s has newer commits than its last try build, so they are not tested; ask bors for a new one", pull))
	}
	start, end = usable.Sides(build)
	return start, end, err
}

// NewChecker pins a request's toolchains and image.
func NewChecker(ctx context.Context, machine *check.Machine, request Request, targets []string, tuning check.Tuning) (*check.Checker, error) {
	settings, err := pinSides(ctx, machine.Pinner, request, targets)
	if err != nil {
		return nil, err
	}
	return checkerFor(ctx, machine, settings, request.Image, tuning)
}

func pinSides(ctx context.Context, pinner *pin.Pinner, request Request, targets []string) (check.Settings, error) {
	start, end, err := request.Toolchains(ctx, pinner)
	if err != nil {
		return check.Settings{}, err
	}
	if request.ForcePatch && !strings.Contains(start+end, "+patch=") {
		return check.Settings{}, fault.Input("--force-patch needs a patch; add one, as in --end stable+patch=mylib=./")
	}
	settings := request.Settings()
	pinSide := func(name string) (pin.Side, error) {
		spec, err := toolchain.Parse(name)
		if err != nil {
			return pin.Side{}, err
		}
		side, err := pinner.PinSide(ctx, spec, request.Mode, targets)
		// Without a server to ask, a mistyped name cannot be told from a missing one.
		if fault.IsTransient(err) {
			err = fault.Input("%w", err)
		}
		return side, err
	}
	if settings.Start, err = pinSide(start); err != nil {
		return settings, err
	}
	if settings.End, err = pinSide(end); err != nil {
		return settings, err
	}
	for _, name := range request.Candidates {
		candidate := check.Candidate{Name: redact.Secrets(name)}
		if name, err = request.candidateToolchain(ctx, name, end, pinner); err == nil {
			candidate.Side, err = pinSide(name)
		}
		if err != nil {
			return settings, fmt.Errorf("the candidate %s: %w", candidate.Name, err)
		}
		settings.Candidates = append(settings.Candidates, candidate)
	}
	return settings, nil
}

// candidateToolchain gives a pull request's try build the suffixes of the end toolchain, since it cannot be typed with any.
func (r Request) candidateToolchain(ctx context.Context, candidate, end string, pinner *pin.Pinner) (string, error) {
	if _, err := github.ParsePullRequest(candidate); err != nil {
		return candidate, nil //nolint:nilerr // It is a toolchain then.
	}
	spec, err := toolchain.Parse(end)
	if err != nil {
		return "", err
	}
	r.PullRequest, r.Start, r.End = candidate, "", spec.Suffixes()
	_, build, err := r.Toolchains(ctx, pinner)
	return build, err
}

func checkerFor(ctx context.Context, machine *check.Machine, settings check.Settings, imageName string, tuning check.Tuning) (*check.Checker, error) {
	image, err := machine.Image(ctx, imageName)
	if err != nil {
		return nil, err
	}
	return machine.NewChecker(ctx, check.Setup{Settings: settings, Image: image, Tuning: tuning})
}

func (r *Run) resume(ctx context.Context, host Host, options Options) error {
	stored, err := planOf(r.Experiment)
	if err != nil {
		return err
	}
	request := options.Request.masked()
	if request.Image == r.Experiment.Image {
		request.Image = stored.Request.Image
	}
	differences := request.differences(stored.Request, func(flag string) bool {
		defaulted := slices.Contains(options.Defaulted, flag) || slices.Contains(stored.Defaulted, flag)
		return options.Typed(flag) || options.Subjects.given() && !defaulted
	})
	if options.Subjects.given() {
		difference, err := r.compareSubjects(ctx, host, options.Subjects, stored.Subjects)
		if err != nil {
			return err
		}
		differences = append(differences, difference...)
	}
	if options.Shard != stored.Shard && (options.Subjects.given() || options.Shard != Shard{}) {
		differences = append(differences, fmt.Sprintf("--shard was %s and is now %s", stored.Shard, options.Shard))
	}
	if err := refuseDifferences(options.Name, differences); err != nil {
		return err
	}
	if err := host.Store.Reopen(ctx, options.Name, options.Tuning.SizeLimits()); err != nil || options.Elsewhere {
		return err
	}
	machine, err := host.Machine()
	if err != nil {
		return err
	}
	r.Checker, err = Reopen(ctx, machine, r.Experiment, check.Setup{Tuning: options.Tuning})
	return err
}

func (r *Run) compareSubjects(ctx context.Context, host Host, subjects Subjects, stored origin) ([]string, error) {
	if now := subjects.selectionText(); now != stored.Selection {
		return []string{fmt.Sprintf("--crates was %s and is now %s", cmp.Or(stored.Selection, "none"), cmp.Or(now, "none"))}, nil
	}
	if stored.Selection != "" {
		return nil, nil
	}
	spool, err := r.readSubjects(ctx, host, subjects)
	if err != nil {
		return nil, err
	}
	if now := subjects.originOf(spool); now != stored {
		return []string{fmt.Sprintf("the list has changed (it had %d subjects and has %d)", stored.Count, now.Count)}, spool.Close()
	}
	return nil, spool.Close()
}

// Reopen completes a setup with the toolchains, the image and the limits that an experiment began with, and makes its checker.
func Reopen(ctx context.Context, machine *check.Machine, stored results.Experiment, setup check.Setup) (*check.Checker, error) {
	p, err := planOf(stored)
	if err != nil {
		return nil, err
	}
	settings := p.Settings
	for _, side := range settings.Sides() {
		if *side, err = machine.ReopenSide(ctx, *side); err != nil {
			return nil, err
		}
	}
	// A tag can move, so the recorded id comes first. The host image is made anew, for its mounts.
	name := stored.Image
	if id, err := machine.ImageID(ctx, stored.ImageID); err == nil && id != "" && name != images.Host {
		name = id
	}
	image, err := machine.Image(ctx, name)
	if err != nil {
		return nil, err
	}
	if image.Name = stored.Image; stored.ImageID != "" && image.ID != stored.ImageID && name != images.Host {
		machine.Notice("the image that the experiment started with is gone; the rest is built in the current " + stored.Image)
	}
	setup.Settings, setup.Image = settings, image
	return machine.NewChecker(ctx, setup)
}
