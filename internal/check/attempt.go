package check

import (
	"context"
	"errors"
	"time"

	"cratequake/cargo"
	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Job is one subject to check.
type Job struct {
	Subject subject.Subject
	// Revision and Lockfile, if set, are those of an earlier time.
	Revision string
	Lockfile []byte
	// Project, if set, is the manifest of the one project to check, in a subject that has several.
	Project string
	// Adjustments are those of an earlier result, with whose Lockfile they belong. FixedAdjustments seeks no others.
	Adjustments      []results.Adjustment
	FixedAdjustments bool
	// CureNotices looks for the updates that end cargo's notices about future versions of Rust.
	CureNotices bool
	// SeekNewer asks whether a later release of a regressed crate builds.
	SeekNewer bool
	// Pinned, if set, hears of the revision as soon as it is known.
	Pinned func(revision string) error
	// Copy, if set, stands in for a folder of another machine.
	Copy *FolderCopy
	// Provisional means that a difference may yet prove flaky on another machine, so its builds are not kept for reuse.
	Provisional bool
	// Baseline, if set, is how the subject fared in an earlier experiment.
	Baseline *Baseline
	// Uses tells the dependency store which of the subject's packages later subjects need.
	Uses diskbudget.Uses
}

// Following returns the job that builds what an earlier record of this subject did: the same revision, project,
// lockfile and adjustments.
func (j Job) Following(record results.Record) Job {
	j.Revision, j.Lockfile = record.Result.Revision, record.Lockfile
	j.Adjustments, j.FixedAdjustments = record.Result.Adjustments, true
	if project := record.Result.DecidingProject(); project.Manifest != "" {
		j.Project, j.Adjustments = project.Manifest, project.Result.Adjustments
	}
	return j
}

// FolderCopy is a folder subject as Pinner.CopyFolder took it.
type FolderCopy struct {
	// Dir holds the copy, and Base is the subject's own folder within it.
	Dir, Base string
	// Problem says why there is no copy.
	Problem string
}

// Rebuilder is what a review may do with an open trial: build it again, also with other dependencies.
type Rebuilder interface {
	Report(side string) cargo.Report
	Build(ctx context.Context, side string, how Rebuild) (cargo.Report, error)
	Lockfile() []byte
	NewerReleases(ctx context.Context, locked cargo.Package) (versions []string, movable bool, err error)
	Move(ctx context.Context, purpose string, lockfile []byte, move cargo.Move) (*cargo.Locked, error)
}

// Review may rebuild a subject and revise its result. If it fails, the result that it returns still stands.
type Review func(context.Context, Rebuilder, results.Result) (results.Result, error)

// ErrReviewUnfinished is how a Review asks to be run again when the experiment is resumed, but not at once.
var ErrReviewUnfinished = errors.New("the review could not finish")

// Check gives a subject its result, whatever is wrong with it. The error means that no subject can be checked.
func (c *Checker) Check(ctx context.Context, job Job, review Review) (results.Record, error) {
	if job.Subject.Options.Skip {
		result := results.Unbuilt(results.Skipped, "", "the list says so")
		result.Subject, result.Revision = job.Subject.String(), job.Subject.Version
		return results.Record{Result: result}, nil
	}
	return c.withRetries(ctx, func() (results.Record, error) {
		trial := c.NewTrial(job)
		defer trial.Close()
		defer c.forecast.Begin(job.Uses)()
		record, err := trial.check(ctx, review)
		job.Revision = trial.revision
		return record, err
	})
}

// Recheck reviews a result that another machine found, without comparing again. The record has only the review's stages.
func (c *Checker) Recheck(ctx context.Context, job Job, first results.Result, review Review) (results.Record, error) {
	return c.withRetries(ctx, func() (results.Record, error) {
		trial := c.NewTrial(job)
		defer trial.Close()
		return trial.recheck(ctx, first, review)
	})
}

func (t *Trial) recheck(ctx context.Context, first results.Result, review Review) (results.Record, error) {
	t.job.Adjustments = first.Adjustments
	err := t.Open(ctx)
	if errors.Is(err, ErrSeveralProjects) && len(first.Projects) > 0 {
		return t.recheckProjects(ctx, first, review)
	}
	if err == nil {
		_, err = t.fetchDependencies(ctx)
	}
	result := first
	if err == nil {
		t.stages = nil
		result, err = review(ctx, t, first)
	}
	return t.reviewed(result, err)
}

// withRetries repeats an attempt that met a fault of the machine, and keeps a difference that any attempt found.
func (c *Checker) withRetries(ctx context.Context, attempt func() (results.Record, error)) (results.Record, error) {
	const tries = 3
	var best results.Record
	for try := 1; ; try++ {
		record, err := attempt()
		c.KeepBudget(false)
		if ctx.Err() != nil {
			return results.Record{}, ctx.Err()
		}
		if !record.Retry || record.Result.Verdict.Compared() || !best.Result.Verdict.Compared() {
			best = record
		}
		if err == nil {
			return best, nil
		}
		if err := c.awaitEngine(ctx, c.setup.Image.ID); err != nil {
			return results.Record{}, err
		}
		if try == tries {
			return best, nil
		}
		wait.For(ctx, time.Duration(try)*200*time.Millisecond)
	}
}

// check always gives a record. Its error is a fault of the machine, which another attempt may not meet.
func (t *Trial) check(ctx context.Context, review Review) (results.Record, error) {
	var result results.Result
	err := t.Open(ctx)
	if errors.Is(err, ErrSeveralProjects) {
		return t.checkProjects(ctx, review)
	}
	if err == nil {
		result, err = t.Compare(ctx)
	}
	if err != nil {
		result, retry := unanswered(err)
		return t.recordOf(result, retry), worthRepeating(err)
	}
	if t.job.CureNotices {
		t.cureNotices(ctx, &result)
	}
	if review != nil {
		result, err = review(ctx, t, result)
	}
	// Following one cause needs no timing.
	if err == nil && !t.job.FixedAdjustments {
		result.Slower, err = t.confirmSlowdowns(ctx)
	}
	if err == nil || errors.Is(err, ErrReviewUnfinished) {
		t.remember(result.Verdict)
		result.NewerRelease = t.newerRelease(ctx, result)
		t.tryCandidates(ctx, &result)
	}
	return t.reviewed(result, err)
}

// reviewed records the outcome of a review. A review that failed has said nothing against the result.
func (t *Trial) reviewed(result results.Result, err error) (results.Record, error) {
	if err == nil || errors.Is(err, ErrReviewUnfinished) {
		return t.recordOf(result, err != nil), nil
	}
	failure, retry := unanswered(err)
	result.Detail = "not confirmed: " + failure.Detail
	return t.recordOf(result, retry), worthRepeating(err)
}

func (t *Trial) recordOf(result results.Result, retry bool) results.Record {
	result = adviseNewerRelease(result, t.job.Subject.Name)
	result.Subject, result.Revision, result.Downloads = t.job.Subject.String(), t.revision, t.job.Subject.Downloads
	if len(result.Projects) == 0 {
		result.Adjustments = t.adjustments()
	}
	result.SizeLimits = t.sizeLimitsMet(result)
	result.Uncompared = t.withLeftOut(result.Uncompared)
	// On a fleet the candidates are tried before the review.
	if result.Verdict != results.Regressed {
		result.Candidates, result.UnclearCandidates, result.Combination = nil, nil, false
	}
	return results.Record{Result: result, Stages: t.stages, Lockfile: t.lockfile, Retry: retry || t.unfinished}
}

// worthRepeating returns err if it is a fault of the machine. A download that failed has had its own retries.
func worthRepeating(err error) error {
	if result, retry := unanswered(err); !retry || result.Verdict == results.Broken {
		return nil
	}
	return err
}

// sourceError says that a subject's source could not be fetched.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// unanswered turns an error into a result, and says whether resuming should try the subject again.
func unanswered(err error) (result results.Result, retry bool) {
	detail := redact.Secrets(err.Error())
	var rejection *cargo.Rejection
	switch {
	case isDiskFull(err):
		return results.Unbuilt(results.Inconclusive, results.ReasonDisk, detail), true
	case errors.As(err, &rejection):
		return results.Unbuilt(results.Broken, rejection.Reason, detail), fault.IsTransient(err)
	case errors.As(err, new(sourceError)):
		return results.Unbuilt(results.Broken, results.ReasonSource, detail), fault.IsTransient(err)
	default:
		return results.Unbuilt(results.Inconclusive, results.ReasonSandbox, detail), !errors.Is(err, cargo.ErrNoStd)
	}
}
