package site

import (
	"context"
	"iter"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

// logLimits choose the subjects whose logs go in. All logs of a million subjects would be tens of gigabytes.
type logLimits struct {
	// verdicts are in order of priority.
	verdicts        []results.Verdict
	subjects, bytes int
}

func logLimitsFor(tally results.Tally) logLimits {
	const smallRun = 2000
	limits := logLimits{subjects: 10_000, bytes: 512 << 20, verdicts: []results.Verdict{
		results.Regressed, results.Fixed, results.Flaky, results.Inconclusive, results.Changed, results.Broken, results.Failing,
	}}
	if tally.Total <= smallRun {
		limits.verdicts = append(limits.verdicts, results.Unchanged, results.Passed, results.Skipped)
	}
	return limits
}

// logIndex gives the page of each subject whose log is in the report.
type logIndex map[string]int

type subjectLog struct {
	Subject string     `json:"subject"`
	Stages  []stageLog `json:"stages"`
}

type stageLog struct {
	Side string `json:"side"`
	Name string `json:"name"`
	// Purpose is set for a stage that did not give the verdict.
	Purpose string `json:"purpose,omitempty"`
	// Offset counts seconds from the start of the subject's first stage.
	Offset   float64 `json:"offset"`
	Seconds  float64 `json:"seconds"`
	Timed    bool    `json:"timed"`
	Complete bool    `json:"complete"`
	Failed   bool    `json:"failed"`
	Message  string  `json:"message"`
	Output   string  `json:"output"`
}

func writeLogs(ctx context.Context, out *folder, run *digest.Run, files *directory) (logIndex, error) {
	index, pages := logIndex{}, newPager[subjectLog](out, "logs")
	err := pipeline(ctx, chosenLogs(ctx, run, logLimitsFor(run.Tally)), 8, func(log subjectLog) (err error) {
		index[log.Subject], err = pages.add(log)
		return err
	})
	if err == nil {
		files.Logs, err = pages.finish()
	}
	return index, err
}

func chosenLogs(ctx context.Context, run *digest.Run, left logLimits) iter.Seq2[subjectLog, error] {
	return func(yield func(subjectLog, error) bool) {
		for _, verdict := range left.verdicts {
			for result, err := range run.Results(ctx, verdict) {
				var stages []digest.Stage
				if err == nil {
					stages, err = run.Stages(ctx, result)
				}
				log := subjectLog{result.Subject, stageLogs(stages)}
				left.subjects--
				for _, stage := range log.Stages {
					left.bytes -= len(stage.Output)
				}
				if !yield(log, err) || left.subjects <= 0 || left.bytes <= 0 {
					return
				}
			}
		}
	}
}

func stageLogs(stages []digest.Stage) []stageLog {
	logs := make([]stageLog, len(stages))
	var first digest.Stage
	for _, stage := range stages {
		if stage.Timed && (first.Started.IsZero() || stage.Started.Before(first.Started)) {
			first = stage
		}
	}
	for i, stage := range stages {
		logs[i] = stageLog{
			Side: stage.Concerns(), Name: stage.Name, Purpose: stage.Purpose(), Timed: stage.Timed,
			Complete: stage.Complete, Failed: stage.Failed, Message: stage.Message, Output: stage.Output(),
		}
		if logs[i].Timed {
			logs[i].Offset, logs[i].Seconds = stage.Started.Sub(first.Started).Seconds(), stage.Ended.Sub(stage.Started).Seconds()
		}
	}
	return logs
}
