package docker

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/cache/buildcache"
	"cratequake/internal/cache/unitcache"
	"cratequake/internal/check"
	"cratequake/results"
	"cratequake/sandbox"
)

// Build goes through the dependency store if it may, and ends the log with what was compiled.
func (d *backend) Build(ctx context.Context, request check.BuildRequest) (cargo.Report, error) {
	options, scratch := request.BuildOptions, filepath.Join(request.Dir, "units")
	if d.works(ctx, request.Image, "measuring", unitcache.CheckMeasuring) {
		options.Measure = unitcache.Measure
	}
	store := &unitcache.Store{Dir: d.dirs.Units()}
	if !request.Clean && len(request.Locked.Downloads(request.Side)) > 0 && d.works(ctx, request.Image, "the store", store.Check) {
		if err := unitcache.Supports(request.Toolchain.CargoRelease); err != nil {
			d.noticeOnce(err.Error() + "; that side builds without it")
		}
		options.Accelerate = func(command sandbox.Command) (sandbox.Command, error) {
			return store.Accelerate(command, unitcache.Inputs{
				ToolchainID: request.Toolchain.ID, CargoRelease: request.Toolchain.CargoRelease, ImageContents: request.Image.Contents,
				Lockfile: request.Locked.LockfileOf(request.Side), Scratch: scratch, Rerun: request.Rerun,
			})
		}
	}
	report, err := d.runner(request.Image).Build(ctx, request.Locked, options)
	if len(report.Stages) > 0 {
		counts := results.Line{Stderr: true, Text: unitCounts(unitcache.ReadStats(scratch), report.CompilerRuns)}
		report.Stages[0].Output = append(report.Stages[0].Output, counts)
	}
	return report, err
}

type probe func(ctx context.Context, engine *sandbox.Engine, image images.Image, owner string) error

// works tells whether a part of ours works in an image. It tries each image once, and says why it does not.
func (d *backend) works(ctx context.Context, image images.Image, part string, probe probe) bool {
	type setting struct{ Part, Version, Engine, Kernel, Image string }
	key := setting{part, buildcache.OwnVersion(), d.engine.Version, d.engine.Kernel, image.ID}
	try := sync.OnceValue(func() bool {
		err := buildcache.Once(d.dirs.Probes(), key, func() error { return probe(ctx, d.engine, image, d.area.Owner) })
		switch {
		case err == nil:
		case ctx.Err() == nil:
			d.noticeOnce(err.Error() + "; building without it")
		default:
			// A cancelled try says nothing about the image.
			d.tries.Delete(key)
		}
		return err == nil
	})
	first, _ := d.tries.LoadOrStore(key, try)
	return first.(func() bool)()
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
	if stats.CompiledC+stats.ReusedC > 0 {
		text = fmt.Sprintf("cratequake: C files: compiled=%d reused=%d\n%s", stats.CompiledC, stats.ReusedC, text)
	}
	for _, why := range stats.Plain {
		text = "cratequake: not stored: " + why + "\n" + text
	}
	return text
}
