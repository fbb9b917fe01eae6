package experiment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"cratequake/internal/check/pin"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/results"
)

// findBaseline returns the plan of the request's baseline, or nil if it names none. It refuses one that built something else.
func findBaseline(ctx context.Context, store *results.Store, request Request) (*plan, error) {
	if request.Baseline == "" {
		return nil, nil
	}
	stored, err := Find(ctx, store, request.Baseline)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	if stored.Imported {
		return nil, fault.Input("the baseline %q was imported from crater; name an experiment that `cratequake run` made", stored.Name)
	}
	baseline, err := planOf(stored)
	if err != nil {
		return nil, err
	}
	decidesFailures := func(flag string) bool {
		return slices.Contains([]string{"mode", "cap-lints", "thorough", "as-is"}, flag)
	}
	if differences := request.differences(baseline.Request, decidesFailures); len(differences) > 0 {
		return nil, fault.Input("the baseline %q has other settings: %s; use its settings, or another baseline",
			stored.Name, strings.Join(differences, ", "))
	}
	return &baseline, nil
}

// findEarlier looks the baseline up anew for each run. Without it every result is still right, so a run goes on if it is gone.
func (r *Run) findEarlier(ctx context.Context) error {
	own, err := planOf(r.Experiment)
	if err != nil {
		return err
	}
	r.Earlier.RetryOf = own.Subjects.RetryOf
	const instead = "; the start side is built wherever the end side fails"
	baseline, err := findBaseline(ctx, r.host.Store, own.Request)
	if fault.IsInput(err) {
		r.host.Pinner.Notice(fmt.Sprintf("the baseline %q is gone or has changed", own.Request.Baseline) + instead)
		return nil
	}
	if baseline == nil {
		return err
	}
	if r.Earlier.Baseline = baseline.standIn(own.Request.Baseline, own.Settings.Start); r.Earlier.Baseline.Name == "" {
		r.host.Pinner.Notice(fmt.Sprintf("the baseline %q has newer toolchains than the start side", own.Request.Baseline) + instead)
	}
	return nil
}

// standIn says how far an experiment can speak for a start side. A newer toolchain cannot, as it may have the very regression.
func (p plan) standIn(name string, start pin.Side) schedule.Baseline {
	end := p.Settings.End
	switch age := compareReleases(end, start); {
	case age <= 0:
		isTry := p.Request.PullRequest != "" || strings.HasPrefix(end.Toolchain.Pinned, "try#")
		landed := essence(end) == essence(start) || age < 0 && !isTry && end.Suffixes == start.Suffixes
		return schedule.Baseline{Name: name, Side: results.EndSide, Landed: landed}
	case compareReleases(p.Settings.Start, start) <= 0:
		return schedule.Baseline{Name: name, Side: results.StartSide}
	}
	return schedule.Baseline{}
}

// compareReleases takes a release that cannot be read for the same as any other.
func compareReleases(a, b pin.Side) int {
	first, firstErr := semver.NewVersion(a.Toolchain.Release)
	second, secondErr := semver.NewVersion(b.Toolchain.Release)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	return first.Compare(second)
}
