package check

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"cratequake/cargo"
	"cratequake/internal/files/tree"
	"cratequake/results"
	"cratequake/sandbox"
)

// Rebuild says how a build differs from a subject's ordinary one.
type Rebuild struct {
	// Purpose goes before the names of its stages.
	Purpose string
	// Unrecorded leaves its stages out of the subject's record.
	Unrecorded bool
	// Clean reuses no compiled dependency.
	Clean bool
	// Rerun runs every build script and macro again, and reuses only compilations that none of them has a hand in.
	Rerun bool
	// Locked, Source and OnlyTests are as in cargo.BuildOptions. Locked defaults to the trial's own.
	Locked    *cargo.Locked
	Source    string
	OnlyTests []results.TestRun

	serialTests, skipTests bool
}

// compareOnce compares the sides under the present recipe.
func (t *Trial) compareOnce(ctx context.Context) (result results.Result, err error) {
	err = t.fetchingLittle(ctx, func() error {
		result, err = t.compare(ctx)
		return err
	})
	return result, err
}

// fetchingLittle runs builds without the fetches that are likely to be needless, and once more with them if they were not.
func (t *Trial) fetchingLittle(ctx context.Context, builds func() error) error {
	earlier := len(t.stages)
	t.presuming = true
	err := builds()
	t.presuming = false
	if !errors.Is(err, cargo.ErrPresumed) {
		return err
	}
	// Fetching may mend the lockfile, so a side that has been built is built again.
	fetches := slices.DeleteFunc(t.stages[earlier:], func(stage results.Stage) bool { return stage.Side != "" })
	t.stages = t.stages[:earlier+len(fetches)]
	clear(t.reports)
	if _, err := t.fetchDependencies(ctx); err != nil {
		return err
	}
	return builds()
}

func (t *Trial) compare(ctx context.Context) (results.Result, error) {
	if err := t.settleLockfile(ctx); err != nil {
		return results.Result{}, err
	}
	order, endFirst := []string{results.StartSide, results.EndSide}, t.checker.setup.Settings.RegressionsOnly
	if endFirst {
		slices.Reverse(order)
	}
	t.reports[results.StartSide] = cargo.Report{Build: results.Build{Side: results.Side{Outcome: results.NotRun}}}
	for _, side := range order {
		report, err := t.buildOrReuse(ctx, side)
		if err != nil {
			return results.Result{}, err
		}
		t.reports[side] = report
		if !endFirst || side != results.EndSide {
			continue
		}
		if result, enough := t.withoutStart(report); enough {
			return result, nil
		}
	}
	return Judge(t.reports[results.StartSide], t.reports[results.EndSide]), nil
}

// Report is what a side gave in Compare. It is empty in a trial that compared nothing.
func (t *Trial) Report(side string) cargo.Report { return t.reports[side] }

// Judge compares two builds. A subject that ignored a patch was not tested, however well it built.
func Judge(start, end cargo.Report) results.Result {
	result := results.Compare(start.Build, end.Build)
	if !result.Verdict.Compared() {
		return result
	}
	for _, report := range []cargo.Report{end, start} {
		// A side that failed may have failed because of its patch, before compiling it.
		differs := result.Verdict == results.Regressed || result.Verdict == results.Fixed
		if len(report.UnusedPatches) > 0 && (report.Build.Compiled || !differs || report.Misleading) {
			ignored := results.Unbuilt(results.Inconclusive, results.ReasonCargo, report.PatchNote)
			ignored.Start, ignored.End = result.Start, result.End
			return ignored
		}
		if len(report.UnusedPatches) == 0 {
			result.Detail = cmp.Or(result.Detail, report.PatchNote)
		}
	}
	return result
}

// Build builds one side, and once more with a limit doubled if it hits one.
func (t *Trial) Build(ctx context.Context, side string, how Rebuild) (cargo.Report, error) {
	var err error
	if how.Locked == nil {
		how.Locked, err = t.fetchDependencies(ctx)
		if err != nil {
			return cargo.Report{}, err
		}
	}
	// A subject keeps its share for all its builds: the sides must get the same, or a time limit would favour one.
	if t.limits.CPUs == 0 {
		t.limits.CPUs = t.checker.Slots().share()
	}
	report, err := t.buildOnce(ctx, side, how, t.limits)
	if hit := report.Build.Limit; err == nil && hit != "" {
		t.record(abridged(report.Stages), how)
		report, err = t.buildOnce(ctx, side, how, doubled(t.limits, hit))
		report.Build.Doubled = true
		if report.Build.Outcome == results.Pass {
			// Whatever the kernel killed, the build could do without it.
			report.Build.Limit = ""
		}
	}
	report.Build.LintsCapped = t.has(results.CapLints)
	if how.Purpose != "" {
		report.Stages = abridged(report.Stages)
	}
	t.record(report.Stages, how)
	return report, err
}

func doubled(limits sandbox.Limits, hit results.Reason) sandbox.Limits {
	switch hit {
	case results.ReasonOOM:
		limits.Memory *= 2
	case results.ReasonTimeout:
		limits.Timeout *= 2
	case results.ReasonDisk:
		limits.Disk *= 2
	default:
		limits.Processes *= 2
	}
	return limits
}

func (t *Trial) request(side, dir string, how Rebuild, limits sandbox.Limits) BuildRequest {
	return BuildRequest{
		BuildOptions: cargo.BuildOptions{
			Side: side, Mode: t.checker.setup.Settings.Mode, CapLints: t.checker.setup.Settings.CapLints, Limits: limits, Dir: dir,
			LogSize: t.checker.buildLogSize(), SkipTests: t.recipe.Options.SkipTests || how.skipTests, Source: how.Source, OnlyTests: how.OnlyTests,
			Adjustments: t.recipe.Adjustments, SerialTests: how.serialTests, Thorough: t.checker.setup.Settings.Thorough,
		},
		Image: t.image, Toolchain: t.side(side).Toolchain, Locked: how.Locked, Clean: how.Clean || t.checker.setup.Tuning.NoCache,
		Rerun: how.Rerun,
	}
}

func (t *Trial) buildOnce(ctx context.Context, side string, how Rebuild, limits sandbox.Limits) (cargo.Report, error) {
	dir, err := os.MkdirTemp(t.dir, side+"-")
	if err != nil {
		return cargo.Report{}, err
	}
	defer func() { _ = tree.Remove(dir) }()
	step := strings.TrimSpace(how.Purpose+" build") + " of the " + side + " side"
	t.announce(step)
	request := t.request(side, dir, how, limits)
	request.Admit = func(ctx context.Context) (func(), error) {
		t.announce(StepWaiting)
		defer t.announce(step)
		return t.checker.Slots().acquire(ctx, limits.Memory)
	}
	return t.checker.Build(ctx, request)
}

// Sandbox lays out a side as Build would, and returns its container without running it.
func (t *Trial) Sandbox(ctx context.Context, side string) (sandbox.Command, error) {
	locked, err := t.fetchDependencies(ctx)
	if err != nil {
		return sandbox.Command{}, err
	}
	dir, err := os.MkdirTemp(t.dir, side+"-")
	if err != nil {
		return sandbox.Command{}, err
	}
	return t.checker.Sandbox(ctx, t.request(side, dir, Rebuild{Locked: locked}, t.limits))
}
