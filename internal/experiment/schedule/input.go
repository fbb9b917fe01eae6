package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"cratequake/internal/cache/diskbudget"
	"cratequake/internal/check"
	"cratequake/results"
)

// Input is all that a machine needs to know of one subject. A fleet sends and stores it as JSON.
type Input struct {
	Subject  string          `json:"subject"`
	Spec     json.RawMessage `json:"spec"`
	Revision string          `json:"revision,omitempty"`
	Lockfile []byte          `json:"lockfile,omitempty"`
	Baseline *check.Baseline `json:"baseline,omitempty"`
	Uses     diskbudget.Uses `json:"uses,omitzero"`
}

// Earlier names the experiments that another draws on. Either may be missing.
type Earlier struct {
	// RetryOf lends its lockfiles.
	RetryOf  string
	Baseline Baseline
}

// Baseline is an experiment whose failures stand in for those of a start side.
type Baseline struct {
	Name string
	// Side is the later of its sides that is no newer than that start side.
	Side string
	// Landed means that the start side has whatever the baseline's end side changed. If not, what that broke may work again.
	Landed bool
}

// InputOf describes an entry, with what earlier experiments know of it.
func InputOf(ctx context.Context, store *results.Store, entry results.Entry, earlier Earlier) (Input, error) {
	recordIn := func(experiment string) (results.Record, error) {
		if experiment == "" {
			return results.Record{}, nil
		}
		record, err := store.Record(ctx, experiment, entry.Subject)
		if errors.Is(err, results.ErrNotFound) {
			err = nil
		}
		return record, err
	}
	retried, retriedErr := recordIn(earlier.RetryOf)
	known, err := recordIn(earlier.Baseline.Name)
	input := Input{Subject: entry.Subject, Spec: entry.Spec, Revision: entry.Revision, Lockfile: retried.Lockfile}
	input.Baseline = earlier.Baseline.of(known)
	return input, errors.Join(retriedErr, err)
}

// of returns nil where the record has nothing that could spare a build.
func (b Baseline) of(record results.Record) *check.Baseline {
	projects := record.Result.Projects
	if len(projects) == 0 {
		projects = []results.Project{{Result: record.Result}}
	}
	known := &check.Baseline{Name: b.Name, Revision: record.Result.Revision}
	for _, project := range projects {
		part := check.BaselineProject{Manifest: project.Manifest, FailureID: b.failureIn(project.Result), Adjustments: project.Result.Adjustments}
		if part.FailureID != "" || len(part.Adjustments) > 0 {
			known.Projects = append(known.Projects, part)
		}
		if slices.ContainsFunc(part.Adjustments, func(a results.Adjustment) bool { return a.Kind == results.UpdateDependency }) {
			known.Lockfile = record.Lockfile
		}
	}
	if record.Retry || len(known.Projects) == 0 {
		return nil
	}
	return known
}

func (b Baseline) failureIn(result results.Result) string {
	switch {
	case !result.Verdict.Compared() && result.Verdict != results.Failing:
		return ""
	case b.Side == results.StartSide, result.Verdict == results.Regressed && !b.Landed:
		return result.Start.FailureID
	}
	return result.End.FailureID
}

// Job is the input as a checker takes it.
func (i Input) Job() (check.Job, error) {
	job := check.Job{Revision: i.Revision, Lockfile: i.Lockfile, SeekNewer: true, Baseline: i.Baseline, Uses: i.Uses}
	err := json.Unmarshal(i.Spec, &job.Subject)
	return job, err
}
