package results

import (
	"fmt"
	"strings"
	"time"
)

// The values of Stage.Side. A stage that serves both sides has none.
const (
	StartSide = "start"
	EndSide   = "end"
)

// Stage is one timed step of a subject's way, with what it printed.
type Stage struct {
	Side    string    `json:"side"`
	Name    string    `json:"stage"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Complete is false when a limit or a fault cut the stage short.
	Complete bool `json:"complete"`
	// Failed covers that, and a command that ran to its end and failed.
	Failed  bool   `json:"failed"`
	Message string `json:"message"`
	Output  []Line `json:"output"`
}

// Line is one line of a stage's output, without its line end.
type Line struct {
	Stderr bool   `json:"stderr,omitempty"`
	Text   string `json:"text"`
}

// Log joins the stages that concern a side into readable text. With no side it takes them all.
func Log(stages []Stage, side string) string {
	var log strings.Builder
	for _, stage := range stages {
		if side != "" && stage.Side != "" && stage.Side != side {
			continue
		}
		title := strings.TrimSpace(stage.Side + " " + stage.Name)
		fmt.Fprintf(&log, "== %s (%.1f s)", title, stage.Ended.Sub(stage.Started).Seconds())
		if stage.Message != "" {
			log.WriteString(": " + stage.Message)
		}
		log.WriteByte('\n')
		for _, line := range stage.Output {
			log.WriteString(line.Text)
			log.WriteByte('\n')
		}
	}
	return log.String()
}
