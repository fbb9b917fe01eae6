package check

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/check/pin"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/results"
	"cratequake/sandbox"
)

// Trial is one subject's working state, from its source to its builds. It serves one goroutine.
type Trial struct {
	checker *Checker
	job     Job
	// recipe and image begin as the checker's and the list's. Changing them affects no other subject.
	recipe recipe
	image  images.Image
	// equipped holds the sides that the subject's targets need more of.
	equipped map[string]equipped
	dir      string
	// base is the subject's own folder within its tree, and digest that of the tree before any edit.
	base, digest, revision string
	project                *cargo.Project
	lockfile               []byte
	// locked is nil until a build needs the dependencies.
	locked *cargo.Locked
	// presuming lets the fetch leave out what a build will show to be needless. workspace is from an earlier run.
	presuming bool
	workspace []byte
	// updatingPatched is set while a lockfile from an earlier run is brought up to date.
	updatingPatched bool
	limits          sandbox.Limits
	stages          []results.Stage
	reports         map[string]cargo.Report
	// searchKey names the search for adjustments. advice is what it leaves to the user, and unfinished means that a fault cut it short.
	searchKey  searchKey
	advice     string
	unfinished bool
	// projects are the manifests to build, nested those of them that lie inside another, and leftOut the source's other projects.
	projects, nested []string
	leftOut          []results.Uncompared
	// whole is the subject's trial, if this one is for one of its several projects.
	whole *Trial
}

// recipe is how both sides build one subject. All of it is in the build cache's key.
type recipe struct {
	Adjustments []results.Adjustment
	// Options hold the target and the features.
	Options subject.Options
}

// NewTrial starts a trial, which the caller opens and then closes.
func (c *Checker) NewTrial(job Job) *Trial {
	options := job.Subject.Options
	options.ManifestPath = cmp.Or(job.Project, options.ManifestPath)
	return &Trial{
		checker: c, job: job, revision: job.Revision, lockfile: lockfileOf(job.Lockfile, job.Project), image: c.setup.Image,
		recipe: recipe{Options: options},
		limits: c.limitsFor(job.Subject.Options), reports: map[string]cargo.Report{},
	}
}

// Close frees the trial's files. What cannot be removed goes with the process's scratch folder.
func (t *Trial) Close() {
	if t.dir != "" {
		_ = tree.Remove(t.dir)
	}
}

// tree is the folder of the prepared source.
func (t *Trial) tree() string { return filepath.Join(t.dir, "source") }

// Base is the subject's own folder, relative to its tree.
func (t *Trial) Base() string { return filepath.Join(".", t.base) }

// Project is the prepared source, once the trial is open.
func (t *Trial) Project() *cargo.Project { return t.project }

// Revision is known once the trial is open.
func (t *Trial) Revision() string { return t.revision }

// Open fetches the source and prepares it.
func (t *Trial) Open(ctx context.Context) (err error) {
	t.dir, err = os.MkdirTemp(t.checker.area.Dir, "subject-")
	if err != nil {
		return err
	}
	t.announce("fetching the source")
	if err := t.openSource(ctx); err != nil {
		return err
	}
	if err := t.adjust(ctx, t.job.Adjustments); err != nil {
		return err
	}
	return t.noteStage("prepare", func(log func(string)) (err error) {
		t.project, err = t.prepare(ctx, t.tree(), log)
		if err != nil {
			return err
		}
		return t.equipForTargets(ctx, log)
	})
}

func (t *Trial) openSource(ctx context.Context) error {
	if t.whole != nil {
		return t.takeSourceOf(ctx, t.whole)
	}
	err := t.noteStage("source", func(log func(string)) error { return t.fetchSource(ctx, log) })
	if err != nil {
		return err
	}
	t.stages[len(t.stages)-1].Message = t.revision
	return t.findProjects(ctx)
}

// prepare readies a throwaway tree with this subject's options.
func (t *Trial) prepare(ctx context.Context, dir string, log func(string)) (*cargo.Project, error) {
	return cargo.Prepare(dir, t.prepareOptions(ctx, log))
}

func (t *Trial) prepareOptions(ctx context.Context, log func(string)) cargo.PrepareOptions {
	options := t.recipe.Options
	return cargo.PrepareOptions{
		Base: t.base, ManifestPath: options.ManifestPath, ManifestSize: t.checker.setup.Tuning.ManifestSize, Log: log, Cancel: ctx.Done(),
		Features: options.Features, AllFeatures: options.AllFeatures, NoDefaultFeatures: options.NoDefaultFeatures,
	}
}

// StepWaiting is the step of a subject whose build has no slot yet.
const StepWaiting = "waiting for its turn"

func (t *Trial) announce(step string) {
	if t.checker.Step != nil {
		t.checker.Step(t.job.Subject.String(), step)
	}
}

func (t *Trial) noteStage(name string, work func(log func(string)) error) error {
	started, log := time.Now(), logcap.New(64<<10)
	err := work(func(line string) { log.Add(line, true, false) })
	t.addStage(name, started, log.Lines(), err)
	return err
}

func (t *Trial) addStage(name string, started time.Time, output []results.Line, err error) {
	stage := results.Stage{Name: name, Started: started, Ended: time.Now(), Complete: true, Output: output}
	if err != nil {
		_, retry := unanswered(err)
		message := err.Error()
		if len(output) > 0 && errors.As(err, new(*cargo.Rejection)) {
			// The output has cargo's refusal in full, with its lines.
			message, _, _ = strings.Cut(message, "\n")
		}
		stage.Complete, stage.Failed, stage.Message = !retry, true, redact.Line(redact.Secrets(message))
	}
	t.stages = append(t.stages, stage)
}

func (t *Trial) side(name string) pin.Side {
	if side, found := t.equipped[name]; found {
		return side.Side
	}
	if name == results.StartSide {
		return t.checker.setup.Settings.Start
	}
	return t.checker.setup.Settings.End
}

func (t *Trial) toolchain(side string) cargo.Toolchain {
	converted := t.checker.ForCargo(t.side(side))
	converted.Target = cmp.Or(t.recipe.Options.Target, converted.Target)
	// A side without patches keeps its key in the build cache.
	converted.ForcePatches = t.checker.setup.Settings.ForcePatch && len(converted.Patches) > 0
	converted.BuildStd = t.equipped[side].buildStd
	return converted
}
