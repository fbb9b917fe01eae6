package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"cratequake/internal/files/tree"
	"cratequake/results"
)

// TestCases checks each crate in testdata/cases; the README there explains their headers.
func TestCases(t *testing.T) {
	t.Parallel()
	shared := newWorld(t, "1.72.0", "1.85.1-cross", "1.96.0-cross")
	files, err := filepath.Glob("testdata/cases/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			w := shared.in(t)
			w.dir = t.TempDir()
			runCase(w, file)
		})
	}
}

func runCase(w *world, file string) {
	t, folder, host := w.t, filepath.Join(w.dir, "my crate"), filepath.Join(w.dir, "host")
	w.write(map[string]string{"host/config.toml": "# belongs to the host\n"})
	header := unpackCase(w, file, folder, host)
	before := digests(t, folder, host)

	got := w.run(comparing("check", slices.Concat([]string{folder, "--json"}, strings.Fields(strings.Join(header["flags"], " ")))...)...)
	result := decodeOne[results.Result](t, got)
	cause := cmp.Or(result.Cause, &results.Cause{})
	for word, value := range map[string]string{
		"verdict": string(result.Verdict), "reason": string(result.Reason), "cause": cause.Package,
		"outcome": fmt.Sprint(result.Start.Outcome, " ", result.End.Outcome),
	} {
		if want := header[word]; want != nil && !slices.Contains(strings.Split(want[0], "|"), value) {
			t.Errorf("%s is %q, want %q", word, value, want[0])
		}
	}
	for word, have := range map[string][]string{
		"added": briefly(result.Added), "removed": briefly(result.Removed),
		"adjusted":      adjusted(result),
		"newly-failing": cmp.Or(result.Tests, &results.TestChanges{}).NewlyFailing,
	} {
		want := slices.DeleteFunc(slices.Sorted(slices.Values(header[word])), func(line string) bool { return line == "none" })
		if slices.Sort(have); header[word] != nil && !slices.Equal(have, want) {
			t.Errorf("%s is %q, want %q", word, have, want)
		}
	}
	wantText(t, got.stdout, header["says"]...)
	for _, word := range header["uncompared"] {
		named := slices.ContainsFunc(result.Uncompared, func(u results.Uncompared) bool { return strings.Contains(u.Kind+" "+u.Name, word) })
		if word == "none" && len(result.Uncompared) > 0 || word != "none" && !named {
			t.Errorf("uncompared is %v, want %q", result.Uncompared, word)
		}
	}
	if want := statusFor(result.Verdict); got.status != want {
		t.Errorf("exit status %d does not fit %s", got.status, result.Verdict)
	}
	if digests(t, folder, host) != before {
		t.Error("the checked folder, or a file of the host, was changed")
	}
	if t.Failed() {
		t.Log(got)
	}
}

func statusFor(verdict results.Verdict) int {
	switch {
	case verdict == results.Regressed:
		return exitRegressed
	case verdict.Compared():
		return 0
	default:
		return exitUnfinished
	}
}

func unpackCase(w *world, file, folder, host string) map[string][]string {
	text, err := os.ReadFile(file)
	if err != nil {
		w.t.Fatal(err)
	}
	fill := strings.NewReplacer("@HOST_FILE@", filepath.Join(host, "config.toml"), "@HOST_DIR@", host, "@ON_OLD_RUST@", onOldRust)
	archive := txtar.Parse([]byte(fill.Replace(string(text))))
	for _, f := range archive.Files {
		w.write(map[string]string{filepath.Join(filepath.Base(folder), f.Name): string(f.Data)})
	}
	header, err := parseCaseHeader(string(archive.Comment))
	for _, path := range header["executable"] {
		err = errors.Join(err, os.Chmod(filepath.Join(folder, path), 0o755))
	}
	for _, link := range header["symlink"] {
		path, target, _ := strings.Cut(link, " ")
		err = errors.Join(err, os.Symlink(target, filepath.Join(folder, path)))
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return header
}

func digests(t *testing.T, folders ...string) string {
	all := ""
	for _, folder := range folders {
		digest, err := tree.Digest(folder)
		if err != nil {
			t.Fatal(err)
		}
		all += digest
	}
	return all
}

func briefly(messages []results.Message) []string {
	var lines []string
	for _, m := range messages {
		lines = append(lines, fmt.Sprintf("%s %s %s:%d", m.Level, cmp.Or(m.Code, "-"), m.File, m.Line))
	}
	return lines
}
