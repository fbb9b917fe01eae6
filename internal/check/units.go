package check

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"cratequake/cargo"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/cache/unitcache"
	"cratequake/results"
	"cratequake/sandbox"
)

// openUnits returns the dependency store or, saying why, nil where it cannot work.
func (c *Checker) openUnits(ctx context.Context) *unitcache.Store {
	if c.tuning.NoCache {
		return nil
	}
	for _, side := range []Side{c.Settings.Start, c.Settings.End} {
		if err := unitcache.Supports(side.Toolchain.CargoRelease); err != nil {
			c.noticeOnce(err.Error() + "; that side builds without it")
		}
	}
	type setting struct{ Version, Engine, Kernel, Image string }
	store, works := &unitcache.Store{Dir: c.Dirs.Units()}, buildcache.Cache[setting, bool]{Dir: c.Dirs.Probes()}
	key := setting{ownVersion(), c.Engine.Version, c.Engine.Kernel, c.runner.Image.ID}
	if _, known := works.Get(key); known {
		return store
	}
	if err := store.Check(ctx, c.Engine, c.runner.Image, c.area.Owner); err != nil {
		if ctx.Err() == nil {
			c.noticeOnce(err.Error() + "; building without it")
		}
		return nil
	}
	_ = works.Put(key, true)
	return store
}

// buildWithUnits builds through the dependency store if it may, and ends the log with what was compiled.
func (t *Trial) buildWithUnits(ctx context.Context, how Rebuild, options cargo.BuildOptions) (cargo.Report, error) {
	scratch, toolchain := filepath.Join(options.Dir, "units"), t.side(options.Side).Toolchain
	if !how.Clean && len(how.Locked.Downloads(options.Side)) > 0 {
		if store := t.checker.units(); store != nil {
			options.Accelerate = func(command sandbox.Command) (sandbox.Command, error) {
				return store.Accelerate(command, unitcache.Inputs{
					ToolchainID: toolchain.ID, CargoRelease: toolchain.CargoRelease, ImageContents: t.checker.runner.Image.Contents,
					Lockfile: how.Locked.LockfileOf(options.Side), Scratch: scratch,
				})
			}
		}
	}
	report, err := t.checker.runner.Build(ctx, how.Locked, options)
	if len(report.Stages) > 0 {
		counts := results.Line{Stderr: true, Text: unitCounts(unitcache.ReadStats(scratch), report.CompilerRuns)}
		report.Stages[0].Output = append(report.Stages[0].Output, counts)
	}
	return report, err
}

// unitCounts is a line of the log that the benchmark reads. The keys show whether any unit was compiled twice.
func unitCounts(stats unitcache.Stats, compilerRuns int) string {
	const shown = 10
	keys := make([]string, len(stats.Compiled))
	for i, key := range stats.Compiled {
		keys[i] = key[:min(len(key), shown)]
	}
	text := fmt.Sprintf("cratequake: units: compiled=%d scripts=%d reused=%d replayed=%d own=%d keys=%s",
		len(keys), stats.ScriptsRun, stats.Reused, stats.Replayed, max(compilerRuns-stats.Replayed, 0), strings.Join(keys, ","))
	for _, why := range stats.Plain {
		text = "cratequake: not stored: " + why + "\n" + text
	}
	return text
}
