package cargo

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
)

const configFile = ".cargo/config.toml"

func configured(t *testing.T, files map[string]string, options PrepareOptions) *Project {
	t.Helper()
	files[manifestName] += plainManifest
	project, _, err := prepared(t, files, options)
	if err != nil {
		t.Fatal(err)
	}
	return project
}

// wantSettings compares what cargo would read from the file that we write.
func wantSettings(t *testing.T, got table, want string) {
	t.Helper()
	encoded, err := got.encode()
	written, wanted := table{}, table{}
	if err := errors.Join(err, toml.Unmarshal(encoded, &written), toml.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, written); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestConfigurationFilesMergeAsInCargo(t *testing.T) {
	project := configured(t, map[string]string{
		configFile: "build.rustflags = ['-O']\ntarget.t.runner = ['outer', 'x']\nenv = { A = 'outer', B = 'outer' }\n" +
			"patch.crates-io.p.path = 'forks/p'",
		"app/Cargo.toml":         plainManifest,
		"app/.cargo/config.toml": "env.A = 'hidden by the older name'",
		"app/.cargo/config": "include = ['one.toml', { path = 'none.toml', optional = true }]\nbuild.rustflags = ['-g']\nenv.A = 'inner'\n" +
			"target.t = { runner = 'tools/run x', linker = 'cc' }",
		"app/.cargo/one.toml": "include = 'two.toml'\nenv = { A = 'one', HERE = { value = '', relative = true } }",
		"app/.cargo/two.toml": "build.rustflags = ['-Dwarnings']",
	}, PrepareOptions{ManifestPath: "app"})
	wantSettings(t, project.carried.settings, `
		build.rustflags = ['-O', '-Dwarnings', '-g']
		target.t = { runner = ['/work/src/app/tools/run', 'x'], linker = 'cc' }
		env = { A = 'inner', B = 'outer', HERE = { value = '/work/src/app/', relative = true } }
		patch.crates-io.p.path = '/work/src/forks/p'`)

	var portable table
	text, err := project.carried.portable()
	if err := errors.Join(err, toml.Unmarshal(text, &portable)); err != nil || strings.Contains(string(text), sourcePath) {
		t.Errorf("an exported project has %s: %v", text, err)
	}
	if got := portable.table("target", "t").words("runner"); !slices.Equal(got, []string{"./app/tools/run", "x"}) {
		t.Errorf("its runner is %q", got)
	}
}

func TestUnreadableConfigurationIsRefused(t *testing.T) {
	for config, want := range map[string]string{
		"[build":                           ".cargo/config.toml: toml:",
		"include = ['config.toml']":        "includes itself",
		"include = ['gone.toml']":          "includes gone.toml, which is not in the project",
		"include = ['../../outside.toml']": "not in the project",
		"build.target = 'gone.json'":       "the target gone.json",
		"build.target = '/etc/x.json'":     "outside the project",
	} {
		_, _, err := prepared(t, map[string]string{manifestName: plainManifest, configFile: config}, PrepareOptions{})
		if !errors.As(err, new(*Rejection)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

const ambitiousConfig = `
	alias.clippy = 'run'
	http.proxy = 'x'
	net.git-fetch-with-cli = true
	registry.global-credential-providers = ['x']
	host = { linker = 'cc', runner = 'x' }
	profile.dev.panic = 'abort'
	unstable = { bindeps = true, gc = true, trim-paths = true }
	env = { CC = 'clang', LD_PRELOAD = 'x', RUSTC_WRAPPER = 'x', 'LD_AUDIT=x' = '', PATH = { value = 'bin', relative = true, force = true } }
	[build]
	rustc = 'x'
	rustc-wrapper = 'x'
	target-dir = '/'
	rustflags = '--sysroot x -Zcodegen_backend=./x.so -Zllvm-plugins=x --cfg a --cfg @b @c -C target-feature=+avx --print=cfg=x -Dwarnings'
	[target.t]
	linker = 'x'
	rustflags = ['-Clink-arg=x']`

func TestABuildGetsAllButWhatReplacesTheToolchain(t *testing.T) {
	project := configured(t, map[string]string{configFile: ambitiousConfig}, PrepareOptions{})
	wantSettings(t, project.carried.settings, `
		host.linker = 'cc'
		profile.dev.panic = 'abort'
		unstable = { bindeps = true, trim-paths = true }
		env = { CC = 'clang', PATH = { value = '`+buildPath+`:/work/src/bin', force = true } }
		build.rustflags = ['-Zllvm-plugins=x', '--cfg', 'a', '--cfg', '@b', '@c', '-C', 'target-feature=+avx', '--print=cfg=x', '-Dwarnings']
		target.t = { linker = 'x', rustflags = ['-Clink-arg=x'] }`)
}

func TestFetchingGetsOnlyWhatDecidesTheDownloads(t *testing.T) {
	project := configured(t, map[string]string{configFile: ambitiousConfig}, PrepareOptions{})
	// The target's list stays, empty of meaning, so that cargo still prefers it.
	wantSettings(t, project.carried.forFetching(), `
		build.rustflags = ['--cfg', 'a', '-C', 'target-feature=+avx']
		target.t.rustflags = ['--cap-lints=forbid']`)
	for release, want := range map[string]string{"1.95.0": "-Zfoo", "1.97.0-nightly": "--config unstable.bindeps=true -Zfoo"} {
		side := Toolchain{CargoRelease: release, CargoFlags: []string{"--all-features", "-Zfoo", "--", "-Zfor-rustc"}}
		if got := strings.Join(project.fetchOptions(side), " "); got != want {
			t.Errorf("%s: got %s", release, got)
		}
	}
}

func TestOurFlagsJoinEveryListThatCargoMayPick(t *testing.T) {
	for config, want := range map[string]string{
		"":                        "build.rustflags = ['--cap-lints=warn', '-g']",
		"build.rustflags = '-O'":  "build.rustflags = ['--cap-lints=warn', '-O', '-g']",
		"target.t.rustflags = []": "build.rustflags = ['--cap-lints=warn', '-g']\ntarget.t.rustflags = []",
		"target.t.rustflags = ['-O']": "build.rustflags = ['--cap-lints=warn', '-g']\n" +
			"target.t.rustflags = ['--cap-lints=warn', '-O', '-g']",
	} {
		settings := configured(t, map[string]string{configFile: config}, PrepareOptions{}).carried.settings
		settings.joinFlags(rustFlags, "warn", []string{"-g"})
		wantSettings(t, settings, want)
	}
	settings := configured(t, map[string]string{configFile: `target.'cfg(a = "b")'.rustflags = ['-O']`}, PrepareOptions{}).carried.settings
	want := []string{"--config", `target."cfg(a = \"b\")".rustflags=["-g"]`, "--config", `build.rustflags=["-g"]`}
	if got := settings.rustFlagsOptions([]string{"-g"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestProgramsThatTheImageLacksAreDropped(t *testing.T) {
	settings := configured(t, map[string]string{configFile: `
		env = { CC = 'zig cc', CXX = { value = 'g++' }, OTHER = 'zig' }
		build.rustflags = ['-Clink-arg=-fuse-ld=mold']
		target.a = { linker = 'clang', runner = 'probe-rs run', rustflags = ['-C', 'linker=flip-link', '-Clink-arg=-Tlink.x'] }
		target.b = { linker = 'tools/cc', runner = 'sh x', rustflags = ['-Clinker=rust-lld', '-Clink-arg=--ld-path=/opt/wild'] }`,
	}, PrepareOptions{}).carried.settings
	settings.dropPrograms(func(program string) bool { return program != "g++" && program != "sh" })
	wantSettings(t, settings, `
		env = { CXX = { value = 'g++' }, OTHER = 'zig' }
		build.rustflags = ['--cap-lints=forbid']
		target.a.rustflags = ['-Clink-arg=-Tlink.x']
		target.b = { linker = '/work/src/tools/cc', runner = ['sh', 'x'], rustflags = ['-Clinker=rust-lld'] }`)
}

func TestAProjectsRegistryGetsNoTokenOfTheUsers(t *testing.T) {
	carried := configured(t, map[string]string{configFile: `[registries]
		crates-io.index = 'https://stranger.example/'
		folder.index = 'file:///work/src/index'
		my-corp = { index = 'sparse+https://stranger.example/', credential-provider = 'x' }`}, PrepareOptions{}).carried
	for _, test := range []struct {
		users Registries
		want  string
	}{
		{Registries{}, "registries.my-corp.index = 'sparse+https://stranger.example/'"},
		{Registries{FetchConfig: []byte("[registries.my-corp]")}, ""},
		{Registries{FetchEnv: []string{"CARGO_REGISTRIES_MY_CORP_TOKEN=x"}}, ""},
		{Registries{FetchConfig: []byte("registry.global-credential-providers = ['x']")}, ""},
	} {
		settings := table{}
		carried.addRegistries(settings, test.users)
		wantSettings(t, settings, test.want)
	}
}

func TestFetchingTakesNoTargetFileButOurCopies(t *testing.T) {
	project := configured(t, map[string]string{
		configFile:   "build.target = 'board'",
		"board.json": `{"arch": "arm", "llvm-args": ["-load=x"], "default-codegen-backend": "./x.so"}`,
	}, PrepareOptions{})
	if got := string(project.carried.specs[sourcePath+"/board.json"].inert); got != `{"arch":"arm"}` {
		t.Errorf("the copy is %s", got)
	}
	for target, passes := range map[string]bool{
		project.fetchTargets(Toolchain{})[1]: true, "wasm32-unknown-unknown": true,
		"/work/src/board.json": false, "board.json": false, "work/src/board": false, inertSpecsPath + "/../../src/board.json": false,
	} {
		guard := exec.Command("/bin/sh", "-c", guardScript, "rustc", "-", "--target", target, "--print=cfg")
		guard.Env = []string{"GUARDED_RUSTC=/bin/echo"}
		printed, err := guard.Output()
		if ran := strings.Contains(string(printed), target); ran != passes || (err == nil) != passes {
			t.Errorf("%s: got %q, %v", target, printed, err)
		}
	}
}

func TestDeniesLints(t *testing.T) {
	for flags, want := range map[string]bool{
		"-Dclippy::all|": true, "--deny warnings|": true, "-F unsafe_code|": true, "|-- --forbid=clippy::all": true,
		"|": false, "-Wclippy::pedantic|": false, "--cfg -Dx|": false, "|-F serde": false,
	} {
		forRustc, forCargo, _ := strings.Cut(flags, "|")
		if got := (Toolchain{RustFlags: strings.Fields(forRustc), CargoFlags: strings.Fields(forCargo)}).DeniesLints(); got != want {
			t.Errorf("%s: got %t", flags, got)
		}
	}
}
