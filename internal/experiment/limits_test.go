package experiment

import (
	"strings"
	"testing"

	"cratequake/internal/check"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func TestResumingWithAHigherLimitTriesAgainWhatItRefused(t *testing.T) {
	padding := strings.Repeat("# padding\n", 1000)
	for name, c := range map[string]struct {
		files map[string]string
		set   func(tuning *check.Tuning, times int64)
	}{
		"source size":  {map[string]string{"data": padding}, func(t *check.Tuning, n int64) { t.SourceBytes = 2000 * n }},
		"source files": {map[string]string{"a/a": "", "b/b": "", "c/c": "", "d/d": ""}, func(t *check.Tuning, n int64) { t.SourceFiles = int(2 + n) }},
		"manifest":     {map[string]string{"Cargo.toml": "[package]\n" + padding}, func(t *check.Tuning, n int64) { t.ManifestSize = 2000 * n }},
		"lockfile":     {map[string]string{"Cargo.lock": padding}, func(t *check.Tuning, n int64) { t.ManifestSize = 200 * n }},
	} {
		t.Run(name, func(t *testing.T) {
			f, subjects := newFixture(t), folders(t, "small", "large")
			testenv.WriteFiles(t, subjects[1].Path, c.files)
			for _, step := range []struct {
				times int64
				built int
				want  results.Verdict
			}{{2, 2, results.Broken}, {2, 0, ""}, {1, 0, ""}, {3, 1, results.Broken}, {10, 1, results.Unchanged}, {20, 0, ""}} {
				options := f.options("x", subjects...)
				c.set(&options.Tuning, step.times)
				if got := f.work(options); len(got) != step.built || got[subjects[1].String()] != step.want {
					t.Fatalf("%+v: got %v", step, got)
				}
			}
		})
	}
}

func TestRefusalsOfEarlierReleasesAndCutLogsAreTriedAgain(t *testing.T) {
	f, subjects := newFixture(t), folders(t, "refused", "cut", "gone")
	options := f.options("x", subjects...)
	must(t, f.open(options))
	for i, result := range []results.Result{
		results.Unbuilt(results.Broken, results.ReasonSource, "raise it with --max-source-size"),
		{Verdict: results.Unchanged, SizeLimits: map[string]int64{"--max-log-size": 1 << 10}},
		results.Unbuilt(results.Broken, results.ReasonSource, "it does not exist"),
	} {
		entry, err := f.Store.Entry(t.Context(), "x", subjects[i].String())
		must(t, err)
		must(t, f.Store.Save(t.Context(), results.Record{Entry: entry.ID, Result: result}))
	}
	options.Tuning.SourceBytes, options.Tuning.LogSize = 1<<20, 1<<20
	if got := f.work(options); len(got) != 2 || got[subjects[2].String()] != "" {
		t.Errorf("got %v", got)
	}
}
