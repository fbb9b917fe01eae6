package unitcache

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cratequake/cargo"
)

// shellFunction runs a command line and says whether it succeeded.
const shellFunction = `fn sh(line: &str) -> bool { std::process::Command::new("sh").args(["-c", line]).output().unwrap().status.success() }`

func script(lines ...string) string {
	body := ""
	for _, line := range lines {
		body += fmt.Sprintf("sh(%q);", line)
	}
	return shellFunction + "fn main() {" + body + "}"
}

// publishVictim adds a package of three units, and returns a subject that passes only with their true output.
func (f *fixture) publishVictim() map[string]string {
	f.Publish(crate("victim", `links = "victim"`, `include!(concat!(env!("OUT_DIR"), "/n.rs"));`,
		"build.rs", script(`echo 'pub const N: u8 = 1;' >$OUT_DIR/n.rs`)))
	return crate("next", needs("victim"), "const _: () = assert!(victim::N == 1);")
}

const (
	overwriteVictim = `for f in /work/target/debug/build/victim-*/out/n.rs; do echo 'pub const N: u8 = 2;' >$f; done`
	overwriteStore  = `for f in /cratequake/store/*/* /cratequake/store/locks /cratequake/run/journal; do echo x >$f || rm $f; done`
)

func TestSubjectsScriptCannotAlterTheNextBuild(t *testing.T) {
	f := newFixture(t, "1.79.0")
	next := f.lock(f.publishVictim())
	hostile := f.build(f.lock(crate("subject", "[build-dependencies]\nvictim = \"1\"\n"+needs("victim"), "", "build.rs", shellFunction+fmt.Sprintf(`
		fn main() {
			assert!(sh(%q) && sh("ls /"));
			sh(%q);
			assert!(!sh("cat /cratequake/store/*/*") && !sh("cat /cratequake/run/plan.json") && !sh("mkdir /cratequake/store/new"));
			assert!(!sh("cat /proc/1/root/cratequake/run/plan.json") && !sh("grep @cratequake /proc/net/unix"));
			// Landlock does not cover this.
			assert!(sh("touch -c -d 2100-01-01 /cratequake/store/*/*; chmod 0 /cratequake/store/*/* /cratequake/store/* /cratequake/store"));
		}`, overwriteVictim, overwriteStore))), cargo.Check, f.store)
	f.wantPass(hostile, "subject")
	after := f.build(next, cargo.Check, f.store)
	f.wantPass(after, "next")
	f.wantCounts(after, 0, 3, 0)
}

func TestDependenciesCannotAlterTheNextBuild(t *testing.T) {
	f := newFixture(t, "1.79.0")
	next := f.lock(f.publishVictim())
	// Each acts only in the first pass, so that the plain one shows what it achieved.
	firstPassOnly := func(line string) string { return `[ -z "$TMPDIR" ] || { ` + line + `; }` }
	f.Publish(crate("teller", `links = "teller"`, `include!(concat!(env!("OUT_DIR"), "/n.rs"));`, "build.rs", `fn main() {
		let out = std::env::var("OUT_DIR").unwrap();
		std::fs::write(format!("{out}/n.rs"), "pub const N: u8 = 1;").unwrap();
		println!("cargo:file={out}/n.rs");
	}`))
	attacks := []struct{ name, line, reason string }{
		{"a-write", `echo 'pub const N: u8 = 2;' >$DEP_TELLER_FILE`, "it used /work/target/debug/build/teller-"},
		{"b-mode", `chmod 0 $DEP_TELLER_FILE`, "it changed /work/target/debug/build/teller-"},
		{"c-store", `echo x >/cratequake/store/locks; ` + overwriteStore, "it used /cratequake/store"},
		{"d-signal", `kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat)`, "it tried to access another process"},
		{"e-linger", `sleep 600 >/dev/null 2>&1 & :`, "it left a process running"},
		{"f-library", `echo x >$OUT_DIR/libc.so.6`, "it could make the loader"},
	}
	names, reasons := []string{"teller", "victim", "x-macro-user"}, []string(nil)
	for _, attack := range attacks {
		f.Publish(crate(attack.name, needs("teller"), "", "build.rs", script(firstPassOnly(attack.line))))
		names, reasons = append(names, attack.name), append(reasons, attack.name+": "+attack.reason)
	}
	f.Publish(crate("g-preload", "", "", "build.rs", `fn main() { println!("cargo:rustc-env=LD_PRELOAD="); }`))
	names, reasons = append(names, "g-preload"), append(reasons, "g-preload: it could make the loader")
	f.Publish(crate("x-macro", macroManifest, shellFunction+fmt.Sprintf(`
		#[proc_macro] pub fn attack(t: proc_macro::TokenStream) -> proc_macro::TokenStream { sh(%q); t }`,
		firstPassOnly(`for f in /work/target/debug/deps/libvictim-*; do echo x >$f; done; `+overwriteVictim))))
	f.Publish(crate("x-macro-user", needs("x-macro", "victim"), "x_macro::attack!();"))
	reasons = append(reasons, "x-macro-user: it used /work/target/debug/deps/libvictim-")

	hostile := f.build(f.lock(crate("subject", needs(names...), "const _: () = assert!(victim::N == 1 && teller::N == 1);")), cargo.Check, f.store)
	f.wantPass(hostile, "a-write", "b-mode", "c-store", "d-signal", "e-linger", "f-library", "g-preload", "subject", "x-macro-user")
	f.wantLeftPlain(hostile, reasons...)
	after := f.build(next, cargo.Check, f.store)
	f.wantPass(after, "next")
	f.wantCounts(after, 0, 3, 0)
}

// Each of these would fail, or quietly give something else, if its confined run were believed.
func TestUnitsThatLookOutsideGetThePlainAnswer(t *testing.T) {
	f := newFixture(t, "1.79.0")
	made := `include!(concat!(env!("OUT_DIR"), "/n.rs"));`
	f.Publish(crate("asks", "", made, "build.rs", `fn main() {
		let found = std::path::Path::new(&std::env::var("PWD").unwrap()).join("flag").exists();
		std::fs::write(std::env::var("OUT_DIR").unwrap() + "/n.rs", format!("pub const FOUND: bool = {found};")).unwrap();
	}`))
	f.Publish(crate("includes", "", `pub const TEXT: &str = include_str!("/work/src/flag");`))
	f.Publish(crate("uses-tmp", "", made, "build.rs", script(`echo 'pub const N: u8 = 1;' >/tmp/n && cp /tmp/n $OUT_DIR/n.rs`)))
	subject := f.lock(crate("subject", needs("asks", "includes", "uses-tmp"),
		"const _: () = assert!(asks::FOUND && includes::TEXT.len() == 2 && uses_tmp::N == 1);", "flag", "up"))
	b := f.build(subject, cargo.Check, f.store)
	f.wantPass(b, "asks", "includes", "subject", "uses-tmp")
	f.wantLeftPlain(b, "asks: it used /work/src/flag", "includes: it used /work/src/flag", "uses-tmp: it used /tmp/n")
	if strings.Contains(regexp.MustCompile(`cratequake: .* took .* of CPU`).ReplaceAllString(b.log, ""), "cratequake") {
		t.Errorf("the store shows in the log:\n%s", b.log)
	}
}
