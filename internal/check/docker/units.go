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
	if !request.Clean && len(request.Locked.Downloads(request.Side)) > 0 && d.storeWorks(ctx, request.Image) {
		if err := unitcache.Supports(request.Toolchain.CargoRelease); err != nil {
			d.noticeOnce(err.Error() + "; that side builds without it")
		}
		store := &unitcache.Store{Dir: d.dirs.Units()}
		options.Accelerate = func(command sandbox.Command) (sandbox.Command, error) {
			return store.Accelerate(command, unitcache.Inputs{
				ToolchainID: request.Toolchain.ID, CargoRelease: request.Toolchain.CargoRelease, ImageContents: request.Image.Contents,
				Lockfile: request.Locked.LockfileOf(request.Side), Scratch: scratch,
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

// storeWorks tells whether the dependency store works in an image. It tries each image once, and says why it does not.
func (d *backend) storeWorks(ctx context.Context, image images.Image) bool {
	try := sync.OnceValue(func() bool {
		type setting struct{ Version, Engine, Kernel, Image string }
		key := setting{buildcache.OwnVersion(), d.engine.Version, d.engine.Kernel, image.ID}
		store := &unitcache.Store{Dir: d.dirs.Units()}
		err := buildcache.Once(d.dirs.Probes(), key, func() error { return store.Check(ctx, d.engine, image, d.area.Owner) })
		switch {
		case err == nil:
		case ctx.Err() == nil:
			d.noticeOnce(err.Error() + "; building without it")
		default:
			// A cancelled try says nothing about the image.
			d.storeTries.Delete(image.ID)
		}
		return err == nil
	})
	first, _ := d.storeTries.LoadOrStore(image.ID, try)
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
	for _, why := range stats.Plain {
		text = "cratequake: not stored: " + why + "\n" + text
	}
	return text
}
