package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check/checktest"
	"cratequake/internal/experiment"
	"cratequake/internal/subject"
	"cratequake/internal/subject/sample"
	"cratequake/results"
)

func onBothPaths(t *testing.T, test func(*testing.T, path)) {
	for name, open := range map[string]func(*testing.T) path{"local": localPath, "fleet": fleetPath} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func TestRollupWithABaselineOnBothPaths(t *testing.T) {
	onBothPaths(t, func(t *testing.T, p path) {
		innocent, guilty := checktest.Toolchain(t, "1.97.0"), checktest.Toolchain(t, "1.98.0")
		script := func(build checktest.Build) (cargo.Report, error) {
			if build.Code == "old" || build.Code == "new" && isEnd(build) && build.Toolchain.Release != "1.97.0" {
				return checktest.Fails(checktest.Library, "E0282"), nil
			}
			return checktest.Passes(), nil
		}
		old, fresh := checktest.Crate(t, "old"), checktest.Crate(t, "new")
		p.run("base", "", []subject.Subject{old}, &checktest.Backend{Script: script})
		backend := &checktest.Backend{Script: script}
		reported := p.run("x", "", []subject.Subject{old, fresh}, backend, func(o *experiment.Options) {
			o.Request.Baseline, o.Request.Candidates = "base", []string{innocent, guilty}
		})
		for _, result := range reported {
			known := result.Subject == old.String() && result.Verdict == results.Failing && result.Baseline == "base"
			blamed := result.Verdict == results.Regressed && result.Confirmed && slices.Equal(result.Candidates, []string{guilty})
			if !known && !blamed || len(reported) != 2 {
				t.Errorf("of %d results: %+v", len(reported), result)
			}
		}
		if builds := slices.DeleteFunc(backend.Builds(), func(b checktest.Build) bool { return b.Code != "old" }); len(builds) != 1 {
			t.Errorf("the known failure was built %d times", len(builds))
		}
	})
}

func TestBudgetTakesTheBeginningOfTheRandomOrderOnBothPaths(t *testing.T) {
	onBothPaths(t, func(t *testing.T, p path) {
		var subjects []subject.Subject
		for i := range 12 {
			subjects = append(subjects, checktest.Crate(t, fmt.Sprint(i)))
		}
		first := p.run("x", "", subjects, &checktest.Backend{Script: passes}, func(o *experiment.Options) {
			o.Budget, o.Subjects.SelectOptions.Seed = time.Nanosecond, 1<<63+7
		})
		for _, store := range p.stores {
			about, err := store.Experiment(t.Context(), "x")
			must(t, err)
			tally, err := store.Tally(t.Context(), "x")
			must(t, err)
			estimate, err := sample.Of(t.Context(), store, about, tally)
			if err != nil || estimate == nil || estimate.Sampled != len(first) || len(first) == 0 || *about.SampleSeed != 1<<63+7 {
				t.Fatalf("%d results gave %+v, %v", len(first), estimate, err)
			}
		}
		if rest := p.run("x", "", subjects, &checktest.Backend{Script: passes}); len(first)+len(rest) != len(subjects) {
			t.Errorf("%d results and then %d", len(first), len(rest))
		}
	})
}
