package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"cratequake/internal/app"
	"cratequake/internal/fault"
	"cratequake/internal/github"
)

const formatUsage = "html, markdown, crater, junit, sarif, csv or stages"

func (a *cli) reportCommand() *cobra.Command {
	command := &cobra.Command{Use: "report NAME --out DIR", Short: "Write an experiment's report to a folder", Args: takes("NAME")}
	out := command.Flags().String("out", "", "the folder to write to")
	format := command.Flags().String("format", "html", formatUsage)
	command.RunE = a.action(func(args []string) error {
		if *out == "" {
			return fault.Input("say where the report goes with --out DIR")
		}
		entry, err := a.app.WriteReport(a.ctx, args[0], *format, *out)
		if err != nil {
			return err
		}
		type written struct {
			Path string `json:"path"`
		}
		path := filepath.Join(*out, entry)
		return answer(a, written{path}, "%s\n", path)
	})
	return command
}

func (a *cli) publishCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "publish NAME --to DESTINATION", Short: "Publish the report to a folder, a bucket or a git branch", Args: takes("NAME"),
	}
	var target app.PublishOptions
	command.Flags().StringVar(&target.To, "to", "", "DIR, s3://BUCKET/PREFIX or git+URL#BRANCH")
	command.Flags().StringVar(&target.Format, "format", "html", formatUsage)
	comment := command.Flags().String("comment", "", "post the summary on this pull request, OWNER/REPO#N, or update the one posted before")
	command.Flags().StringVar(&target.URL, "url", "", "the report's public address, for the link in the summary")
	command.RunE = a.action(func(args []string) error {
		if target.To == "" && *comment == "" {
			return fault.Input("say where the report goes with --to DIR, s3://BUCKET/PREFIX or git+URL#BRANCH")
		}
		if *comment != "" {
			pull, err := github.ParsePullRequest(*comment)
			if err != nil {
				return err
			}
			target.Comment = &pull
		}
		done, err := a.app.Publish(a.ctx, args[0], target)
		if err != nil {
			return err
		}
		return answer(a, done, "%s", publicationText(done))
	})
	return command
}

func publicationText(p app.Publication) string {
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
