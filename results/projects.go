package results

import (
	"cmp"
	"slices"
)

// Project is one of several in a subject. Each has a lockfile and a comparison of its own.
type Project struct {
	// Manifest leads from the subject's root to the project's Cargo.toml.
	Manifest string `json:"manifest"`
	Result   Result `json:"result"`
	// Unfinished means that resuming the experiment tries the project again.
	Unfinished bool `json:"unfinished,omitempty"`
}

// verdictWeights orders the verdicts that speak for a whole subject, the strongest first.
var verdictWeights = []Verdict{Regressed, Fixed, Flaky, Changed, Passed, Unchanged, Inconclusive, Failing, Broken, Skipped}

// rank is lowest for the project that decides. One that a fault kept from being compared may hide a regression,
// so it gives way to a regression only.
func (p Project) rank() int {
	if p.Unfinished && !p.Result.Verdict.Compared() {
		return 1
	}
	return 2 * slices.Index(verdictWeights, p.Result.Verdict)
}

// DecidingProject is the first of the projects that gave the subject its verdict. It is zero for a subject with one project.
func (r Result) DecidingProject() Project {
	if len(r.Projects) == 0 {
		return Project{}
	}
	return slices.MinFunc(r.Projects, func(a, b Project) int { return cmp.Compare(a.rank(), b.rank()) })
}

// MergeProjects gives a subject one result from those of its projects, of which there is at least one.
// The caller names the subject and revision.
func MergeProjects(projects []Project) Result {
	deciding := Result{Projects: projects}.DecidingProject()
	merged := Unbuilt(deciding.Result.Verdict, deciding.Result.Reason, "")
	merged.Projects, merged.Uncompared = projects, []Uncompared{}
	if deciding.Result.Detail != "" {
		merged.Detail = deciding.Manifest + ": " + deciding.Result.Detail
	}
	for _, project := range projects {
		merged.addProject(project)
	}
	merged.Added, merged.Removed = distinctMessages(merged.Added), distinctMessages(merged.Removed)
	merged.Reworded = distinctMessages(merged.Reworded)
	merged.mergeCauses(deciding.Result)
	return merged
}

func (r *Result) addProject(project Project) {
	own := project.Result
	r.Start, r.End = r.Start.with(own.Start), r.End.with(own.End)
	r.Targets = append(r.Targets, own.Targets...)
	r.Slower = append(r.Slower, own.Slower...)
	r.Baseline, r.Combination = cmp.Or(r.Baseline, own.Baseline), r.Combination || own.Combination
	r.Candidates, r.UnclearCandidates = union(r.Candidates, own.Candidates), union(r.UnclearCandidates, own.UnclearCandidates)
	for _, notice := range own.FutureIncompatible {
		if !slices.Contains(r.FutureIncompatible, notice) {
			r.FutureIncompatible = append(r.FutureIncompatible, notice)
		}
	}
	for _, adjustment := range own.Adjustments {
		adjustment.Detail = project.Manifest + ": " + adjustment.Detail
		r.Adjustments = append(r.Adjustments, adjustment)
	}
	if !own.Verdict.Compared() {
		r.Uncompared = append(r.Uncompared, Uncompared{Kind: "project", Name: project.Manifest, Why: own.whyUncompared()})
	}
	for _, part := range own.Uncompared {
		if !slices.Contains(r.Uncompared, part) {
			r.Uncompared = append(r.Uncompared, part)
		}
	}
	// What did not repeat must not be listed beside a real difference.
	if own.Verdict == Flaky && r.Verdict != Flaky {
		return
	}
	r.Added = append(r.Added, own.Added...)
	r.Removed = append(r.Removed, own.Removed...)
	r.Reworded = append(r.Reworded, own.Reworded...)
	if own.Tests != nil {
		r.Tests = cmp.Or(r.Tests, &TestChanges{NewlyFailing: []string{}, NewlyPassing: []string{}})
		r.Tests.NewlyFailing = append(r.Tests.NewlyFailing, own.Tests.NewlyFailing...)
		r.Tests.NewlyPassing = append(r.Tests.NewlyPassing, own.Tests.NewlyPassing...)
		r.Tests.Compared += own.Tests.Compared
	}
}

// union is nil only if both are.
func union(names, more []string) []string {
	if names == nil {
		return slices.Clone(more)
	}
	return append(names, slices.DeleteFunc(slices.Clone(more), func(name string) bool { return slices.Contains(names, name) })...)
}

func (r Result) whyUncompared() string {
	why := r.Detail
	if why == "" && r.Cause != nil {
		why = r.Cause.Title
	}
	return string(r.Verdict) + ": " + firstLine(why)
}

// with sums up two builds on one side. The side fails if either build does.
func (s Side) with(other Side) Side {
	switch {
	case other.Outcome == NotRun:
		return s
	case s.Outcome == NotRun:
		return other
	case other.Outcome == Fail:
		s.Outcome = Fail
	}
	return Side{
		Outcome: s.Outcome, Seconds: s.Seconds + other.Seconds, Reused: s.Reused && other.Reused,
		RanOwnCode: s.RanOwnCode || other.RanOwnCode, RanDependencyCode: s.RanDependencyCode || other.RanDependencyCode,
	}
}

// distinctMessages drops the repeats that come from a package which several projects build.
func distinctMessages(messages []Message) []Message {
	slices.SortStableFunc(messages, compareMessages)
	return slices.CompactFunc(messages, func(a, b Message) bool { return compareMessages(a, b) == 0 })
}

// mergeCauses lists the causes of all projects that have the subject's verdict, so that accepting one hides no other.
// The subject is confirmed if each of them repeated in some project.
func (r *Result) mergeCauses(deciding Result) {
	causes, confirmed := deciding.Causes(), map[string]bool{}
	for _, project := range r.Projects {
		if project.Result.Verdict != r.Verdict {
			continue
		}
		for _, cause := range project.Result.Causes() {
			confirmed[cause.ID] = confirmed[cause.ID] || project.Result.Confirmed
			known := slices.IndexFunc(causes, func(c Cause) bool { return c.ID == cause.ID })
			if known < 0 {
				causes = append(causes, cause)
				continue
			}
			causes[known].addFormerIDs(cause)
			if causes[known].Remedy == "" && cause.Advice != "" {
				causes[known].Remedy, causes[known].Advice = cause.Remedy, cause.Advice
			}
		}
	}
	reason := r.Reason
	r.blame(causes)
	r.Reason = reason
	r.Confirmed = len(causes) > 0 && !slices.ContainsFunc(causes, func(c Cause) bool { return !confirmed[c.ID] })
}
