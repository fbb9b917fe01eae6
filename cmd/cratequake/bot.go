package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cratequake/internal/app/bot"
	"cratequake/internal/fault"
	"cratequake/internal/github"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
)

const webhookSecret = "CRATEQUAKE_WEBHOOK_SECRET"

// botFlags are the operator's. What comments choose, such as the toolchains and the mode, has no flag here.
type botFlags struct {
	set             *pflag.FlagSet
	options         bot.Options
	repo, overrides string
	build           *buildFlags
	spread          *spreadFlags
}

func (a *cli) botCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bot", Short: "Run experiments that are requested in comments on GitHub", Args: takes(),
	}
	flags := addBotFlags(command.Flags())
	command.RunE = a.action(func([]string) error {
		options, err := flags.parse(a.notice)
		if err != nil {
			return err
		}
		options.Ready = func(started bot.Started) {
			text := "Listening for @" + started.Name + " in " + started.Repository + "\n"
			if started.Webhook != "" {
				text += "Receiving webhooks at " + started.Webhook + "\n"
			}
			_ = answer(a, started, "%s", text)
		}
		return bot.Run(a.ctx, a.app, options)
	})
	return command
}

func addBotFlags(set *pflag.FlagSet) *botFlags {
	set.SortFlags = false
	f := &botFlags{set: set}
	o := &f.options
	set.StringVar(&f.repo, "repo", "", "the repository to watch, as OWNER/REPO")
	set.StringSliceVar(&o.Allow, "allow", nil, "who may give commands: logins, and teams as ORG/TEAM")
	set.StringVar(&o.To, "to", "", "where to publish the reports: DIR, s3://BUCKET/PREFIX or git+URL#BRANCH")
	set.StringVar(&o.URL, "url", "", "the address at which --to is served (default the destination's own)")
	set.DurationVar(&o.Poll, "poll", bot.UsualPoll, "how often to read the comments; with --webhook the default is 10m")
	set.StringVar(&o.Webhook, "webhook", "", "receive webhooks at this address, signed with $"+webhookSecret)
	set.StringSliceVar(&o.AllowURLs, "allow-url", nil, "addresses under which comments may name lists, and repositories outside GitHub")
	set.StringVar(&o.Subjects.List, "list", "", "the default subjects, as a list in a file or at a URL")
	set.StringVar(&o.Subjects.Selection, "crates", "top-100", "the default subjects, as a selection")
	set.StringVar(&o.Baseline, "baseline", "", "the default baseline")
	set.StringVar(&o.Subjects.SelectOptions.Dump, "dump", "", "the database dump that selections read, as a file or URL")
	set.StringVar(&o.Subjects.SelectOptions.Repositories, "repos", "", "rust-repos' github.csv, as a file or URL (default its own)")
	set.StringVar(&f.overrides, "overrides", "", "crater's config.toml, from which to take the skipped crates and the memory limit")

	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.build, f.spread = addBuildFlags(all), addSpreadFlags(all)
	for name := range strings.FieldsSeq(`fleet credentials ca image memory timeout cpus disk max-processes
		jobs no-cache cache-size max-source-size max-source-files max-manifest-size max-log-size`) {
		set.AddFlag(all.Lookup(name))
	}
	return f
}

func (f *botFlags) parse(notice func(string)) (o bot.Options, err error) {
	o = f.options
	if f.repo == "" || len(o.Allow) == 0 || o.To == "" {
		return o, fault.Input("the bot needs --repo OWNER/REPO, --allow LOGIN,ORG/TEAM and --to DESTINATION")
	}
	if o.Repository, err = github.ParseRepository(f.repo); err != nil {
		return o, err
	}
	for i, allowed := range o.Allow {
		o.Allow[i] = strings.TrimPrefix(strings.TrimSpace(allowed), "@")
	}
	if o.Webhook != "" {
		if o.Secret = os.Getenv(webhookSecret); o.Secret == "" {
			return o, fault.Input("--webhook needs the webhook's secret; set %s", webhookSecret)
		}
		redact.Remember(o.Secret)
		// GitHub does not repeat a delivery that failed, so the comments are still read now and then.
		if !f.set.Changed("poll") {
			o.Poll = 10 * time.Minute
		}
	}
	if err := f.parseSubjects(&o, notice); err != nil {
		return o, err
	}
	if _, err := f.spread.parse(); err != nil {
		return o, err
	}
	if fleet := f.spread.fleet(); fleet != nil {
		o.Fleet = &fleet.Access
	}
	o.Request, o.Tuning, err = f.build.parse()
	return o, err
}

func (f *botFlags) parseSubjects(o *bot.Options, notice func(string)) (err error) {
	subjects := &o.Subjects
	subjects.ListOptions.Warn, subjects.SelectOptions.Notice = notice, notice
	if f.overrides != "" {
		if subjects.Overrides, err = subject.ReadOverrides(f.overrides, notice); err != nil {
			return err
		}
		if limit := subjects.Overrides.MemoryLimit; limit > 0 && !f.set.Changed("memory") {
			f.build.memory.bytes = limit
		}
	}
	if subjects.List == "" {
		_, err = registry.ParseSelection(subjects.Selection)
		return err
	}
	if f.set.Changed("crates") {
		return fault.Input("--list and --crates both give the subjects; remove one of them")
	}
	subjects.Selection = ""
	if info, err := os.Stat(subjects.List); !strings.Contains(subjects.List, "://") && (err != nil || !info.Mode().IsRegular()) {
		return fault.Input("there is no file %s; the list is read for each experiment, so give --list a file or a URL", subjects.List)
	}
	return nil
}
