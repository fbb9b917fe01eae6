package report_test

import (
	"slices"
	"strings"

	"cratequake/internal/report"
)

func readALint(b tab) {
	b.open(rollupRun(b.T).fileURL() + "#/warnings")
	b.expect("breaks 1 subject")
	if got := strings.Fields(b.texts("tbody tr")[0]); !slices.Equal(got, strings.Fields("unexpected_cfgs breaks 1 subject +6 2")) {
		b.Errorf("the first lint is %q", got)
	}
	b.click("unexpected_cfgs")
	b.expect("6 added in 2 subjects", "error: unexpected `cfg` condition name", "+5", "+1")

	// This lint comes after 350 other warnings.
	b.click("Warnings")
	b.expect("noise")
	b.click(longLint)
	b.expect("Example", "warning: hiding a lifetime", "+1")
	b.click("flooded")
	b.expect("Timeline", "warning: hiding a lifetime")
	b.lacks("warning: odd", "leaves out")
	b.click("Show all")
	b.expect("warning: odd", "Reworded")
	if got := b.texts(".message .label"); !slices.Equal(got, []string{"START", "END"}) {
		b.Errorf("a reworded message has the labels %q", got)
	}
}

func readWhatFailsOnBothSides(b tab) {
	address := rollupRun(b.T).fileURL()
	b.open(address + "#/subject/itoa@1.0.10")
	b.expect("Only the target bench speed does not build, on either side.", "What fails on both sides", "stable release channel")
	b.await(inView("main .notice"))
	if red := b.texts(".sides .outcome.fail"); len(red) > 0 {
		b.Errorf("an unchanged subject has the marks %q", red)
	}
	b.open(address + "#/subject/cfg-if@1.0.0")
	b.expect("Targets")
	if got := strings.Join(strings.Fields(b.texts(".targets tbody tr")[0]), " "); got != "demo lib demo (unit tests) fail fail" {
		b.Errorf("the first target is %q", got)
	}
	b.open(address + "#/subject/hopeless")
	b.expect("Why it fails", "ON START", "stack backtrace", "note: the end")
	b.lacks("std::rt::lang_start", "start fails")
	b.open(address + "#/subject/bad-manifest")
	b.expect(manifestError, "What to do")
	b.await(`getComputedStyle(document.querySelector(".detail pre")).fontFamily.includes("monospace")`)
}

func listWhatWasNotCompared(b tab) {
	b.open(rollupRun(b.T).fileURL())
	b.expect("89 without an answer")
	b.clickOn(".legend h2 a")
	b.expect("nothing about 89 of its 100", "hopeless", "known", "huge", "raise --memory", "moody", "left-out",
		"bad-manifest error: invalid table header; expected ., ], at Cargo.toml:1:9")
	if got := b.texts(".impact strong"); !slices.Equal(got, []string{"83", "2", "1", "1", "1", "1"}) {
		b.Errorf("the groups have %q subjects", got)
	}
	b.click("All 83 subjects")
	b.expect("83 subjects\n", "the run has not reached them")

	b.click("Subjects")
	b.expect("100 subjects\n")
	b.click("failing")
	b.expect("2 subjects\n")
	b.click("broken")
	b.expect("3 subjects\n", "hopeless", "bad-manifest")
	b.click("failing")
	b.expect("1 subject\n", "bad-manifest")
}

func readCures(b tab) {
	r := rollupRun(b.T)
	address := r.fileURL()
	for subject, title := range map[string]string{"uncured": "words 0.1.0", "twice": "E0034"} {
		b.open(address + "#/subject/" + subject)
		b.expect("Timeline")
		b.lacks("CURE")
		b.click(title)
		b.expect("Issue draft")
		b.lacks("Cure", "Workaround", "None is known")
	}
	b.open(address)
	b.expect("Updates: "+noCure, "the cure for the subjects that use time 0.3.34", "ITS 2 CAUSES")
	b.click("Changes")
	b.expect("by cause")
	b.lacks("has a cure")
	b.click("by cause")
	b.expect("has a cure")

	b.open(address + "#/subject/octo/app")
	b.expect("Timeline")
	evaluate[bool](b, `Boolean(navigator.clipboard.writeText = async (text) => (window.copied ??= []).push(text))`)
	b.clickOn(".cure button")
	b.clickOn("main > section:last-child .command button")
	check := "cratequake check 'octo/app#" + commit + "' --start 1.79.0 --end 'try#" + commit + "'"
	want := []string{remedy, check + "\n# adjusted: capped lints at warn"}
	if got := evaluate[[]string](b, "window.copied"); !slices.Equal(got, want) {
		b.Errorf("copied %q", got)
	}
	b.click("End log")
	b.expect("error[E0282]", "end: cure (time 0.3.35) build", "A possible cure is tried here")
	b.lacks("Finished at last")
	b.click("end: cure")
	b.expect("Finished at last")
	b.click("start: stable")
	b.expect("Checking demo on start")
	b.lacks("remedy", "cure")
}

func readARollup(b tab) {
	r := rollupRun(b.T)
	b.open(r.fileURL())
	b.expect("reproduced by #129249")
	b.click("rollup candidates")
	b.await(inView(".rollup"))
	want := []string{"#129249", "Unclear", "All together", "#129301", "nightly-2026-05-01"}
	if got := b.texts(".rollup td:first-child"); !slices.Equal(got, want) {
		b.Errorf("the rows are %q", got)
	}
	b.expect("It reproduces the regression of 4 subjects.", "Only the combination breaks 1 subject.", "On 1 subject it hit a limit")
	b.await(`document.querySelector(".rollup a").href === "https://github.com/rust-lang/rust/pull/129249"`)
	b.clickOn(".rollup td > a")
	b.expect("4 subjects\n", "reproduced by #129249", "long-log")
	b.click("clock")
	b.expect("In the rollup\nreproduced by 129249")
	mustContain(b, r.text(report.Markdown), "Reproduced by `129249`.", "| `unexpected_cfgs` | 6 | 0 | 2 (breaks 1) |")
}

func readASlowdown(b tab) {
	b.open(rollupRun(b.T).fileURL())
	b.expect("Slower to compile", "9.0 s of CPU, up from 1.5 s")
	b.click("slower")
	b.expect("1 subject\n", "Slower: deep 1.2.0")
	b.click("time")
	b.expect("1.5 s → 9.0 s", "200 MiB → 200 MiB", "A future Rust will reject", "cargo update -p blank --precise 1.0.2")
	b.click("deep 1.2.0")
	b.expect("Measured again", "Affected subjects")
	b.lacks("Not confirmed")
}

func readTheLimits(b tab) {
	address := rollupRun(b.T).fileURL()
	b.open(address)
	b.expect("7 subjects regressed in a sample", "With 95% confidence, 21 to 65 regress in the whole list.",
		"known failures not rechecked")
	b.lacks("fixed after the baseline")
	b.click("Limits of this run")
	b.expect("a random sample of 17 of the 100 subjects", "fixed after the baseline", "that another candidate hides")
	b.open(address + "#/subject/known")
	b.expect("It fails in the same way in base", "ON END")
}
