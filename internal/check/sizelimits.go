package check

import (
	"maps"
	"slices"
	"strings"

	"cratequake/results"
)

// SizeLimits maps the flag of each limit that may be raised on resuming to its value.
func (t Tuning) SizeLimits() map[string]int64 {
	return map[string]int64{
		"--max-source-size": t.SourceBytes, "--max-source-files": int64(t.SourceFiles),
		"--max-manifest-size": t.ManifestSize, "--max-log-size": int64(t.LogSize),
	}
}

// sizeLimitsMet finds the limits that refused a subject or left out a part of it. Each names its flag when it does,
// and on a fleet only that text comes from the submitter.
func (t *Trial) sizeLimitsMet(result results.Result) map[string]int64 {
	met := t.checker.setup.Tuning.SizeLimits()
	maps.DeleteFunc(met, func(flag string, _ int64) bool {
		_, earlier := result.SizeLimits[flag]
		inLine := func(line results.Line) bool { return strings.Contains(line.Text, flag) }
		inStage := func(s results.Stage) bool {
			return strings.Contains(s.Message, flag) || slices.ContainsFunc(s.Output, inLine)
		}
		return !earlier && !strings.Contains(result.Detail, flag) && !slices.ContainsFunc(t.stages, inStage)
	})
	if len(met) == 0 {
		return nil
	}
	return met
}
