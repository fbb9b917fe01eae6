package bot

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"cratequake/internal/app"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/report"
	"cratequake/internal/report/site"
	"cratequake/internal/subject"
	"cratequake/results"
)

// compare creates or resumes a task's experiment, and works through it.
func (b *bot) compare(ctx context.Context, t *task) (app.Outcome, error) {
	j := t.job
	begun, err := b.isStored(ctx, j.Name)
	if err != nil {
		return app.Outcome{}, err
	}
	comparison := app.Comparison{
		Options: b.experimentOptions(j, begun),
		Started: func(start app.Start) {
			t.progress.start(start)
			b.wake()
		},
		Finished: func(result results.Result) {
			if t.progress.add(result) {
				b.wake()
			}
		},
	}
	if b.Fleet != nil {
		comparison.Fleet = &app.Fleet{Access: *b.Fleet, Priority: &j.Asked.Priority}
	}
	return b.app.Compare(ctx, comparison)
}

// experimentOptions is the one place where a job becomes an experiment.
func (b *bot) experimentOptions(j job, begun bool) experiment.Options {
	options := experiment.Options{Name: j.Name, Request: b.Request, Tuning: b.Tuning, Typed: func(string) bool { return false }}
	request := &options.Request
	request.Start, request.End, request.Mode, request.CapLints = j.Start, j.End, j.Asked.Mode, j.Asked.CapLints
	request.Baseline, request.Candidates = j.Baseline, j.Asked.Candidates
	if !namesToolchain(j.Asked.End) {
		options.TryBuildOf = b.Repository.PullRequest(j.Issue).String()
	}
	if j.Asked.Budget > 0 {
		// No budget at all would mean no end.
		options.Budget = max(j.Asked.Budget-j.Spent, time.Nanosecond)
	}
	// Without subjects an experiment resumes as it was stored, whatever has become of its list and of the operator's flags.
	if begun {
		return options
	}
	subjects := &options.Subjects
	*subjects = b.Subjects
	if crates := j.Asked.Crates; isAddress(crates) {
		subjects.List, subjects.Selection = crates, ""
	} else if crates != "" {
		subjects.List, subjects.Selection = "", crates
	}
	if j.Asked.IgnoreBlacklist {
		subjects.Overrides = subject.Overrides{}
	}
	return options
}

// publish returns the summary even if the report could not be sent.
func (b *bot) publish(ctx context.Context, name string) (summary string, _ error) {
	done, sendErr := b.app.Publish(ctx, name, app.PublishOptions{To: b.To, Folder: name, Format: string(report.HTML)})
	address := done.URL
	if b.URL != "" {
		address = strings.TrimRight(b.URL, "/") + "/" + name + "/" + site.EntryFile
	}
	if sendErr != nil || !isAddress(address) {
		address = ""
	}
	// What surrounds the summary is some lines and two blocks, and markdown.Defuse adds a little.
	const reserve = 12_000
	summary, err := report.Comment(ctx, b.store, name, report.CommentOptions{ReportURL: address, Reserve: reserve})
	if sendErr == nil && address == "" {
		summary += "\nThe full report is published, but the bot does not know its address. Its administrator can set that with `--url`.\n"
	}
	return summary, cmp.Or(sendErr, err)
}

// cancelOnFleet stops what goes on after the bot has stopped following it.
func (b *bot) cancelOnFleet(ctx context.Context, name string) error {
	if b.Fleet == nil {
		return nil
	}
	link, err := b.app.Dial(*b.Fleet, wire.Submitter)
	if err == nil {
		defer link.Close()
		// The fleet refuses only a name that it does not know.
		if _, err = link.Cancel(ctx, name); err == nil || fault.IsInput(err) {
			return nil
		}
	}
	return fmt.Errorf("the fleet has not been told to stop: %w", err)
}
