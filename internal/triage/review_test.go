package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/home"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/toolchain"
	"cratequake/results"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newChecker(t *testing.T, backend *checktest.Backend) *check.Checker {
	t.Helper()
	machine, settings := backend.Machine(t, home.At(t.TempDir())), check.Settings{Mode: cargo.Check, CapLints: "forbid"}
	start, err := toolchain.Parse(checktest.Toolchain(t, "1.85.0"))
	must(t, err)
	end, err := toolchain.Parse(checktest.Toolchain(t, "1.86.0"))
	must(t, err)
	settings.Start, err = machine.PinSide(t.Context(), start, settings.Mode, nil)
	must(t, err)
	settings.End, err = machine.PinSide(t.Context(), end, settings.Mode, nil)
	must(t, err)
	checker, err := machine.NewChecker(t.Context(), check.Setup{Settings: settings, Image: images.Image{ID: "image"}})
	must(t, err)
	return checker
}

// inTurn gives each side's builds these reports, and then the last one again. An empty report is a fault of the machine.
func inTurn(start, end []cargo.Report) checktest.Script {
	return func(build checktest.Build) (cargo.Report, error) {
		reports := map[string][]cargo.Report{results.StartSide: start, results.EndSide: end}[build.Side]
		report := reports[min(build.Nth, len(reports))-1]
		if report.Build.Outcome == "" {
			return report, errors.New("the engine hung up")
		}
		return report, nil
	}
}

func testsFailing(names ...string) cargo.Report {
	var runs []results.TestRun
	for _, name := range []string{"a", "b", "c"} {
		runs = append(runs, results.TestRun{Suite: results.Unit{Target: checktest.Library}, Name: name, Passed: !slices.Contains(names, name)})
	}
	return checktest.Passes(runs...)
}

func TestConfirmation(t *testing.T) {
	type reports = []cargo.Report
	pass, fail := checktest.Passes(), checktest.Fails(checktest.Library, "E0282")
	failed := results.Side{Outcome: results.Fail}
	script := cargo.Report{Build: results.Build{Side: failed, Failures: []results.Failure{{Reason: results.ReasonBuildScript, Title: "no"}}}}
	starved := cargo.Report{Build: results.Build{Side: failed, Limit: results.ReasonOOM}}
	afterOwn, afterDependency := checktest.AfterScripts(fail, true), checktest.AfterScripts(fail, false)
	inDependency := checktest.Fails(results.Target{Package: "dep", Version: "1.0.0", Kind: "lib", Name: "dep", Dependency: true}, "E0282")
	for name, test := range map[string]struct {
		start, end reports
		// want is the verdict, whether it is confirmed, the number of clean builds and the newly failing tests.
		want, detail string
	}{
		"no difference":                {reports{pass}, reports{pass}, "unchanged false 0 []", ""},
		"an error":                     {reports{pass}, reports{fail}, "regressed true 2 []", ""},
		"a fix":                        {reports{fail}, reports{pass}, "fixed true 2 []", ""},
		"an error once":                {reports{pass}, reports{fail, pass}, "flaky false 2 []", "regressed at first, but unchanged"},
		"a start that fails later":     {reports{pass, fail}, reports{fail}, "flaky false 2 []", "but failing"},
		"a build script":               {reports{pass}, reports{script}, "regressed true 10 []", ""},
		"a build script by chance":     {reports{pass}, reports{script, script, script, pass}, "flaky false 6 []", ""},
		"an error after own code":      {reports{pass}, reports{afterOwn}, "regressed true 10 []", ""},
		"an error after other code":    {reports{pass}, reports{afterDependency}, "regressed true 10 []", ""},
		"a fix after code":             {reports{afterOwn}, reports{pass}, "fixed true 10 []", ""},
		"four lucky rounds":            {reports{pass}, append(slices.Repeat(reports{afterOwn}, 5), pass), "flaky false 10 []", ""},
		"a lucky start":                {append(slices.Repeat(reports{pass}, 5), afterOwn), reports{afterOwn}, "flaky false 10 []", ""},
		"code only in a later round":   {reports{pass}, reports{fail, afterOwn}, "regressed true 10 []", ""},
		"code only where it passes":    {reports{checktest.AfterScripts(pass, true)}, reports{fail}, "regressed true 2 []", ""},
		"own code beside a dependency": {reports{pass}, reports{checktest.AfterScripts(inDependency, true)}, "regressed true 2 []", ""},
		"a limit after code":           {reports{pass}, reports{checktest.AfterScripts(starved, true)}, "regressed true 15 []", ""},
		"a limit":                      {reports{pass}, reports{starved}, "regressed true 3 []", "memory limit"},
		"a limit when clean":           {reports{pass}, reports{fail, starved}, "regressed false 3 []", "not confirmed"},
		"a limit on start too":         {reports{pass, starved}, reports{starved}, "inconclusive false 4 []", "both sides"},
		"a fault":                      {reports{pass}, reports{fail, {}}, "regressed false 2 []", "not confirmed: the engine hung up"},
		"a test":                       {reports{testsFailing()}, reports{testsFailing("a")}, "regressed true 10 [a]", ""},
		"a test and one by chance":     {reports{testsFailing()}, reports{testsFailing("a", "b"), testsFailing("a")}, "regressed true 10 [a]", "1 of the tests"},
	} {
		for _, apart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, on another machine: %v", name, apart), func(t *testing.T) {
				t.Parallel()
				backend := &checktest.Backend{Script: inTurn(test.start, test.end)}
				got := reviewOne(t, backend, apart)
				clean := slices.DeleteFunc(backend.Builds(), func(build checktest.Build) bool { return !build.Clean && !build.Rerun })
				if len(clean) > 1 && (!clean[0].Clean || !clean[1].Clean) {
					t.Error("the first round used the dependency store")
				}
				want, tests := test.want, []string{}
				if apart && name == "a fault" {
					// Each of three tries gets as far as the end side.
					want = "regressed false 6 []"
				}
				if got.Tests != nil {
					tests = got.Tests.NewlyFailing
					if only := clean[len(clean)-1].OnlyTests; len(only) != 1 || only[0].Name != "a" {
						t.Errorf("the last round ran %+v", only)
					}
				}
				if summary := fmt.Sprint(got.Verdict, " ", got.Confirmed, len(clean), tests); summary != want || !strings.Contains(got.Detail, test.detail) {
					t.Errorf("got %s (%q), want %s (%q)", summary, got.Detail, want, test.detail)
				}
			})
		}
	}
}

func reviewOne(t *testing.T, backend *checktest.Backend, apart bool) results.Result {
	checker, job, review := newChecker(t, backend), check.Job{Subject: checktest.Crate(t, "")}, NewReviewer(nil).Review
	if !apart {
		record, err := checker.Check(t.Context(), job, review)
		must(t, err)
		return record.Result
	}
	record, err := checker.Check(t.Context(), job, nil)
	must(t, err)
	compared := len(backend.Builds())
	record, err = newChecker(t, backend).Recheck(t.Context(), job, record.Result, review)
	must(t, err)
	if slices.ContainsFunc(backend.Builds()[compared:], func(build checktest.Build) bool { return !build.Clean && !build.Rerun }) {
		t.Error("the second machine compared before it confirmed")
	}
	return record.Result
}

func TestThreeSubjectsVouchForACause(t *testing.T) {
	backend := &checktest.Backend{Script: checktest.Regresses}
	checker, reviewer := newChecker(t, backend), NewReviewer(nil)
	var subjects sync.WaitGroup
	for i := range 8 {
		job := check.Job{Subject: checktest.Crate(t, fmt.Sprint(i))}
		subjects.Go(func() {
			if record, err := checker.Check(t.Context(), job, reviewer.Review); err != nil || record.Result.Verdict != results.Regressed {
				t.Errorf("got %s, %v", record.Result.Verdict, err)
			}
		})
	}
	subjects.Wait()
	if got := len(backend.Builds()); got != 2*(8+samples) {
		t.Errorf("%d builds", got)
	}
}

// Every sequence of tosses is tried, up to its first round that does not repeat.
func TestACoinIsConfirmedLessThanOnceInAThousand(t *testing.T) {
	sides := map[bool]cargo.Report{true: checktest.Passes(), false: checktest.AfterScripts(checktest.Fails(checktest.Library, "E0308"), false)}
	first := check.Judge(sides[true], sides[false])
	const tosses = 12
	confirmed := 0
	for sequence := range 1 << tosses {
		result, err := Confirmation(Plan{})(t.Context(), &coin{tosses: sequence, sides: sides}, first)
		must(t, err)
		if result.Confirmed {
			confirmed++
		}
	}
	if confirmed == 0 || confirmed*1000 >= 1<<tosses {
		t.Errorf("%d of %d sequences were confirmed", confirmed, 1<<tosses)
	}
}

// coin is a trial whose builds pass or fail by the bits of a number.
type coin struct {
	check.Rebuilder
	tosses int
	sides  map[bool]cargo.Report
}

func (c *coin) Report(string) cargo.Report { return cargo.Report{} }

func (c *coin) Build(context.Context, string, check.Rebuild) (cargo.Report, error) {
	passes := c.tosses&1 == 1
	c.tosses >>= 1
	return c.sides[passes], nil
}

func TestNobodyHasVouchedForACauseThatARoundBrings(t *testing.T) {
	failing := func(code string) cargo.Report {
		return checktest.AfterScripts(checktest.Fails(checktest.Library, code), false)
	}
	for code, want := range map[string]int{"E0308": 2, "E0599": 2 * chanceRounds} {
		backend := &checktest.Backend{Script: inTurn([]cargo.Report{checktest.Passes()}, []cargo.Report{failing("E0308"), failing(code)})}
		_, err := newChecker(t, backend).Check(t.Context(), check.Job{Subject: checktest.Crate(t, "")}, Confirmation(Plan{Vouched: true}))
		if got := len(backend.Builds()) - 2; err != nil || got != want {
			t.Errorf("%s: %d clean builds, want %d: %v", code, got, want, err)
		}
	}
}

func TestWhatAResumedRunStillConfirms(t *testing.T) {
	cause := results.Cause{ID: "c", Reason: results.ReasonDependency}
	advised := results.Cause{ID: "c", Reason: results.ReasonDependency, Advice: "no release helps"}
	result := results.Result{Verdict: results.Regressed, Cause: &cause, Added: []results.Message{{Level: results.Error}}}
	for name, test := range map[string]struct {
		known results.Group
		want  []Decision
	}{
		"nothing known":     {results.Group{}, []Decision{Confirm, Confirm, Confirm, Wait}},
		"one sample short":  {results.Group{Cause: advised, Confirmations: samples - 1}, []Decision{Confirm, Wait}},
		"confirmed":         {results.Group{Cause: advised, Confirmations: samples}, []Decision{Stands, Stands}},
		"one was flaky":     {results.Group{Cause: advised, Confirmations: samples, Flaky: 1}, []Decision{Confirm, Confirm}},
		"no cure was tried": {results.Group{Cause: cause, Confirmations: samples}, []Decision{Confirm, Wait}},
	} {
		test.known.Verdict = results.Regressed
		reviewer := NewReviewer([]results.Group{test.known})
		for i, want := range test.want {
			if got := reviewer.Decide(CaseOf(result)); got != want {
				t.Errorf("%s: decision %d is %d, want %d", name, i, got, want)
			}
		}
	}
}

func TestCures(t *testing.T) {
	for name, test := range map[string]struct {
		// releases has a letter for each release after the locked one: the same error, another error, a fault in the
		// subject's own code, or a pass.
		releases, remedy, advice string
	}{
		"the next release":     {"ppp", "cargo update -p dep --precise 1.0.1", "dep 1.0.1 builds"},
		"the lowest that does": {"sssspppp", "cargo update -p dep --precise 1.0.5", "dep 1.0.5 builds"},
		"past a broken one":    {"sap", "cargo update -p dep --precise 1.0.3", "dep 1.0.3 builds"},
		"none published":       {"", "", "is the last of its series"},
		"none helps":           {"sss", "", "the newest, dep 1.0.3, fails too"},
		"all broken":           {"aaaaap", "", "no compatible release helps up to dep 1.0.4"},
		"half a cure":          {"o", "", "but the subject then fails with another error"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crates, outcomes := registrytest.New(t), map[string]rune{}
			for i, outcome := range "s" + test.releases {
				outcomes[fmt.Sprint("1.0.", i)] = outcome
				crates.PublishLibrary("dep", fmt.Sprint("1.0.", i), "")
			}
			record := checkDependent(t, crates.CargoHome(), outcomes)
			if cause := record.Result.Cause; cause.Remedy != test.remedy || !strings.Contains(cause.Advice, test.advice) || record.Retry {
				t.Errorf("got %q (%s), retry %v", cause.Remedy, cause.Advice, record.Retry)
			}
		})
	}
}

func TestARegressionStandsWhenItsCureCannotBeSought(t *testing.T) {
	crates := registrytest.New(t)
	crates.PublishLibrary("dep", "1.0.0", "")
	crates.PublishLibrary("dep", "1.0.1", "")
	record := checkDependent(t, crates.CargoHome(), map[string]rune{"1.0.0": 's'})
	if got := record.Result; !got.Confirmed || got.Cause.Advice != "" || !strings.Contains(got.Detail, "could not finish") || !record.Retry {
		t.Errorf("got %+v, retry %v", got, record.Retry)
	}
}

// checkDependent reviews a subject that has locked dep 1.0.0. A release with no outcome meets a fault of the machine.
func checkDependent(t *testing.T, cargoHome string, outcomes map[string]rune) results.Record {
	backend := &checktest.Backend{CargoHome: cargoHome, Script: func(build checktest.Build) (cargo.Report, error) {
		version := cargo.Packages(build.Locked.Lockfile)[0].Version
		dep, report := results.Target{Package: "dep", Version: version, Kind: "lib", Name: "dep", Dependency: true}, checktest.Passes()
		switch outcome := outcomes[version]; {
		case build.Side == results.StartSide:
		case outcome == 's':
			return checktest.Fails(dep, "E0282"), nil
		case outcome == 'a':
			return checktest.Fails(dep, "E0658"), nil
		case outcome == 'o':
			report = checktest.Fails(checktest.Library, "E0599")
		case outcome != 'p':
			return cargo.Report{}, errors.New("the engine hung up")
		}
		report.Build.Built = append(report.Build.Built, results.Unit{Target: dep})
		return report, nil
	}}
	job := check.Job{Subject: checktest.Crate(t, "", cargo.Package{Name: "dep", Version: "1.0.0"})}
	record, err := newChecker(t, backend).Check(t.Context(), job, NewReviewer(nil).Review)
	if err != nil || record.Result.Verdict != results.Regressed {
		t.Fatalf("got %s, %v", record.Result.Verdict, err)
	}
	return record
}
