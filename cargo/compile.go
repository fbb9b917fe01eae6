package cargo

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/files/tree"
	"cratequake/internal/text/shell"
	"cratequake/results"
	"cratequake/sandbox"
)

// compilation runs the passes of one build. Its exit is the worst of their commands'.
type compilation struct {
	*builder
	log          *logcap.Log
	output       *compileOutput
	exit         sandbox.Exit
	stoppedEarly bool
}

func (b *builder) compileAll(ctx context.Context) error {
	log, first, side := b.beginStage(), b.passes[0].parts[0], b.locked.side(b.options.Side)
	c := &compilation{builder: b, log: log, output: newCompileOutput(b.locked, log)}
	stopWatching := watchMachine(b.options.Dir)
	var err error
	for _, p := range b.passes {
		if err == nil && !c.wasStopped() {
			err = c.runPass(ctx, p)
		}
	}
	short := stopWatching()

	build := c.output.finish(c.exit.Code == 0)
	build.StoppedEarly, build.Uncompared = c.stoppedEarly, uncompared(b.passes, c.output.features)
	b.report.Build = build
	side.notePatches(&b.report, c.output.patchFolders)
	b.report.CompilerRuns = c.output.compiled + c.output.stderr.notCompiled
	if err == nil && c.exit.Code != 0 && c.exit.Limit == "" {
		b.report.Links = linksOf(build.Failures, c.output.scriptFolders, b.base.Mounts)
		b.report.MayBuildApart = first.mayBuildApart(build)
		err = c.output.machineFault(c.exit.Code, short, b.options.Dir)
		if why := c.output.stdError; err == nil && why != "" && first.toolchain.BuildStd {
			err = b.locked.prepared.noStd(first.toolchain, why)
		}
	}
	b.record("build", c.exit, err, log)
	return err
}

// wasStopped is false for a command that passed although the kernel killed a child of it.
func (c *compilation) wasStopped() bool {
	return c.exit.Code != 0 && (c.exit.Limit != "" || statusFault(c.exit.Code) != nil)
}

func (c *compilation) runPass(ctx context.Context, p pass) error {
	c.output.beginPass(p.label)
	container, lines := c.base, p.lines()
	// The output of a links script could lead the loader to the subject's files while the store is open.
	accelerated := c.options.Accelerate != nil && !c.locked.settings.overridesScripts()
	if accelerated && p.label != "" {
		// The store must find folders in which none of the subject's code has run.
		fresh := c.options
		fresh.Dir = filepath.Join(c.options.Dir, "pass")
		defer func() { _ = tree.Remove(fresh.Dir) }()
		var err error
		container, err = c.runner.Sandbox(ctx, c.locked, fresh)
		if err != nil {
			return err
		}
	}
	if err := c.runFirst(ctx, container, lines[0], accelerated); err != nil {
		return err
	}
	if err := c.runAll(ctx, container, lines[1:]); err != nil {
		return err
	}
	stoppedEarly := c.exit.Code != 0 && !p.parts[0].toolchain.cargoSince(keepsGoing)
	c.stoppedEarly = c.stoppedEarly || stoppedEarly
	if p.label != "" {
		return nil
	}
	var leftovers, forDocsRS [][]string
	for _, part := range p.parts {
		if stoppedEarly && len(c.output.built)+len(c.output.diagnostics) > 0 {
			leftovers = append(leftovers, part.leftovers(results.Build{Built: c.output.built})...)
		}
	}
	if err := c.runAll(ctx, container, leftovers); err != nil || c.options.Mode != Doc {
		return err
	}
	for _, part := range p.parts {
		forDocsRS = append(forDocsRS, part.asOnDocsRS(c.output.built)...)
	}
	c.output.documenting = results.DocsRS
	return c.runAll(ctx, container, forDocsRS)
}

func (c *compilation) runFirst(ctx context.Context, container sandbox.Command, line []string, accelerated bool) (err error) {
	c.log.Add("$ "+shell.Line(line...), true, false)
	container.Args = slices.Clone(line)
	if accelerated {
		container, err = c.options.Accelerate(container)
		if err != nil {
			return err
		}
	}
	return c.follow(ctx, container, func(line string) {
		c.output.stdout(line)
		// A macro that prints this gains no more than the share of cores that its container is held to.
		if c.options.Mode != Fix && strings.HasPrefix(line, `{"reason":"`+finishedEvent) {
			c.endTurn()
		}
	})
}

func (c *compilation) runAll(ctx context.Context, container sandbox.Command, lines [][]string) error {
	if len(lines) == 0 || c.wasStopped() {
		return nil
	}
	return c.follow(ctx, script(container, lines, c.log), c.output.stdout)
}

func (c *compilation) follow(ctx context.Context, container sandbox.Command, stdout func(string)) error {
	exit, err := c.run(ctx, container, stdout, c.output.stderr.line)
	c.exit = sandbox.Exit{Code: max(c.exit.Code, exit.Code), Limit: cmp.Or(c.exit.Limit, exit.Limit)}
	return err
}
