package report

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"

	"cratequake/internal/report/digest"
	"cratequake/results"
)

var csvHeader = []string{
	"subject", "revision", "verdict", "reason", "start", "end", "start_seconds", "end_seconds",
	"added", "removed", "reworded", "confirmed", "cause_id", "cause", "remedy", "detail",
}

func writeCSV(ctx context.Context, w io.Writer, run *digest.Run) error {
	table := csv.NewWriter(w)
	if err := table.Write(csvHeader); err != nil {
		return err
	}
	for r, err := range run.Subjects(ctx) {
		if err != nil {
			return err
		}
		var cause results.Cause
		if r.Cause != nil {
			cause = *r.Cause
		}
		row := []string{
			r.Subject, r.Revision, string(r.Verdict), string(r.Reason), string(r.Start.Outcome), string(r.End.Outcome),
			seconds(r.Start.Seconds), seconds(r.End.Seconds),
			strconv.Itoa(len(r.Added)), strconv.Itoa(len(r.Removed)), strconv.Itoa(len(r.Reworded)),
			strconv.FormatBool(r.Confirmed), cause.ID, cause.Title, cause.Remedy, r.Detail,
		}
		for i := range row {
			row[i] = withoutFormulas(row[i])
		}
		if err := table.Write(row); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

func seconds(s float64) string { return strconv.FormatFloat(s, 'f', 3, 64) }

// withoutFormulas puts an apostrophe before whatever a spreadsheet could take for a formula.
// In many countries a spreadsheet splits a row at semicolons, so a cell can also start after one, or after a tab or a line end.
func withoutFormulas(text string) string {
	var safe strings.Builder
	atStart := true
	for _, r := range text {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(r)
		atStart = r == ';' || r == '\t' || r == '\n' || atStart && (r == '"' || unicode.IsSpace(r))
	}
	return safe.String()
}
