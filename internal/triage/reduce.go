package triage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
	"cratequake/internal/subject"
	"cratequake/internal/triage/reduce"
	"cratequake/results"
)

// Reduction is what Reduce left in its folder.
type Reduction struct {
	reduce.Stats
	// Result is the comparison of the reduced crate.
	Result results.Result
	// Report is the path of the draft bug report.
	Report string
	// Crate holds the files, if they are few enough for an issue.
	Crate *results.Reduction
}

// Reduce shrinks a regressed subject into the folder out. However it ends, out holds the best state found,
// with a draft bug report. It keeps the given cause or, with nil, the subject's first.
func Reduce(
	ctx context.Context, checker *check.Checker, job check.Job, cause *results.Cause,
	out string, budget time.Duration, progress func(reduce.Stats),
) (Reduction, error) {
	deadline := time.Now().Add(budget)
	trial := checker.NewTrial(job)
	defer trial.Close()
	err := trial.Open(ctx)
	if errors.Is(err, check.ErrSeveralProjects) {
		job, err = narrowToProject(ctx, checker, job)
		if err != nil {
			return Reduction{}, err
		}
		return Reduce(ctx, checker, job, cause, out, time.Until(deadline), progress)
	}
	if err != nil {
		return Reduction{}, err
	}
	result, err := trial.Compare(ctx)
	if err != nil {
		return Reduction{}, err
	}
	announce(result, checker.Notice)
	settings := checker.Settings()
	if result.Verdict != results.Regressed {
		return Reduction{}, fmt.Errorf("there is no regression to reduce (%s); choose --start and --end so that the subject regresses", describe(result))
	}
	result, found := leadWith(result, cause)
	if !found {
		return Reduction{}, lacksCause(cause)
	}
	if result.Reason == results.ReasonDependency {
		checker.Notice(fmt.Sprintf("the error is in a dependency; to shrink its code, reduce %s@%s", result.Cause.Package, result.Cause.Version))
	}
	if err := trial.Project().Export(ctx, out, trial.Lockfile()); err != nil {
		return Reduction{}, err
	}
	judge := &oracle{trial: trial, scratch: checker.ScratchDir(), start: trial.Report(results.StartSide), latest: result}
	if err := judge.dropGitFolders(ctx, out); err != nil {
		return Reduction{}, err
	}
	options := reduce.Options{
		Budget: max(time.Until(deadline), time.Nanosecond), ManifestPath: trial.Project().Manifest(),
		RunsCode: settings.Mode == cargo.Test, Progress: progress,
	}
	if focus, found := focusOf(result); found && !focus.External {
		options.Focus = []reduce.Location{{File: filepath.Join(trial.Base(), focus.File), Line: focus.Line}}
	}
	stats, err := reduce.Shrink(ctx, out, judge.interesting, options)
	judge.latest.Adjustments = result.Adjustments
	reduction := Reduction{Stats: stats, Result: judge.latest, Report: filepath.Join(out, "BUG_REPORT.md")}
	crate, readErr := ReadSmallCrate(out, trial.Base())
	reduction.Crate = crate
	return reduction, errors.Join(err, readErr, writeBugReport(reduction, out, job.Subject.String(), settings))
}

// CheckOutside refuses a folder for Reduce that lies inside the subject.
func CheckOutside(out string, reduced subject.Subject) error {
	absolute, err := filepath.Abs(out)
	if err == nil && reduced.Path != "" && strings.HasPrefix(absolute, reduced.Path+"/") {
		return fault.Input("%s is inside the subject, which is never written to; give --out a folder elsewhere", out)
	}
	return err
}

// narrowToProject compares all projects of a subject, and returns the job for the one that decides its verdict.
func narrowToProject(ctx context.Context, checker *check.Checker, job check.Job) (check.Job, error) {
	record, err := checker.Check(ctx, job, nil)
	if err != nil {
		return job, err
	}
	job = job.Following(record)
	if job.Project == "" {
		return job, fmt.Errorf("there is no regression to reduce (%s)", describe(record.Result))
	}
	checker.Notice("using the project " + job.Project)
	return job, nil
}

// oracle says whether a candidate still shows the regression.
type oracle struct {
	trial   *check.Trial
	scratch string
	// start and latest belong to the last candidate that was accepted.
	start  cargo.Report
	latest results.Result
	// locked is valid for candidates whose manifests have this digest.
	locked    *cargo.Locked
	manifests string
}

func (o *oracle) interesting(ctx context.Context, dir string) (bool, error) {
	candidate := filepath.Join(o.scratch, "candidate")
	if err := errors.Join(tree.Remove(candidate), tree.Clone(ctx, dir, candidate)); err != nil {
		return false, err
	}
	if err := o.lock(ctx, candidate); errors.As(err, new(*cargo.Rejection)) && !fault.IsTransient(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	how := check.Rebuild{Unrecorded: true, Locked: o.locked, Source: candidate}
	// Most candidates lose the error, so the end side goes first.
	end, err := o.trial.Build(ctx, results.EndSide, how)
	if err != nil || !hasCause(check.Judge(o.start, end), o.latest.Cause.ID) {
		return false, err
	}
	start, err := o.trial.Build(ctx, results.StartSide, how)
	if err != nil {
		return false, err
	}
	result := check.Judge(start, end)
	// A start side that had a failing target from the outset may keep it for now, but not get one back.
	if result.Verdict != results.Regressed || !hasCause(result, o.latest.Cause.ID) ||
		(o.start.Build.Outcome == results.Pass && start.Build.Outcome != results.Pass) {
		return false, nil
	}
	for _, cause := range result.Causes() {
		if cause.ID == o.latest.Cause.ID {
			result.Cause, result.OtherCauses = &cause, nil
		}
	}
	o.start, o.latest = start, result
	return true, nil
}

// dropGitFolders removes each .git below dir, unless the regression needs them. They hold commit messages and file names
// that have no place in a bug report.
func (o *oracle) dropGitFolders(ctx context.Context, dir string) error {
	without := filepath.Join(o.scratch, "without-git")
	if err := errors.Join(tree.Remove(without), tree.Clone(ctx, dir, without)); err != nil {
		return err
	}
	removed, err := removeGitFolders(without)
	if err != nil || !removed {
		return err
	}
	stillRegresses, err := o.interesting(ctx, without)
	if err == nil && stillRegresses {
		_, err = removeGitFolders(dir)
	}
	return err
}

func removeGitFolders(dir string) (removed bool, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != ".git" || path == dir {
			return err
		}
		removed = true
		return cmp.Or(os.RemoveAll(path), fs.SkipDir)
	})
	return removed, err
}

// lock spares the container that fetches unless a manifest has changed.
func (o *oracle) lock(ctx context.Context, candidate string) error {
	sum := sha256.New()
	err := filepath.WalkDir(candidate, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || (entry.Name() != "Cargo.toml" && entry.Name() != "Cargo.lock") {
			return err
		}
		content, err := os.ReadFile(path)
		_, _ = fmt.Fprintf(sum, "%q%q", path, content)
		return err
	})
	manifests := string(sum.Sum(nil))
	if err != nil || manifests == o.manifests {
		return err
	}
	locked, err := o.trial.LockCopy(ctx, candidate)
	if err == nil {
		o.locked, o.manifests = locked, manifests
	}
	return err
}
