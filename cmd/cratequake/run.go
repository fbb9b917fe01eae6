package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/triage"
	"cratequake/results"
)

// comparison holds the flags that `check` and `run` share.
type comparison struct {
	*buildFlags
	dryRun bool
	accept string
	// spread is nil for `check`.
	spread *spreadFlags
}

func addComparisonFlags(command *cobra.Command) *comparison {
	flags := command.Flags()
	c := &comparison{buildFlags: addBuildFlags(flags)}
	flags.BoolVar(&c.request.RegressionsOnly, "regressions-only", false, "build the start side only where the end side fails")
	flags.StringVar(&c.accept, "accept", "", "a file of accepted causes, which do not count towards the exit code")
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the subjects in canonical form, and build nothing")
	return c
}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "check [SUBJECT...]",
		Short:   "Compare two toolchains on a folder, repository or crate, and print the differences",
		Example: "  cratequake check\n  cratequake check owner/repo time@0.3.34 --start 1.79.0 --end 1.80.1",
	}
	flags, options := addComparisonFlags(command), addSubjectOptions(command.Flags())
	command.RunE = a.action(func(args []string) error {
		if len(args) == 0 {
			args = []string{"."}
		}
		var subjects experiment.Subjects
		for _, text := range args {
			typed, err := typedSubject(text, *options)
			if err != nil {
				return err
			}
			subjects.Typed = append(subjects.Typed, typed)
		}
		name := "check-" + strings.ToLower(rand.Text()[:6])
		return a.compare(experiment.Options{Name: name, Subjects: subjects, Temporary: true}, flags)
	})
	return command
}

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run NAME",
		Short: "Compare two toolchains on a list, as a stored experiment; the same command again resumes it",
		Example: "  cratequake run pr-129249 --pr 129249 --list repos.txt\n" +
			"  cratequake run mylib --crates dependents:mylib --start stable --end stable+patch=mylib=./",
		Args: takes("NAME"),
	}
	subjects := experiment.Subjects{Stdin: os.Stdin}
	subjects.ListOptions.Warn, subjects.SelectOptions.Notice = a.notice, a.notice
	set := command.Flags()
	set.StringVar(&subjects.List, "list", "", "a list of subjects: a file, a URL, or - for stdin")
	set.StringVar(&subjects.Selection, "crates", "", "top-N, random-N, full, list:a,b, dependents:CRATE or retry:NAME")
	flags := addComparisonFlags(command)
	flags.spread = addSpreadFlags(set)
	verdicts := set.StringSlice("verdict", nil, "with retry:NAME, take only the subjects that had this verdict")
	set.Uint64Var(&subjects.SelectOptions.Seed, "seed", 0, "decides which crates random-N picks")
	set.StringVar(&subjects.SelectOptions.Dump, "dump", "", "the registry's database dump, as a file or URL (default the registry's own)")
	overrides := set.String("overrides", "", "crater's config.toml, for its skips and its memory limit")
	set.IntVar(&subjects.ListOptions.MaxSubjects, "max-subjects", subject.DefaultMaxSubjects, "most entries in a list")
	set.IntVar(&subjects.ListOptions.MaxLine, "max-line", subject.DefaultMaxLine, "longest line of a list, in bytes")
	command.RunE = a.action(func(args []string) (err error) {
		if subjects.List != "" && subjects.Selection != "" {
			return fault.Input("--list and --crates both give the subjects; drop one")
		}
		if subjects.Verdicts, err = parseVerdicts(*verdicts); err != nil {
			return err
		}
		if len(*verdicts) > 0 && !strings.HasPrefix(subjects.Selection, "retry:") {
			return fault.Input("--verdict chooses among an earlier run's subjects; add --crates retry:NAME")
		}
		if *overrides != "" {
			if subjects.Overrides, err = subject.ReadOverrides(*overrides, a.notice); err != nil {
				return err
			}
			if limit := subjects.Overrides.MemoryLimit; limit > 0 && !set.Changed("memory") {
				flags.memory.bytes = limit
			}
		}
		return a.compare(experiment.Options{Name: args[0], Subjects: subjects}, flags)
	})
	return command
}

// takes checks the number of arguments, and names the missing ones.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", strings.Join(names[len(args):], " "))
		case len(args) > len(names):
			return fmt.Errorf("%q is one argument too many", args[len(names)])
		}
		return nil
	}
}

func readAccepted(path string) (triage.Accepted, error) {
	if path == "" {
		return triage.Accepted{}, nil
	}
	return triage.ReadAccepted(path)
}

func (a *app) compare(options experiment.Options, flags *comparison) (err error) {
	if options.Request, options.Tuning, err = flags.parse(); err != nil {
		return err
	}
	accepted, err := readAccepted(flags.accept)
	if err != nil {
		return err
	}
	if options.Shard, err = flags.spread.parse(); err != nil {
		return err
	}
	if flags.dryRun {
		return a.printSubjects(options.Subjects, options.Shard)
	}
	store, err := a.store()
	if err != nil {
		return err
	}
	options.Typed, options.Defaulted = flags.set.Changed, a.defaulted
	if flags.spread != nil && flags.spread.access.URL != "" {
		return a.submit(store, options, flags.spread, accepted)
	}
	run, err := experiment.Open(a.ctx, experiment.Host{Dirs: a.dirs, Store: store, Registry: a.registry, Machine: a.machine}, options)
	if err != nil {
		return err
	}
	workErr := errors.Join(a.work(store, run, run.Work), run.Close())
	if err := a.ctx.Err(); err != nil {
		return err
	}
	if workErr != nil {
		a.notice(workErr.Error())
	}
	return a.conclude(store, run.Experiment, accepted, workErr == nil)
}

func (a *app) work(store *results.Store, run *experiment.Run, work func(context.Context, func(results.Result)) error) error {
	about := run.Experiment
	tally, err := store.Tally(a.ctx, about.Name)
	if err != nil {
		return err
	}
	unfinished, err := run.Unfinished(a.ctx)
	if err != nil {
		return err
	}
	a.screen.remark(heading(about, tally.Total, unfinished))
	progress := newProgress(a.screen, tally, unfinished)
	defer a.screen.endBars()
	return work(a.ctx, func(result results.Result) {
		progress.finished(result)
		switch {
		case a.json:
			_ = emit(a, result)
		case about.Temporary:
			a.printf("%s", resultInFull(result, about.Name))
		case result.Verdict == results.Regressed:
			a.printf("%s\n", resultLine(result))
		}
	})
}

func (a *app) printSubjects(subjects experiment.Subjects, shard experiment.Shard) error {
	spool, err := subjects.Read(a.ctx, a.registry, a.store)
	if err != nil {
		return err
	}
	defer func() { _ = spool.Close() }()
	type listed struct {
		Subject string `json:"subject"`
	}
	out := bufio.NewWriter(a.screen.stdout)
	for entry, err := range shard.Filter(spool.Entries()) {
		if err == nil && a.json {
			err = emit(a, listed{entry.Subject})
		} else if err == nil {
			_, err = out.WriteString(redact.Terminal(entry.Subject) + "\n")
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
