package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/experiment/schedule"
	"cratequake/internal/fault"
	"cratequake/internal/triage"
	"cratequake/internal/triage/bisect"
	"cratequake/internal/triage/reduce"
	"cratequake/results"
)

// BisectOptions say which of an experiment's regressions to bisect, and how.
type BisectOptions struct {
	// ID is a cause's or a change's. Without it, every regression is followed.
	ID string
	// Among, if set, are the only toolchains to search, oldest first.
	Among []string
	// Image, if set, takes the place of the experiment's.
	Image  string
	Tuning check.Tuning
}

// Bisected is the answer for one cause in one subject.
type Bisected struct {
	Cause   string `json:"cause"`
	Title   string `json:"title"`
	Subject string `json:"subject"`
	bisect.Answer
}

// Bisect finds and stores the first bad toolchain of an experiment's causes. A cause that cannot be followed does not stop the rest.
func (a *App) Bisect(ctx context.Context, name string, options BisectOptions, found func(Bisected) error) error {
	store, about, err := a.Experiment(ctx, name)
	if err != nil {
		return err
	}
	parts, err := a.regressedParts(ctx, name, options.ID)
	if err != nil {
		return err
	}
	search, err := a.bisectionOf(ctx, about, options)
	if err != nil {
		return err
	}
	var failures error
	for _, part := range parts {
		// Only wording holds together a cause without a package or an item, so more of its subjects are asked.
		samples := 3
		if part.Reason == results.ReasonDependency || part.Item != "" {
			samples = 1
		}
		records, err := quickestRecords(ctx, store, name, part, samples)
		if err != nil {
			return err
		}
		for _, record := range records {
			subject := record.Result.Subject
			answer, err := bisectRecord(ctx, store, name, search, options.Among, record, part.Cause)
			if err == nil {
				err = found(Bisected{part.ID, part.Title, subject, answer})
			}
			if ctx.Err() != nil || fault.IsInput(err) {
				return cmp.Or(ctx.Err(), err)
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("cause %s in %s: %w", part.ID, subject, err))
			}
		}
	}
	return failures
}

func (a *App) regressedParts(ctx context.Context, name, id string) (parts []results.Group, err error) {
	var changes []results.Change
	if id == "" {
		changes, err = a.Changes(ctx, name, "")
	} else {
		changes, err = a.findChanges(ctx, name, id)
	}
	for _, change := range changes {
		parts = append(parts, change.Parts...)
	}
	parts = slices.DeleteFunc(parts, func(part results.Group) bool { return part.Verdict != results.Regressed })
	if err == nil && len(parts) == 0 {
		err = fault.Input("there is no regression in %s; only a cause that regressed can be bisected or reduced", cmp.Or(id, name))
	}
	return parts, err
}

// bisectionOf prepares a search with an experiment's settings. It has no job yet.
func (a *App) bisectionOf(ctx context.Context, about results.Experiment, options BisectOptions) (search triage.Bisection, err error) {
	search.Tuning = options.Tuning
	if search.Settings, err = experiment.SettingsOf(about); err != nil {
		return search, err
	}
	search.Settings.Candidates = nil
	if search.Machine, err = a.Machine(ctx); err != nil {
		return search, err
	}
	search.Image, err = search.Machine.Image(ctx, cmp.Or(options.Image, about.Image))
	return search, err
}

func bisectRecord(
	ctx context.Context, store *results.Store, name string, search triage.Bisection, among []string, record results.Record, cause results.Cause,
) (answer bisect.Answer, err error) {
	search.Cause = &cause
	if search.Job, err = jobOf(ctx, store, name, record, cause.ID); err != nil {
		return answer, err
	}
	if len(among) > 0 {
		answer, err = search.Among(ctx, among)
	} else {
		answer, err = search.BetweenSides(ctx)
	}
	if err != nil {
		return answer, err
	}
	bisection := &results.Bisection{
		LastGood: answer.LastGood, FirstBad: answer.FirstBad, Undecided: answer.Undecided, Commits: answer.Commits, Commit: answer.Commit,
	}
	return answer, store.Annotate(ctx, name, record.Result.Subject, results.Cause{ID: cause.ID, Bisection: bisection})
}

// quickestRecords picks the subjects of a cause that cost least to build again. Those with no other cause come first,
// since another regression would hide this one on some toolchains.
func quickestRecords(ctx context.Context, store *results.Store, name string, part results.Group, n int) ([]results.Record, error) {
	const mostRead = 50
	var records []results.Record
	for _, subject := range part.Subjects[:min(part.Count, mostRead)] {
		record, err := store.Record(ctx, name, subject)
		if err != nil {
			return nil, err
		}
		record.Stages = nil
		records = append(records, record)
	}
	slices.SortStableFunc(records, func(a, b results.Record) int {
		return cmp.Or(len(a.Result.OtherCauses)-len(b.Result.OtherCauses), cmp.Compare(a.Result.Start.Seconds, b.Result.Start.Seconds))
	})
	return records[:min(len(records), n)], nil
}

// jobOf builds a stored subject again as it was built then. Of several projects it takes one that has the cause.
func jobOf(ctx context.Context, store *results.Store, name string, record results.Record, causeID string) (check.Job, error) {
	entry, err := store.Entry(ctx, name, record.Result.Subject)
	if err != nil {
		return check.Job{}, err
	}
	job, err := schedule.Input{Spec: entry.Spec}.Job()
	job.SeekNewer = false
	record.Result.Projects = slices.DeleteFunc(slices.Clone(record.Result.Projects), func(p results.Project) bool {
		return !slices.ContainsFunc(p.Result.Causes(), func(c results.Cause) bool { return c.ID == causeID })
	})
	return job.Following(record), err
}

// ReduceOptions say which of an experiment's regressions to reduce, and how.
type ReduceOptions struct {
	// ID is a cause's or a change's.
	ID, Out  string
	Budget   time.Duration
	Tuning   check.Tuning
	Progress func(reduce.Stats)
}

// Reduce shrinks a subject that shows a cause and, if the result is small enough, stores it for the issue draft.
func (a *App) Reduce(ctx context.Context, name string, options ReduceOptions) (triage.Reduction, error) {
	store, about, err := a.Experiment(ctx, name)
	if err != nil {
		return triage.Reduction{}, err
	}
	parts, err := a.regressedParts(ctx, name, options.ID)
	if err != nil {
		return triage.Reduction{}, err
	}
	// A dependency's code is not shrunk.
	part := parts[max(slices.IndexFunc(parts, func(p results.Group) bool { return p.Reason != results.ReasonDependency }), 0)]
	records, err := quickestRecords(ctx, store, name, part, 1)
	if err != nil {
		return triage.Reduction{}, err
	}
	job, err := jobOf(ctx, store, name, records[0], part.ID)
	if err != nil {
		return triage.Reduction{}, err
	}
	if err := triage.CheckOutside(options.Out, job.Subject); err != nil {
		return triage.Reduction{}, err
	}
	machine, err := a.Machine(ctx)
	if err != nil {
		return triage.Reduction{}, err
	}
	checker, err := experiment.Reopen(ctx, machine, about, check.Setup{Tuning: options.Tuning})
	if err != nil {
		return triage.Reduction{}, err
	}
	a.Notice("reducing " + records[0].Result.Subject)
	reduction, err := triage.Reduce(ctx, checker, job, &part.Cause, options.Out, options.Budget, options.Progress)
	if reduction.Report == "" {
		return reduction, err
	}
	if reduction.Crate == nil {
		a.Notice("the reduced code is too large for the issue draft; give it a larger --budget")
		return reduction, err
	}
	found := results.Cause{ID: part.ID, Reduction: reduction.Crate}
	return reduction, errors.Join(err, store.Annotate(context.WithoutCancel(ctx), name, records[0].Result.Subject, found))
}
