package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cratequake/internal/app"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

// comparison holds the flags that `check` and `run` share.
type comparison struct {
	*buildFlags
	dryRun bool
	policy *policyFlags
	// spread is nil for `check`.
	spread *spreadFlags
}

func addComparisonFlags(command *cobra.Command) *comparison {
	flags := command.Flags()
	c := &comparison{buildFlags: addBuildFlags(flags)}
	flags.BoolVar(&c.request.RegressionsOnly, "regressions-only", false, "build with the start toolchain only if the end toolchain fails")
	flags.StringVar(&c.request.Baseline, "baseline", "", "like --regressions-only, but also skip failures that this earlier experiment had")
	flags.StringSliceVar(&c.request.Candidates, "candidates", nil, "the toolchains or pull requests of a rollup; each is tried on the regressions")
	c.policy = addPolicyFlags(flags)
	flags.BoolVar(&c.dryRun, "dry-run", false, "only print the subjects, without building them")
	return c
}

func (a *cli) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [SUBJECT...]",
		Short: "Compare two toolchains on a folder, repository or crate, and print the differences",
	}
	flags, options := addComparisonFlags(command), addSubjectOptions(command.Flags())
	check := a.action(func(args []string) error {
		var subjects experiment.Subjects
		for _, text := range args {
			typed, err := typedSubject(text, *options)
			if err != nil {
				return err
			}
			if typed.Kind == subject.Crate && typed.Version == "" {
				a.notice(fmt.Sprintf("%s is taken as a crate in the registry; for a folder, write its path, as in ./%[1]s", typed.Name))
			}
			subjects.Typed = append(subjects.Typed, typed)
		}
		return a.compare(app.Check(subjects), flags)
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{defaultSubject(options.ManifestPath)}
		}
		return check(command, args)
	}
	return command
}

func (a *cli) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run NAME",
		Short: "Compare two toolchains on a list, and store the results as an experiment",
		Args: func(command *cobra.Command, args []string) error {
			if err := takes("NAME")(command, args); err != nil {
				return fmt.Errorf("%w; write a name of your choice and then the subjects, as in `run upgrade --list subjects.txt`", err)
			}
			return nil
		},
	}
	subjects := experiment.Subjects{Stdin: os.Stdin}
	subjects.ListOptions.Warn, subjects.SelectOptions.Notice = a.notice, a.notice
	set := command.Flags()
	set.StringVar(&subjects.List, "list", "", "a list of subjects: a file, a URL, or - for stdin")
	set.StringVar(&subjects.Selection, "crates", "", registry.SelectionForms)
	flags := addComparisonFlags(command)
	flags.spread = addSpreadFlags(set)
	verdicts := set.StringSlice("verdict", nil, "with retry:NAME, take only the subjects that had this verdict")
	set.Uint64Var(&subjects.SelectOptions.Seed, "seed", 0, "seed for random-N, github-N and the order of --budget")
	budget := set.Duration("budget", 0, "check a random sample: start no more subjects after this time, such as 30m")
	set.StringVar(&subjects.SelectOptions.Dump, "dump", "", "the registry's database dump, as a file or URL (default the registry's own)")
	set.StringVar(&subjects.SelectOptions.Repositories, "repos", "", "rust-repos' github.csv, as a file or URL (default its own)")
	overrides := set.String("overrides", "", "crater's config.toml, from which to take the skipped crates and the memory limit")
	set.IntVar(&subjects.ListOptions.MaxSubjects, "max-subjects", subject.DefaultMaxSubjects, "limit on the entries of a list")
	set.IntVar(&subjects.ListOptions.MaxLine, "max-line", subject.DefaultMaxLine, "limit on the length of a line in a list, in bytes")
	command.RunE = a.action(func(args []string) (err error) {
		if subjects.List != "" && subjects.Selection != "" {
			return fault.Input("--list and --crates both give the subjects; remove one of them")
		}
		if set.Changed("budget") && *budget <= 0 {
			return fault.Input("--budget must be above zero, as in 30m; leave it out to check every subject")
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
		return a.compare(experiment.Options{Name: args[0], Subjects: subjects, Budget: *budget}, flags)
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

func (a *cli) compare(options experiment.Options, flags *comparison) (err error) {
	if options.Request, options.Tuning, err = flags.parse(); err != nil {
		return err
	}
	policy, err := flags.policy.parse()
	if err != nil {
		return err
	}
	if options.Shard, err = flags.spread.parse(); err != nil {
		return err
	}
	if flags.dryRun {
		return a.printSubjects(options.Subjects, options.Shard)
	}
	options.Typed, options.Defaulted = flags.set.Changed, a.defaulted
	return a.follow(app.Comparison{Options: options, Policy: policy, Fleet: flags.spread.fleet()})
}

// follow runs a comparison, and prints each result as it comes and the summary at the end.
func (a *cli) follow(comparison app.Comparison) error {
	progress := newProgress(a.screen)
	a.app.Step = progress.step
	var about results.Experiment
	var wasFinished bool
	comparison.Started = func(start app.Start) {
		if start.DroppedCredentials > 0 {
			a.notice("the credentials in the URLs of " + count(start.DroppedCredentials, "subject") + " are not sent; workers use their own")
		}
		about, wasFinished = start.Experiment, start.Unfinished == 0 && start.Tally.Total > 0
		a.screen.remark(heading(about, start.Tally.Total, start.Unfinished))
		progress.start(start.Tally, start.Unfinished)
	}
	comparison.Finished = func(result results.Result) {
		progress.finished(result, !a.json && (about.Temporary || result.Verdict == results.Regressed))
		switch {
		case a.json:
			_ = emit(a, result)
		case about.Temporary:
			a.printf("%s", resultInFull(result, about.Name))
		case result.Verdict == results.Regressed:
			a.printf("%s\n", resultLine(result))
		}
	}
	outcome, err := a.app.Compare(a.ctx, comparison)
	progress.stop()
	if err != nil {
		return err
	}
	err = a.conclude(outcome)
	// This comes last, so that nobody takes old results for those of a rebuilt compiler.
	if wasFinished {
		a.notice("nothing was built: these results are for the toolchains and subjects as they were on " +
			about.Created.Format("2006-01-02 at 15:04 MST") + "; to test them as they are now, use a new name")
	}
	return err
}

func (a *cli) printSubjects(subjects experiment.Subjects, shard experiment.Shard) error {
	spool, err := subjects.Read(a.ctx, a.app.Registry, func() (*results.Store, error) { return a.app.Store(a.ctx) })
	if err != nil {
		return err
	}
	defer func() { _ = spool.Close() }()
	type listed struct {
		Subject string `json:"subject"`
	}
	hand, err := shard.Deal(a.ctx, spool, a.app.Registry)
	if err != nil && a.ctx.Err() == nil {
		a.notice("a real run may divide the subjects differently: " + err.Error())
	} else if err != nil {
		return err
	}
	out := bufio.NewWriter(a.screen.stdout)
	for entry, err := range hand.Entries() {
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

func (a *cli) mergeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "merge NAME SHARD...",
		Short: "Join the shards of an experiment",
		Args: func(_ *cobra.Command, args []string) error {
			return takes("NAME", "SHARD")(nil, args[:min(len(args), 2)])
		},
	}
	as := command.Flags().String("as", "", "store the joined experiment under this name (default NAME)")
	flags := addPolicyFlags(command.Flags())
	command.RunE = a.action(func(args []string) (err error) {
		policy, err := flags.parse()
		if err != nil {
			return err
		}
		outcome, err := a.app.Merge(a.ctx, args[0], cmp.Or(*as, args[0]), args[1:], policy)
		if err != nil {
			return err
		}
		name := outcome.Experiment.Name
		if pending := outcome.Tally.Pending; pending > 0 {
			a.notice("the shards left " + count(pending, "subject") + " unfinished; `cratequake run " + shell.Line(name) + "` builds the rest")
		}
		if a.json {
			for result, err := range a.app.Results(a.ctx, name) {
				if err = errors.Join(err, emit(a, result)); err != nil {
					return err
				}
			}
		}
		return a.conclude(outcome)
	})
	return command
}

func (a *cli) importCommand() *cobra.Command {
	command := &cobra.Command{Use: "import NAME RESULTS.json", Short: "Store a crater run as an experiment", Args: takes("NAME", "RESULTS.json")}
	logs := command.Flags().StringArray("logs", nil, "an archive or a folder of crater's logs; may be repeated")
	command.RunE = a.action(func(args []string) error {
		tally, err := a.app.Import(a.ctx, args[0], args[1], *logs)
		if err != nil {
			return err
		}
		text, err := a.summary(app.Outcome{Experiment: results.Experiment{Name: args[0]}, Tally: tally})
		if err != nil {
			return err
		}
		return answer(a, tally, "%s", strings.TrimPrefix(text, "\n"))
	})
	return command
}
