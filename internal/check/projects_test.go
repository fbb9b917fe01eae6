package check_test

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"cratequake/cargo"
	"cratequake/images"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/home"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/internal/triage"
	"cratequake/results"
)

// projectsJob has a project for each name. Its code and its lockfile are that name.
func projectsJob(t *testing.T, names ...string) check.Job {
	dir := t.TempDir()
	for _, name := range names {
		testenv.WriteFiles(t, path.Join(dir, name), map[string]string{"Cargo.toml": "[package]\n", "src/lib.rs": name, "locked.toml": "#" + name})
	}
	return check.Job{Subject: subject.Subject{Kind: subject.Folder, Path: dir}}
}

func checkerOfProjects(t *testing.T, backend *checktest.Backend) *check.Checker {
	backend.Script = func(build checktest.Build) (cargo.Report, error) {
		switch {
		case build.Code == "faulty":
			return cargo.Report{}, errors.New("the engine hung up")
		case build.Code == "regressing" || build.Code == "flaky" && build.Nth == 1:
			return checktest.Regresses(build)
		}
		return checktest.Passes(), nil
	}
	checker, err := backend.Machine(t, home.At(t.TempDir())).NewChecker(t.Context(), check.Setup{Image: images.Image{ID: "scripted"}})
	if err != nil {
		t.Fatal(err)
	}
	return checker
}

func verdictsOf(t *testing.T, record results.Record, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("%s retry=%t:", record.Result.Verdict, record.Retry)
	for _, project := range record.Result.Projects {
		text += " " + string(project.Result.Verdict)
	}
	return text
}

func TestProjectsGiveOneVerdict(t *testing.T) {
	for want, names := range map[string][]string{
		"unchanged retry=false: unchanged unchanged":      {"a", "b"},
		"regressed retry=false: flaky regressed":          {"flaky", "regressing"},
		"regressed retry=true: inconclusive regressed":    {"faulty", "regressing"},
		"inconclusive retry=true: unchanged inconclusive": {"a", "faulty"},
	} {
		checker := checkerOfProjects(t, &checktest.Backend{})
		record, err := checker.Check(t.Context(), projectsJob(t, names...), triage.NewReviewer(nil).Review)
		if got := verdictsOf(t, record, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnotherMachineConfirmsOnlyTheProjectsThatDiffer(t *testing.T) {
	backend, job := &checktest.Backend{}, projectsJob(t, "a", "flaky", "regressing", "regressing/nested")
	first, err := checkerOfProjects(t, backend).Check(t.Context(), job, nil)
	if got := verdictsOf(t, first, err); got != "regressed retry=false: unchanged regressed regressed" {
		t.Fatal(got)
	}
	before := len(backend.Builds())
	job.Lockfile = first.Lockfile
	testenv.WriteFiles(t, job.Subject.Path, map[string]string{"flaky/locked.toml": "#newer", "regressing/locked.toml": "#newer"})
	again, err := checkerOfProjects(t, backend).Recheck(t.Context(), job, first.Result, triage.Confirmation(triage.Plan{}))
	got := verdictsOf(t, again, err)
	if got != "regressed retry=false: unchanged flaky regressed" || !again.Result.Confirmed || len(again.Result.Uncompared) != 2 {
		t.Errorf("got %s, %+v", got, again.Result)
	}
	var lockfiles []string
	for _, build := range backend.Builds()[before:] {
		lockfiles = append(lockfiles, strings.TrimPrefix(string(build.Locked.Lockfile), "version = 3\n"))
	}
	if want := []string{"#flaky", "#flaky", "#regressing", "#regressing"}; !slices.Equal(lockfiles, want) {
		t.Errorf("built with the lockfiles %q, want %q", lockfiles, want)
	}
}

func TestProjectsBeyondTheLimitAreNamedAndTheRestReused(t *testing.T) {
	var names []string
	for i := range 51 {
		names = append(names, fmt.Sprintf("p%02d", i))
	}
	backend, job := &checktest.Backend{}, projectsJob(t, names...)
	checker := checkerOfProjects(t, backend)
	for _, reused := range []bool{false, true} {
		record, err := checker.Check(t.Context(), job, nil)
		result := record.Result
		if err != nil || len(backend.Builds()) != 100 || result.End.Reused != reused {
			t.Fatalf("got %d builds, %+v, %v", len(backend.Builds()), result.End, err)
		}
		if len(result.Uncompared) != 1 || result.Uncompared[0].Name != "p50/Cargo.toml" {
			t.Errorf("got %+v", result.Uncompared)
		}
	}
}
