package reduce

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/testenv"
)

const plainManifest = "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"

func crate(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"Cargo.toml": plainManifest})
	testenv.WriteFiles(t, dir, files)
	return dir
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// holding is an oracle that wants each text in some file, and fails the test if it is asked about a state twice.
func holding(t *testing.T, texts ...string) Oracle {
	t.Helper()
	var seen []map[string]string
	return func(_ context.Context, dir string) (bool, error) {
		files, all := contents(t, dir), ""
		for _, earlier := range seen {
			if cmp.Equal(earlier, files) {
				t.Errorf("asked twice about %q", files)
			}
		}
		seen = append(seen, files)
		for _, text := range files {
			all += text
		}
		for _, text := range texts {
			if !strings.Contains(all, text) {
				return false, nil
			}
		}
		return true, nil
	}
}

func TestRealRegression(t *testing.T) {
	start, end := testenv.Rust(t, "1.75.0"), testenv.Rust(t, "1.76.0")
	dir := crate(t, map[string]string{
		"README.md": "A crate.\n",
		"src/lib.rs": `//! Shapes.
#![deny(missing_docs)]
mod extra;
mod loan;
/// Lends.
pub trait Lend: Sized {
    /// Unrelated.
    fn count(&self) -> usize { extra::SIZE }
    /// The one.
    fn lend() -> Option<Self>;
}
`,
		"src/extra/mod.rs": "pub const SIZE: usize = r#\"}\"#.len();\npub enum Side { Left, Right(u8) }\n",
		"src/loan.rs": `use crate::{extra::Side, Lend};

pub struct Loan<'a, T> {
    side: Side,
    value: &'a T,
}

impl<'a, T> Lend for Loan<'a, T> {
    fn count(&self) -> usize { 1 }

    fn lend() -> Option<Loan<'static, T>> {
        let reason = "not yet";
        panic!("{reason}")
    }
}
`,
	})
	out := filepath.Join(t.TempDir(), "out")
	rustc := func(ctx context.Context, toolchain string) (string, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(toolchain, "bin", "rustc"),
			"--edition=2021", "--crate-type=lib", "--emit=metadata", "--cap-lints=allow", "-o", out, "src/lib.rs")
		cmd.Dir = dir
		text, err := cmd.CombinedOutput()
		return string(text), err
	}
	stats, err := Shrink(t.Context(), dir, func(ctx context.Context, _ string) (bool, error) {
		if text, _ := rustc(ctx, end); !strings.Contains(text, "error[E0310]") {
			return false, nil
		}
		_, err := rustc(ctx, start)
		return err == nil, nil
	}, Options{Focus: []Location{{"src/loan.rs", 11}}})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"Cargo.toml": plainManifest, "src/lib.rs": `pub struct Loan<'a, T> {
    value: &'a T,
}

impl<'a, T> Lend for Loan<'a, T> {
    fn lend() -> Option<Loan<'static, T>> { loop {} }
}

pub trait Lend: Sized {
    fn lend() -> Option<Self>;
}
`}
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Error(diff)
	}
	if !stats.Finished || stats.LinesBefore != 28 || stats.LinesAfter != 11 || stats.Attempts > 40 {
		t.Errorf("got %+v", stats)
	}
}

func TestWorkspaceStaysValidForCargo(t *testing.T) {
	toolchain := testenv.Rust(t, "1.79.0")
	member := func(name string) string { return strings.Replace(plainManifest, `"a"`, `"`+name+`"`, 1) }
	dir := crate(t, map[string]string{
		"Cargo.toml": "[workspace]\nresolver = \"2\"\nmembers = [\n  \"a\",\n  \"tool\", # unrelated\n  \"libs/*\",\n]\n\n" +
			"[workspace.dependencies]\nspare = { path = \"libs/spare\" }\n",
		"a/Cargo.toml": plainManifest + "description = \"\"\"\n[not]\na table\"\"\"\n\n[features]\ndefault = [\"spare/x\"]\n\n" +
			"[dependencies]\nspare.workspace = true\n\n[dependencies.base]\npath = \"../libs/base\"\n\n[[example]]\nname = \"demo\"\n",
		"a/src/lib.rs":          "pub fn f() -> u8 {\n    spare::g();\n    base::NAME\n}\n",
		"a/examples/demo.rs":    "fn main() {}\n",
		"tool/Cargo.toml":       member("tool"),
		"tool/src/main.rs":      "fn main() {}\n",
		"libs/base/Cargo.toml":  member("base"),
		"libs/base/src/lib.rs":  "pub const NAME: &str = \"\";\npub struct Other;\n",
		"libs/spare/Cargo.toml": member("spare") + "[features]\nx = []\n",
		"libs/spare/src/lib.rs": "pub fn g() {}\n",
	})
	home, wanted := t.TempDir(), holding(t, "base::NAME", "const NAME", "[dependencies.base]", "fn f()")
	_, err := Shrink(t.Context(), dir, func(ctx context.Context, dir string) (bool, error) {
		if ok, _ := wanted(ctx, dir); !ok {
			return false, nil
		}
		cmd := exec.CommandContext(ctx, filepath.Join(toolchain, "bin", "cargo"), "metadata", "--offline", "--format-version=1")
		cmd.Dir, cmd.Env = dir, []string{"CARGO_HOME=" + home, "RUSTC=" + filepath.Join(toolchain, "bin", "rustc")}
		return cmd.Run() == nil, os.RemoveAll(filepath.Join(dir, "Cargo.lock"))
	}, Options{Focus: []Location{{"a/src/lib.rs", 3}}})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"Cargo.toml":           "[workspace]\nresolver = \"2\"\nmembers = [\n  \"a\",\n  \"libs/*\",\n]\n",
		"a/Cargo.toml":         plainManifest + "\n[dependencies.base]\npath = \"../libs/base\"\n",
		"a/src/lib.rs":         "pub fn f() -> u8 {\n    base::NAME\n}\n",
		"libs/base/Cargo.toml": member("base"),
		"libs/base/src/lib.rs": "pub const NAME: &str = \"\";\n",
	}
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestSyntax(t *testing.T) {
	for name, c := range map[string]struct {
		source string
		needs  []string
		want   string
	}{
		"use list":  {"use a::{b, c::{d, keep}, e};", []string{"keep"}, "use a::{c::{keep},};"},
		"fields":    {"struct S { a: M<u8, u8>, keep: u8, c: u8 }", []string{"keep"}, "struct S { keep: u8, }"},
		"variants":  {"enum E { A = 1 << 2, Keep(u8, i8), C }", []string{"Keep"}, "enum E { Keep(u8, i8), }"},
		"derive":    {"#[repr(C)]\n#[derive(A, Keep, B)]\nstruct S;", []string{"Keep"}, "#[derive(Keep,)]\nstruct S;"},
		"arms":      {"fn f() { a(); match x { 1 => {} 2 => keep(), _ => b() } c(); }", []string{"keep"}, "fn f() { match x { 2 => keep(), } }"},
		"closure":   {"fn f() { if a {} else {} g(|| { b(); keep(); }); }", []string{"keep"}, "fn f() { g(|| { keep(); }); }"},
		"macro":     {"macro_rules! m { (a) => {}; (b) => { fn x() {} fn keep() {} }; }", []string{"keep"}, "macro_rules! m { (b) => { fn keep() {} }; }"},
		"where":     {"fn keep<T>() where T: A {}", []string{"keep"}, "fn keep<T>() {}"},
		"foreign":   {"extern \"C\" { fn a(); fn keep(); }", []string{"keep"}, "extern \"C\" { fn keep(); }"},
		"const arg": {"impl A<{ 1 }> { fn a() {} fn keep() {} }", []string{"keep"}, "impl A<{ 1 }> { fn keep() {} }"},
		"comment":   {"pub/* a /* b */ */fn keep() {} // c", []string{"keep"}, "pub fn keep() {}"},
		"literal":   {"mod m {\n    const S: &str = \"keep\n\n\n    b\";\n}", []string{"keep"}, "const S: &str = \"keep\n\n\n    b\";"},
	} {
		dir := crate(t, map[string]string{"src/lib.rs": c.source + "\n"})
		if _, err := Shrink(t.Context(), dir, holding(t, c.needs...), Options{}); err != nil {
			t.Fatal(err)
		}
		if got := contents(t, dir)["src/lib.rs"]; got != c.want+"\n" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCodeThatRunsNeverLoops(t *testing.T) {
	const source = "fn keep() -> u8 { 1 + 2 + 3 + 4 }\n"
	for name, c := range map[string]struct {
		files map[string]string
		runs  bool
	}{
		"build script": {files: map[string]string{"build.rs": source}},
		"macro":        {files: map[string]string{"src/lib.rs": source, "Cargo.toml": plainManifest + "[lib]\nproc-macro = true\n"}},
		"constant":     {files: map[string]string{"src/lib.rs": "const " + source}},
		"tests":        {files: map[string]string{"src/lib.rs": source}, runs: true},
	} {
		dir := crate(t, c.files)
		_, err := Shrink(t.Context(), dir, func(ctx context.Context, dir string) (bool, error) {
			if loops, _ := holding(t, "loop")(ctx, dir); loops {
				t.Errorf("%s: a candidate loops", name)
			}
			return holding(t, "keep")(ctx, dir)
		}, Options{RunsCode: c.runs})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryStopLeavesTheBestState(t *testing.T) {
	broken := errors.New("the engine is gone")
	for stopAt := 1; stopAt <= 8; stopAt++ {
		for _, want := range []error{broken, context.Canceled} {
			dir := crate(t, map[string]string{
				"src/lib.rs": "// a\nmod m;\nfn a() { b(); }\n", "src/m.rs": "fn keep() { c(); d(); }\n", "data/x.txt": "needed",
			})
			ctx, cancel := context.WithCancel(t.Context())
			best, calls, oracle := contents(t, dir), 0, holding(t, "keep", "d()", "needed")
			stats, err := Shrink(ctx, dir, func(ctx context.Context, dir string) (bool, error) {
				if calls++; calls == stopAt {
					if errors.Is(want, context.Canceled) {
						cancel()
					}
					return false, broken
				}
				ok, err := oracle(ctx, dir)
				if ok {
					best = contents(t, dir)
				}
				return ok, err
			}, Options{})
			cancel()
			if !errors.Is(err, want) || stats.Finished || stats.Attempts != stopAt {
				t.Errorf("stop at %d: got %+v, %v; want %v", stopAt, stats, err, want)
			}
			if diff := cmp.Diff(best, contents(t, dir)); diff != "" {
				t.Errorf("stop at %d: %s", stopAt, diff)
			}
		}
	}
}

func TestSpentBudgetIsNoError(t *testing.T) {
	dir := crate(t, map[string]string{"src/lib.rs": "fn a() {}\n"})
	before := contents(t, dir)
	stats, err := Shrink(t.Context(), dir, func(ctx context.Context, _ string) (bool, error) {
		<-ctx.Done()
		return false, nil
	}, Options{Budget: time.Millisecond})
	if err != nil || stats.Finished || !cmp.Equal(before, contents(t, dir)) {
		t.Errorf("got %+v, %v", stats, err)
	}
}

func TestHangingCandidateIsRejected(t *testing.T) {
	calls := 0
	ask := impatient(t.Context(), "", func(ctx context.Context, _ string) (bool, error) {
		if calls++; calls == 2 {
			<-ctx.Done()
			return false, ctx.Err()
		}
		return true, nil
	}, time.Millisecond)
	for i, want := range []bool{true, false, true} {
		if got, err := ask(); got != want || err != nil {
			t.Errorf("question %d: got %v, %v", i, got, err)
		}
	}
}

func TestBadInput(t *testing.T) {
	dir := crate(t, map[string]string{"src/lib.rs": "fn a() {}\n"})
	if _, err := Shrink(t.Context(), dir, holding(t, "absent"), Options{}); !errors.Is(err, ErrNotInteresting) {
		t.Errorf("got %v", err)
	}
	if _, err := Shrink(t.Context(), dir, holding(t), Options{ManifestPath: "../Cargo.toml"}); !fault.IsInput(err) {
		t.Errorf("got %v", err)
	}
}

func TestLinksOutOfTheFolderAreNeverFollowed(t *testing.T) {
	outside := crate(t, map[string]string{"m.rs": "// outside\nfn m() {}\n"})
	before := contents(t, outside)
	dir := crate(t, map[string]string{"src/lib.rs": "mod m;\nfn keep() {}\n"})
	link := filepath.Join(dir, "src", "m.rs")
	if err := errors.Join(os.Symlink(filepath.Join(outside, "m.rs"), link), os.Symlink(outside, filepath.Join(dir, "vendor"))); err != nil {
		t.Fatal(err)
	}
	oracle := holding(t, "keep")
	_, err := Shrink(t.Context(), dir, func(ctx context.Context, dir string) (bool, error) {
		if _, err := os.Lstat(link); err == nil {
			t.Error("the oracle can follow the link")
		}
		return oracle(ctx, dir)
	}, Options{Focus: []Location{{"../m.rs", 1}, {"src/lib.rs", 99}}})
	if err != nil || !cmp.Equal(before, contents(t, outside)) {
		t.Errorf("got %v, and outside %q", err, contents(t, outside))
	}
}
