// Package site writes the HTML report: an entry page, and a folder of files named by their contents.
//
// A page opened from a folder cannot fetch, so data comes as scripts, each with one gzipped JSON value.
// The entry page names the summary, which is all that the first screen needs. The summary names the directory,
// and that names every other file. assets/types.js mirrors the Go types.
package site

import (
	"context"
	"time"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// EntryFile is the page to open.
const EntryFile = "index.html"

// These bound the first screen, however large the run is.
const (
	leadingCauses    = 12
	leadingSlowdowns = 5
	leadingLints     = 8
	leadingBlockers  = 5
	leadingSubjects  = 3
)

type summary struct {
	Experiment results.Experiment `json:"experiment"`
	Answer     digest.Answer      `json:"answer"`
	Caveats    []digest.Caveat    `json:"caveats,omitempty"`
	Total      int                `json:"total"`
	Compared   int                `json:"compared"`
	Shares     []digest.Share     `json:"shares"`
	// Causes are the leading changes, of CauseCount, without the slowdowns.
	Causes        []causeCard   `json:"causes"`
	CauseCount    int           `json:"cause_count"`
	Slowdowns     []causeRow    `json:"slowdowns,omitempty"`
	SlowdownCount int           `json:"slowdown_count,omitempty"`
	Lints         []digest.Lint `json:"lints,omitempty"`
	LintCount     int           `json:"lint_count"`
	Blockers      []blocker     `json:"blockers,omitempty"`
	// These count subjects.
	PartialCount  int              `json:"partial_count,omitempty"`
	AdjustedCount int              `json:"adjusted_count,omitempty"`
	SlowerCount   int              `json:"slower_count,omitempty"`
	Rollup        []digest.Culprit `json:"rollup,omitempty"`
	// Logs counts the subjects whose logs are in the report.
	Logs      int    `json:"logs"`
	Directory string `json:"directory"`
}

// directory names files. Other data refers to a page by its place in one of these lists.
type directory struct {
	Lints     string                       `json:"lints"`
	Blockers  string                       `json:"blockers"`
	CauseList string                       `json:"cause_list"`
	Causes    []string                     `json:"causes"`
	Rows      map[results.Verdict][]string `json:"rows"`
	Subjects  []string                     `json:"subjects"`
	Locator   []string                     `json:"locator"`
	Logs      []string                     `json:"logs"`
}

// Write writes the report into dir. An earlier report there works until the new entry page replaces it.
func Write(ctx context.Context, run *digest.Run, dir string) error {
	out, err := openFolder(dir)
	if err != nil {
		return err
	}
	// In a run that goes on, reading causes first means that each of their subjects has a result below.
	findings, err := run.Findings(ctx)
	if err != nil {
		return err
	}
	var files directory
	logs, err := writeLogs(ctx, out, run, &files)
	if err != nil {
		return err
	}
	counted, err := writeSubjects(ctx, out, run, findings.Causes, logs, &files)
	if err != nil {
		return err
	}
	if files.Blockers, err = out.writeValue("blockers", counted.blockers); err != nil {
		return err
	}
	if err := writeCauses(out, run, findings, &files); err != nil {
		return err
	}
	if files.Lints, err = out.writeValue("lints", append([]digest.Lint{}, findings.Lints...)); err != nil {
		return err
	}
	top := summarise(run, findings, logs, counted)
	if top.Directory, err = out.writeValue("directory", files); err != nil {
		return err
	}
	if err := writeEntryPage(out, top); err != nil {
		return err
	}
	return out.removeStale()
}

func summarise(run *digest.Run, findings digest.Findings, logs logIndex, counted subjectCounts) summary {
	top := summary{
		Experiment: run.Experiment, Answer: run.Answer(), Caveats: run.Caveats(),
		Total: run.Tally.Total, Compared: run.Tally.Compared, Shares: run.Shares(), Logs: len(logs),
		Causes: []causeCard{}, CauseCount: len(findings.Changes), LintCount: len(findings.Lints),
		PartialCount: run.Coverage.Partial, AdjustedCount: run.Coverage.Adjusted, SlowerCount: counted.slower,
	}
	top.Experiment.Created = run.Created.UTC().Truncate(time.Second)
	for _, lint := range first(findings.Lints, leadingLints) {
		lint.Example = digest.LintExample{}
		top.Lints = append(top.Lints, lint)
	}
	for _, group := range first(counted.blockers, leadingBlockers) {
		group.Subjects = nil
		top.Blockers = append(top.Blockers, group)
	}
	for _, culprit := range findings.Rollup {
		culprit.Subjects = first(culprit.Subjects, leadingSubjects)
		top.Rollup = append(top.Rollup, culprit)
	}
	for _, change := range findings.Changes {
		if change.Verdict == results.Slower {
			top.Slowdowns = first(append(top.Slowdowns, rowOf(change.Group)), leadingSlowdowns)
			top.SlowdownCount++
		} else if len(top.Causes) < leadingCauses {
			top.Causes = append(top.Causes, briefCard(change))
		}
	}
	return top
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }
