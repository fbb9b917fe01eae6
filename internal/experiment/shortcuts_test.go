package experiment

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check/checktest"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/results"
)

// failingOn scripts builds by the compiler's release: each named one fails with its error code.
func failingOn(codes map[string]string) checktest.Script {
	return func(build checktest.Build) (cargo.Report, error) {
		if code := codes[build.Toolchain.Release]; code != "" {
			return checktest.Fails(checktest.Library, code), nil
		}
		return checktest.Passes(), nil
	}
}

// compare runs an experiment on one subject, and returns its result and the sides that its comparisons built.
func (f *fixture) compare(name, start, end string, crate subject.Subject, change func(*Request)) (results.Result, string) {
	options, before := f.options(name, crate), len(f.backend.Builds())
	options.Tuning.NoCache = true
	options.Request.Start, options.Request.End = checktest.Toolchain(f.t, start), checktest.Toolchain(f.t, end)
	change(&options.Request)
	f.work(options)
	record, err := f.Store.Record(f.t.Context(), name, crate.String())
	must(f.t, err)
	var sides []string
	for _, stage := range record.Stages {
		if strings.HasSuffix(stage.Name, "build") && !strings.HasPrefix(stage.Name, "confirm") {
			sides = append(sides, stage.Side)
		}
	}
	if len(f.backend.Builds()) == before {
		f.t.Error("nothing was built")
	}
	return record.Result, strings.Join(sides, " ")
}

func asItIs(*Request)         {}
func withBaseline(r *Request) { r.Baseline = "base" }

func TestBaselineStandsInOnlyForTheSameFailure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// base and run are pairs of minor releases.
		base, run [2]int
		fails     map[int]string
		want      results.Verdict
		built     string
	}{
		"passes":                     {[2]int{80, 81}, [2]int{82, 83}, nil, results.Passed, "end"},
		"same failure":               {[2]int{80, 81}, [2]int{82, 83}, map[int]string{80: "E0001", 81: "E0001", 82: "E0001", 83: "E0001"}, results.Failing, "end"},
		"new failure":                {[2]int{80, 81}, [2]int{82, 83}, map[int]string{83: "E0001"}, results.Regressed, "end start"},
		"mended, then broken anew":   {[2]int{80, 81}, [2]int{82, 83}, map[int]string{80: "E0001", 81: "E0001", 83: "E0002"}, results.Regressed, "end start"},
		"broken since the baseline":  {[2]int{80, 81}, [2]int{82, 83}, map[int]string{82: "E0001", 83: "E0001"}, results.Failing, "end start"},
		"regressed there and landed": {[2]int{80, 81}, [2]int{82, 83}, map[int]string{81: "E0001", 82: "E0001", 83: "E0001"}, results.Failing, "end"},
		"the same change again":      {[2]int{80, 81}, [2]int{80, 81}, map[int]string{81: "E0001"}, results.Regressed, "end start"},
		"a newer baseline":           {[2]int{82, 83}, [2]int{80, 81}, map[int]string{81: "E0001", 82: "E0001", 83: "E0001"}, results.Regressed, "end start"},
	} {
		t.Run(name, func(t *testing.T) {
			f, crate, codes := newFixture(t), checktest.Crate(t, ""), map[string]string{}
			release := func(minor int) string { return fmt.Sprintf("1.%d.0", minor) }
			for minor, code := range c.fails {
				codes[release(minor)] = code
			}
			f.backend.Script = failingOn(codes)
			f.compare("base", release(c.base[0]), release(c.base[1]), crate, asItIs)
			got, built := f.compare("x", release(c.run[0]), release(c.run[1]), crate, withBaseline)
			stoodIn := built == "end" && c.want != results.Passed
			if got.Verdict != c.want || built != c.built || (got.Baseline == "base") != stoodIn || strings.Contains(got.Detail, "baseline") != stoodIn {
				t.Errorf("built %q and got %+v", built, got)
			}
		})
	}
}

func TestRegressionOfATryBuildNeverStandsIn(t *testing.T) {
	t.Parallel()
	f, crate := newFixture(t), checktest.Crate(t, "bad")
	f.compare("base", "1.90.0", "1.90.0", crate, func(r *Request) { r.End += "+rustflags=-Zfirst-try" })
	got, _ := f.compare("x", "1.90.0", "1.90.0", crate, func(r *Request) { r.Baseline, r.End = "base", r.End+"+rustflags=-Zsecond-try" })
	if got.Verdict != results.Regressed {
		t.Errorf("got %+v", got)
	}
}

func TestBaselineLendsItsAdjustmentsToTheSameSourceOnly(t *testing.T) {
	t.Parallel()
	f, crate := newFixture(t), checktest.Crate(t, "")
	f.backend.Script = func(build checktest.Build) (cargo.Report, error) {
		if len(build.Adjustments) == 0 {
			return checktest.Fails(checktest.Library, "E0554"), nil
		}
		return checktest.Passes(), nil
	}
	f.compare("base", "1.80.0", "1.81.0", crate, asItIs)
	if got, built := f.compare("x", "1.82.0", "1.83.0", crate, withBaseline); built != "end" || got.Verdict != results.Passed || len(got.Adjustments) != 1 {
		t.Errorf("built %q and got %+v", built, got)
	}
	testenv.WriteFiles(t, crate.Path, map[string]string{"src/lib.rs": "changed"})
	if got, built := f.compare("y", "1.82.0", "1.83.0", crate, withBaseline); built != "end start end" || got.Verdict != results.Passed {
		t.Errorf("after a change, built %q and got %+v", built, got)
	}
}

func TestUnfitBaselineIsRefusedButALostOneStopsNoRun(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), folders(t, "bad")
	options := f.options("x", list...)
	options.Request.Baseline = "base"
	wantRefusal(t, f.open(options), `--baseline: there is no experiment "base"`)
	f.work(f.options("base", list...))
	other := options
	other.Request.Mode = cargo.Build
	wantRefusal(t, f.open(other), "--mode was check and is now build")
	must(t, f.open(options))
	must(t, Delete(t.Context(), f.Store, f.Dirs, "base"))
	if got := f.work(options); got[list[0].String()] != results.Regressed {
		t.Errorf("got %v", got)
	}
}

func TestCandidatesAreBlamedOnlyForTheSameFault(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fails           map[string]string
		blamed, unclear []int
		combination     bool
	}{
		"one":           {fails: map[string]string{"1.99.0": "E0001", "1.92.0": "E0001"}, blamed: []int{1}},
		"both":          {fails: map[string]string{"1.99.0": "E0001", "1.91.0": "E0001", "1.92.0": "E0001"}, blamed: []int{0, 1}},
		"only together": {fails: map[string]string{"1.99.0": "E0001"}, combination: true},
		"another fault": {fails: map[string]string{"1.99.0": "E0001", "1.91.0": "E0002"}, unclear: []int{0}},
		"masked":        {fails: map[string]string{"1.91.0": "E0001"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, names := newFixture(t), []string{checktest.Toolchain(t, "1.91.0"), checktest.Toolchain(t, "1.92.0")}
			pick := func(places []int) (picked []string) {
				for _, i := range places {
					picked = append(picked, names[i])
				}
				return picked
			}
			f.backend.Script = failingOn(c.fails)
			crate := checktest.Crate(t, "", cargo.Package{Name: "dep", Version: "1.0.0"})
			got, built := f.compare("x", "1.90.0", "1.99.0", crate, func(r *Request) { r.Candidates = names })
			regressed := c.fails["1.99.0"] != ""
			if !slices.Equal(got.Candidates, pick(c.blamed)) || !slices.Equal(got.UnclearCandidates, pick(c.unclear)) ||
				got.Combination != c.combination || (got.Candidates != nil) != regressed || (built == "start end end end") != regressed {
				t.Errorf("built %q and got %+v", built, got)
			}
			for _, build := range f.backend.Builds() {
				if !strings.Contains(string(build.Locked.Lockfile), `name = "dep"`) {
					t.Errorf("%s had another lockfile", build.Toolchain.Release)
				}
			}
		})
	}
}

// families makes subjects whose code names the dependency in their lockfile.
func families(t *testing.T, names string) (list []subject.Subject) {
	for _, name := range strings.Split(names, "") {
		crate := checktest.Crate(t, name)
		testenv.WriteFiles(t, crate.Path, map[string]string{
			"Cargo.lock": fmt.Sprintf("[[package]]\nname = %q\nversion = \"1.0.0\"\nsource = \"registry+x\"\n", name),
		})
		list = append(list, crate)
	}
	return list
}

func TestShardsKeepFamiliesTogetherAndMergeInTheListsOrder(t *testing.T) {
	t.Parallel()
	f, list := newFixture(t), families(t, "aabbab")
	parts := []Part{shardOf(t, f.request, Shard{1, 2}, list), shardOf(t, f.request, Shard{2, 2}, list)}
	first := (&fixture{t: t, Host: Host{Store: parts[0].Store}}).subjects("x")
	if !slices.Equal(first, namesOf(list[0], list[1], list[4])) {
		t.Errorf("the first shard has %v", first)
	}
	_, err := Merge(t.Context(), f.Store, "x", "whole", parts)
	must(t, err)
	if got := f.subjects("whole"); !slices.Equal(got, namesOf(list...)) {
		t.Errorf("the order is %v", got)
	}
	testenv.WriteFiles(t, list[2].Path, map[string]string{"Cargo.lock": ""})
	_, err = Merge(t.Context(), f.Store, "x", "uneven", []Part{shardOf(t, f.request, Shard{1, 2}, list), parts[1]})
	wantRefusal(t, err, "other lockfiles")
}
