package crater

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/testenv"
	"cratequake/internal/toolchain"
	"cratequake/results"
	"cratequake/sandbox"
)

// Package cargo and this one each put a failure into words, and must agree for the ids to.
func TestCausesHaveTheIDsOfOurOwnRuns(t *testing.T) {
	const release = "1.80.1"
	dir := testenv.Rust(t, release)
	engine := must(sandbox.Connect(t.Context()))
	defer func() { _ = engine.Close() }()
	runner := &cargo.Runner{
		Engine: engine, Image: must(images.Ensure(t.Context(), engine, "host", func(string) {})), Downloads: t.TempDir(), Owner: t.Name(),
	}
	const script = `fn main() {
		eprintln!("{}/c/x.c:1:10: fatal error: zip.h: No such file or directory", env!("CARGO_MANIFEST_DIR"));
		std::process::exit(1)
	}`
	for want, files := range map[results.Reason]map[string]string{
		results.ReasonBuildScript: {"build.rs": script},
		results.ReasonCargo:       nil,
		results.ReasonLinker:      {"src/main.rs": `#[link(name = "nowhere")] extern "C" {} fn main() {}`},
		// Nested this deeply, a type overflows the parser's stack.
		results.ReasonICE:  {"src/lib.rs": "pub type A = " + strings.Repeat("(", 50_000) + "u8" + strings.Repeat(",)", 50_000) + ";"},
		results.ReasonTest: {"src/lib.rs": "mod a { #[test] fn wrong() { panic!() } }"},
	} {
		t.Run(string(want), func(t *testing.T) {
			rust := cargo.Toolchain{Dir: dir, Release: release, CargoRelease: release, Host: toolchain.HostTriple()}
			if want == results.ReasonCargo {
				rust.CargoFlags = []string{"--features=absent"}
			}
			root := workshop(t, files)
			log, _ := craterRun(t, release, root, nil, append([]string{"test"}, rust.CargoFlags...)...)

			project := must(cargo.Prepare(root+"/workdir", cargo.PrepareOptions{}))
			locked, _, err := runner.Lock(t.Context(), project, cargo.LockOptions{Start: rust, End: rust, Scratch: t.TempDir()})
			check(err)
			end := must(runner.Build(t.Context(), locked, cargo.BuildOptions{
				Side: results.EndSide, Mode: cargo.Test, Dir: t.TempDir(), Limits: sandbox.Limits{Timeout: 5 * time.Minute},
			})).Build
			start, outcome := passing, buildFail
			if end.Compiled {
				outcome = testFail
			}
			for _, test := range end.Tests {
				test.Passed = true
				start.Tests = append(start.Tests, test)
			}
			native, imported := results.Compare(start, end), judged(regressed, testPass, outcome, "", log)
			if diff := cmp.Diff(causeIDs(native), causeIDs(imported)); diff != "" || imported.Reason != want || imported.Cause.Package != native.Cause.Package {
				t.Errorf("%s in %q; -native +imported:\n%s\n%.3000s", imported.Reason, imported.Cause.Package, diff, log)
			}
		})
	}
}
