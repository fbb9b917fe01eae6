package unitcache

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// fixture is a store with a real engine, a real compiler and a registry on loopback.
type fixture struct {
	testing.TB
	*registrytest.Registry
	store     *Store
	runner    *cargo.Runner
	toolchain cargo.Toolchain
	limits    sandbox.Limits
	// env is added to the compile command's.
	env   []string
	rerun bool
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func newFixture(tb testing.TB, release string) *fixture {
	f := &fixture{
		TB: tb, toolchain: cargo.Toolchain{Dir: testenv.Rust(tb, release), Release: release, CargoRelease: release, Host: toolchain.HostTriple()},
		Registry: registrytest.New(tb), store: &Store{Dir: filepath.Join(tb.TempDir(), "store")},
		limits: sandbox.Limits{Memory: 1536 << 20, CPUs: 2, Processes: 512, Timeout: 5 * time.Minute},
	}
	engine := must(sandbox.Connect(tb.Context()))(tb)
	tb.Cleanup(func() { _ = engine.Close() })
	f.runner = &cargo.Runner{
		Engine: engine, Image: must(images.Ensure(tb.Context(), engine, images.Host, func(string) {}))(tb),
		Downloads: filepath.Join(tb.TempDir(), "downloads"), Owner: "unitcache-test",
	}
	f.useRegistries([]string{"CARGO_HOME=" + f.CargoHome()})
	return f
}

func (f *fixture) useRegistries(environ []string) {
	config := must(cargoconfig.LoadEnv(environ))(f)
	f.runner.Registries = cargo.Registries{
		FetchConfig: config.FetchTOML(), FetchEnv: config.FetchEnv(), FetchPaths: config.FetchPaths(),
		BuildConfig: config.BuildTOML(), BuildPaths: config.BuildPaths(),
	}
}

// crate gives the files of a package at version 1.0.0. More files follow as names and contents.
func crate(name, manifest, library string, more ...string) map[string]string {
	files := map[string]string{
		"Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n%s\n", name, manifest),
		"src/lib.rs": library,
	}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = pair[1]
	}
	return files
}

func needs(names ...string) string {
	return "[dependencies]\n" + strings.Join(names, " = \"1\"\n") + " = \"1\"\n"
}

func (f *fixture) lock(files map[string]string) *cargo.Locked {
	f.Helper()
	dir := filepath.Join(f.TempDir(), "tree")
	testenv.WriteFiles(f, dir, files)
	return f.lockFolder(dir)
}

func (f *fixture) lockFolder(dir string) *cargo.Locked {
	f.Helper()
	project := must(cargo.Prepare(dir, cargo.PrepareOptions{}))(f)
	locked, log, err := f.runner.Lock(f.Context(), project, cargo.LockOptions{Start: f.toolchain, End: f.toolchain, Scratch: f.TempDir()})
	if err != nil {
		f.Fatal(err, log)
	}
	return locked
}

type built struct {
	results.Build
	stats Stats
	// compiling lists the packages that cargo, in the passes that are heard, said it was working on.
	compiling []string
	log       string
}

// build is safe to call from several goroutines. A nil store gives the plain build.
func (f *fixture) build(locked *cargo.Locked, mode cargo.Mode, store *Store) built {
	f.Helper()
	scratch := f.TempDir()
	options := cargo.BuildOptions{Side: results.EndSide, Mode: mode, Limits: f.limits, Dir: f.TempDir()}
	defer func() { _ = os.RemoveAll(options.Dir) }()
	if store != nil {
		options.Accelerate = func(command sandbox.Command) (sandbox.Command, error) {
			command.Env = append(command.Env, f.env...)
			return store.Accelerate(command, Inputs{
				ToolchainID: f.toolchain.Dir, ImageContents: f.runner.Image.Contents, CargoRelease: f.toolchain.CargoRelease,
				Lockfile: locked.Lockfile, Scratch: scratch, Rerun: f.rerun,
			})
		}
	}
	report, err := f.runner.Build(f.Context(), locked, options)
	b := built{Build: report.Build, stats: ReadStats(scratch)}
	var log strings.Builder
	for _, stage := range report.Stages {
		for _, line := range stage.Output {
			log.WriteString(line.Text + "\n")
			if words := strings.Fields(line.Text); len(words) > 2 && (words[0] == "Compiling" || words[0] == "Checking") {
				b.compiling = append(b.compiling, words[1])
			}
		}
	}
	slices.Sort(b.compiling)
	b.compiling, b.log = slices.Compact(b.compiling), log.String()
	if err != nil {
		f.Errorf("%v\n%s", err, b.log)
	}
	return b
}

func sorted[T any](list []T) []T {
	return slices.SortedFunc(slices.Values(list), func(a, b T) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

// answer leaves out what varies between two plain builds too.
func (b built) answer() results.Build {
	answer := b.Build
	answer.Seconds, answer.Built, answer.Diagnostics, answer.Tests = 0, sorted(b.Built), sorted(b.Diagnostics), sorted(b.Tests)
	answer.Costs = nil
	return answer
}

func (f *fixture) wantSame(plain, stored built) {
	f.Helper()
	if diff := gocmp.Diff(plain.answer(), stored.answer()); diff != "" {
		f.Errorf("the store changed the answer (-plain +stored):\n%s\n%+v\n%s", diff, stored.stats, stored.log)
	}
}

// wantPass also checks which packages the plain pass had to work on.
func (f *fixture) wantPass(b built, compiling ...string) {
	f.Helper()
	if b.Outcome != results.Pass || !slices.Equal(b.compiling, compiling) {
		f.Errorf("got %s after compiling %v, want a pass after %v\n%+v\n%s", b.Outcome, b.compiling, compiling, b.stats, b.log)
	}
}

func (f *fixture) wantCounts(b built, compiled, reused, replayed int) {
	f.Helper()
	if len(b.stats.Compiled) != compiled || b.stats.Reused != reused || b.stats.Replayed != replayed {
		f.Errorf("got %+v, want %d compiled, %d reused and %d replayed\n%s", b.stats, compiled, reused, replayed, b.log)
	}
}

// wantLeftPlain takes the starts of the reasons, in order of the packages' names.
func (f *fixture) wantLeftPlain(b built, reasons ...string) {
	f.Helper()
	if !slices.EqualFunc(sorted(b.stats.Plain), reasons, strings.HasPrefix) {
		f.Errorf("left to the plain pass:\n%s\nwant:\n%s", strings.Join(sorted(b.stats.Plain), "\n"), strings.Join(reasons, "\n"))
	}
}
