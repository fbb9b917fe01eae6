package check

import (
	"context"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/results"
)

// Baseline is how one subject fared in an earlier experiment. A fleet sends and stores it as JSON.
type Baseline struct {
	Name     string `json:"name"`
	Revision string `json:"revision,omitempty"`
	// Lockfile belongs with the adjustments, and is empty without any.
	Lockfile []byte            `json:"lockfile,omitempty"`
	Projects []BaselineProject `json:"projects"`
}

// BaselineProject is one project's part of a Baseline. Manifest is empty in a subject with one project.
type BaselineProject struct {
	Manifest    string               `json:"manifest,omitempty"`
	FailureID   string               `json:"failure_id,omitempty"`
	Adjustments []results.Adjustment `json:"adjustments,omitempty"`
}

// baseline is zero for a project that the baseline lacks.
func (t *Trial) baseline() BaselineProject {
	if t.job.Baseline != nil {
		for _, project := range t.job.Baseline.Projects {
			if project.Manifest == t.job.Project {
				return project
			}
		}
	}
	return BaselineProject{}
}

// adoptBaselineAdjustments spares the same source the search, which would build the start side.
// A job that has a lockfile of its own searches for itself.
func (t *Trial) adoptBaselineAdjustments(ctx context.Context) error {
	adjustments := t.baseline().Adjustments
	cannotInstall := t.image.Name == images.Host && len(namesOf(adjustments, results.InstallPackage)) > 0
	if len(adjustments) == 0 || t.job.Baseline.Revision != t.revision || t.lockfile != nil || cannotInstall {
		return nil
	}
	if len(namesOf(adjustments, results.UpdateDependency)) > 0 {
		t.lockfile = lockfileOf(t.job.Baseline.Lockfile, t.job.Project)
	}
	return t.adjust(ctx, adjustments)
}

// withoutStart judges the end side alone, and tells whether that is enough: it passes, or fails as in the baseline.
func (t *Trial) withoutStart(end cargo.Report) (result results.Result, enough bool) {
	result = Judge(cargo.Report{Build: results.Build{Side: results.Side{Outcome: results.NotRun}}}, end)
	if id := result.End.FailureID; id == "" || id != t.baseline().FailureID || len(end.UnusedPatches) > 0 {
		return result, end.Build.Outcome == results.Pass
	}
	result.Baseline = t.job.Baseline.Name
	result.Detail = "what fails also failed in the baseline " + result.Baseline + ", so the start side was not built"
	return result, true
}
