package cargo

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cratequake/internal/files/tree"
	"cratequake/results"
	"cratequake/sandbox"
)

// Sandbox lays out a fresh copy of the project in options.Dir, and returns the container that Build would use.
// Its arguments are the mode's compile command.
func (r *Runner) Sandbox(ctx context.Context, locked *Locked, options BuildOptions) (sandbox.Command, error) {
	side, project := locked.side(options.Side), locked.prepared
	work, home, hosts := filepath.Join(options.Dir, "work"), filepath.Join(options.Dir, "cargo-home"), filepath.Join(options.Dir, "hosts")
	mounts := slices.Concat(r.Image.Mounts, side.patches.mounts(), []sandbox.Mount{
		{Source: side.toolchain.Dir, Target: rustPath},
		{Source: work, Target: workPath, Writable: true},
		{Source: filepath.Join(work, "tmp"), Target: "/tmp", Writable: true},
		{Source: home, Target: homePath},
		{Source: hosts, Target: "/etc/hosts"},
	})
	if side.vendor != nil {
		mounts = append(mounts, sandbox.Mount{Source: side.vendor.dir, Target: vendorPath})
	} else {
		downloads, err := downloadsFor(locked.downloads, side.toolchain)
		if err != nil {
			return sandbox.Command{}, err
		}
		for _, kind := range []string{"registry", "git"} {
			mounts = append(mounts, sandbox.Mount{Source: side.downloadsOf(kind, downloads), Target: path.Join(homePath, kind)})
		}
	}
	mounts = append(mounts, samePathMounts(r.Registries.BuildPaths)...)
	settings := locked.buildSettings(side, r.Registries, locked.lintCap(options))
	adjustments(options.Adjustments).skipScripts(settings, append(project.targetsFor(side.toolchain), side.toolchain.Host))
	encoded, err := settings.encode()
	if err != nil {
		return sandbox.Command{}, err
	}
	err = errors.Join(
		makeFolders(work, ".cargo", "tmp", "target"), makeFolders(home, "registry", "git"),
		os.WriteFile(filepath.Join(work, ".cargo", "config.toml"), encoded, 0o644),
		os.WriteFile(filepath.Join(home, "config.toml"), r.Registries.BuildConfig, 0o644),
		os.WriteFile(filepath.Join(work, strings.TrimPrefix(doctestCompilerPath, workPath)), []byte(doctestCompiler), 0o755),
		os.WriteFile(hosts, []byte("127.0.0.1 localhost cratequake\n::1 localhost\n"), 0o644),
		project.copyTo(ctx, options.Source, filepath.Join(work, "src"), side.lockfile), sandbox.Grant(options.Dir),
	)
	limits := options.Limits
	limits.DiskFolder = work
	return sandbox.Command{
		Image: r.Image.ID, Args: locked.passes(options)[0].lines()[0], Env: buildEnv(side.toolchain, options),
		Dir: path.Join(sourcePath, project.dir), Mounts: mounts, Limits: limits, Owner: r.Owner,
	}, err
}

// Export writes the prepared source into a new folder, with a lockfile and with the settings that Prepare
// carried over, so that cargo builds it there as the sandbox did.
func (p *Project) Export(ctx context.Context, dir string, lockfile []byte) error {
	if err := p.copyTo(ctx, "", dir, lockfile); err != nil {
		return err
	}
	settings, err := p.carried.portable()
	if err != nil || settings == nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(root.RemoveAll(".cargo/config.toml"), root.MkdirAll(".cargo", 0o755), root.WriteFile(".cargo/config.toml", settings, 0o644), root.Close())
}

func (p *Project) copyTo(ctx context.Context, source, dir string, lockfile []byte) error {
	if err := tree.Clone(ctx, cmp.Or(source, p.tree), dir); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(root.WriteFile(path.Join(p.root, lockfileName), lockfile, 0o644), root.Close())
}

// memoryPerCompiler keeps a build with many cores from hitting its memory limit by sheer parallelism.
const memoryPerCompiler = 512 << 20

func buildEnv(toolchain Toolchain, options BuildOptions) []string {
	limits, adjusted := options.Limits, adjustments(options.Adjustments)
	env := append(toolchain.indexEnv(),
		"PATH="+buildPath, "HOME=/tmp", "USER=builder", "CARGO_HOME="+homePath, "CARGO_TARGET_DIR="+targetPath,
		"CARGO_INCREMENTAL=0", "RUST_BACKTRACE=full", "CARGO_TERM_COLOR=never",
	)
	if allowed := adjusted.bootstrap(toolchain); allowed != "" {
		env = append(env, "RUSTC_BOOTSTRAP="+allowed)
	}
	if options.SerialTests || len(adjusted.names(results.SkipTest)) > 0 {
		env = append(env, "RUST_TEST_THREADS=1")
	}
	if limits.CPUs > 0 {
		jobs := int64(math.Ceil(limits.CPUs))
		if limits.Memory > 0 {
			jobs = max(1, min(jobs, limits.Memory/memoryPerCompiler))
		}
		env = append(env, "CARGO_BUILD_JOBS="+strconv.FormatInt(jobs, 10))
	}
	return env
}
