package crater

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"cratequake/internal/fault"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newStore(tb testing.TB) *results.Store {
	store := must(results.Open(tb.Context(), filepath.Join(tb.TempDir(), "results.db")))
	tb.Cleanup(func() { check(store.Close()) })
	return store
}

func writeFile(tb testing.TB, name, text string) string {
	dir := tb.TempDir()
	testenv.WriteFiles(tb, dir, map[string]string{name: text})
	return filepath.Join(dir, name)
}

func writeList(tb testing.TB, crates ...crateResult) string {
	return writeFile(tb, resultsFile, string(must(json.Marshal(map[string][]crateResult{"crates": crates}))))
}

func compressed(ending, text string) string {
	var out bytes.Buffer
	var packer io.WriteCloser
	switch ending {
	case ".zst":
		packer = must(zstd.NewWriter(&out))
	case ".gz":
		packer = gzip.NewWriter(&out)
	default:
		return text
	}
	must(io.WriteString(packer, text))
	check(packer.Close())
	return out.String()
}

func writeArchive(tb testing.TB, name string, files map[string]string) string {
	var out bytes.Buffer
	members := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		check(members.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o644}))
		must(io.WriteString(members, files[name]))
	}
	check(members.Close())
	return writeFile(tb, name, compressed(filepath.Ext(name), out.String()))
}

// timeRun is a run in which crater found no reason for n crates that one dependency broke.
func timeRun(n int) (crates []crateResult, archived, report map[string]string) {
	archived, report = map[string]string{}, map[string]string{}
	for i := range n {
		name := fmt.Sprint("user", i)
		crates = append(crates, entry(name, regressed, testPass, "build-fail:unknown"))
		for toolchain, log := range map[string]string{"1.79.0": passingLog(name), "try#" + commit: timeLog(name)} {
			archived["regressed/reg/"+name+"/1.0.0/"+toolchain+".txt"] = log
			if n < 100 {
				report[toolchain+"/reg/"+name+"-1.0.0/log.txt"] = compressed([]string{"", ".gz"}[i%2], log)
			}
		}
	}
	return crates, archived, report
}

func TestUnknownFailuresBecomeOneCause(t *testing.T) {
	crates, archived, report := timeRun(12)
	folder := func(files map[string]string) string {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, files)
		return dir
	}
	packed := writeArchive(t, "regressed.tar.zst", archived)
	store, list := newStore(t), writeList(t, crates...)
	for name, logs := range map[string]string{
		"zstd": packed, "gzip": writeArchive(t, "all.tar.gz", archived), "tar": writeArchive(t, "logs.tar", archived),
		"report": folder(report), "packed report": writeArchive(t, "report.tar", report), "unpacked": folder(archived),
		"report with archives only": folder(map[string]string{archiveName(regressed): string(must(os.ReadFile(packed)))}),
	} {
		check(Import(t.Context(), store, name, list, ImportOptions{Logs: []string{logs}, Warn: func(text string) { t.Error(name, text) }}))
		groups := must(store.Causes(t.Context(), name))
		if len(groups) != 1 || groups[0].Count != 12 || groups[0].Title != "time 0.3.34: E0282: type annotations needed for `Box<_>`" {
			t.Errorf("%s: %+v", name, groups)
		}
		if e := must(store.Experiment(t.Context(), name)); !e.Imported || e.Start.Name != "1.79.0" || e.End.Name != "try#"+commit || e.Mode != "check" {
			t.Errorf("%s: %+v", name, e)
		}
	}
}

func TestGroupsByCratersReasonsWithoutLogs(t *testing.T) {
	store := newStore(t)
	var warnings []string
	check(Import(t.Context(), store, "x", writeList(t,
		entry("a", regressed, testPass, "build-fail:depends-on(reg/time/0.3.34)"),
		entry("b", regressed, testPass, "build-fail:depends-on(reg/time/0.3.34, gh/o/r/"+commit+")"),
		entry("c", regressed, testPass, "build-fail:compiler-error(E0308)"), entry("d", regressed, testPass, "build-fail:compiler-error(E0308)"),
		entry("e", regressed, testPass, "build-fail:ice"), entry("f", regressed, "build-fail:unknown", "build-fail:ice"),
		entry("g", spuriousRegressed, testPass, "test-fail:oom"),
	), ImportOptions{Warn: func(text string) { warnings = append(warnings, text) }}))
	var got []string
	for _, group := range must(store.Causes(t.Context(), "x")) {
		got = append(got, fmt.Sprint(group.Reason, group.Subjects))
	}
	slices.Sort(got)
	if want := "[compiler[c@1.0.0 d@1.0.0] dependency[a@1.0.0 b@1.0.0] dependency[b@1.0.0] ice[e@1.0.0 f@1.0.0]]"; fmt.Sprint(got) != want {
		t.Errorf("causes %v, want %s", got, want)
	}
	if mode := must(store.Experiment(t.Context(), "x")).Mode; mode != "test" || len(warnings) != 1 || !strings.Contains(warnings[0], "6 of 6") {
		t.Errorf("mode %s, warnings %q", mode, warnings)
	}
}

func TestReadsConfigAndEveryKindOfCrate(t *testing.T) {
	list := writeFile(t, resultsFile, `{"note": [1], "crates": [
		{"krate": {"Registry": {"name": "a", "version": "1.0.0+b"}}, "status": "yanked", "res": "skipped", "runs": [null, null]},
		{"krate": {"Registry": {"name": "a", "version": "1.0.0+b"}}, "res": "unknown"},
		{"krate": {"Registry": {"name": "../x", "version": "1.0.0"}}, "name": "\u001b[2J", "res": "regressed"},
		{"krate": {"GitHub": {"org": "o", "name": "r", "sha": "abc123"}}, "res": "skipped"},
		{"krate": {"GitHub": {"org": "o", "name": "r", "sha": "def456"}}, "res": "skipped"},
		{"krate": {"GitHub": {"org": "o", "name": "s", "sha": null}}, "res": "skipped"},
		{"krate": {"Git": {"url": "https://example.com/x.git", "sha": null}}, "res": "skipped"},
		{"krate": {"Path": "/src/demo"}, "res": "skipped"},
		{"krate": {"Local": "build-pass"}, "res": "skipped"}]}`)
	testenv.WriteFiles(t, filepath.Dir(list), map[string]string{configFile: `{"name": "pr-7", "mode": "rustdoc", "cap_lints": "warn", "toolchains": [
		{"source": {"type": "dist", "name": "beta"}, "ci_try": false, "patches": []},
		{"source": {"type": "ci", "sha": "` + commit + `", "alt": false}, "ci_try": true, "rustflags": "-Zx",
		 "patches": [{"name": "p", "repo": "https://example.com/p", "branch": "b"}]}],
		"created_at": "2024-06-10T12:00:00.123456789Z", "assigned_to": "Distributed",
		"github_issue": {"html_url": "https://github.com/rust-lang/rust/pull/7", "number": 7}}`})
	store := newStore(t)
	var warnings []string
	check(Import(t.Context(), store, "x", list, ImportOptions{Warn: func(text string) { warnings = append(warnings, text) }}))
	e := must(store.Experiment(t.Context(), "x"))
	if got := fmt.Sprintln(e.Start.Name, e.End.Name, e.Mode, e.CapLints, e.PullRequest); got != "beta try#"+commit+"+rustflags=-Zx+patch=p=https://example.com/p=b doc warn rust-lang/rust#7\n" {
		t.Error(got)
	}
	var got []string
	for entry, err := range store.Entries(t.Context(), "x") {
		var s subject.Subject
		check(errors.Join(err, json.Unmarshal(entry.Spec, &s)))
		if got = append(got, entry.Subject+" "+entry.Revision); s.String() != entry.Subject {
			t.Errorf("%s has the spec %s", entry.Subject, entry.Spec)
		}
	}
	want := []string{
		"a@1.0.0+b 1.0.0+b", "o/r abc123", "o/r#def456 def456", "o/s ", "https://example.com/x.git ", "/src/demo ",
		"rust-lang/crater[manifest-path=local-crates/build-pass/Cargo.toml] ",
	}
	if !slices.Equal(got, want) || len(warnings) != 2 || strings.Contains(warnings[1], "\x1b") {
		t.Errorf("entries %q, warnings %q", got, warnings)
	}
}

func TestRefusedImportLeavesTheStoreAsItWas(t *testing.T) {
	crates, archived, _ := timeRun(3)
	store, list := newStore(t), writeList(t, crates...)
	check(Import(t.Context(), store, "old", list, ImportOptions{}))
	text, packed := string(must(os.ReadFile(list))), string(must(os.ReadFile(writeArchive(t, "a.tar.zst", archived))))
	late := t.TempDir()
	testenv.WriteFiles(t, late, map[string]string{"1.79.0/reg/user2-1.0.0/log.txt": compressed(".gz", timeLog("x"))[:40]})
	for want, c := range map[string][]string{
		"already exists":   {"old", writeList(t, crates[0])},
		"no such file":     {"new", list + ".absent"},
		"is not a file":    {"new", t.TempDir()},
		"ends too early":   {"new", writeFile(t, resultsFile, text[:len(text)-1])},
		"no list named":    {"new", writeFile(t, resultsFile, `{"name": "config"}`)},
		"invalid char":     {"new", writeFile(t, resultsFile, "<html>")},
		"lists no crate":   {"new", writeFile(t, resultsFile, `{"crates": [{}]}`)},
		"larger than 8":    {"new", writeFile(t, resultsFile, `{"crates": [{"name": "`+strings.Repeat("x", 9<<20)+`"}]}`)},
		"cannot read logs": {"new", list, list + ".absent"},
		"not a complete":   {"new", list, writeFile(t, "a.tar.zst", packed[:len(packed)-2])},
		"archive (":        {"new", list, list},
		"read the log":     {"new", list, late},
	} {
		if err := Import(t.Context(), store, c[0], c[1], ImportOptions{Logs: c[2:]}); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
	// The warning about missing logs comes just before the last results are stored.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := Import(ctx, store, "new", list, ImportOptions{Warn: func(string) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted import gives %v", err)
	}
	if all := must(store.Experiments(t.Context())); len(all) != 1 || must(store.Tally(t.Context(), "old")).Verdicts[results.Regressed] != 3 {
		t.Errorf("the store has %+v", all)
	}
}

func TestReadsNoLogOutsideTheFolder(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"private/log.txt": "private", "report/x": ""})
	check(os.Symlink("../private", filepath.Join(dir, "report/link")))
	crate := entry("a", regressed, testPass, buildFail)
	crate.Runs[0].Log, crate.Runs[1].Log = "../private", "link"
	store := newStore(t)
	check(Import(t.Context(), store, "x", writeList(t, crate), ImportOptions{Logs: []string{filepath.Join(dir, "report")}}))
	if stages := must(store.Record(t.Context(), "x", "a@1.0.0")).Stages; len(stages) > 0 {
		t.Errorf("stored %+v", stages)
	}
}

func TestStoredLogIsMaskedAndCapped(t *testing.T) {
	filler := strings.Repeat(stderrPrefix+strings.Repeat("x", 400)+"\n", 8000)
	log := stderrPrefix + "first https://me:hunter2secret@example.com/\n" + filler + timeLog("a") + filler + stderrPrefix + "last\n"
	store := newStore(t)
	logs := writeArchive(t, "a.tar", map[string]string{"./regressed/reg/a/1.0.0/try%23" + commit + ".txt": log})
	check(Import(t.Context(), store, "x", writeList(t, entry("a", regressed, testPass, buildFail)), ImportOptions{Logs: []string{logs}}))
	record := must(store.Record(t.Context(), "x", "a@1.0.0"))
	text := results.Log(record.Stages, results.EndSide)
	if len(text) > 5<<20 || !strings.Contains(text, "\nfirst https://me:***@") || !strings.HasSuffix(text, "\nlast\n") || !strings.Contains(text, "let items") {
		t.Errorf("%d bytes: %.200s", len(text), text)
	}
	if record.Result.Cause.Code != "E0282" {
		t.Errorf("cause %+v", record.Result.Cause)
	}
}

func TestClipKeepsWholeLinesFromBothEnds(t *testing.T) {
	var log strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&log, "line %03d\n", i)
	}
	text := string(must(clip(strings.NewReader(log.String()), 200)))
	if lines := splitLog(text); len(text) > 200 || !isCut(lines) || lines[0].Text != "line 000" || lines[len(lines)-1].Text != "line 999" ||
		slices.ContainsFunc(lines, func(l results.Line) bool { return len(l.Text) < 8 }) {
		t.Error(text)
	}
}

// BenchmarkFullRun has the regressions of crater's run for Rust 1.80, with short logs, among 20,000 crates. Run it with -benchtime=1x.
func BenchmarkFullRun(b *testing.B) {
	crates, archived, _ := timeRun(5400)
	for len(crates) < 20_000 {
		crates = append(crates, entry(fmt.Sprint("fine", len(crates)), testPass, testPass, testPass))
	}
	store, list, logs := newStore(b), writeList(b, crates...), writeArchive(b, "regressed.tar.zst", archived)
	var name string
	b.Run("import", func(b *testing.B) {
		for b.Loop() {
			name += "x"
			check(Import(b.Context(), store, name, list, ImportOptions{Logs: []string{logs}}))
		}
		if groups := must(store.Causes(b.Context(), name)); len(groups) != 1 || groups[0].Count != 5400 {
			b.Errorf("%d causes", len(groups))
		}
	})
	b.Run("export", func(b *testing.B) {
		for b.Loop() {
			check(Export(b.Context(), store, name, b.TempDir()))
		}
	})
}
