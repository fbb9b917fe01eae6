package report_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"cratequake/internal/fault"
	"cratequake/internal/report"
	"cratequake/internal/testenv"
	"cratequake/results"
)

var formats = []report.Format{report.HTML, report.Markdown, report.JUnit, report.SARIF, report.CSV, report.Stages}

func readTree(tb testing.TB, dir string) map[string]string {
	tb.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
	return files
}

func TestMistakesAreInputErrorsAndWriteNothing(t *testing.T) {
	r, dir := mixedRun(t), filepath.Join(t.TempDir(), "out")
	for _, c := range []struct {
		name   string
		format report.Format
		want   string
	}{{"trial", "pdf", `"pdf" is not a report format`}, {"typo", report.HTML, "cratequake list"}} {
		_, err := report.Write(t.Context(), r.store, c.name, c.format, dir)
		if !fault.IsInput(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %v", c.name, c.format, err)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestSameDataGivesSameFiles(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	for _, dir := range []string{first, second} {
		r := mixedRun(t)
		for _, format := range formats {
			r.write(format, dir)
		}
	}
	if diff := cmp.Diff(readTree(t, first), readTree(t, second)); diff != "" {
		t.Error(diff)
	}
}

func TestNoFormatHoldsSecretsOrControlCharacters(t *testing.T) {
	e := experiment()
	e.End.Name = "beta+patch=x=https://me:hunter2@example.com/x=main"
	r := newRun(t, e, mixedRecords()...)
	control := func(c rune) bool { return c != '\n' && c != '\t' && unicode.IsControl(c) || c == '\u202e' }
	for _, format := range formats {
		if text := r.text(format); strings.Contains(text, "hunter2") || strings.Contains(text, `\u001b`) || strings.ContainsFunc(text, control) {
			t.Errorf("%s:\n%q", format, text)
		}
	}
}

func TestEveryFormatTakesAnEmptyRun(t *testing.T) {
	r := newRun(t, experiment())
	for _, format := range formats {
		if text := r.text(format); text == "" && format != report.Stages {
			t.Errorf("%s is empty", format)
		}
	}
	mustContain(t, r.text(report.HTML), "<title>No answer")
}

func TestWritingAgainRemovesOnlyOurStaleFiles(t *testing.T) {
	foreign := map[string]string{"CNAME": "example.com", "cratequake-data/notes.js": "mine"}
	reused, fresh := t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, reused, foreign)
	testenv.WriteFiles(t, fresh, foreign)
	r := mixedRun(t)
	r.write(report.HTML, reused)
	before := readTree(t, reused)

	late := compared("waiting", "1.0.0", passing(), passing())
	late.Entry = 3
	r.check(r.store.Save(t.Context(), late))
	r.write(report.HTML, reused)
	r.write(report.HTML, fresh)

	after := readTree(t, reused)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(readTree(t, fresh))), slices.Sorted(maps.Keys(after))); diff != "" {
		t.Error(diff)
	}
	for name, text := range foreign {
		if after[name] != text {
			t.Errorf("%s was touched", name)
		}
	}
	// An upload relies on this: whatever it replaces, the old entry page still finds what it names.
	for name, text := range after {
		if old, existed := before[name]; existed && (old != text) != (name == "index.html") {
			t.Errorf("%s: changed is %t", name, old != text)
		}
	}
}

func TestFailedWriteLeavesTheOldReport(t *testing.T) {
	r, dir := mixedRun(t), t.TempDir()
	for _, format := range []report.Format{report.HTML, report.CSV} {
		r.write(format, dir)
	}
	before := readTree(t, dir)
	stray := unbuilt("not-in-the-list", results.Skipped, "", "")
	stray.Entry = 1
	r.check(r.store.Save(t.Context(), stray))
	for _, format := range []report.Format{report.HTML, report.CSV} {
		if _, err := report.Write(t.Context(), r.store, "trial", format, dir); err == nil {
			t.Fatalf("%s took a result that belongs to no subject", format)
		}
	}
	after := readTree(t, dir)
	for name, text := range before {
		if after[name] != text {
			t.Errorf("%s changed", name)
		}
	}
}
