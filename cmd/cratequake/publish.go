package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/github"
	"cratequake/internal/report"
	"cratequake/internal/report/publish"
	"cratequake/results"
)

// publication is what `publish` prints.
type publication struct {
	Sent      int    `json:"sent"`
	Unchanged int    `json:"unchanged"`
	URL       string `json:"url,omitempty"`
	Comment   string `json:"comment,omitempty"`
}

func (a *app) publishCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "publish NAME --to DESTINATION", Short: "Publish the report to a folder, a bucket or a git branch", Args: takes("NAME"),
		Example: "  cratequake publish beta --to s3://reports/beta --comment me/project#12",
	}
	to := command.Flags().String("to", "", "DIR, s3://BUCKET/PREFIX or git+URL#BRANCH")
	format := command.Flags().String("format", "html", formatUsage)
	comment := command.Flags().String("comment", "", "post the summary on this pull request, OWNER/REPO#N, or update the one posted before")
	publicURL := command.Flags().String("url", "", "the report's public address, for the link in the summary")
	command.RunE = a.action(func(args []string) (err error) {
		if *to == "" && *comment == "" {
			return fault.Input("say where the report goes with --to DIR, s3://BUCKET/PREFIX or git+URL#BRANCH")
		}
		var pull *github.PullRequest
		if *comment != "" {
			pull = new(github.PullRequest)
			if *pull, err = github.ParsePullRequest(*comment); err != nil {
				return err
			}
		}
		store, _, err := a.experiment(args[0])
		if err != nil {
			return err
		}
		var done publication
		if *to != "" {
			if done, err = a.upload(store, args[0], *format, *to); err != nil {
				return err
			}
		}
		done.URL = cmp.Or(*publicURL, done.URL)
		if done.Comment, err = a.announce(store, args[0], done.URL, pull); err != nil {
			if *to != "" {
				a.notice("the report is published, but its summary is not")
			}
			return err
		}
		return answer(a, done, "%s", done.text())
	})
	return command
}

func (p publication) text() string {
	text := ""
	if p.Sent+p.Unchanged > 0 {
		text = fmt.Sprintf("Sent %s; %d unchanged.\n", count(p.Sent, "file"), p.Unchanged)
	}
	if p.URL != "" {
		text += "Report: " + p.URL + "\n"
	}
	if p.Comment != "" {
		text += "Comment: " + p.Comment + "\n"
	}
	return text
}

// temporaryFolder is on the home's disk, since /tmp is often too small for a large run.
func (a *app) temporaryFolder() (dir string, remove func(), err error) {
	return atomicfile.TemporaryFolder(a.dirs.Cache)
}

func (a *app) upload(store *results.Store, name, format, to string) (publication, error) {
	destination, err := publish.ParseDestination(to)
	if err != nil {
		return publication{}, err
	}
	dir, remove, err := a.temporaryFolder()
	if err != nil {
		return publication{}, err
	}
	defer remove()
	entry, err := a.writeReport(store, name, format, dir)
	if err != nil {
		return publication{}, err
	}
	sent, err := publish.Publish(a.ctx, dir, destination, publish.Options{Entry: entry})
	return publication{Sent: sent.Sent, Unchanged: sent.Unchanged, URL: sent.URL}, err
}

// announce puts the summary where people look: in a workflow's step summary, and on a pull request if one is given.
func (a *app) announce(store *results.Store, name, reportURL string, pull *github.PullRequest) (commentURL string, err error) {
	stepSummary := os.Getenv("GITHUB_STEP_SUMMARY")
	if stepSummary == "" && pull == nil {
		return "", nil
	}
	if !strings.HasPrefix(reportURL, "http") {
		reportURL = ""
	}
	const roomForMarker = 1000
	text, err := report.Comment(a.ctx, store, name, report.CommentOptions{ReportURL: reportURL, Reserve: roomForMarker})
	if err != nil {
		return "", err
	}
	if stepSummary != "" {
		if err := appendTo(stepSummary, text+"\n"); err != nil {
			return "", err
		}
	}
	if pull == nil {
		return "", nil
	}
	client := github.NewClient()
	client.Notice = a.notice
	return client.UpsertComment(a.ctx, *pull, "cratequake "+name, text)
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
