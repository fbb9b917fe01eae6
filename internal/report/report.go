// Package report writes an experiment's results for people and for other programs.
package report

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/report/digest"
	"cratequake/internal/report/markdown"
	"cratequake/internal/report/site"
	"cratequake/results"
)

// Format is a kind of report.
type Format string

// The formats that Write knows.
const (
	HTML     Format = "html"
	Markdown Format = "markdown"
	JUnit    Format = "junit"
	SARIF    Format = "sarif"
	CSV      Format = "csv"
	Stages   Format = "stages"
)

// Write puts a report into dir, which it creates, and returns the name of the file there to open first.
// It replaces an earlier report of the same format and leaves other files alone.
func Write(ctx context.Context, store *results.Store, experiment string, format Format, dir string) (entryFile string, err error) {
	var write func(context.Context, io.Writer, *digest.Run) error
	switch format {
	case HTML:
		entryFile = site.EntryFile
	case Markdown:
		entryFile, write = "report.md", writeMarkdown
	case JUnit:
		entryFile, write = "junit.xml", writeJUnit
	case SARIF:
		entryFile, write = "report.sarif", writeSARIF
	case CSV:
		entryFile, write = "results.csv", writeCSV
	case Stages:
		entryFile, write = "stages.jsonl", writeStages
	default:
		return "", fault.Input("%q is not a report format; use html, crater, markdown, junit, sarif, csv or stages", format)
	}
	run, err := digest.Open(ctx, store, experiment)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fault.Input("cannot make the report's folder: %w; choose another", err)
	}
	if format == HTML {
		err = site.Write(ctx, run, dir)
	} else {
		err = atomicfile.Write(filepath.Join(dir, entryFile), atomicfile.Public, func(w io.Writer) error { return write(ctx, w, run) })
	}
	if err != nil {
		return "", fmt.Errorf("write the %s report: %w", format, err)
	}
	return entryFile, nil
}

// CommentOptions adjust a Comment.
type CommentOptions struct {
	// ReportURL is where the HTML report is published. Without it the comment has no links there.
	ReportURL string
	// Reserve is the number of characters that the caller will add.
	Reserve int
}

// Comment sums up an experiment in Markdown that fits a GitHub comment.
func Comment(ctx context.Context, store *results.Store, experiment string, o CommentOptions) (string, error) {
	run, err := digest.Open(ctx, store, experiment)
	if err != nil {
		return "", err
	}
	return comment(ctx, run, o)
}

func comment(ctx context.Context, run *digest.Run, o CommentOptions) (string, error) {
	const gitHubLimit = 65536
	findings, err := run.Findings(ctx)
	if err != nil {
		return "", err
	}
	return markdown.Summary(run, findings, o.ReportURL, gitHubLimit-max(o.Reserve, 0))
}

func writeMarkdown(ctx context.Context, w io.Writer, run *digest.Run) error {
	text, err := comment(ctx, run, CommentOptions{})
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}
