package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"cratequake/cargo"
	"cratequake/internal/app"
	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/github"
	"cratequake/internal/subject"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// size is a flag's number of bytes.
type size struct {
	text  string
	bytes int64
}

func sizeFlag(flags *pflag.FlagSet, name, value, usage string) *size {
	s := new(size)
	if err := s.Set(value); err != nil {
		panic(err)
	}
	flags.Var(s, name, usage)
	return s
}

func (s *size) String() string { return s.text }
func (s *size) Type() string   { return "size" }

func (s *size) Set(text string) (err error) {
	s.text = text
	s.bytes, err = subject.ParseSize(text)
	return err
}

// tuningFlags may change between runs of one experiment.
type tuningFlags struct {
	tuning                           check.Tuning
	sourceSize, manifest, log, cache *size
}

func addTuningFlags(flags *pflag.FlagSet) *tuningFlags {
	f := new(tuningFlags)
	flags.IntVar(&f.tuning.Jobs, "jobs", 0, "how many subjects to build at once (default based on cores and memory)")
	flags.BoolVar(&f.tuning.NoCache, "no-cache", false, "do not reuse or store compiled dependencies and build results")
	f.cache = sizeFlag(flags, "cache-size", defaultCacheSize, "disk budget for mirrors, downloads and compiled dependencies")
	f.sourceSize = sizeFlag(flags, "max-source-size", "2g", "size limit for a subject's unpacked source")
	flags.IntVar(&f.tuning.SourceFiles, "max-source-files", 500_000, "file limit for a subject's source; one submodule is allowed per 500")
	f.manifest = sizeFlag(flags, "max-manifest-size", "8m", "size limit for a Cargo.toml; a Cargo.lock may be 8 times as large")
	f.log = sizeFlag(flags, "max-log-size", "5m", "size limit for the stored log of one side")
	return f
}

const defaultCacheSize = "50g"

func (f *tuningFlags) parse() (check.Tuning, error) {
	tuning := f.tuning
	tuning.SourceBytes, tuning.ManifestSize, tuning.LogSize, tuning.CacheSize = f.sourceSize.bytes, f.manifest.bytes, int(f.log.bytes), f.cache.bytes
	if tuning.Jobs < 0 || tuning.SourceFiles < 1 {
		return tuning, fault.Input("--jobs and --max-source-files must be above zero")
	}
	return tuning, nil
}

// buildFlags are those of every command that compares two toolchains.
type buildFlags struct {
	*tuningFlags
	set          *pflag.FlagSet
	request      experiment.Request
	mode         string
	memory, disk *size
}

func addBuildFlags(flags *pflag.FlagSet) *buildFlags {
	flags.SortFlags = false
	f := &buildFlags{set: flags}
	r := &f.request
	flags.StringVar(&r.Start, "start", "stable", "the toolchain before the change")
	flags.StringVar(&r.End, "end", "beta", "the toolchain after the change")
	flags.StringVar(&r.PullRequest, "pr", "", "take both toolchains from this pull request's last try build")
	flags.StringVar(&f.mode, "mode", string(cargo.Check), "what cargo does: check, build, test, clippy, doc or fix")
	flags.StringVar(&r.CapLints, "cap-lints", "forbid", "highest lint level: allow, warn, deny or forbid (no cap)")
	flags.BoolVar(&r.Thorough, "thorough", false, "also generate code, and build optional features, doctests, docs and nested projects")
	flags.BoolVar(&r.AsIs, "as-is", false, "do not adjust subjects that fail to build with the start toolchain")
	flags.BoolVar(&r.ForcePatch, "force-patch", false, "use a +patch even if a subject requires another version of the crate")
	flags.StringVar(&r.Image, "image", "", "container image: slim, host, crater or any image name (default slim, else host)")
	f.memory = sizeFlag(flags, "memory", "1536m", "memory limit of a build")
	flags.DurationVar(&r.Limits.Timeout, "timeout", 15*time.Minute, "time limit of a build")
	flags.Float64Var(&r.Limits.CPUs, "cpus", 0, "cores for each build (default an equal share)")
	f.disk = sizeFlag(flags, "disk", "20g", "disk limit of a build")
	flags.Int64Var(&r.Limits.Processes, "max-processes", 2048, "limit on the processes and threads of a build")
	f.tuningFlags = addTuningFlags(flags)
	return f
}

func (f *buildFlags) parse() (request experiment.Request, tuning check.Tuning, err error) {
	request = f.request
	request.Limits.Memory, request.Limits.Disk = f.memory.bytes, f.disk.bytes
	if request.Mode, err = cargo.ParseMode(f.mode); err != nil {
		return request, tuning, err
	}
	if request.Thorough && request.Mode == cargo.Fix {
		return request, tuning, fault.Input("--thorough cannot be used with --mode fix, which changes the code; remove one of them")
	}
	if !slices.Contains([]string{"allow", "warn", "deny", "forbid"}, request.CapLints) {
		return request, tuning, fault.Input("--cap-lints cannot be %q; use allow, warn, deny or forbid", request.CapLints)
	}
	if err := checkLimits(request.Limits); err != nil {
		return request, tuning, err
	}
	if err := f.parseToolchains(&request); err != nil {
		return request, tuning, err
	}
	if err := f.parseShortcuts(&request); err != nil {
		return request, tuning, err
	}
	tuning, err = f.tuningFlags.parse()
	return request, tuning, err
}

func checkLimits(limits sandbox.Limits) error {
	const leastMemory, leastCPUs, leastProcesses = 6 << 20, 0.01, 8
	switch {
	case limits.Memory < leastMemory:
		return fault.Input("--memory must be at least 6m; give it a unit, as in 1536m")
	case limits.Timeout <= 0:
		return fault.Input("--timeout must be above zero, as in 15m")
	case limits.CPUs != 0 && !(limits.CPUs >= leastCPUs):
		return fault.Input("--cpus must be at least %v", leastCPUs)
	case limits.Processes < leastProcesses:
		return fault.Input("--max-processes must be at least %d", leastProcesses)
	}
	return nil
}

func (f *buildFlags) parseToolchains(request *experiment.Request) error {
	base := ""
	if request.PullRequest != "" {
		pull, err := github.ParsePullRequest(request.PullRequest)
		if err != nil {
			return err
		}
		request.PullRequest, base = pull.String(), "stable"
	}
	for flag, name := range map[string]*string{"start": &request.Start, "end": &request.End} {
		if base != "" && !f.set.Changed(flag) {
			*name = ""
		} else if base != "" && !strings.HasPrefix(*name, "+") {
			return fault.Input("--pr sets both toolchains; remove --%s, or give it only suffixes such as +rustflags=-Zfoo", flag)
		}
		if _, err := toolchain.Parse(base + *name); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
	}
	return nil
}

// parseShortcuts checks the baseline, and names each candidate once and in one spelling.
func (f *buildFlags) parseShortcuts(request *experiment.Request) error {
	if f.set.Changed("baseline") && request.Baseline == "" {
		return fault.Input("--baseline is empty; name an earlier experiment, as `cratequake list` shows them")
	}
	var names []string
	for _, name := range request.Candidates {
		name = strings.TrimSpace(name)
		if pull, err := github.ParsePullRequest(name); err == nil {
			name = pull.String()
		} else if _, err := toolchain.Parse(name); err != nil && name != "" {
			return fmt.Errorf("--candidates takes toolchains and pull requests, separated by commas: %w", err)
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if request.Candidates = names; f.set.Changed("candidates") && len(names) == 0 {
		return fault.Input("--candidates is empty; name the rollup's toolchains or pull requests, as in 129249,129301")
	}
	return nil
}

// addSubjectOptions registers the flags that apply to each subject typed on the command line.
func addSubjectOptions(flags *pflag.FlagSet) *subject.Options {
	options := new(subject.Options)
	flags.StringVar(&options.ManifestPath, "manifest-path", "", "the Cargo.toml to build, relative to the subject's root")
	flags.StringSliceVar(&options.Features, "features", nil, "cargo features to enable")
	flags.BoolVar(&options.AllFeatures, "all-features", false, "enable all cargo features")
	flags.BoolVar(&options.NoDefaultFeatures, "no-default-features", false, "do not enable the default cargo features")
	return options
}

// typedSubject applies the flags by way of the subject's own syntax, which checks them.
func typedSubject(text string, options subject.Options) (subject.Subject, error) {
	// A bracket would end its option and start another.
	if strings.ContainsAny(options.ManifestPath+strings.Join(options.Features, ""), "[]") {
		return subject.Subject{}, fault.Input("--features and --manifest-path cannot contain brackets; write a list as in --features std,serde")
	}
	options.Features = strings.Fields(strings.Join(options.Features, " "))
	return experiment.ParseTyped(text + options.Suffixes())
}

func parseVerdicts(names []string) ([]results.Verdict, error) {
	var verdicts []results.Verdict
	for _, name := range names {
		if !slices.Contains(results.Verdicts(), results.Verdict(name)) {
			return nil, fault.Input("there is no verdict %q; use one of %s", name, strings.Trim(fmt.Sprint(results.Verdicts()), "[]"))
		}
		verdicts = append(verdicts, results.Verdict(name))
	}
	return verdicts, nil
}

// checkSide accepts a side's name, or none.
func checkSide(side string) error {
	if side != "" && side != results.StartSide && side != results.EndSide {
		return fault.Input("--side cannot be %q; use start or end", side)
	}
	return nil
}

// spreadFlags are those with which `run` uses more than one machine.
type spreadFlags struct {
	set      *pflag.FlagSet
	access   *wire.Access
	priority int
	shard    string
}

func addSpreadFlags(set *pflag.FlagSet) *spreadFlags {
	f := &spreadFlags{set: set, access: addAccessFlags(set, "", "run on the fleet at this address, and show its progress")}
	set.IntVar(&f.priority, "priority", 0, "with --fleet, an experiment with a higher number goes first")
	set.StringVar(&f.shard, "shard", "", "run only part I of N, given as I/N; join the parts with the merge command")
	return f
}

func (f *spreadFlags) parse() (experiment.Shard, error) {
	if f == nil {
		return experiment.Shard{}, nil
	}
	onFleet := f.access.URL != ""
	if f.set.Changed("fleet") && !onFleet {
		return experiment.Shard{}, fault.Input("--fleet is empty; give the fleet's address, such as nats://%s", wire.DefaultAddress)
	}
	for _, name := range []string{"priority", "credentials", "ca"} {
		if f.set.Changed(name) && !onFleet {
			return experiment.Shard{}, fault.Input("--%s is for a run on a fleet; add --fleet URL", name)
		}
	}
	for _, name := range []string{"jobs", "cache-size"} {
		if f.set.Changed(name) && onFleet {
			return experiment.Shard{}, fault.Input("on a fleet, each worker has its own --%s; give it to `cratequake worker`", name)
		}
	}
	if !f.set.Changed("shard") {
		return experiment.Shard{}, nil
	}
	return experiment.ParseShard(f.shard)
}

// fleet is nil for a run on this machine.
func (f *spreadFlags) fleet() *app.Fleet {
	switch {
	case f == nil || f.access.URL == "":
		return nil
	case f.set.Changed("priority"):
		return &app.Fleet{Access: *f.access, Priority: &f.priority}
	}
	return &app.Fleet{Access: *f.access}
}
