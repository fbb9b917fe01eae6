package check

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/fault"
	"cratequake/results"
)

// mostAdjustingRounds bounds how often one subject is compared again.
const mostAdjustingRounds = 12

// comparison is what one recipe gave.
type comparison struct {
	result     results.Result
	start, end cargo.Report
	// rejection is set if neither side's cargo would have the subject.
	rejection *cargo.Rejection
	// stages are those of the trial's from firstStage up to endStage.
	firstStage, endStage int
}

// mayBeAdjusted is false for a regression, which that could only hide, and for a failure that the baseline could not mend either.
func (c comparison) mayBeAdjusted() bool {
	return c.result.Verdict != results.Regressed && c.result.Baseline == ""
}

// Compare builds both sides, or reuses their builds, and compares them. While the start side fails in a way that
// has a remedy, it adjusts both sides alike and compares again.
func (t *Trial) Compare(ctx context.Context) (result results.Result, err error) {
	if t.checker.setup.Settings.AsIs || t.job.FixedAdjustments {
		result, err = t.compareOnce(ctx)
	} else {
		result, err = t.compareAdjusting(ctx)
	}
	result.Adjustments = t.adjustments()
	if t.advice != "" && result.Verdict != results.Regressed {
		result.Detail = strings.TrimPrefix(result.Detail+"; "+t.advice, "; ")
	}
	return result, err
}

func (t *Trial) compareAdjusting(ctx context.Context) (results.Result, error) {
	if err := t.adoptBaselineAdjustments(ctx); err != nil {
		return results.Result{}, err
	}
	t.searchKey = t.adjustmentsKey()
	known, found := t.searches().Get(t.searchKey)
	if found && t.checker.reuses() && time.Since(known.At) < lockfileLife {
		t.lockfile, t.advice, t.recipe.Adjustments = known.Lockfile, known.Advice, nil
		if err := t.adjust(ctx, known.Adjustments); err != nil {
			return results.Result{}, err
		}
		return t.compareOnce(ctx)
	}
	best, err := t.tryRecipe(ctx)
	tried := map[string]bool{}
	for round := 0; round < mostAdjustingRounds && err == nil && best.mayBeAdjusted(); round++ {
		var next proposal
		next, err = t.propose(ctx, best, tried)
		if err != nil || len(next.adjustments) == 0 {
			break
		}
		best, err = t.tryProposal(ctx, best, next)
	}
	if err != nil {
		return results.Result{}, err
	}
	t.demoteStages(best)
	if best.rejection != nil {
		return results.Result{}, best.rejection
	}
	if t.checker.reuses() && len(tried) > 0 && !t.unfinished {
		_ = t.searches().Put(t.searchKey, search{t.recipe.Adjustments, t.lockfile, t.advice, time.Now()})
	}
	return best.result, nil
}

// tryRecipe compares the sides as they are now adjusted. Its error is one that no adjustment can mend.
func (t *Trial) tryRecipe(ctx context.Context) (comparison, error) {
	c := comparison{firstStage: len(t.stages)}
	t.reports = map[string]cargo.Report{}
	result, err := t.compareOnce(ctx)
	c.result, c.start, c.end, c.endStage = result, t.reports[results.StartSide], t.reports[results.EndSide], len(t.stages)
	if !fault.IsTransient(err) && errors.As(err, &c.rejection) {
		return c, nil
	}
	return c, err
}

// tryProposal returns the better of the comparisons with and without a proposal, and leaves the trial as it was for that one.
func (t *Trial) tryProposal(ctx context.Context, without comparison, p proposal) (comparison, error) {
	before := *t
	before.reports = maps.Clone(t.reports)
	if p.locked != nil {
		t.locked, t.lockfile = p.locked, p.locked.Lockfile
	}
	if err := t.adjust(ctx, p.adjustments); err != nil {
		return without, err
	}
	with, err := t.tryRecipe(ctx)
	worse := with.rejection != nil && without.rejection == nil
	if err != nil || !worse && (p.helped == nil || p.helped(without.start.Build, with.start.Build)) {
		return with, err
	}
	before.stages = t.stages
	*t = before
	return without, nil
}

// adjust adds to the recipe, and gets the image that it then needs.
func (t *Trial) adjust(ctx context.Context, adjustments []results.Adjustment) (err error) {
	t.recipe.Adjustments = slices.DeleteFunc(slices.Concat(t.recipe.Adjustments, adjustments), isObserved)
	if slices.ContainsFunc(adjustments, changesLocking) {
		t.locked, t.workspace = nil, nil
	}
	if packages := namesOf(t.recipe.Adjustments, results.InstallPackage); len(packages) > 0 {
		t.image, err = t.checker.WithPackages(ctx, t.checker.Image(), packages)
	}
	return err
}

// isObserved tells whether an adjustment comes about by itself, and so is no part of a recipe.
func isObserved(a results.Adjustment) bool {
	return a.Kind == results.RewriteLockfile || a.Kind == results.EndProcesses
}

// adjustments are those of the recipe, and those that locking and building have made by themselves.
func (t *Trial) adjustments() []results.Adjustment {
	all := slices.Clone(t.recipe.Adjustments)
	if t.project == nil {
		return all
	}
	if change, differs := t.project.LockfileChange(t.lockfile, all); differs {
		all = append(all, change)
	}
	// A trial that only reviews has no builds of its own to go by.
	endedEarlier := len(t.reports) == 0 && len(namesOf(t.job.Adjustments, results.EndProcesses)) > 0
	if endedEarlier || t.reports[results.StartSide].EndedProcesses || t.reports[results.EndSide].EndedProcesses {
		const detail = "stopped idle processes that kept a build script's or a macro's output open; plain cargo would wait for them"
		all = append(all, results.Adjustment{Kind: results.EndProcesses, Detail: detail})
	}
	return all
}

// changesLocking tells whether an adjustment changes what cargo makes of the manifests.
func changesLocking(a results.Adjustment) bool {
	return a.Kind == results.DropDevDependency || a.Kind == results.AllowFeatureGates && a.Name == ""
}

func (t *Trial) has(kind results.AdjustmentKind) bool {
	return len(namesOf(t.recipe.Adjustments, kind)) > 0
}

func namesOf(adjustments []results.Adjustment, kind results.AdjustmentKind) (names []string) {
	for _, a := range adjustments {
		if a.Kind == kind {
			names = append(names, a.Name)
		}
	}
	return names
}

// demoteStages marks and shortens the builds of every comparison but the one that decided.
func (t *Trial) demoteStages(decided comparison) {
	for i, stage := range t.stages {
		if stage.Side != "" && (i < decided.firstStage || i >= decided.endStage) {
			stage.Name = adjusting + " " + strings.TrimPrefix(stage.Name, adjusting+" ")
			t.stages[i] = abridged([]results.Stage{stage})[0]
		}
	}
}

// adjusting goes before the names of the stages of the search.
const adjusting = "adjust"

// search is how a search for adjustments ended, which may be with none.
type search struct {
	Adjustments []results.Adjustment
	Lockfile    []byte
	Advice      string
	At          time.Time
}

// searchKey has both sides, since what the end side does decides whether to adjust.
type searchKey struct {
	Start, End      buildKey
	RegressionsOnly bool
}

func (t *Trial) adjustmentsKey() searchKey {
	return searchKey{t.buildKey(results.StartSide), t.buildKey(results.EndSide), t.checker.setup.Settings.RegressionsOnly}
}

func (t *Trial) searches() buildcache.Cache[searchKey, search] {
	return buildcache.Cache[searchKey, search]{Dir: t.checker.Dirs.Lockfiles()}
}
