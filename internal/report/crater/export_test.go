package crater

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/files/compress"
	"cratequake/internal/subject"
	"cratequake/results"
)

// row is a subject and its result; an empty verdict is one that is still to come.
type row struct {
	subject string
	result  results.Result
}

func storeWith(t *testing.T, start, end string, rows ...row) *results.Store {
	t.Helper()
	store := newStore(t)
	experiment := results.Experiment{
		Name: "x", Created: time.Now(), Mode: "check", Start: results.Toolchain{Name: start}, End: results.Toolchain{Name: end},
	}
	check(store.Create(t.Context(), experiment, func(yield func(results.Entry, error) bool) {
		for _, r := range rows {
			yield(results.Entry{Subject: r.subject, Spec: must(json.Marshal(must(subject.Parse(r.subject, "/"))))}, nil)
		}
	}))
	for _, r := range rows {
		if r.result.Subject = r.subject; r.result.Verdict != "" {
			check(store.Save(t.Context(), results.Record{Entry: must(store.Entry(t.Context(), "x", r.subject)).ID, Result: r.result, Stages: []results.Stage{
				{Name: "fetch", Output: []results.Line{{Text: "fetched " + r.subject}}},
				{Side: results.StartSide, Name: "check", Output: splitLog(passingLog("demo"))[1:]},
				{Side: results.EndSide, Name: "adjust check", Output: []results.Line{{Text: "error[E0554]: before the adjustment"}}},
				{Side: results.EndSide, Name: "check", Output: splitLog(timeLog("demo"))[1:]},
				{Side: results.EndSide, Name: "cure (time 0.3.35) check", Output: []results.Line{{Text: "Finished with the cure"}}},
			}}))
		}
	}
	return store
}

var passing = results.Build{Side: results.Side{Outcome: results.Pass}, Compiled: true}

func failing(target results.Target, level results.Level, code string) results.Build {
	message := results.Message{Level: level, Code: code, Message: "m", Package: target.Package, Version: target.Version, External: target.Dependency}
	return results.Build{Side: results.Side{Outcome: results.Fail}, Diagnostics: []results.Diagnostic{{Message: message, Target: target}}}
}

var brokenByTime = results.Compare(passing, failing(packageTarget("time", "0.3.34", true), results.Error, "E0282"))

func readList(dir string) []crateResult {
	var list struct{ Crates []crateResult }
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, resultsFile))), &list))
	return list.Crates
}

func membersOf(path string) (names []string) {
	file := must(os.Open(path))
	defer func() { _ = file.Close() }()
	plain := must(compress.Unpacked(file))
	defer func() { _ = plain.Close() }()
	for members := tar.NewReader(plain); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		names = append(names, must(header, err).Name)
	}
}

func TestExportHasCratersLayout(t *testing.T) {
	pinned := brokenByTime
	pinned.Revision = commit
	dir := t.TempDir()
	check(Export(t.Context(), storeWith(t, "1.79.0", "try#"+commit, row{"demo@1.2.3", brokenByTime}, row{"o/r", pinned}), "x", dir))
	want := `{"name":"demo-1.2.3","url":"https://docs.rs/crate/demo/1.2.3","krate":{"Registry":{"name":"demo","version":"1.2.3"}},"res":"regressed",` +
		`"runs":[{"res":"test-pass","log":"1.79.0/reg/demo-1.2.3"},{"res":"build-fail:depends-on(reg/time/0.3.34)","log":"try%23` + commit + `/reg/demo-1.2.3"}]}`
	for name, part := range map[string]string{
		resultsFile: want, retryFile: "demo\no/r\n",
		configFile:                             `{"source":{"type":"ci","sha":"` + commit + `","alt":false},"target":null,"rustflags":null,"rustdocflags":null,"cargoflags":null,"ci_try":true,"patches":[]}],"mode":"check-only"`,
		"try#" + commit + "/gh/o.r/" + logFile: "\n[INFO] [stdout] error[E0282]: type annotations needed for `Box<_>`\n[INFO] [stderr]     Checking",
	} {
		if text := string(must(os.ReadFile(filepath.Join(dir, name)))); !strings.Contains(text, part) {
			t.Errorf("%s lacks %s:\n%s", name, part, text)
		}
	}
	members := []string{
		"regressed/reg/demo/1.2.3/1.79.0.txt", "regressed/reg/demo/1.2.3/try#" + commit + ".txt",
		"regressed/gh/o/r/" + commit + "/1.79.0.txt", "regressed/gh/o/r/" + commit + "/try#" + commit + ".txt",
	}
	for _, name := range []string{allLogs, regressed} {
		if diff := cmp.Diff(members, membersOf(filepath.Join(dir, archiveName(name)))); diff != "" {
			t.Error(name, diff)
		}
	}
	check(Export(t.Context(), storeWith(t, "a", "b", row{"demo@1.2.3", results.Compare(passing, passing)}), "x", dir))
	if left := must(fs.Glob(os.DirFS(dir), archiveFolder+"/*")); !slices.Equal(left, []string{archiveName(allLogs), archiveName(testPass)}) {
		t.Errorf("a second report leaves %q", left)
	}
}

func TestALogHoldsOnlyTheBuildsBehindTheVerdict(t *testing.T) {
	store := storeWith(t, "1.79.0", "1.80.1", row{"demo@1.0.0", brokenByTime})
	e := exporter{experiment: must(store.Experiment(t.Context(), "x"))}
	log := string(e.log(must(store.Record(t.Context(), "x", "demo@1.0.0")), "demo", 1))
	if !strings.Contains(log, "E0282") || strings.Contains(log, "E0554") || strings.Contains(log, "cure") {
		t.Error(log)
	}
}

func TestRoundTrip(t *testing.T) {
	own := packageTarget("demo", "1.0.0", false)
	wrong, starved := failing(own, results.Error, "E0308"), results.Build{Side: results.Side{Outcome: results.Fail}, Limit: results.ReasonOOM}
	other := failing(own, results.Error, "E0599")
	other.Diagnostics[0].Message.Line = 2
	flaky, doubled := brokenByTime, passing
	flaky.Verdict, doubled.Doubled = results.Flaky, true
	cases := []struct {
		result  results.Result
		crater  string
		verdict results.Verdict
	}{
		{brokenByTime, "regressed test-pass build-fail:depends-on(reg/time/0.3.34)", results.Regressed},
		{results.Compare(passing, wrong), "regressed test-pass build-fail:compiler-error(E0308)", results.Regressed},
		{results.Compare(wrong, failing(own, results.ICE, "")), "regressed build-fail:compiler-error(E0308) build-fail:ice", results.Regressed},
		{results.Compare(wrong, passing), "fixed build-fail:compiler-error(E0308) test-pass", results.Fixed},
		{results.Compare(wrong, wrong), "build-fail build-fail:compiler-error(E0308) build-fail:compiler-error(E0308)", results.Failing},
		{results.Compare(wrong, other), "build-fail build-fail:compiler-error(E0308) build-fail:compiler-error(E0599)", results.Failing},
		{results.Compare(passing, passing), "test-pass test-pass test-pass", results.Unchanged},
		{results.Compare(results.Build{Side: results.Side{Outcome: results.NotRun}}, passing), "test-pass no result test-pass", results.Unchanged},
		{results.Compare(doubled, starved), "spurious-regressed test-pass build-fail:oom", results.Inconclusive},
		{results.Compare(starved, passing), "spurious-fixed build-fail:oom test-pass", results.Inconclusive},
		{flaky, "spurious-regressed test-pass build-fail:depends-on(reg/time/0.3.34)", results.Inconclusive},
		{results.Unbuilt(results.Inconclusive, results.ReasonSandbox, "no engine"), "error error error", results.Inconclusive},
		{results.Unbuilt(results.Broken, results.ReasonManifest, "bad"), "broken broken:cargo-toml broken:cargo-toml", results.Broken},
		{results.Unbuilt(results.Skipped, "", ""), "skipped no result no result", results.Skipped},
		{results.Result{}, "unknown no result no result", results.Inconclusive},
	}
	var rows []row
	for i, c := range cases {
		rows = append(rows, row{fmt.Sprintf("c%d@1.0.0", i), c.result})
	}
	store, first, second := storeWith(t, "1.79.0", "beta+rustflags=-Cx=a/b", rows...), t.TempDir(), t.TempDir()
	check(Export(t.Context(), store, "x", first))
	check(Import(t.Context(), store, "back", filepath.Join(first, resultsFile), ImportOptions{Logs: []string{filepath.Join(first, archiveName(allLogs))}}))
	for i, crate := range readList(first) {
		got := must(store.Record(t.Context(), "back", rows[i].subject)).Result
		if text := fmt.Sprint(crate.Verdict, " ", crate.Runs[0], " ", crate.Runs[1]); text != cases[i].crater || got.Verdict != cases[i].verdict {
			t.Errorf("%s and then %s, want %s and then %s", text, got.Verdict, cases[i].crater, cases[i].verdict)
		}
	}
	if got := must(store.Record(t.Context(), "back", "c0@1.0.0")).Result; got.Cause.ID != brokenByTime.Cause.ID {
		t.Errorf("the cause %+v came back as %+v", brokenByTime.Cause, got.Cause)
	}
	check(Export(t.Context(), store, "back", second))
	const log = "beta+rustflags=-Cx=a%2Fb/reg/c0-1.0.0/log.txt"
	for _, name := range []string{resultsFile, retryFile, log} {
		if diff := cmp.Diff(string(must(os.ReadFile(filepath.Join(first, name)))), string(must(os.ReadFile(filepath.Join(second, name))))); diff != "" {
			t.Errorf("%s changed on its second way out:\n%s", name, diff)
		}
	}
}

func TestOddNamesStayInsideAndEveryLogResolves(t *testing.T) {
	var rows []row
	for _, name := range []string{
		"a@1.0.0+b", "a@1.0.0+b[features=x]", "never-fetched", "o/r#one", "o/r#two", "git@example.com:../x.git",
		"https://example.com/a%2Fb", "/", "/src/é #?/" + strings.Repeat("long/", 80) + "x",
	} {
		rows = append(rows, row{name, brokenByTime})
	}
	for _, pair := range [][2]string{
		{"..", "../../x"}, {"stable", "stable"}, {resultsFile, "/opt/rust"},
		{"try#" + commit + "+patch=p=https://example.com/reg/p=b", "beta+rustflags=" + strings.Repeat("-Cé %41 ", 60) + "x"},
	} {
		outer := t.TempDir()
		dir, store := filepath.Join(outer, "a", "report"), storeWith(t, pair[0], pair[1], rows...)
		check(Export(t.Context(), store, "x", dir))
		seen := map[string]bool{}
		for i, crate := range readList(dir) {
			for _, r := range crate.Runs {
				path := must(url.Parse(r.Log + "/" + logFile)).Path
				text, err := os.ReadFile(filepath.Join(dir, path))
				if !filepath.IsLocal(path) || seen[path] || !strings.Contains(string(text), "fetched "+rows[i].subject+"\n") {
					t.Errorf("%q is not the log of %s: %v", r.Log, rows[i].subject, err)
				}
				seen[path] = true
			}
		}
		members := membersOf(filepath.Join(dir, archiveName(allLogs)))
		slices.Sort(members)
		if len(slices.Compact(members)) != 2*len(rows) || slices.ContainsFunc(members, func(name string) bool { return !fs.ValidPath(name) }) {
			t.Errorf("the archive holds %q", members)
		}
		if beside := must(filepath.Glob(outer + "/*/*")); len(beside) != 1 {
			t.Errorf("wrote %q", beside)
		}
		check(Import(t.Context(), store, "back", filepath.Join(dir, resultsFile), ImportOptions{Logs: []string{archiveIn(dir)}}))
		if e, groups := must(store.Experiment(t.Context(), "back")), must(store.Causes(t.Context(), "back")); e.Start.Name != pair[0] || e.End.Name != pair[1] || len(groups) != 1 {
			t.Errorf("%q came back as %+v with %d causes", pair, e, len(groups))
		}
	}
}

func archiveIn(dir string) string { return filepath.Join(dir, archiveName(regressed)) }

func TestRunsInTheOtherModes(t *testing.T) {
	lib := results.Unit{Target: packageTarget("demo", "1.0.0", false)}
	tested := func(passed bool, outcome results.Outcome) results.Build {
		return results.Build{
			Side: results.Side{Outcome: outcome}, Compiled: true, Built: []results.Unit{lib}, Tests: []results.TestRun{{Suite: lib, Name: "a", Passed: passed}},
		}
	}
	green, red, wrong := tested(true, results.Pass), tested(false, results.Fail), failing(lib.Target, results.Error, "E0308")
	for _, c := range []struct {
		mode       string
		start, end results.Build
		want       string
	}{
		{"build", passing, passing, "test-skipped [test-skipped test-skipped]"},
		{"test", green, red, "regressed [test-pass test-fail:unknown]"},
		{"test", red, red, "test-fail [test-fail:unknown test-fail:unknown]"},
		{"test", red, wrong, "regressed [test-fail:unknown build-fail:compiler-error(E0308)]"},
		{"test", wrong, red, "fixed [build-fail:compiler-error(E0308) test-fail:unknown]"},
	} {
		m, _ := modeNamed(c.mode)
		if verdict, runs := translate(results.Record{Result: results.Compare(c.start, c.end)}, m); fmt.Sprint(verdict, " ", runs) != c.want {
			t.Errorf("%s %v, want %s", verdict, runs, c.want)
		}
	}
}

func TestSkippedTestsAreNotExportedAsPassed(t *testing.T) {
	store, dir := newStore(t), t.TempDir()
	experiment := results.Experiment{Name: "x", Mode: "test", Start: results.Toolchain{Name: "a"}, End: results.Toolchain{Name: "b"}}
	want := map[string]string{"skipper": testSkipped, "tester": testPass}
	check(store.Create(t.Context(), experiment, func(yield func(results.Entry, error) bool) {
		for name := range want {
			s := subject.Subject{Kind: subject.Crate, Name: name, Options: subject.Options{SkipTests: name == "skipper"}}
			yield(results.Entry{Subject: name, Spec: must(json.Marshal(s))}, nil)
		}
	}))
	for name := range want {
		result := results.Compare(passing, passing)
		result.Subject = name
		check(store.Save(t.Context(), results.Record{Entry: must(store.Entry(t.Context(), "x", name)).ID, Result: result}))
	}
	check(Export(t.Context(), store, "x", dir))
	var exported struct{ Crates [2]crateResult }
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, resultsFile))), &exported))
	for _, c := range exported.Crates {
		if verdict := want[c.Krate.Registry.Name]; c.Verdict != verdict || c.Runs[0].Result != verdict || c.Runs[1].Result != verdict {
			t.Errorf("%s: want %s, got %s", c.Name, verdict, c.detail())
		}
	}
}

func TestAnImportIsExportedWithOnlyTheLogsThatItHas(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	store := storeWith(t, "a", "b", row{"demo@1.2.3", brokenByTime}, row{"fine@1.0.0", results.Compare(passing, passing)})
	check(Export(t.Context(), store, "x", first))
	check(os.Remove(filepath.Join(first, "a/reg/demo-1.2.3", logFile)))
	check(os.RemoveAll(filepath.Join(first, "b/reg/fine-1.0.0")))
	check(os.RemoveAll(filepath.Join(first, "a/reg/fine-1.0.0")))
	check(os.RemoveAll(filepath.Join(first, archiveFolder)))
	check(Import(t.Context(), store, "back", filepath.Join(first, resultsFile), ImportOptions{Logs: []string{first}}))
	check(Export(t.Context(), store, "back", second))
	logs, members := must(fs.Glob(os.DirFS(second), "*/reg/*/*")), membersOf(filepath.Join(second, archiveName(allLogs)))
	if !slices.Equal(logs, []string{"b/reg/demo-1.2.3/" + logFile}) || len(members) != 1 || len(readList(second)) != 2 {
		t.Errorf("wrote %q, and archived %q", logs, members)
	}
}
