package check_test

import (
	"context"
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func TestABuildIsReusedOnlyForTheSameInputs(t *testing.T) {
	const both = "start end"
	for name, test := range map[string]struct {
		change  func(*scene, *check.Job)
		rebuilt string
	}{
		"nothing":        {func(*scene, *check.Job) {}, ""},
		"jobs":           {func(s *scene, _ *check.Job) { s.setup.Tuning.Jobs = 7 }, ""},
		"another folder": {func(s *scene, job *check.Job) { job.Subject = checktest.Crate(s.t, "") }, ""},
		"end":            {func(s *scene, _ *check.Job) { s.setup.Settings.End = s.pin(checktest.Toolchain(s.t, "1.87.0")) }, "end"},
		"end's flags":    {func(s *scene, _ *check.Job) { s.setup.Settings.End.Toolchain.RustFlags = "-Dwarnings" }, "end"},
		"end's patch": {func(s *scene, _ *check.Job) {
			s.setup.Settings.End = s.pin(s.setup.Settings.End.Toolchain.Source + patch(s))
		}, "end"},
		"source": {func(s *scene, job *check.Job) {
			testenv.WriteFiles(s.t, job.Subject.Path, map[string]string{"a.rs": ""})
		}, both},
		"lockfile":    {func(_ *scene, job *check.Job) { job.Lockfile = []byte("version = 4") }, both},
		"image":       {func(s *scene, _ *check.Job) { s.setup.Image.Contents = "other" }, both},
		"mode":        {func(s *scene, _ *check.Job) { s.setup.Settings.Mode = cargo.Build }, both},
		"lint cap":    {func(s *scene, _ *check.Job) { s.setup.Settings.CapLints = "warn" }, both},
		"adjustments": {func(_ *scene, job *check.Job) { job.Adjustments = capped }, both},
		"features":    {func(_ *scene, job *check.Job) { job.Subject.Options.Features = []string{"extra"} }, both},
		"limits":      {func(s *scene, _ *check.Job) { s.setup.Settings.Limits.Processes++ }, both},
		"log size":    {func(s *scene, _ *check.Job) { s.setup.Tuning.LogSize = 1 << 30 }, both},
		"no cache":    {func(s *scene, _ *check.Job) { s.setup.Tuning.NoCache = true }, both},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, &checktest.Backend{Script: checktest.Regresses})
			job := check.Job{Subject: checktest.Crate(t, "")}
			s.check(job, nil)
			test.change(s, &job)
			got := s.check(job, nil).Result
			if rebuilt := strings.TrimSpace(strings.TrimPrefix(s.sides(), both)); rebuilt != test.rebuilt {
				t.Errorf("built %q again, want %q", rebuilt, test.rebuilt)
			}
			if got.Verdict != results.Regressed || got.Start.Reused != (test.rebuilt != both) || got.End.Reused != (test.rebuilt == "") {
				t.Errorf("got %s, with the sides %+v and %+v", got.Verdict, got.Start, got.End)
			}
		})
	}
}

func patch(s *scene) string { return "+patch=demo=" + checktest.Crate(s.t, "patched").Path }

func TestWhatMayBeChanceIsNotReused(t *testing.T) {
	crash, unplaced, script := checktest.Fails(checktest.Library, ""), checktest.Fails(checktest.Library, ""), checktest.Fails(checktest.Library, "")
	crash.Build.Diagnostics[0].Message.Level = results.ICE
	unplaced.Build.Diagnostics[0].Message.File = ""
	script.Build.Failures = []results.Failure{{Reason: results.ReasonBuildScript}}
	for name, start := range map[string]cargo.Report{
		"a crash": crash, "a linker's error": unplaced, "a build script": script, "a test": checktest.Passes(results.TestRun{Name: "a"}),
	} {
		s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
			if build.Side == results.StartSide {
				return start, nil
			}
			return checktest.Passes(), nil
		}})
		job := check.Job{Subject: checktest.Crate(t, "")}
		s.check(job, nil)
		s.check(job, nil)
		if s.sides() != "start end start" {
			t.Errorf("after %s: built %q", name, s.sides())
		}
	}
}

func TestDoubtfulDifferencesAreBuiltAgain(t *testing.T) {
	flaky := func(_ context.Context, _ check.Rebuilder, result results.Result) (results.Result, error) {
		result.Verdict = results.Flaky
		return result, nil
	}
	s := newScene(t, &checktest.Backend{Script: checktest.Regresses})
	job := check.Job{Subject: checktest.Crate(t, ""), Provisional: true}
	s.check(job, nil)
	job.Provisional = false
	if s.check(job, nil).Result.End.Reused {
		t.Error("a provisional difference was kept")
	}
	if !s.check(job, flaky).Result.End.Reused {
		t.Error("a settled difference was not kept")
	}
	if s.check(job, nil).Result.End.Reused {
		t.Error("a flaky difference was kept")
	}
}
