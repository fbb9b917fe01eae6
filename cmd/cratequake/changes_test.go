package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"cratequake/internal/app"
	"cratequake/internal/report/markdown"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func (w *world) changes(args ...string) []results.Change {
	w.t.Helper()
	return decodeLines[results.Change](w.t, w.want(0, append([]string{"causes", "--by", "change", "--json"}, args...)...).stdout)
}

func baseNames(subjects []string) string {
	var names []string
	for _, subject := range subjects {
		names = append(names, filepath.Base(subject))
	}
	return strings.Join(names, " ")
}

func TestFiveSubjectsGiveThreeChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.want(0, "toolchain", "link", "1.85.1", testenv.Rust(t, "1.85.1-cross"))
	w.registry.PublishLibrary("traitobject", "0.1.0", "pub trait Any {}\nimpl Any for dyn Send + Sync {}\nimpl Any for dyn Sync + Send {}\npub fn data() {}\n")
	w.registry.PublishLibrary("traitobject", "0.1.1", "pub fn data() {}\n")
	for _, file := range valueOf(txtar.ParseFile("testdata/three-changes.txtar"))(t).Files {
		w.write(map[string]string{file.Name: string(file.Data)})
	}
	list := w.list("./pop-a", "./pop-b", "./multiple", "./own-impls", "./dep-impls")
	summary := w.want(exitRegressed, comparing("run", "x", "--list", list, "--start", "1.85.1")...).stdout
	wantText(t, summary, "2 regressed, confirmed: calls of `pop_if` now resolve to the standard library",
		"a version requirement prevents the update: dep-impls 0.1.0 requires `traitobject = \"=0.1.0\"`, so traitobject 0.1.1")
	byMembers := map[string]results.Change{}
	for _, change := range w.changes("x") {
		byMembers[baseNames(change.Subjects)] = change
	}
	pop, multiple, impls := byMembers["pop-a pop-b"], byMembers["multiple"], byMembers["own-impls dep-impls"]
	if len(byMembers) != 3 || len(pop.Causes) != 3 || len(multiple.Causes) != 1 || len(impls.Causes) != 2 {
		t.Fatalf("got %+v", byMembers)
	}
	w.want(0, "report", "x", "--format", "markdown", "--out", ".")
	report := string(valueOf(os.ReadFile(filepath.Join(w.dir, "report.md")))(t))
	if strings.Count(report, "regressed.**") != 3 {
		t.Errorf("want three changes in:\n%s", report)
	}

	// The first release gave this id to the errors of both pop-a and multiple.
	const mismatchedTypes = "148365e2677a"
	for accepted, want := range map[string]string{
		mismatchedTypes: "Accepted: 2 regressions", multiple.ID: "Accepted: 1 regression", pop.ID: "Accepted: 2 regressions",
	} {
		w.write(map[string]string{"accepted.txt": accepted + " expected\n"})
		wantText(t, w.want(exitRegressed, "run", "x", "--accept", "accepted.txt").stdout, want)
	}
	w.write(map[string]string{"accepted.txt": mismatchedTypes + " old\n" + pop.ID + " new\n" + impls.Causes[0] + " a\n" + impls.Causes[1] + " b\n"})
	w.want(0, "run", "x", "--accept", "accepted.txt")
	if got := w.want(0, "causes", "x", "--by", "change", "--accept", "accepted.txt").stdout; strings.Count(got, "accepted: ") != 3 {
		t.Errorf("want all three marked:\n%s", got)
	}

	matches := decodeLines[app.Match](t, w.want(0, "log", "x", "--grep", `^error\[E00\d+`, "--side", "end", "--json").stdout)
	log := strings.Split(w.want(0, "log", "x", "pop-b", "--side", "end").stdout, "\n")
	if len(matches) == 0 || slices.ContainsFunc(matches, func(m app.Match) bool { return log[m.Line-1] != m.Text }) {
		t.Errorf("want lines of pop-b's log, got %+v", matches)
	}
	wantText(t, w.want(0, "log", "x", "pop-a", "--grep", "E0061").stderr, "no line matches")
	for command, want := range map[string]string{
		"log x --grep (": "regular expression", "log x": "SUBJECT is missing", "causes x --by crate": "use cause or change",
		"draft x 000000000000": "has no cause or change", "bisect x " + pop.ID + " --mode build": "--mode comes from the experiment",
	} {
		wantText(t, w.want(exitBadInput, strings.Fields(command)...).stderr, want)
	}
}

var reproduceBlock = regexp.MustCompile("(?s)### To reproduce\n.*?(`{3,})sh\n(.*?)\n`{3,}\n\n(?:###|That|A tool)")

// reproduceElsewhere runs a draft's command in a new home and folder, and insists on the same cause.
func (w *world) reproduceElsewhere(experiment, id, cause string) markdown.Issue {
	t := w.t
	t.Helper()
	issue := decodeOne[markdown.Issue](t, w.want(0, "draft", experiment, id, "--json"))
	script := reproduceBlock.FindStringSubmatch(issue.Body)
	if script == nil || strings.Contains(issue.Body, w.dir) {
		t.Fatalf("want a command, and no path of this machine, in:\n%s", issue.Body)
	}
	other, bin := newWorld(t), t.TempDir()
	if err := os.Symlink(valueOf(os.Executable())(t), filepath.Join(bin, "cratequake")); err != nil {
		t.Fatal(err)
	}
	other.setenv("CARGO_HOME", w.registry.CargoHome())
	other.setenv("PATH", bin+":"+os.Getenv("PATH"))
	other.setenv("TMPDIR", t.TempDir())
	other.setenv("CRATEQUAKE_IMAGE", "host")
	command := other.command()
	command.Path, command.Args = "/bin/sh", []string{"sh", "-c", script[2]}
	if got := other.start(command)(); got.status != exitRegressed || !strings.Contains(got.stdout, "cause "+cause) {
		t.Errorf("%s\ngave %s", script[2], got)
	}
	return issue
}

func TestTheDraftOfCratesNamesTheBiggestAndReproduces(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "1.80.1")
	w.registry.PublishLibrary("small", "1.0.0", boxedWords)
	w.registry.PublishLibrary("big", "1.0.0", boxedWords)
	w.registry.PublishLibrary("big", "1.0.1", boxedWords)
	w.registry.PublishLibrary("big", "2.0.0", fine)
	w.registry.SetDownloads("small", 7)
	w.registry.SetDownloads("big", 12000)
	list := w.list(w.crate("private", boxedWords), "small", "big@1.0.0")
	w.want(exitRegressed, comparing("run", "x", "--list", list, "--dump", w.registry.DumpFile())...)
	if got := w.results("x"); got["big@1.0.0"].NewerRelease != "2.0.0" || got["small"].NewerRelease != "" {
		t.Errorf("got %+v", got)
	}
	id := w.changes("x")[0].ID
	found := decodeLines[app.Bisected](t, w.want(0, "bisect", "x", "--json").stdout)
	if len(found) != 3 || found[0].Cause != id || found[0].FirstBad != "1.80.1" {
		t.Errorf("got %+v", found)
	}
	wantText(t, w.want(0, "causes", "x").stdout, "12,007 downloads", "first bad: 1.80.1, after 1.79.0", "a newer release builds: big 2.0.0")
	issue := w.reproduceElsewhere("x", id, id)
	wantText(t, issue.Title, "Regression from 1.79.0 to 1.80.1: E0282: type annotations needed for `Box<_>`")
	wantText(t, issue.Body, "release: 1.79.0\nLLVM version", "release: 1.95.0\nLLVM version", "the first bad one `1.80.1`",
		"3 subjects of 3 compared, with 12,007 downloads in all. The biggest come first: `big@1.0.0`, `small`, `private`.")
}

func TestTheDraftOfAFolderCarriesItsSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(map[string]string{"app/.env": "PASSWORD=private\n", "app/src/EOF it's.txt": "EOF\n$(exit 9)\n"})
	source := "pub const TEXT: &str = include_str!(\"EOF it's.txt\");\n" + fine + boxedWords
	w.want(exitRegressed, comparing("run", "x", "--list", w.list(w.crate("app", source)))...)
	id := w.changes("x")[0].ID
	if issue := w.reproduceElsewhere("x", id, id); strings.Contains(issue.Body, "PASSWORD") || !strings.Contains(issue.Body, "fn one") {
		t.Errorf("want the source and nothing else in:\n%s", issue.Body)
	}
	w.want(0, "reduce", "x", id, "--out", "small")
	w.crate("app", fine)
	if issue := w.reproduceElsewhere("x", id, id); strings.Contains(issue.Body, "fn one") || !strings.Contains(issue.Body, "reduced from `app`") {
		t.Errorf("want the reduction in:\n%s", issue.Body)
	}
}

func TestTheDraftSaysWhyItCannotQuoteAFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	large := boxedWords + strings.Repeat("// padding\n", 5000)
	w.want(exitRegressed, comparing("run", "x", "--list", w.list(w.crate("app", large)))...)
	id := w.changes("x")[0].ID
	wantText(t, w.want(0, "draft", "x", id).stderr, "too large", "`cratequake reduce x "+id+" --out DIR`")
	w.crate("app", boxedWords)
	wantText(t, w.want(0, "draft", "x", id).stderr, "has changed since the experiment")
}

func TestARegistryCratesManifestIsItsOwnFault(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.Publish(map[string]string{"Cargo.toml": "[package]\nname = \"older\"\nversion = \"0.1.0\"\nautolib = \"yes\"\n", "src/lib.rs": ""})
	w.registry.PublishLibrary("older", "0.1.1", "")
	w.write(map[string]string{"app/Cargo.lock": pinning(w, "app", "older", "0.1.0")})
	cause := w.check(results.Regressed, w.crate("app", "", `older = "0.1"`)).Cause
	if cause.Package != "older" || cause.Remedy != "cargo update -p older --precise 0.1.1" {
		t.Errorf("got %+v", cause)
	}
}

func TestAMacroIsCuredByUpdatingItsCrate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const macro = "#[macro_export]\nmacro_rules! count { ($items:expr) => {{ let all = $items.collect::<%s>(); all.len() }}; }\n"
	for version, collection := range map[string]string{"0.1.0": "Box<_>", "0.1.1": "Box<_>", "0.1.2": "Vec<_>"} {
		w.registry.PublishLibrary("tally", version, fmt.Sprintf(macro, collection))
	}
	w.write(map[string]string{"app/Cargo.lock": pinning(w, "app", "tally", "0.1.0")})
	cause := w.check(results.Regressed, w.crate("app", "pub fn n() -> usize { tally::count!(\"abc\".chars()) }\n", `tally = "0.1"`)).Cause
	// The first release blamed the caller, under this id.
	if cause.Remedy != "cargo update -p tally --precise 0.1.2" || !slices.Equal(cause.FormerIDs, []string{"1434329e70f4"}) {
		t.Errorf("got %+v", cause)
	}
}
