package unitcache

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/testenv"
	"cratequake/results"
	"cratequake/sandbox"
)

const macroManifest = "[lib]\nproc-macro = true\n"

// publishStack adds packages that make stackUnits units in all, one of each kind, and returns a subject that uses them.
func (f *fixture) publishStack() map[string]string {
	f.Publish(crate("native", `links = "native"`, `extern "C" { pub fn seven() -> i32; }`, "build.rs", `
		use std::{env, fs, process::Command};
		fn main() {
			let out = env::var("OUT_DIR").unwrap();
			fs::create_dir_all(format!("{out}/include")).unwrap();
			fs::copy("seven.c", format!("{out}/include/seven.c")).unwrap();
			let steps = "ln -s include/seven.c s.c && touch -d 2020-01-01 s.c && cc -fPIC -c s.c && ar rcs libseven.a s.o";
			assert!(Command::new("sh").args(["-c", steps]).current_dir(&out).status().unwrap().success());
			println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=static=seven\ncargo:include={out}/include");
			println!("cargo:rerun-if-env-changed=RUSTC_WRAPPER\ncargo:rerun-if-env-changed=RUSTDOC");
		}`, "seven.c", "int seven(void) { return 7; }"))
	f.Publish(crate("twice", macroManifest, `use proc_macro::TokenStream;
		#[proc_macro] pub fn twice(t: TokenStream) -> TokenStream { format!("2 * {t}").parse().unwrap() }`))
	f.Publish(crate("top", needs("native", "twice"), `include!(concat!(env!("OUT_DIR"), "/made.rs"));
		#[deprecated] pub fn answer() -> i32 { twice::twice!(SIZE) + unsafe { native::seven() } }`, "build.rs", `
		use std::{env::var, fs};
		fn main() {
			let size = fs::read(var("DEP_NATIVE_INCLUDE").unwrap() + "/seven.c").unwrap().len();
			fs::write(var("OUT_DIR").unwrap() + "/made.rs", format!("const SIZE: i32 = {size};")).unwrap();
		}`))
	return crate("subject", needs("top"), "pub fn get() -> i32 { return top::answer(); }\n#[test] fn works() { assert_eq!(get(), 65); }")
}

const stackUnits = 7

func TestSameAnswerInEveryMode(t *testing.T) {
	f := newFixture(t, "1.95.0")
	subject := f.lock(f.publishStack())
	for _, mode := range []cargo.Mode{cargo.Check, cargo.Test, cargo.Clippy, cargo.Doc, cargo.Fix} {
		plain, stored := f.build(subject, mode, nil), f.build(subject, mode, f.store)
		f.wantSame(plain, stored)
		if mode == cargo.Doc {
			f.wantPass(stored)
		} else {
			f.wantPass(stored, "subject")
		}
		if len(stored.stats.Compiled)+stored.stats.Reused != stackUnits || mode == cargo.Fix && stored.stats.Reused != stackUnits {
			t.Errorf("%s: %+v", mode, stored.stats)
		}
		if mode == cargo.Test {
			// Neither the count of jobs nor the subject's name and folder is part of a key.
			f.limits.CPUs = 1
			other := f.lock(map[string]string{
				"inner/Cargo.toml": crate("other", needs("top"), "")["Cargo.toml"],
				"inner/src/lib.rs": "#[test] fn works() { assert_eq!(top::answer(), 65); }",
			})
			warm := f.build(other, mode, f.store)
			f.wantPass(warm, "other")
			f.wantCounts(warm, 0, stackUnits, 0)
			f.limits.CPUs = 2
		}
	}
}

func TestConcurrentBuildsCompileOnceAndMendDamage(t *testing.T) {
	f := newFixture(t, "1.75.0")
	if err := f.store.Check(t.Context(), f.runner.Engine, f.runner.Image, f.runner.Owner); err != nil {
		t.Fatal(err)
	}
	subject := f.lock(f.publishStack())
	builds := make([]built, 3)
	var group sync.WaitGroup
	for i := range builds {
		group.Go(func() { builds[i] = f.build(subject, cargo.Build, f.store) })
	}
	group.Wait()
	var total built
	for _, b := range builds {
		f.wantPass(b, "subject")
		total.stats.Compiled, total.stats.Reused = append(total.stats.Compiled, b.stats.Compiled...), total.stats.Reused+b.stats.Reused
	}
	f.wantCounts(total, stackUnits, 2*stackUnits, 0)

	for e := range f.store.Entries() {
		content := must(os.ReadFile(e.Path))(t)
		content[len(content)/2] ^= 1
		if err := os.WriteFile(e.Path, content, 0); err != nil {
			t.Fatal(err)
		}
	}
	mending := f.build(subject, cargo.Build, f.store)
	f.wantSame(builds[0], mending)
	f.wantCounts(mending, stackUnits, 0, 0)
	f.wantCounts(f.build(subject, cargo.Build, f.store), 0, stackUnits, 0)
}

func TestKnownFailureIsReplayed(t *testing.T) {
	f := newFixture(t, "1.79.0")
	// The macro shows in the log each time that rustc really runs on the package.
	f.Publish(crate("noisy", macroManifest, `use proc_macro::TokenStream;
		#[proc_macro] pub fn stamp(_: TokenStream) -> TokenStream {
			format!("compile_error!(\"at {:?}\");", std::time::SystemTime::now()).parse().unwrap()
		}`))
	f.Publish(crate("stamped", needs("noisy"), "noisy::stamp!();"))
	f.Publish(crate("wrong", "", `pub fn f() -> u8 { "text" }`))
	f.Publish(crate("bad-script", "", "", "build.rs", "fn main() { eprintln!(\"error: no libfoo\"); std::process::exit(1) }"))
	subject := f.lock(crate("subject", needs("wrong", "bad-script"), ""))
	plain, first, second := f.build(subject, cargo.Check, nil), f.build(subject, cargo.Check, f.store), f.build(subject, cargo.Check, f.store)
	if len(plain.Diagnostics) == 0 || plain.Diagnostics[0].Message.Code != "E0308" || len(plain.Failures) != 1 {
		t.Fatalf("the plain build gave %+v", plain.Build)
	}
	f.wantSame(plain, first)
	f.wantSame(plain, second)
	f.wantCounts(second, 0, 1, 1)
	f.wantLeftPlain(second, "bad-script: it ended with status 1")

	subject = f.lock(crate("subject", needs("stamped"), ""))
	first, second = f.build(subject, cargo.Check, f.store), f.build(subject, cargo.Check, f.store)
	if f.wantSame(first, second); !strings.Contains(second.log, "error: at SystemTime") {
		t.Error(second.log)
	}
}

func TestNothingIsStoredAfterAMemoryKill(t *testing.T) {
	f := newFixture(t, "1.79.0")
	// The script survives its child, as one whose probe of the compiler was killed would.
	f.Publish(crate("hungry", "", `#[cfg(not(fed))] compile_error!("starved");`, "build.rs", `
		fn main() {
			if std::env::args().len() > 1 {
				std::hint::black_box(vec![1u8; 400 << 20]);
			} else if std::process::Command::new(std::env::current_exe().unwrap()).arg("eat").status().unwrap().success() {
				println!("cargo:rustc-cfg=fed");
			}
		}`))
	subject := f.lock(crate("subject", needs("hungry"), ""))
	f.limits.Memory = 300 << 20
	starved := f.build(subject, cargo.Check, f.store)
	if starved.Limit != results.ReasonOOM {
		t.Errorf("the limit is %q\n%s", starved.Limit, starved.log)
	}
	f.wantLeftPlain(starved, "hungry: the build hit its limit")
	f.limits.Memory = 1 << 30
	fed := f.build(subject, cargo.Check, f.store)
	f.wantPass(fed, "subject")
	f.wantCounts(fed, 2, 1, 0)
}

func TestNothingIsStoredAfterARefusedFork(t *testing.T) {
	f := newFixture(t, "1.79.0")
	f.Publish(crate("crowd", "", `#[cfg(not(fed))] compile_error!("starved");`, "build.rs", `
		fn main() {
			if (0..150).all(|_| std::thread::Builder::new().spawn(|| loop { std::thread::park() }).is_ok()) {
				println!("cargo:rustc-cfg=fed");
			}
		}`))
	subject := f.lock(crate("subject", needs("crowd"), ""))
	f.limits.Processes = 100
	if starved := f.build(subject, cargo.Check, f.store); starved.Limit != results.ReasonSandbox {
		t.Errorf("the limit is %q\n%s", starved.Limit, starved.log)
	}
	f.limits.Processes = 512
	fed := f.build(subject, cargo.Check, f.store)
	f.wantPass(fed, "subject")
	f.wantCounts(fed, 2, 1, 0)
}

func TestWhatDependsOnAFolderIsNotShared(t *testing.T) {
	f := newFixture(t, "1.79.0")
	f.Publish(crate("base", "", "pub const N: u8 = 1;"))
	f.Publish(crate("middle", needs("base"), "pub const N: u8 = base::N;"))
	for _, n := range []string{"2", "3"} {
		b := f.build(f.lock(crate("subject", needs("middle")+"[patch.crates-io]\nbase = { path = \"base\" }",
			"const _: () = assert!(middle::N == "+n+");",
			"base/Cargo.toml", crate("base", "", "")["Cargo.toml"], "base/src/lib.rs", "pub const N: u8 = "+n+";")), cargo.Check, f.store)
		f.wantPass(b, "base", "middle", "subject")
		f.wantCounts(b, 0, 0, 0)
	}
}

func TestSubjectsVariablesArePartOfTheKey(t *testing.T) {
	f := newFixture(t, "1.79.0")
	f.Publish(crate("sized", "", `pub const N: usize = env!("WORD").len();`))
	var keys []string
	for word, size := range map[string]string{"one": "3", "three": "5"} {
		b := f.build(f.lock(crate("subject", needs("sized"), "const _: () = assert!(sized::N == "+size+");",
			".cargo/config.toml", "[env]\nWORD = \""+word+"\"")), cargo.Check, f.store)
		f.wantPass(b, "subject")
		keys = append(keys, b.stats.Compiled...)
	}
	if len(slices.Compact(keys)) != 2 {
		t.Errorf("the keys are %v", keys)
	}
}

func TestGitDependencyIsKeyedByItsCommit(t *testing.T) {
	f := newFixture(t, "1.79.0")
	repository := t.TempDir()
	f.runner.Registries.FetchPaths = append(f.runner.Registries.FetchPaths, repository)
	for _, n := range []string{"1", "2"} {
		testenv.WriteFiles(t, repository, crate("hosted", "", "pub const N: u8 = "+n+";"))
		commit := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && g="git -c safe.directory=$PWD -c user.name=a -c user.email=a@b" && $g add . && $g commit -qm n`)
		commit.Dir, commit.Env = repository, []string{"PATH=" + os.Getenv("PATH"), "GIT_DIR=.git"}
		if out, err := commit.CombinedOutput(); err != nil || sandbox.Grant(repository) != nil {
			t.Fatalf("%v: %s", err, out)
		}
		subject := f.lock(crate("subject", "[dependencies]\nhosted = { git = \"file://"+repository+"\" }", "const _: () = assert!(hosted::N == "+n+");"))
		b := f.build(subject, cargo.Check, f.store)
		f.wantPass(b, "subject")
		f.wantCounts(b, 1, 0, 0)
		if n == "2" {
			f.wantCounts(f.build(subject, cargo.Check, f.store), 0, 1, 0)
		}
	}
}

func TestNewerBuildLayout(t *testing.T) {
	f := newFixture(t, "1.95.0")
	f.env = []string{"RUSTC_BOOTSTRAP=1", "CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true"}
	files := f.publishStack()
	files["build.rs"] = `fn main() { assert!(std::env::var("OUT_DIR").unwrap().contains("/build/subject/")); }`
	subject := f.lock(files)
	f.wantCounts(f.build(subject, cargo.Build, f.store), stackUnits, 0, 0)
	warm := f.build(subject, cargo.Build, f.store)
	f.wantPass(warm, "subject")
	f.wantCounts(warm, 0, stackUnits, 0)
}
