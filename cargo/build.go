package cargo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/text/shell"
	"cratequake/results"
	"cratequake/sandbox"
)

// BuildOptions say how to build one side.
type BuildOptions struct {
	// Side is results.StartSide or results.EndSide.
	Side string
	Mode Mode
	// CapLints defaults to "forbid", which caps nothing.
	CapLints string
	Limits   sandbox.Limits
	// Dir is an empty folder for the build's copy of the source and its output. The caller removes it.
	Dir string
	// Source, if set, is built in place of the project's tree. Its manifests must be the same.
	Source string
	// LogSize defaults to 5 MiB.
	LogSize int
	// SkipTests builds the tests and runs none. OnlyTests, if set, runs just those.
	SkipTests bool
	OnlyTests []results.TestRun
	// Thorough also builds the features that are off, generates code, compiles doctests and documents. It needs
	// LockOptions.Thorough, and does not go with the mode Fix.
	Thorough bool
	// Adjustments are applied as far as they concern cargo. Those of LockOptions must be among them.
	Adjustments []results.Adjustment
	// SerialTests runs one test at a time, as a skipped test also does. Only then is it known which one ends a suite.
	SerialTests bool
	// Accelerate, if set, may rewrite the compile command into one that gives the same answer sooner.
	Accelerate func(sandbox.Command) (sandbox.Command, error)
	// Measure, if set, rewrites each compile command so that it prints what each unit took.
	Measure func(sandbox.Command) (sandbox.Command, error)
	// Admit, if set, waits for a turn on the machine's cores. It is called for each container once that has started,
	// since starting and ending one is mostly waiting. The wait counts towards no time of the build.
	Admit func(context.Context) (release func(), err error)
}

// Report is what a build gave.
type Report struct {
	Build results.Build `json:"build"`
	// UnusedPatches names the side's patches that cargo compiled nothing of, or did not give to the subject.
	UnusedPatches []string `json:"unused_patches,omitempty"`
	// PatchNote says why or, if all were used, which were forced.
	PatchNote string `json:"patch_note,omitempty"`
	// Misleading means that the unused patches may themselves fail the build, as by leaving two copies of one crate.
	Misleading bool `json:"misleading,omitempty"`
	// MayBuildApart means that a member did not build, and that with the adjustment results.BuildApart it might.
	MayBuildApart bool `json:"may_build_apart,omitempty"`
	// FeaturesClash names the members that built, but not with all their features at once.
	FeaturesClash []string `json:"features_clash,omitempty"`
	// Links has the `links` key of each package whose build script failed.
	Links map[string]string `json:"links,omitempty"`
	// EndedProcesses means that cargo waited for processes that a build script or a macro had left, until they were ended.
	EndedProcesses bool `json:"ended_processes,omitempty"`
	// CompilerRuns counts the units that cargo had to compile, or failed to.
	CompilerRuns int             `json:"compiler_runs"`
	Stages       []results.Stage `json:"stages"`
}

// ErrHostDiskFull is wrapped by the error for a build that failed for want of space on the host.
var ErrHostDiskFull = errors.New("the host's disk is full")

// builder holds the state of one call of Build.
type builder struct {
	locked  *Locked
	passes  []pass
	runner  *Runner
	options BuildOptions
	base    sandbox.Command
	report  Report
	// began and stageBegan move forward by each wait for a turn.
	began, stageBegan time.Time
	// endTurn may be called more than once.
	endTurn func()
}

// Build builds one side from a fresh copy of the source, with no network. Code that does not compile is a
// Report, not an error. The Report's stages are valid even beside an error.
func (r *Runner) Build(ctx context.Context, locked *Locked, options BuildOptions) (Report, error) {
	side := locked.side(options.Side)
	if side.refusal != nil {
		report := refusedBuild(options.Side, *side.refusal)
		side.notePatches(&report, nil)
		return report, nil
	}
	base, err := r.Sandbox(ctx, locked, options)
	if err != nil {
		return Report{}, err
	}
	options.LogSize = cmp.Or(options.LogSize, logcap.DefaultSize)
	b := &builder{locked: locked, passes: locked.passes(options), runner: r, options: options, base: base, began: time.Now()}
	err = b.compileAll(ctx)
	if side.presumed && ctx.Err() == nil && b.report.Build.Limit == "" {
		if !reachedCompiler(b.report.Build) {
			return Report{}, ErrPresumed
		}
		side.presumed = false
	}
	if err == nil && options.Mode == Test && !options.SkipTests && (b.report.Build.Limit == "" || b.report.Build.Compiled) {
		err = b.runTests(ctx)
	}
	noteDeclared(b.passes, &b.report.Build)
	if options.Mode == Test && options.SkipTests {
		skipped := results.Uncompared{Kind: "suite", Name: "all", Why: "the list says to skip the tests"}
		b.report.Build.Uncompared = append(b.report.Build.Uncompared, skipped)
	}
	b.report.Build.Seconds = time.Since(b.began).Round(time.Millisecond).Seconds()
	return b.report, err
}

func refusedBuild(side string, refusal results.Failure) Report {
	now := time.Now()
	stage := results.Stage{Side: side, Name: "build", Started: now, Ended: now, Complete: true, Failed: true, Message: "cargo refused the project"}
	for line := range strings.SplitSeq(refusal.Text, "\n") {
		stage.Output = append(stage.Output, results.Line{Stderr: true, Text: line})
	}
	return Report{
		Build:  results.Build{Side: results.Side{Outcome: results.Fail}, Failures: []results.Failure{refusal}},
		Stages: []results.Stage{stage},
	}
}

func (b *builder) beginStage() *logcap.Log {
	b.stageBegan = time.Now()
	if b.options.Mode == Test {
		return logcap.New(b.options.LogSize / 2)
	}
	return logcap.New(b.options.LogSize)
}

func (b *builder) runTests(ctx context.Context) error {
	var lines [][]string
	parts := b.passes[0].parts
	for _, part := range parts {
		switch {
		case !part.hasHarness() || !part.runsTests():
		case b.options.OnlyTests != nil:
			lines = append(lines, part.onlyTests(b.report.Build, b.options.OnlyTests)...)
		default:
			lines = append(lines, part.tests(b.report.Build)...)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	log := b.beginStage()
	stopWatching := watchMachine(b.options.Dir)
	output, exit, err := b.runSuites(ctx, b.base, lines, log)
	short := stopWatching()
	b.report.Build.Tests, b.report.Build.RanOwnCode = append(b.report.Build.Tests, output.finish(exit.Code == 0)...), true
	b.report.Build.Uncompared = append(b.report.Build.Uncompared, output.emptySuites()...)
	if err == nil && exit.Code != 0 && exit.Limit == "" {
		err = cmp.Or(statusFault(exit.Code), short.fault(complaints{}, b.options.Dir))
	}
	b.record("test", exit, err, log)
	return err
}

// runSuites runs lines of `cargo test`.
func (b *builder) runSuites(
	ctx context.Context, container sandbox.Command, lines [][]string, log *logcap.Log,
) (*testOutput, sandbox.Exit, error) {
	output := newTestOutput(b.locked, log, b.passes[0].parts[0].toolchain.cargoSince(namesFailedSuites))
	command := script(container, lines, log)
	// Cargo names each suite on one stream and the suite prints on the other, so only one pipe keeps them in order.
	command.Args[2] = "exec 2>&1\n" + command.Args[2]
	exit, err := b.run(ctx, command, output.line, output.line)
	return output, exit, err
}

// script runs every command line. It fails as cargo does if any failed, and at once if one was killed.
func script(command sandbox.Command, lines [][]string, log *logcap.Log) sandbox.Command {
	text := "status=0\n"
	for _, line := range lines {
		log.Add("$ "+shell.Line(line...), true, false)
		text += shell.Line(line...) + " || { [ $? = 137 ] && exit 137; status=101; }\n"
	}
	command.Args = []string{"/bin/sh", "-c", text + "exit $status"}
	return command
}

// run gives a command what is left of the build's time.
func (b *builder) run(ctx context.Context, command sandbox.Command, stdout, stderr func(string)) (sandbox.Exit, error) {
	if command.Limits.Timeout > 0 {
		command.Limits.Timeout = max(command.Limits.Timeout-time.Since(b.began), time.Millisecond)
	}
	out, errs := &logcap.Splitter{Longest: 32 << 20, Line: stdout}, &logcap.Splitter{Longest: 1 << 20, Line: b.notingLeftovers(stderr)}
	command.Stdout, command.Stderr = out, errs
	b.endTurn, command.Ready = func() {}, func() error { return b.awaitTurn(ctx) }
	exit, err := b.runner.Engine.Run(ctx, withLeftoverWatch(command))
	b.endTurn()
	out.Flush()
	errs.Flush()
	return exit, err
}

func (b *builder) awaitTurn(ctx context.Context) error {
	if b.options.Admit == nil {
		return nil
	}
	asked := time.Now()
	release, err := b.options.Admit(ctx)
	if err != nil {
		return err
	}
	waited := time.Since(asked)
	b.began, b.stageBegan, b.endTurn = b.began.Add(waited), b.stageBegan.Add(waited), sync.OnceFunc(release)
	return nil
}

var limitReasons = map[sandbox.Limit]results.Reason{
	sandbox.Memory: results.ReasonOOM, sandbox.Time: results.ReasonTimeout,
	sandbox.Disk: results.ReasonDisk, sandbox.Processes: results.ReasonSandbox,
}

func (b *builder) record(name string, exit sandbox.Exit, err error, log *logcap.Log) {
	if b.report.EndedProcesses {
		log.Add(endedLeftovers, true, true)
	}
	stage := results.Stage{
		Side: b.options.Side, Name: name, Started: b.stageBegan, Ended: time.Now(), Output: log.Lines(),
		Complete: err == nil && exit.Limit == "", Failed: err != nil || exit.Code != 0,
	}
	switch {
	case err != nil:
		stage.Message = err.Error()
	case exit.Limit != "":
		stage.Message = fmt.Sprintf("hit the %s limit", exit.Limit)
	case exit.Code != 0:
		stage.Message = fmt.Sprintf("exit status %d", exit.Code)
	}
	b.report.Stages = append(b.report.Stages, stage)
	b.report.Build.Limit = cmp.Or(limitReasons[exit.Limit], b.report.Build.Limit)
	if stage.Failed {
		b.report.Build.Outcome = results.Fail
	}
}
