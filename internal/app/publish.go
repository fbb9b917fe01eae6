package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
	"cratequake/internal/github"
	"cratequake/internal/home/caller"
	"cratequake/internal/report"
	"cratequake/internal/report/crater"
	"cratequake/internal/report/markdown"
	"cratequake/internal/report/publish"
	"cratequake/results"
)

// WriteReport writes an experiment's report into dir, and returns the file there to open first.
func (a *App) WriteReport(ctx context.Context, name, format, dir string) (entry string, err error) {
	store, _, err := a.Experiment(ctx, name)
	if err != nil {
		return "", err
	}
	if format == "crater" {
		entry, err = "results.json", crater.Export(ctx, store, name, dir)
	} else {
		entry, err = report.Write(ctx, store, name, report.Format(format), dir)
	}
	if fault.IsNoSpace(err) {
		err = fmt.Errorf("%w; free some space there and run the command again", err)
	}
	return entry, err
}

// PublishOptions say where a report goes. Without To, only the summary is posted. URL replaces the destination's own address.
type PublishOptions struct {
	To, Format, URL string
	Comment         *github.PullRequest
	// Folder, if set, is where the report goes within the destination.
	Folder string
}

// Publication counts the files that were published, and gives the addresses of the report and the comment.
type Publication struct {
	Sent      int    `json:"sent"`
	Unchanged int    `json:"unchanged"`
	URL       string `json:"url,omitempty"`
	Comment   string `json:"comment,omitempty"`
}

// Publish uploads an experiment's report and posts its summary.
func (a *App) Publish(ctx context.Context, name string, options PublishOptions) (done Publication, err error) {
	store, _, err := a.Experiment(ctx, name)
	if err == nil && options.To != "" {
		done, err = a.upload(ctx, name, options)
	}
	if err != nil {
		return done, err
	}
	done.URL = cmp.Or(options.URL, done.URL)
	done.Comment, err = a.announce(ctx, store, name, done.URL, options.Comment)
	if err != nil && options.To != "" {
		a.Notice("the report is published, but its summary is not")
	}
	return done, err
}

func (a *App) upload(ctx context.Context, name string, options PublishOptions) (Publication, error) {
	destination, err := publish.ParseDestination(options.To)
	if err != nil {
		return Publication{}, err
	}
	// The folder is on the home's disk, since /tmp is often too small for a large run.
	dir, remove, err := atomicfile.TemporaryFolder(a.Dirs.Cache)
	if err != nil {
		return Publication{}, err
	}
	defer remove()
	entry, err := a.WriteReport(ctx, name, options.Format, filepath.Join(dir, options.Folder))
	if err != nil {
		return Publication{}, err
	}
	if caller.Remote != nil {
		sent, unchanged, url, err := caller.Remote.Publish(ctx, dir, options.To, filepath.Join(options.Folder, entry))
		return Publication{Sent: sent, Unchanged: unchanged, URL: url}, err
	}
	sent, err := publish.Publish(ctx, dir, destination, filepath.Join(options.Folder, entry))
	return Publication{Sent: sent.Sent, Unchanged: sent.Unchanged, URL: sent.URL}, err
}

// announce puts the summary where people look: in a workflow's step summary, and on a pull request if one is given.
// It returns the comment's address.
func (a *App) announce(ctx context.Context, store *results.Store, name, reportURL string, pull *github.PullRequest) (string, error) {
	stepSummary := os.Getenv("GITHUB_STEP_SUMMARY")
	if stepSummary == "" && pull == nil {
		return "", nil
	}
	if !strings.HasPrefix(reportURL, "http") {
		reportURL = ""
	}
	// The comment gets a marker, and markdown.Defuse adds a little.
	const reserve = 5000
	text, err := report.Comment(ctx, store, name, report.CommentOptions{ReportURL: reportURL, Reserve: reserve})
	if err != nil {
		return "", err
	}
	if stepSummary != "" {
		if err := fileio.Append(stepSummary, text+"\n"); err != nil {
			return "", err
		}
	}
	if pull == nil {
		return "", nil
	}
	client := github.NewClient()
	client.Notice = a.Notice
	return client.UpsertComment(ctx, *pull, "cratequake "+name, markdown.Defuse(text))
}
