package main

import (
	"slices"
	"strings"
	"testing"

	"cratequake/results"
)

func TestMaintainerLearnsWhomAChangeBreaks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.PublishLibrary("mylib", "0.0.1", fine)
	w.registry.PublishLibrary("mylib", "0.1.0", fine+"pub fn two() {}\n")
	w.registry.PublishLibrary("mylib", "0.1.1", fine+"pub fn two() {}\n")
	w.registry.PublishLibrary("hurt", "1.0.0", "pub use mylib::two;\n", `mylib = "0.1"`)
	w.registry.PublishLibrary("unhurt", "1.0.0", "pub use mylib::one;\n", `mylib = "0.1"`)
	w.registry.PublishLibrary("behind", "1.0.0", "pub use mylib::one;\n", `mylib = "0.0.1"`)
	w.registry.PublishLibrary("optional", "1.0.0", "", `mylib = { version = "0.1", optional = true }`)
	w.crate("mylib", fine+"fn unused() {}\n")

	w.want(exitRegressed, comparing("run", "x", "--crates", "dependents:mylib", "--dump", w.registry.DumpFile(),
		"--start", newRust, "--end", newRust+"+patch=mylib=./mylib")...)
	got := w.wantVerdicts("x", map[string]results.Verdict{
		"hurt@1.0.0": results.Regressed, "unhurt@1.0.0": results.Unchanged, "behind@1.0.0": results.Inconclusive, "optional@1.0.0": results.Inconclusive,
	})
	if !strings.Contains(got["behind@1.0.0"].Detail, "the patch for mylib was not used") || got["hurt@1.0.0"].Cause.Code != "E0432" {
		t.Errorf("got %+v", got)
	}

	url, _ := w.commit("mylib")
	w.check(results.Regressed, "hurt", "--end", newRust+"+patch=mylib="+url+"=main")
}

const (
	coreSource  = "pub trait Seed {\n    fn seed() -> u8 { 0 }\n}\n"
	shiftSource = "pub struct Shift;\nimpl base::Seed for Shift {}\n"
	usesBoth    = "pub fn f() -> u8 { <shift::Shift as base::Seed>::seed() }\n"
)

// family publishes base 0.6.4 and shift 0.3.0, and writes their workspace with the given versions and more code for base.
func (w *world) family(baseVersion, shiftVersion, more string) {
	w.registry.PublishLibrary("base", "0.6.3", coreSource+fine)
	w.registry.PublishLibrary("base", "0.6.4", coreSource+fine)
	w.registry.PublishLibrary("shift", "0.3.0", shiftSource, `base = "0.6"`)
	w.write(map[string]string{
		"family/Cargo.toml": "[workspace]\nmembers = ['base', 'shift', 'unreadable']\n[workspace.package]\nversion = '" + baseVersion + "'\n" +
			"[workspace.dependencies]\nbase = { path = 'base', version = '" + baseVersion + "' }\n",
		"family/base/Cargo.toml":       strings.Replace(manifest("base"), `version = "0.1.0"`, "version.workspace = true", 1),
		"family/base/src/lib.rs":       coreSource + more,
		"family/shift/Cargo.toml":      strings.Replace(manifest("shift", "base.workspace = true"), "0.1.0", shiftVersion, 1),
		"family/shift/src/lib.rs":      shiftSource,
		"family/unreadable/Cargo.toml": manifest("unreadable", `gone = { path = "../gone" }`),
	})
}

// patching runs the subjects with patches on the end side, and insists on a verdict and a part of the detail for each.
func (w *world) patching(name, patches string, want map[string]string, flags ...string) map[string]results.Result {
	w.t.Helper()
	var subjects []string
	for subject := range want {
		subjects = append(subjects, "./"+subject)
	}
	args := []string{name, "--list", w.list(subjects...), "--start", newRust, "--end", newRust + patches}
	ran := w.run(comparing("run", append(args, flags...)...)...)
	got := w.results(name)
	for subject, text := range want {
		verdict, detail, _ := strings.Cut(text, ": ")
		if result := got[subject]; string(result.Verdict) != verdict || !strings.Contains(result.Detail, detail) {
			w.t.Errorf("%s: want %s, got %s: %s\n%s", subject, text, result.Verdict, result.Detail, w.run("log", name, subject).stdout)
		}
	}
	if w.t.Failed() {
		w.t.Fatal(ran)
	}
	return got
}

func TestAPatchBringsItsSiblings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.64.0")
	w.family("0.6.4", "0.3.0", "")
	w.crate("both", usesBoth, `shift = "0.3"`, `base = "0.6"`)
	w.crate("hurt", "pub use base::one;\n", `shift = "0.3"`, `base = "0.6"`)
	w.crate("pinned", usesBoth, `shift = "0.3"`, `base = "=0.6.3"`)
	w.patching("x", "+patch=shift=./family/shift", map[string]string{
		"both": "unchanged", "hurt": "regressed",
		"pinned": "inconclusive: the patch for base was not used: pinned 0.1.0 asks for version =0.6.3, and the patch is 0.6.4",
	})
	w.patching("twice", "+patch=shift=./family/shift+patch=base=./family/base", map[string]string{"both": "unchanged"})
	w.check(results.Unchanged, "./both", "--start", "1.64.0", "--end", "1.64.0+patch=shift=./family")

	w.write(map[string]string{
		"loose/base/Cargo.toml": strings.Replace(manifest("base"), "0.1.0", "0.6.5", 1), "loose/base/src/lib.rs": coreSource,
		"loose/shift/Cargo.toml": strings.Replace(manifest("shift", `base = { path = "../base" }`), "0.1.0", "0.3.0", 1),
		"loose/shift/src/lib.rs": shiftSource,
	})
	w.patching("loose", "+patch=shift=./loose/shift", map[string]string{"both": "unchanged"})
}

func TestForcingANewMajorVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.family("0.7.0", "1.0.0-rc.1", "")
	w.registry.PublishLibrary("between", "1.0.0", "pub fn take(_: shift::Shift) {}\n", `shift = "0.3"`)
	w.crate("both", usesBoth+"pub fn g() { between::take(shift::Shift) }\n", `shift = "0.3"`, `base = "0.6"`, `between = "1"`)
	w.crate("hurt", "pub use base::one;\n", `shift = "0.3"`, `base = "0.6"`)
	const patch = "+patch=shift=./family"
	w.patching("plain", patch, map[string]string{
		"both": "inconclusive: asks for version ^0.3, and the patch is 1.0.0-rc.1; add --force-patch",
	})
	got := w.patching("forced", patch, map[string]string{
		"both": "unchanged: forced shift 1.0.0-rc.1 in place of 0.3.0, base 0.7.0 in place of 0.6.4", "hurt": "regressed: forced",
	}, "--force-patch")
	if hurt := got["hurt"]; !hurt.Confirmed || hurt.Cause.Code != "E0432" {
		t.Errorf("got %+v", got)
	}
	wantText(t, w.want(exitBadInput, "run", "forced", "--force-patch=false").stderr, "--force-patch was true")
	wantText(t, w.want(exitBadInput, comparing("check", "./both", "--force-patch")...).stderr, "needs a patch")
}

func TestEachUnusedPatchHasOneReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.Publish(map[string]string{"Cargo.toml": manifest("mylib") + "[features]\nfast = []\n", "src/lib.rs": fine})
	w.registry.PublishLibrary("log", "1.0.0", "")
	w.registry.PublishLibrary("log", "1.1.0", "")
	w.registry.PublishLibrary("strict", "1.0.0", "", `mylib = "=0.1.0"`)
	w.write(map[string]string{"mylib/Cargo.toml": strings.Replace(manifest("mylib", `log = "1.1"`), "0.1.0", "0.1.1", 1), "mylib/src/lib.rs": fine})
	w.crate("stranger", "")
	w.crate("indirect", "", `strict = "1"`)
	w.crate("feature", "", `mylib = { version = "0.1", features = ["fast"] }`)
	w.crate("optional", "", `other = { package = "mylib", version = "0.1", optional = true }`, "[features]", `extra = ["dep:other"]`)
	w.crate("windows", "", `[target.'cfg(windows)'.dependencies]`, `mylib = "0.1"`)
	w.crate("held", "", `mylib = "0.1"`, `log = "=1.0.0"`)
	w.crate("locked", "", `mylib = "0.1"`, `log = "1"`)
	w.write(map[string]string{"locked/Cargo.lock": pinning(w, "locked", "log", "1.0.0")})
	w.patching("x", "+patch=mylib=./mylib", map[string]string{
		"stranger": "inconclusive: the subject does not depend on it",
		"indirect": "inconclusive: strict 1.0.0 asks for version =0.1.0, and the patch is 0.1.1",
		"feature":  "inconclusive: asks for the feature fast, which the patch lacks",
		"optional": "inconclusive: add [features=extra]",
		"windows":  "inconclusive: only on cfg(windows)",
		"held":     "inconclusive: it needs log 1.1, and the subject cannot move from 1.0.0",
		"locked":   "unchanged",
	})
	w.patching("forced", "+patch=mylib=./mylib", map[string]string{"indirect": "unchanged: forced", "feature": "regressed"}, "--force-patch")
}

func TestAPublishedChangeIsNotBlamedOnThePatch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const deprecated = "#[deprecated]\n" + fine
	w.registry.PublishLibrary("mylib", "0.1.0", fine+"pub fn two() {}\n")
	w.write(map[string]string{"mylib/Cargo.toml": strings.Replace(manifest("mylib"), "0.1.0", "0.1.2", 1), "mylib/src/lib.rs": deprecated})
	for name, source := range map[string]string{"warned": "pub fn f() -> u32 { mylib::one() }\n", "hurt": "pub use mylib::two;\n"} {
		w.crate(name, source, `mylib = "0.1"`)
		w.write(map[string]string{name + "/Cargo.lock": pinning(w, name, "mylib", "0.1.0")})
	}
	w.patching("before", "+patch=mylib=./mylib", map[string]string{"warned": "changed"})

	// The lockfile of warned is now remembered, and that of hurt is not.
	w.registry.PublishLibrary("mylib", "0.1.1", deprecated)
	w.registry.PublishLibrary("mylib", "0.2.0", "")
	w.patching("after", "+patch=mylib=./mylib", map[string]string{"warned": "unchanged", "hurt": "failing"})
	w.check(results.Unchanged, "./hurt")
}

// The names are the hard ones: a trait's, one that every type has, and one that an iterator has too.
func TestOneRenamedMethodIsOneChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const library = "pub trait Clock { fn tick(&self); }\npub struct Bag;\nimpl Bag {\npub fn get(&self) {}\npub fn count(&self) {}\n}\n"
	w.registry.PublishLibrary("mylib", "0.1.0", library)
	w.crate("mylib", strings.NewReplacer("tick", "advance", "get", "fetch", "count", "size").Replace(library))
	const implements = "pub struct Own;\nimpl mylib::Clock for Own {\n    fn tick(&self) {}\n}\n"
	w.registry.PublishLibrary("between", "1.0.0", implements, `mylib = "0.1"`)
	want := map[string]string{"indirect": "regressed"}
	w.crate("indirect", "", `between = "1"`)
	for name, source := range map[string]string{
		"implements": implements,
		"calls":      "pub fn f(c: &dyn mylib::Clock) { c.tick() }\n",
		"gets":       "pub fn f(bag: &mylib::Bag) { bag.get() }\n",
		"gets-path":  "pub fn f() { mylib::Bag::get(&mylib::Bag) }\n",
		"counts":     "pub fn f(bag: mylib::Bag) { bag.count() }\n",
		"counts-ref": "pub fn f(bag: &mylib::Bag) {\n    bag.count();\n}\n",
	} {
		w.crate(name, source, `mylib = "0.1"`)
		want[name] = "regressed"
	}
	w.patching("x", "+patch=mylib=./mylib", want)
	changes := w.causes("x", "--by", "change")
	for method, subjects := range map[string]int{"`tick`": 3, "`get`": 2, "`count`": 2} {
		isIt := func(change results.Group) bool {
			return strings.Contains(change.Title, method) && change.Count == subjects
		}
		if len(changes) != 3 || !slices.ContainsFunc(changes, isIt) {
			t.Fatalf("want one change for %s, got %s", method, w.run("causes", "x", "--by", "change"))
		}
	}
}
