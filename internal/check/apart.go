package check

import (
	"context"
	"maps"
	"slices"

	"cratequake/results"
)

// compareApart compares again with each member built by itself, where one does not build beside the others on start.
// It keeps the first result unless start then builds more, so that both sides always get the same treatment.
func (t *Trial) compareApart(ctx context.Context, together results.Result) (results.Result, error) {
	reports := maps.Clone(t.reports)
	if t.recipe.Apart || !reports[results.StartSide].MayBuildApart || together.Verdict == results.Regressed {
		return together, nil
	}
	t.remember(together.Verdict)
	t.recipe.Apart = true
	stages := t.stages
	t.stages = slices.DeleteFunc(slices.Clone(stages), func(stage results.Stage) bool { return stage.Side != "" })
	apart, err := t.comparePresuming(ctx)
	if err != nil {
		return results.Result{}, err
	}
	if buildsMore(t.reports[results.StartSide].Build, reports[results.StartSide].Build) {
		return apart, nil
	}
	t.remember(apart.Verdict)
	t.recipe.Apart, t.reports, t.stages = false, reports, stages
	return together, nil
}

// buildsMore tells whether a build made a unit of a member that another did not.
func buildsMore(build, other results.Build) bool {
	return slices.ContainsFunc(build.Built, func(u results.Unit) bool {
		return !u.Dependency && u.Kind != results.BuildScript && !slices.Contains(other.Built, u)
	})
}
