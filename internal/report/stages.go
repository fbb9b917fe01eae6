package report

import (
	"context"
	"encoding/json"
	"io"
	"regexp"
	"time"

	"cratequake/internal/report/digest"
)

// stageRow is a line of stages.jsonl. Times that were not measured are null.
type stageRow struct {
	Experiment string     `json:"experiment"`
	Subject    string     `json:"subject"`
	Side       string     `json:"side"`
	Stage      string     `json:"stage"`
	Number     int        `json:"number"`
	Started    *time.Time `json:"started"`
	Ended      *time.Time `json:"ended"`
	Seconds    *float64   `json:"seconds"`
	Complete   bool       `json:"complete"`
	Level      string     `json:"level"`
	Message    string     `json:"message"`
	Stdout     string     `json:"stdout"`
	Stderr     string     `json:"stderr"`
}

var cureName = regexp.MustCompile(`^cure \(.*\)`)

// stageValue gives the stages of a cure the names by which programs have always found them.
func stageValue(name string) string { return cureName.ReplaceAllString(name, "remedy") }

func writeStages(ctx context.Context, w io.Writer, run *digest.Run) error {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for result, err := range run.Results(ctx) {
		if err != nil {
			return err
		}
		stages, err := run.Stages(ctx, result)
		if err != nil {
			return err
		}
		for i, stage := range stages {
			row := stageRow{
				Experiment: run.Name, Subject: result.Subject, Side: stage.Side, Stage: stageValue(stage.Name), Number: i + 1,
				Complete: stage.Complete, Level: "info", Message: stage.Message,
			}
			row.Stdout, row.Stderr = stage.Streams()
			if stage.Failed {
				row.Level = "error"
			}
			if stage.Timed {
				row.Started, row.Ended, row.Seconds = &stage.Started, &stage.Ended, new(stage.Ended.Sub(stage.Started).Seconds())
			}
			if err := lines.Encode(row); err != nil {
				return err
			}
		}
	}
	return nil
}
