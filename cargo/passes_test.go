package cargo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/testenv"
	"cratequake/results"
)

func libraryMember(name string, features []string, dependencies ...dependency) member {
	m := member{
		Name: name, Version: "1.0.0", ManifestPath: sourcePath + "/Cargo.toml", Features: map[string][]string{}, Dependencies: dependencies,
		Targets: []targetInfo{{Kinds: []string{"lib"}, Name: name}},
	}
	for _, feature := range features {
		m.Features[feature] = nil
	}
	return m
}

// planned gives each compile command without the flags that all have, after its pass's label.
func planned(locked *Locked, options BuildOptions) (lines []string) {
	shorten := strings.NewReplacer("cargo check --frozen ", "", " --message-format=json --keep-going --ignore-rust-version", "")
	options.Mode = Check
	for _, p := range locked.passes(options) {
		for _, line := range p.lines() {
			lines = append(lines, strings.TrimPrefix(p.label+": "+shorten.Replace(strings.Join(line, " ")), ": "))
		}
	}
	return lines
}

func TestWhatIsBuiltForATarget(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"lib/rustlib/wasm/lib/libtest-1.rlib": "", "lib/rustlib/arm-none/lib/libcore-1.rlib": ""})
	const all, bare = "--all --all-targets", "--all --bins --examples --lib --test=board"
	for _, test := range []struct {
		config string
		side   Toolchain
		want   []string
	}{
		{"", Toolchain{}, []string{all}},
		{"build.target = 'wasm'", Toolchain{}, []string{all + " --target wasm"}},
		{"build.target = 'wasm'", Toolchain{Target: "arm-none"}, []string{bare + " --target arm-none"}},
		{"build.target = 'arm-none'", Toolchain{CargoFlags: []string{"--target=wasm", "-v"}}, []string{all + " --target wasm -v"}},
		{
			"build.target = ['host-tuple', 'arm-none', 'here']", Toolchain{},
			[]string{all + " --target here", "for arm-none: " + bare + " --target arm-none"},
		},
		{"build.target = 'riscv-none-elf'", Toolchain{BuildStd: true}, []string{bare + " --target riscv-none-elf"}},
		{"build.target = 'arm-linux'", Toolchain{BuildStd: true}, []string{all + " --target arm-linux"}},
		{"unstable.build-std = ['core']", Toolchain{BuildStd: true}, []string{bare + " --target here"}},
		{"unstable.build-std = ['core']", Toolchain{}, []string{all}},
		{"", Toolchain{CargoFlags: []string{"-Z", "build-std"}}, []string{all + " --target here -Z build-std"}},
	} {
		files := map[string]string{configFile: test.config, manifestName: "test = [{ name = 'board', harness = false }]\n", "tests/board.rs": ""}
		m := libraryMember("demo", nil)
		m.Targets = append(m.Targets, targetInfo{Kinds: []string{"test"}, Name: "board"}, targetInfo{Kinds: []string{"test"}, Name: "plain"})
		test.side.Dir, test.side.Host = dir, "here"
		locked := &Locked{prepared: configured(t, files, PrepareOptions{}), metadata: metadata{Members: []member{m}}}
		locked.end.toolchain = test.side
		if got := planned(locked, BuildOptions{}); !slices.Equal(got, test.want) {
			t.Errorf("%s with %+v: got %q", test.config, test.side, got)
		}
	}
}

func TestLibrariesAreBuiltAgainOnlyWhereADevDependencyCanChangeThem(t *testing.T) {
	const lockfile = "[[package]]\nname = 'tester'\ndependencies = ['shared 1.0.0']\n[[package]]\nname = 'used'\ndependencies = ['shared']\n"
	dev := func(name string) dependency { return dependency{Name: name, Kind: "dev"} }
	for name, test := range map[string]struct {
		member member
		again  bool
	}{
		"no dev-dependency":         {libraryMember("demo", []string{"x"}, dependency{Name: "used"}), false},
		"nothing in common":         {libraryMember("demo", []string{"x"}, dependency{Name: "used"}, dev("other")), false},
		"a common dependency":       {libraryMember("demo", nil, dependency{Name: "used"}, dev("tester")), true},
		"itself":                    {libraryMember("demo", []string{"x"}, dev("demo")), true},
		"itself, without a feature": {libraryMember("demo", nil, dev("demo")), false},
	} {
		project := configured(t, map[string]string{manifestName: "workspace.resolver = '2'\n"}, PrepareOptions{})
		locked := &Locked{Lockfile: []byte(lockfile), prepared: project, metadata: metadata{Members: []member{test.member}}}
		if got := planned(locked, BuildOptions{}); slices.Contains(got, forUsersLabel+": --all") != test.again {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAMemberBuiltApartGetsOnlyItsOwnFeatures(t *testing.T) {
	locked := &Locked{
		prepared: configured(t, map[string]string{}, PrepareOptions{Features: []string{"x,b/y"}, NoDefaultFeatures: true}),
		metadata: metadata{Members: []member{libraryMember("a", []string{"x"}), libraryMember("b", []string{"y"})}},
	}
	want := []string{
		"-p a:1.0.0 --all-targets --features=x --no-default-features", "-p b:1.0.0 --all-targets --features=b/y --no-default-features",
	}
	if got := planned(locked, BuildOptions{Adjustments: []results.Adjustment{{Kind: results.BuildApart}}}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAFeatureIsOffIfNoUnitHadIt(t *testing.T) {
	locked := demo()
	locked.prepared = configured(t, map[string]string{}, PrepareOptions{})
	locked.metadata.Members[0] = libraryMember("demo", []string{"default", "for-tests", "off", "on"})
	output := read("", "")
	output.locked = locked
	passes := locked.passes(BuildOptions{Mode: Check})
	if got := uncompared(passes, output.features); len(got) > 0 {
		t.Errorf("with nothing compiled, got %v", got)
	}
	for _, features := range []string{`["on"]`, `["on","for-tests"]`} {
		output.stdout(fmt.Sprintf(`{"reason":"compiler-artifact","package_id":"path+file:///work/src#demo@1.0.0","features":%s}`, features))
	}
	output.stdout(`{"reason":"compiler-artifact","package_id":"registry+https://host/index#demo@0.9.0","features":["off"]}`)
	want := []results.Uncompared{{Kind: "feature", Name: "demo/off", Why: "it is off"}}
	if diff := cmp.Diff(want, uncompared(passes, output.features)); diff != "" {
		t.Error(diff)
	}
}
