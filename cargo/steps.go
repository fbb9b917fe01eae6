package cargo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cratequake/internal/buildlog/logcap"
	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/tree"
	"cratequake/internal/text/shell"
	"cratequake/sandbox"
)

// fetchLimits are apart from a build's, which users set low for other reasons.
var fetchLimits = sandbox.Limits{Memory: 2 << 30, Processes: 512, Timeout: 20 * time.Minute, Disk: 8 << 30}

// fetchLimitsBeside lets a build's limits raise them.
func fetchLimitsBeside(build sandbox.Limits) sandbox.Limits {
	return sandbox.Limits{
		Memory: max(build.Memory, fetchLimits.Memory), Processes: max(build.Processes, fetchLimits.Processes),
		Timeout: max(build.Timeout, fetchLimits.Timeout), Disk: max(build.Disk, fetchLimits.Disk),
	}
}

var limitFlags = map[sandbox.Limit]string{
	sandbox.Memory: "--memory", sandbox.Time: "--timeout", sandbox.Disk: "--disk", sandbox.Processes: "--max-processes",
}

// step is a cargo command that runs none of the subject's code.
type step struct {
	cargo Toolchain
	// rustc is the compiler that cargo asks about versions and targets.
	rustc Toolchain
	args  []string
	// plans means that cargo plans a build, for which it takes -Z flags. Its stdout, which can be huge, is dropped.
	plans bool
	// fallback, if set, runs the step only if the one before it failed and said this.
	fallback string
	// needed leaves out the steps after it, and after its fallback, if it failed. They would meet the same trouble,
	// and cargo takes its time over trouble with the network.
	needed bool
	// answer receives the outcome; a fallback's replaces that of the step before it.
	answer *answer
}

type answer struct {
	failed         bool
	stdout, stderr string
	// ownDownloads is that of the fetcher when the step ran.
	ownDownloads string
}

// fetcher runs steps on a project. It puts many in one container, since starting one costs more than most steps.
type fetcher struct {
	runner                 *Runner
	project                *Project
	scratch, downloadsRoot string
	limits                 sandbox.Limits
	log                    *logcap.Log
	patches                patchSet
	cloneGit               func(ctx context.Context, url string, revisions []string, dir string) error
	// offline takes away the network and the user's tokens.
	offline bool
}

// downloadsFor returns a CARGO_HOME below root. It keeps old cargos apart, because a newer one unpacks their
// crates again, under running builds.
func downloadsFor(root string, toolchain Toolchain) (string, error) {
	dir := filepath.Join(root, "current")
	if !toolchain.cargoSince(marksUnpackedAsJSON) {
		dir = filepath.Join(root, "old")
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	// It appears whole, so that another worker never finds it without its owner.
	_, err := atomicfile.Folder(root, func(draft string) (string, error) {
		return filepath.Base(dir), errors.Join(makeFolders(draft, "registry", "git"), sandbox.Grant(draft))
	})
	return dir, err
}

func makeFolders(parent string, names ...string) error {
	for _, name := range names {
		if err := os.MkdirAll(filepath.Join(parent, name), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func (f fetcher) runOnce(ctx context.Context, steps []step) error {
	work := filepath.Join(f.scratch, "fetch")
	if err := f.layOut(work); err != nil {
		return err
	}
	command, err := f.command(work, steps)
	if err != nil {
		return err
	}
	complaints := logcap.New(64 << 10)
	splitter := &logcap.Splitter{Longest: 4 << 10, Line: func(line string) { complaints.Add(line, true, false) }}
	command.Stderr = splitter
	exit, err := f.runner.Engine.Run(ctx, command)
	switch {
	case err != nil:
		return err
	case exit.Limit != "":
		return fault.Transient(rejectResolve("fetching the dependencies hit its " + string(exit.Limit) + " limit; raise it with " + limitFlags[exit.Limit]))
	case exit.Code != 0:
		return fmt.Errorf("the container that fetches dependencies ended with status %d: %s", exit.Code, complaints)
	}
	return f.collect(filepath.Join(work, "out"), steps)
}

// layOut puts the subject's settings nearer to it than the user's, which is how cargo ranks them.
func (f fetcher) layOut(work string) error {
	carried := f.project.carried
	settings := carried.forFetching()
	addSources(settings, carried.sources, f.patches.crates)
	carried.addRegistries(settings, f.runner.Registries)
	own, err := settings.encode()
	if err != nil {
		return err
	}
	users := filepath.Join(f.scratch, "user")
	err = errors.Join(
		tree.Remove(work),
		makeFolders(work, "src", "out", "tmp", ".cargo"),
		makeFolders(users, "."),
		os.WriteFile(filepath.Join(work, ".cargo", "config.toml"), own, 0o644),
		os.WriteFile(filepath.Join(users, "config.toml"), f.runner.Registries.FetchConfig, 0o644),
		os.WriteFile(filepath.Join(work, strings.TrimPrefix(guardPath, workPath)), []byte(guardScript), 0o755),
	)
	for _, spec := range carried.specs {
		file := filepath.Join(work, strings.TrimPrefix(spec.inertPath, workPath))
		err = errors.Join(err, makeFolders(filepath.Dir(file), "."), os.WriteFile(file, spec.inert, 0o644))
	}
	return errors.Join(err, sandbox.Grant(work), sandbox.Grant(users))
}

const guardPath = workPath + "/.cargo/rustc"

// guardScript stands in for rustc while fetching. A target's JSON file can make rustc load a library, and a manifest can
// name such a file too, so only built-in targets and our inert copies pass. Rustc also looks for one in its working folder.
const guardScript = `#!/bin/sh
cd / || exit
before=
for word; do
	if [ "$before" = --target ]; then
		case $word in
		*/../*) refused=$word ;;
		` + inertSpecsPath + `/*) ;;
		*/* | *.json) refused=$word ;;
		esac
	fi
	before=$word
done
if [ -n "$refused" ]; then
	echo "error: the target file $refused can be named only by build.target in the cargo configuration" >&2
	exit 1
fi
exec "$GUARDED_RUSTC" "$@"
`

func (f fetcher) command(work string, steps []step) (sandbox.Command, error) {
	runner := f.runner
	mounts := slices.Concat(runner.Image.Mounts, samePathMounts(runner.Registries.FetchPaths), f.patches.mounts(), []sandbox.Mount{
		{Source: work, Target: workPath, Writable: true},
		{Source: filepath.Join(work, "tmp"), Target: "/tmp", Writable: true},
		{Source: f.project.tree, Target: sourcePath, Writable: true},
		{Source: filepath.Join(f.scratch, "user"), Target: "/.cargo"},
	})
	mountPoint := func(source string, writable bool) string {
		at := slices.IndexFunc(mounts, func(m sandbox.Mount) bool { return m.Source == source })
		if at < 0 {
			at = len(mounts)
			mounts = append(mounts, sandbox.Mount{Source: source, Target: "/mounts/" + strconv.Itoa(at), Writable: writable})
		}
		return mounts[at].Target
	}
	var script strings.Builder
	for i, s := range steps {
		downloads, err := downloadsFor(f.downloadsRoot, s.cargo)
		if err != nil {
			return sandbox.Command{}, err
		}
		line := shell.Line(slices.Concat([]string{
			"env", "CARGO_HOME=" + mountPoint(downloads, true), "RUSTC=" + guardPath,
			"GUARDED_RUSTC=" + mountPoint(s.rustc.Dir, false) + "/bin/rustc",
		}, s.cargo.resolveEnv(), []string{mountPoint(s.cargo.Dir, false) + "/bin/cargo"}, f.arguments(s))...)
		out := fmt.Sprintf("%s/out/%d", workPath, i)
		if s.plans || s.cargo.BuildStd || s.cargo.unlocked {
			line = "RUSTC_BOOTSTRAP=1 " + line
		}
		if s.plans {
			line += " >/dev/null"
		}
		line = fmt.Sprintf("{ { %s; } >%[2]s.out 2>%[2]s.err; status=$?; echo $status >%[2]s.status || exit; }", line, out)
		if s.fallback != "" {
			line = fmt.Sprintf("if [ $status != 0 ] && grep -qF %s %s/out/%d.err; then %s; fi", s.fallback, workPath, i-1, line)
		}
		script.WriteString(line + "\n")
		if s.needed && (i+1 == len(steps) || steps[i+1].fallback == "") {
			script.WriteString("[ $status = 0 ] || exit 0\n")
		}
	}
	env := []string{"PATH=" + systemPath, "HOME=/tmp", "CARGO_TARGET_DIR=/tmp/target", "CARGO_TERM_COLOR=never", "GIT_TERMINAL_PROMPT=0"}
	if !f.offline {
		env = append(env, runner.Registries.FetchEnv...)
	}
	limits := f.limits
	limits.DiskFolder = work
	return f.withClones(sandbox.Command{
		Image: runner.Image.ID, Args: []string{"/bin/sh", "-c", script.String()}, Env: env, Mounts: mounts,
		Dir: path.Join(sourcePath, f.project.dir), Network: !f.offline, Limits: limits, Owner: runner.Owner,
	})
}

// arguments adds to a step what its side and the project ask of every cargo command.
func (f fetcher) arguments(s step) []string {
	options := f.project.fetchOptions(s.cargo)
	if !s.plans {
		options = withoutBuildStd(options)
	}
	return slices.Concat(s.args, options)
}

// indexEnv has the releases that can read the sparse index, but do not by default, use it.
func (t Toolchain) indexEnv() []string {
	if t.cargoSince(readsSparseIndex) && !t.cargoSince(marksUnpackedAsJSON) {
		return []string{"CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse"}
	}
	return nil
}

func (t Toolchain) resolveEnv() []string {
	// Cargo's own clean-up does not know which downloads our builds are reading.
	env := append(t.indexEnv(), "CARGO_CACHE_AUTO_CLEAN_FREQUENCY=never")
	if t.ResolvesForOldRust() {
		env = append(env, "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback")
	}
	return env
}

func (f fetcher) collect(out string, steps []step) (err error) {
	root, err := os.OpenRoot(out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	for i, s := range steps {
		name := strconv.Itoa(i)
		status, err := root.ReadFile(name + ".status")
		if i > 0 && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		stdout, outErr := readAtMost(root, name+".out", 256<<20)
		stderr, errErr := readAtMost(root, name+".err", 4<<20)
		if err := errors.Join(err, outErr, errErr); err != nil {
			return err
		}
		code := strings.TrimSpace(string(status))
		*s.answer = answer{failed: code != "0", stdout: string(stdout), stderr: string(stderr), ownDownloads: f.ownDownloads()}
		f.log.Add(fmt.Sprintf("$ cargo %s  # cargo %s", shell.Line(f.arguments(s)...), s.cargo.CargoRelease), true, false)
		if len(stderr) > 0 {
			f.log.Add(string(stderr), true, s.answer.failed)
		}
		// Cargo exits with 1 or 101. Anything else is a signal, or a program that could not start.
		if code != "0" && code != "1" && code != "101" {
			return fmt.Errorf("cargo %s ended with status %s: %s", s.args[0], code, strings.TrimSpace(string(stderr)))
		}
	}
	return nil
}

func readAtMost(root *os.Root, name string, limit int64) ([]byte, error) {
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return content, errors.Join(err, file.Close())
}
