package check_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"cratequake/cargo"
	"cratequake/internal/check"
	"cratequake/internal/check/checktest"
	"cratequake/internal/fault"
	"cratequake/internal/registry/registrytest"
	"cratequake/internal/subject"
	"cratequake/internal/testenv"
	"cratequake/results"
)

var errEngine = errors.New("the engine hung up")

func TestFaultsAreRetriedAndNeverBecomeVerdicts(t *testing.T) {
	rejection := &cargo.Rejection{Reason: results.ReasonResolve, Detail: "no matching package"}
	for name, test := range map[string]struct {
		// failing lists which builds of the end side meet err. With none, fetching does.
		failing []int
		err     error
		review  check.Review
		verdict results.Verdict
		reason  results.Reason
		retry   bool
		detail  string
		builds  int
	}{
		"once":      {failing: []int{1}, err: errEngine, verdict: results.Regressed, reason: results.ReasonCompiler, builds: 4},
		"always":    {failing: []int{1, 2, 3}, err: errEngine, verdict: results.Inconclusive, reason: results.ReasonSandbox, retry: true, builds: 6},
		"full disk": {failing: []int{1, 2, 3}, err: cargo.ErrHostDiskFull, verdict: results.Inconclusive, reason: results.ReasonDisk, retry: true, builds: 6},
		"refused":   {err: rejection, verdict: results.Broken, reason: results.ReasonResolve},
		"network":   {err: fault.Transient(rejection), verdict: results.Broken, reason: results.ReasonResolve, retry: true},
		"once in the review": {
			failing: []int{2}, err: errEngine, review: buildEndAgain, verdict: results.Regressed, reason: results.ReasonCompiler, builds: 6,
		},
		"always in the review": {
			failing: []int{2, 4, 6}, err: errEngine, review: buildEndAgain, builds: 9,
			verdict: results.Regressed, reason: results.ReasonCompiler, retry: true, detail: "not confirmed: the engine hung up",
		},
		"from the review on": {
			failing: []int{2, 3, 4}, err: errEngine, review: buildEndAgain, builds: 7,
			verdict: results.Regressed, reason: results.ReasonCompiler, retry: true, detail: "not confirmed",
		},
		"an unfinished review": {
			failing: []int{2}, err: check.ErrReviewUnfinished, review: buildEndAgain, builds: 3,
			verdict: results.Regressed, reason: results.ReasonCompiler, retry: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
				if build.Side == results.EndSide && slices.Contains(test.failing, build.Nth) {
					return cargo.Report{}, test.err
				}
				return checktest.Regresses(build)
			}}
			if test.failing == nil {
				backend.Fetch = func(string, cargo.LockOptions) error { return test.err }
			}
			s := newScene(t, backend)
			record := s.check(check.Job{Subject: checktest.Crate(t, "")}, test.review)
			got := record.Result
			if got.Verdict != test.verdict || got.Reason != test.reason || record.Retry != test.retry || !strings.Contains(got.Detail, test.detail) {
				t.Errorf("got %s for %s (%q), retry %v", got.Verdict, got.Reason, got.Detail, record.Retry)
			}
			if len(s.Builds()) != test.builds {
				t.Errorf("built %s; want %d builds", s.sides(), test.builds)
			}
		})
	}
}

func TestSubjectsThatAreNotBuilt(t *testing.T) {
	crate := checktest.Crate(t, "")
	with := func(options subject.Options) subject.Subject {
		return subject.Subject{Kind: subject.Folder, Path: crate.Path, Options: options}
	}
	for says, test := range map[string]struct {
		job     check.Job
		verdict results.Verdict
	}{
		"the list says so":                  {check.Job{Subject: with(subject.Options{Skip: true})}, results.Skipped},
		"no standard library for avr-none":  {check.Job{Subject: with(subject.Options{Target: "avr-none"})}, results.Inconclusive},
		"no manifest at nowhere":            {check.Job{Subject: with(subject.Options{ManifestPath: "nowhere"})}, results.Broken},
		"the folder cannot be read":         {check.Job{Subject: subject.Subject{Kind: subject.Folder, Path: crate.Path + "/gone"}}, results.Broken},
		"the folder was too large for this": {check.Job{Subject: crate, Copy: &check.FolderCopy{Problem: "the folder was too large for this"}}, results.Broken},
	} {
		s := newScene(t, &checktest.Backend{Script: passes})
		record := s.check(test.job, nil)
		if record.Result.Verdict != test.verdict || !strings.Contains(record.Result.Detail, says) || record.Retry || s.sides() != "" {
			t.Errorf("%s: got %s (%q), retry %v, built %q", says, record.Result.Verdict, record.Result.Detail, record.Retry, s.sides())
		}
	}
}

func TestAnInterruptionGivesNoResult(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	s := newScene(t, &checktest.Backend{Script: func(checktest.Build) (cargo.Report, error) {
		interrupt()
		return checktest.Fails(checktest.Library, "E0001"), nil
	}})
	if record, err := s.checker().Check(ctx, check.Job{Subject: checktest.Crate(t, "")}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %s, %v", record.Result.Verdict, err)
	}
}

func TestRecheckBuildsOnlyWhatTheReviewAsks(t *testing.T) {
	s := newScene(t, &checktest.Backend{Script: checktest.Regresses})
	crate, first := checktest.Crate(t, ""), results.Result{Verdict: results.Regressed}
	job := check.Job{Subject: crate, Copy: &check.FolderCopy{Dir: crate.Path}}
	record, err := s.checker().Recheck(t.Context(), job, first, buildEndAgain)
	if err != nil || !record.Result.Confirmed || s.sides() != "end" || len(record.Stages) != 1 || record.Stages[0].Name != "confirm build" {
		t.Errorf("built %q, and got %+v, %v", s.sides(), record, err)
	}
	job.Copy.Problem = "it was not sent"
	record, err = s.checker().Recheck(t.Context(), job, first, buildEndAgain)
	if err != nil || record.Result.Verdict != results.Regressed || record.Result.Detail != "not confirmed: it was not sent" {
		t.Errorf("without the source: got %+v, %v", record.Result, err)
	}
}

// Under the race detector, this fails if making a checker writes anything that another checker's builds read.
func TestANewCheckerLeavesRunningOnesAlone(t *testing.T) {
	crates := registrytest.New(t)
	crates.PublishLibrary("demo", "1.0.0", "old")
	crates.PublishLibrary("demo", "1.1.0", "new")
	s := newScene(t, &checktest.Backend{Script: passes, CargoHome: crates.CargoHome()})
	running, pinned := s.checker(), ""
	limit := running.MaxCrateSize()
	var others sync.WaitGroup
	others.Go(func() {
		larger := s.setup
		larger.Tuning.SourceBytes = 1 << 40
		if _, err := s.machine.NewChecker(t.Context(), larger); err != nil {
			t.Error(err)
		}
	})
	record, err := running.Check(t.Context(), check.Job{
		Subject: subject.Subject{Kind: subject.Crate, Name: "demo"},
		Pinned:  func(revision string) error { pinned = revision; return nil },
	}, nil)
	others.Wait()
	// The race detector misses the write, since reading any file orders it before the other goroutine's reads.
	if running.MaxCrateSize() != limit {
		t.Error("the second checker changed the first one's registry client")
	}
	if err != nil || record.Result.Verdict != results.Unchanged || pinned != "1.1.0" || s.Builds()[0].Code != "new" {
		t.Errorf("pinned %q, and got %+v, %v", pinned, record.Result, err)
	}
}

func TestARemovedImageEndsTheRun(t *testing.T) {
	s := newScene(t, &checktest.Backend{Script: func(checktest.Build) (cargo.Report, error) { return cargo.Report{}, errEngine }})
	s.setup.Image.ID = ""
	_, err := s.checker().Check(t.Context(), check.Job{Subject: checktest.Crate(t, "")}, nil)
	if err == nil || !strings.Contains(err.Error(), "has been removed") || s.sides() != "start" {
		t.Errorf("built %q, and got %v", s.sides(), err)
	}
}

func TestARetryBuildsTheCommitThatWasPinned(t *testing.T) {
	dir := checktest.Crate(t, "first").Path
	commit := func() {
		for _, args := range []string{"init -q", "add .", "-c user.name=a -c user.email=a@a.invalid commit -qm a"} {
			if output, err := exec.Command("git", strings.Fields("-C "+dir+" "+args)...).CombinedOutput(); err != nil {
				t.Errorf("git %s: %s", args, output)
			}
		}
	}
	commit()
	s := newScene(t, &checktest.Backend{Script: func(build checktest.Build) (cargo.Report, error) {
		if build.Side == results.StartSide && build.Nth == 1 {
			testenv.WriteFiles(t, dir, map[string]string{"src/lib.rs": "second"})
			commit()
			return cargo.Report{}, errEngine
		}
		return checktest.Passes(), nil
	}})
	var pinned []string
	record := s.check(check.Job{
		Subject: subject.Subject{Kind: subject.Repository, URL: "file://" + dir},
		Pinned:  func(revision string) error { pinned = append(pinned, revision); return nil },
	}, nil)
	if !slices.Equal(pinned, []string{record.Result.Revision}) || s.sides() != "start start end" || s.Builds()[2].Code != "first" {
		t.Errorf("pinned %v, built %q, and got %+v", pinned, s.sides(), record.Result)
	}
}
