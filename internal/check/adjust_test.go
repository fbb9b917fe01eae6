package check_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/registry/registrytest"
	"cratequake/results"
)

func has(build checktest.Build, kind results.AdjustmentKind) bool {
	return slices.ContainsFunc(build.Adjustments, func(a results.Adjustment) bool { return a.Kind == kind })
}

// until fails both sides until the adjustment is made, and then regresses.
func until(kind results.AdjustmentKind, failure cargo.Report) checktest.Script {
	return func(build checktest.Build) (cargo.Report, error) {
		if has(build, kind) {
			return checktest.Regresses(build)
		}
		return failure, nil
	}
}

func scriptFails(text string, links map[string]string) cargo.Report {
	target := results.Target{Package: "alsa-sys", Version: "1.0.0", Kind: results.BuildScript, Dependency: true}
	failure := results.Failure{Reason: results.ReasonBuildScript, Target: target, Title: text}
	return cargo.Report{Build: results.Build{Side: results.Side{Outcome: results.Fail}, Failures: []results.Failure{failure}}, Links: links}
}

func summary(result results.Result) string {
	text := string(result.Verdict)
	for _, a := range result.Adjustments {
		text += strings.TrimRight(fmt.Sprint(", ", a.Kind, " ", a.Name), " ")
	}
	return text
}

func TestWhichAdjustmentIsMade(t *testing.T) {
	const noAlsa = "Package alsa was not found in the pkg-config search path."
	lint, gate := checktest.Fails(checktest.Library, "dead_code"), checktest.Fails(checktest.Library, "E0554")
	linking := scriptFails(noAlsa, map[string]string{"alsa-sys": "alsa"})
	onStart := func(failure cargo.Report) checktest.Script {
		return func(build checktest.Build) (cargo.Report, error) {
			if build.Side == results.StartSide && build.Adjustments == nil {
				return failure, nil
			}
			return checktest.Passes(), nil
		}
	}
	for name, test := range map[string]struct {
		script checktest.Script
		mode   cargo.Mode
		want   string
	}{
		"a denied lint":            {until(results.CapLints, lint), cargo.Check, "regressed, cap-lints"},
		"a cap that does not help": {until("", lint), cargo.Check, "failing"},
		"a lint that was mended":   {onStart(lint), cargo.Check, "fixed"},
		"a feature gate":           {until(results.AllowFeatureGates, gate), cargo.Check, "regressed, allow-feature-gates demo"},
		"a nightly end side":       {onStart(gate), cargo.Check, "unchanged, allow-feature-gates demo"},
		"a script for nightlies": {
			until(results.AllowFeatureGates, scriptFails("Pear requires a nightly or dev version of Rust", nil)), cargo.Check, "regressed, allow-feature-gates",
		},
		"a library, unlinked":     {until(results.SkipBuildScript, linking), cargo.Check, "regressed, skip-build-script alsa"},
		"a library, linked":       {until(results.InstallPackage, linking), cargo.Build, "regressed, install-package libasound2-dev"},
		"a script that is needed": {until(results.InstallPackage, linking), cargo.Check, "regressed, install-package libasound2-dev"},
		"an error of its own":     {until("", checktest.Fails(checktest.Library, "E0308")), cargo.Check, "failing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, &checktest.Backend{Script: test.script, Packages: map[string]string{"alsa.pc": "libasound2-dev"}})
			s.setup.Settings.Mode = test.mode
			job := check.Job{Subject: checktest.Crate(t, "")}
			first := s.check(job, nil)
			decisive := slices.DeleteFunc(slices.Clone(first.Stages), func(stage results.Stage) bool { return stage.Name != "build" })
			if summary(first.Result) != test.want || len(decisive) != 2 {
				t.Fatalf("got %s, want %s, from %+v", summary(first.Result), test.want, first.Stages)
			}
			searched := len(s.Builds())
			if again := s.check(job, nil).Result; summary(again) != test.want || len(s.Builds()) > searched+2 {
				t.Errorf("a second run gave %s, and built %d times", summary(again), len(s.Builds())-searched)
			}
			_, err := s.checker().Recheck(t.Context(), job, first.Result, buildEndAgain)
			confirming := s.Builds()[len(s.Builds())-1]
			if err != nil || len(confirming.Adjustments) != len(first.Result.Adjustments) ||
				strings.Contains(confirming.Image.ID, "libasound2-dev") != strings.Contains(test.want, "libasound2-dev") {
				t.Errorf("another machine built in %s with %v: %v", confirming.Image.ID, confirming.Adjustments, err)
			}
			s.setup.Settings.AsIs = true
			if asIs := s.check(job, nil).Result; asIs.Adjustments != nil || asIs.Verdict == results.Regressed {
				t.Errorf("as it is: %s", summary(asIs))
			}
		})
	}
}

func TestARegressionIsNeverAdjustedAway(t *testing.T) {
	bench := results.Target{Package: "demo", Version: "0.1.0", Kind: "bench", Name: "speed"}
	s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
		report := checktest.Fails(bench, "dead_code")
		switch {
		case has(build, results.CapLints):
			return checktest.Passes(), nil
		case build.Side == results.StartSide:
			report.Build.Built = checktest.Passes().Build.Built
		default:
			report.Build.Diagnostics = append(report.Build.Diagnostics, checktest.Fails(checktest.Library, "new_lint").Build.Diagnostics...)
		}
		return report, nil
	}})
	if got := summary(s.check(check.Job{Subject: checktest.Crate(t, "")}, nil).Result); got != "regressed" {
		t.Errorf("got %s", got)
	}
}

func TestAnUpdateMustBuildOnBothSides(t *testing.T) {
	// A letter stands for each release from the locked one on: it builds on neither side, on start, on end or on both.
	for releases, want := range map[string]string{"nbb": "1.0.1", "nnnsbb": "1.0.4", "nebb": "1.0.2", "nss": "", "n": "", "eb": ""} {
		t.Run(releases, func(t *testing.T) {
			t.Parallel()
			crates := registrytest.New(t)
			for i := range releases {
				crates.PublishLibrary("dep", fmt.Sprint("1.0.", i), "")
			}
			s := newScene(t, &checktest.Backend{CargoHome: crates.CargoHome(), Script: func(build checktest.Build) (cargo.Report, error) {
				version := cargo.Packages(build.Locked.Lockfile)[0].Version
				dep := results.Target{Package: "dep", Version: version, Kind: "lib", Name: "dep", Dependency: true}
				if letter := releases[version[4]-'0']; letter != 'b' && letter != build.Side[0] {
					return checktest.Fails(dep, "E0310"), nil
				}
				report := checktest.Passes()
				report.Build.Built = append(report.Build.Built, results.Unit{Target: dep})
				return report, nil
			}})
			record := s.check(check.Job{Subject: checktest.Crate(t, "", cargo.Package{Name: "dep", Version: "1.0.0"})}, nil)
			locked, updated := cargo.Packages(record.Lockfile)[0].Version, summary(record.Result) == "unchanged, update-dependency dep"
			if locked != cmp.Or(want, "1.0.0") || updated != (want != "") {
				t.Errorf("got %s with %s", summary(record.Result), locked)
			}
		})
	}
}
