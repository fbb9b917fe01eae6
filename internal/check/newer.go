package check

import (
	"context"
	"slices"

	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/results"
)

// newerRelease finds a later release of a regressed crate that builds on the end side: the newest compatible one, or else
// the newest of all. It is only advice, so a search that fails finds nothing.
func (t *Trial) newerRelease(ctx context.Context, regressed results.Result) string {
	if !t.job.SeekNewer || t.job.Subject.Kind != subject.Crate || regressed.Verdict != results.Regressed {
		return ""
	}
	releases, _ := t.checker.registry.Releases(ctx, t.job.Subject.Name)
	own := slices.IndexFunc(releases, func(r registry.Release) bool { return r.Version == t.revision })
	if own < 0 {
		return ""
	}
	var compatible, newest string
	for _, release := range releases[own+1:] {
		if release.Yanked || isPrerelease(release.Version) {
			continue
		}
		newest = release.Version
		if registry.Compatible(newest, t.revision) {
			compatible = newest
		}
	}
	for _, version := range slices.Compact([]string{compatible, newest}) {
		if version != "" && t.releaseBuilds(ctx, version, regressed) {
			return version
		}
	}
	return ""
}

func (t *Trial) releaseBuilds(ctx context.Context, version string, regressed results.Result) bool {
	trial := t.checker.NewTrial(Job{Subject: t.job.Subject, Revision: version})
	defer trial.Close()
	if trial.Open(ctx) != nil || trial.settleLockfile(ctx) != nil {
		return false
	}
	end, err := trial.buildOrReuse(ctx, results.EndSide)
	if err != nil {
		return false
	}
	trial.reports[results.EndSide] = end
	trial.remember(results.Passed)
	return end.Build.Outcome == results.Pass || buildsWhatWasLost(end.Build, regressed)
}

// buildsWhatWasLost serves a crate that has a target which never builds, such as a bench for nightly.
func buildsWhatWasLost(build results.Build, regressed results.Result) bool {
	lost := slices.DeleteFunc(slices.Clone(regressed.Targets), func(t results.TargetOutcome) bool {
		return t.Start != results.Pass || t.End == results.Pass
	})
	return len(lost) > 0 && !slices.ContainsFunc(lost, func(target results.TargetOutcome) bool {
		return !slices.ContainsFunc(build.Built, func(u results.Unit) bool { return u.Package == target.Package && u.Label() == target.Target })
	})
}

// adviseNewerRelease tells of it in the causes that lie in the crate's own code.
func adviseNewerRelease(result results.Result, crate string) results.Result {
	causes := result.Causes()
	if result.NewerRelease == "" || len(causes) == 0 {
		return result
	}
	for i, cause := range causes {
		if cause.Reason != results.ReasonDependency && cause.Advice == "" {
			causes[i].Advice = "a newer release builds: " + crate + " " + result.NewerRelease
		}
	}
	result.Cause, result.OtherCauses = &causes[0], causes[1:]
	return result
}
