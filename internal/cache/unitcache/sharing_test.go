package unitcache

import (
	"testing"

	"cratequake/cargo"
	"cratequake/internal/testenv"
)

// The subject's test calls the objects, so a wrong one fails it.
func TestCIsSharedBetweenToolchainsOnlyForTheSameText(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "1.95.0")
	f.Publish(crate("native", "", `extern "C" { pub fn fixed() -> i32; pub fn minor() -> i32; pub fn embedded() -> i32; }`, "build.rs", `
		use std::{env::var, fs, process::Command};
		fn main() {
			let out = var("OUT_DIR").unwrap();
			let version = String::from_utf8(Command::new(var("RUSTC").unwrap()).arg("-V").output().unwrap().stdout).unwrap();
			fs::write(format!("{out}/fixed.h"), "#define N 7").unwrap();
			fs::write(format!("{out}/minor.h"), format!("#define N {}", &version[8..10])).unwrap();
			fs::write(format!("{out}/digits"), &version[8..10]).unwrap();
			let steps = format!("for f in fixed minor embedded; do cc -Wall -g -fPIC -I {out} -DDIGITS='\"{out}/digits\"' -o {out}/$f.o -c $f.c || exit; done
				! cc -o {out}/broken.o -c broken.c 2>{out}/said && grep -q 'broken.c:1' {out}/said && ar rcs {out}/libnative.a {out}/*.o");
			assert!(Command::new("sh").args(["-c", &steps]).status().unwrap().success());
			println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=static=native");
		}`,
		"fixed.c", "#include <fixed.h>\nint fixed(void) { int unused; return N; }", "minor.c", "#include <minor.h>\nint minor(void) { return N; }",
		"embedded.c", `asm(".data\ndigits: .incbin \"" DIGITS "\"\n.text"); extern char digits[] __attribute__((visibility("hidden")));
			int embedded(void) { return 10 * (digits[0] - '0') + digits[1] - '0'; }`,
		"broken.c", "int broken(void) { return }"))
	for _, c := range []struct {
		folder, minor    string
		compiled, reused int
	}{{"1.95.0", "95", 2, 0}, {"1.96.0-cross", "96", 1, 1}} {
		release := "1." + c.minor + ".0"
		f.toolchain.Dir, f.toolchain.Release, f.toolchain.CargoRelease = testenv.Rust(t, c.folder), release, release
		test := "#[test] fn works() { unsafe { assert_eq!((native::fixed(), native::minor(), native::embedded()), (7, " + c.minor + ", " + c.minor + ")) } }"
		b := f.build(f.lock(crate("subject", needs("native")+"[lib]\ndoctest = false", test)), cargo.Test, f.store)
		f.wantPass(b, "subject")
		if b.stats.CompiledC != c.compiled || b.stats.ReusedC != c.reused || len(b.Tests) == 0 {
			t.Errorf("%s: %+v, with %d tests", release, b.stats, len(b.Tests))
		}
	}
}

func TestWhatEvictionRerunAndGatesCompileAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "1.95.0")
	subject := f.lock(f.publishStack())
	f.wantCounts(f.build(subject, cargo.Check, f.store), stackUnits, 0, 0)
	// Whatever is evicted, only that is made again.
	for stored := range f.store.Entries() {
		if stored.Tag() == Tag(f.toolchain.Dir, "twice 1.0.0") {
			must(f.store.Evict(stored))(t)
		}
	}
	f.wantCounts(f.build(subject, cargo.Check, f.store), 1, stackUnits-1, 0)
	f.rerun = true
	// Both scripts run, and top is compiled for its macro.
	f.wantCounts(f.build(subject, cargo.Check, f.store), 3, stackUnits-3, 0)
	f.rerun, f.env = false, []string{"RUSTC_BOOTSTRAP=subject"}
	f.wantCounts(f.build(subject, cargo.Check, f.store), 0, stackUnits, 0)
	f.env = []string{"RUSTC_BOOTSTRAP=subject,twice"}
	f.wantCounts(f.build(subject, cargo.Check, f.store), 2, stackUnits-2, 0)
}
