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
	leadingCauses   = 12
	leadingLints    = 8
	leadingBlockers = 12
)

type summary struct {
	Experiment results.Experiment `json:"experiment"`
	Answer     digest.Answer      `json:"answer"`
	Total      int                `json:"total"`
	Compared   int                `json:"compared"`
	Shares     []digest.Share     `json:"shares"`
	// Causes are the leading changes, of CauseCount.
	Causes     []causeCard   `json:"causes"`
	CauseCount int           `json:"cause_count"`
	Lints      []digest.Lint `json:"lints,omitempty"`
	LintCount  int           `json:"lint_count"`
	// Blockers name only their first subjects.
	Blockers      []digest.Blocker `json:"blockers,omitempty"`
	BlockerCount  int              `json:"blocker_count,omitempty"`
	Partial       []digest.Noted   `json:"partial,omitempty"`
	PartialCount  int              `json:"partial_count,omitempty"`
	Adjusted      []digest.Noted   `json:"adjusted,omitempty"`
	AdjustedCount int              `json:"adjusted_count,omitempty"`
	Rollup        []digest.Culprit `json:"rollup,omitempty"`
	// Logs counts the subjects whose logs are in the report.
	Logs      int    `json:"logs"`
	Directory string `json:"directory"`
}

// directory names files. Other data refers to a page by its place in one of these lists.
type directory struct {
	Lints     string                       `json:"lints"`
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
	if err := writeSubjects(ctx, out, run, findings.Causes, logs, &files); err != nil {
		return err
	}
	if err := writeCauses(out, run, findings, &files); err != nil {
		return err
	}
	if files.Lints, err = out.writeValue("lints", append([]digest.Lint{}, findings.Lints...)); err != nil {
		return err
	}
	top := summarise(run, findings, logs)
	if top.Directory, err = out.writeValue("directory", files); err != nil {
		return err
	}
	if err := writeEntryPage(out, top); err != nil {
		return err
	}
	return out.removeStale()
}

func summarise(run *digest.Run, findings digest.Findings, logs logIndex) summary {
	top := summary{
		Experiment: run.Experiment, Answer: run.Answer(), Total: run.Tally.Total, Compared: run.Tally.Compared, Shares: run.Shares(),
		Causes: []causeCard{}, CauseCount: len(findings.Changes),
		Lints: findings.Lints[:min(len(findings.Lints), leadingLints)], LintCount: len(findings.Lints),
		BlockerCount: len(findings.Blockers), Partial: findings.Partial, PartialCount: run.Coverage.Partial,
		Adjusted: findings.Adjusted, AdjustedCount: run.Coverage.Adjusted, Logs: len(logs), Rollup: findings.Rollup,
	}
	for _, blocker := range findings.Blockers[:min(len(findings.Blockers), leadingBlockers)] {
		blocker.Subjects = blocker.Subjects[:min(blocker.Count, 3)]
		top.Blockers = append(top.Blockers, blocker)
	}
	top.Experiment.Created = run.Created.UTC().Truncate(time.Second)
	for _, cause := range findings.Changes[:min(len(findings.Changes), leadingCauses)] {
		top.Causes = append(top.Causes, briefCard(cause))
	}
	return top
}
