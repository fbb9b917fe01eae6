package check_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/testenv"
	"cratequake/results"
	"cratequake/sandbox"
)

func overLimit(limit results.Reason) cargo.Report {
	return cargo.Report{Build: results.Build{Side: results.Side{Outcome: results.Fail}, Limit: limit}}
}

func TestOnlyTheLimitThatWasHitIsDoubled(t *testing.T) {
	for limit, want := range map[results.Reason]sandbox.Limits{
		results.ReasonOOM:     {Memory: 2 << 20, Disk: 1 << 30, Processes: 100, Timeout: time.Minute},
		results.ReasonDisk:    {Memory: 1 << 20, Disk: 2 << 30, Processes: 100, Timeout: time.Minute},
		results.ReasonSandbox: {Memory: 1 << 20, Disk: 1 << 30, Processes: 200, Timeout: time.Minute},
		results.ReasonTimeout: {Memory: 1 << 20, Disk: 1 << 30, Processes: 100, Timeout: 2 * time.Minute},
	} {
		s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
			if build.Side == results.EndSide && build.Nth == 1 {
				return overLimit(limit), nil
			}
			return checktest.Passes(), nil
		}})
		verdict := s.check(check.Job{Subject: checktest.Crate(t, "")}, nil).Result.Verdict
		want.CPUs = s.Builds()[0].Limits.CPUs
		if verdict != results.Unchanged || s.sides() != "start end end" || s.Builds()[2].Limits != want {
			t.Errorf("%s: got %s from %+v", limit, verdict, s.Builds())
		}
	}
}

func TestALimitRegressesOnlyIfStartWasWellWithinIt(t *testing.T) {
	for startHits, want := range []results.Verdict{results.Regressed, results.Inconclusive, results.Inconclusive} {
		s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
			if build.Side == results.EndSide || build.Nth <= startHits {
				return overLimit(results.ReasonOOM), nil
			}
			return checktest.Passes(), nil
		}})
		if got := s.check(check.Job{Subject: checktest.Crate(t, "")}, nil).Result; got.Verdict != want || got.Reason != results.ReasonOOM {
			t.Errorf("start hit the limit %d times: got %s for %s", startHits, got.Verdict, got.Reason)
		}
	}
}

func TestRegressionsOnlyBuildsStartOnlyAfterAFailure(t *testing.T) {
	for sides, test := range map[string]struct {
		script checktest.Script
		want   results.Verdict
	}{"end": {passes, results.Passed}, "end start": {checktest.Regresses, results.Regressed}} {
		s := newScene(t, &checktest.Backend{Script: test.script})
		s.setup.Settings.RegressionsOnly = true
		if got := s.check(check.Job{Subject: checktest.Crate(t, "")}, nil).Result.Verdict; got != test.want || s.sides() != sides {
			t.Errorf("got %s from %q, want %s from %q", got, s.sides(), test.want, sides)
		}
	}
}

func TestAPresumedFetchThatWasNeededIsMadeUpFor(t *testing.T) {
	var presumed []bool
	s := newScene(t, &checktest.Backend{
		Fetch: func(_ string, options cargo.LockOptions) error {
			presumed = append(presumed, options.Presume)
			return nil
		},
		Script: func(build checktest.Build) (cargo.Report, error) {
			if build.Side == results.EndSide && build.Nth == 1 {
				return cargo.Report{}, cargo.ErrPresumed
			}
			return checktest.Passes(), nil
		},
	})
	record := s.check(check.Job{Subject: checktest.Crate(t, "")}, nil)
	builds := slices.DeleteFunc(record.Stages, func(stage results.Stage) bool { return stage.Side == "" })
	if record.Result.Verdict != results.Unchanged || s.sides() != "start end start end" || len(builds) != 2 || !presumed[0] {
		t.Errorf("got %s from %q, with the stages %+v", record.Result.Verdict, s.sides(), builds)
	}
}

func TestNoFetchIsLeftOutAfterItsDownloadWasEvicted(t *testing.T) {
	var leftOut []bool
	s := newScene(t, &checktest.Backend{Script: checktest.Regresses, Fetch: func(_ string, options cargo.LockOptions) error {
		leftOut = append(leftOut, options.Workspace != nil)
		return nil
	}})
	downloads := s.machine.Dirs.Dependencies()
	testenv.WriteFiles(t, downloads, map[string]string{"current/registry/cache/r/log-0.4.1.crate": ""})
	// No build of a provisional regression is kept, so each check locks and builds.
	job := check.Job{Subject: checktest.Crate(t, "", cargo.Package{Name: "log", Version: "0.4.1"}), Provisional: true}
	s.check(job, nil)
	s.check(job, nil)
	must(t, os.RemoveAll(downloads))
	s.check(job, nil)
	if !slices.Equal(leftOut, []bool{false, true, false}) {
		t.Errorf("left out: %v", leftOut)
	}
}

func TestAnUnusedPatchIsNoPass(t *testing.T) {
	passing, failing := checktest.Passes(), checktest.Fails(checktest.Library, "E0282")
	passing.UnusedPatches, failing.UnusedPatches = []string{"log"}, []string{"log"}
	if got := check.Judge(checktest.Passes(), passing).Verdict; got != results.Inconclusive {
		t.Errorf("a side that passed without its patch gave %s", got)
	}
	if got := check.Judge(checktest.Passes(), failing).Verdict; got != results.Regressed {
		t.Errorf("a side that failed before compiling its patch gave %s", got)
	}
	failing.Misleading, failing.PatchNote = true, "two copies"
	if got := check.Judge(checktest.Passes(), failing); got.Verdict != results.Inconclusive || got.Detail != "two copies" {
		t.Errorf("a side that its unused patch may have failed gave %s (%s)", got.Verdict, got.Detail)
	}
}

func TestOneSubjectsSettingsReachNoOther(t *testing.T) {
	s := newScene(t, &checktest.Backend{Script: passes})
	checker, own := s.checker(), checktest.Crate(t, "own")
	own.Options.Memory = 5 << 20
	for _, job := range []check.Job{{Subject: own, Adjustments: capped}, {Subject: checktest.Crate(t, "other")}} {
		_, err := checker.Check(t.Context(), job, nil)
		must(t, err)
	}
	for _, build := range s.Builds() {
		if isOwn := build.Code == "own"; (len(build.Adjustments) > 0) != isOwn || (build.Limits.Memory == 5<<20) != isOwn {
			t.Errorf("%s was built with %v and %+v", build.Code, build.Adjustments, build.Limits)
		}
	}
}

func TestASubjectIsSaidToWaitUntilItsBuildHasASlot(t *testing.T) {
	var steps []string
	var building [][]string
	s := newScene(t, &checktest.Backend{Script: func(checktest.Build) (cargo.Report, error) {
		building = append(building, slices.Clone(steps[len(steps)-2:]))
		return checktest.Passes(), nil
	}})
	s.machine.Step = func(_, step string) { steps = append(steps, step) }
	s.check(check.Job{Subject: checktest.Crate(t, "")}, nil)
	want := [][]string{{check.StepWaiting, "build of the start side"}, {check.StepWaiting, "build of the end side"}}
	if !slices.EqualFunc(building, want, slices.Equal) {
		t.Errorf("the last steps before each build were %q", building)
	}
}
